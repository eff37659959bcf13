"""The one way out for tables: CSV that stays text in a spreadsheet, or Parquet."""

import csv
import errno
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from nearwise.storage.atomic import PathLike, replacing

_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)'*\s*[=+\-@\t\r]")


def as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, so an apostrophe goes first."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """CSV, some thousands of rows at a time."""
    rows = iter(rows)
    while batch := [[*map(as_text, row)] for row in islice(rows, 10_000)]:
        text = io.StringIO()
        csv.writer(text).writerows(batch)
        yield text.getvalue()


def write_csv(path: PathLike, rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(csv_text(rows))


def write_columns(path: PathLike, columns: dict[str, np.ndarray]) -> None:
    """For millions of rows: CSV, or Parquet if the name ends so."""
    import duckdb

    from nearwise.tables.database import connect, quoted
    from nearwise.tables.reader import PARQUET
    from nearwise.tables.source import suffix_of

    as_parquet, cells = suffix_of(path) in PARQUET, []
    for at, (name, column) in enumerate(columns.items()):
        cell = f"c{at}::VARCHAR" if column.dtype == object else f"c{at}"
        if column.dtype == object and not as_parquet:
            runs = rf"regexp_matches({cell}, '^''*\s*[=+\-@\t\r]')"
            number = rf"regexp_full_match({cell}, '[-+]\d+(\.\d+)?')"
            cell = f"if({runs} AND NOT {number}, '''' || {cell}, {cell})"
        cells.append(f"{cell} AS {quoted(name if as_parquet else as_text(name))}")
    with replacing(path) as scratch, connect() as database:
        database.register("t", {f"c{at}": column for at, column in enumerate(columns.values())})
        table = database.sql(f"SELECT {', '.join(cells)} FROM t")
        try:
            if as_parquet:
                table.write_parquet(str(scratch), use_tmp_file=False)
            else:
                compression = "gzip" if str(path).endswith(".gz") else "none"
                table.write_csv(str(scratch), compression=compression, use_tmp_file=False)
        except duckdb.IOException as error:  # its message names the scratch file, then the cause
            raise OSError(errno.EIO, str(error).rpartition(": ")[2], str(path)) from error
