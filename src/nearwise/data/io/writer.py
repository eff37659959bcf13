"""The one way out for tables: CSV that stays text in a spreadsheet, or Parquet."""

import errno
import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.formats.guarding import guarded, guarded_sql
from nearwise.data.io.source import JSON, PARQUET, SHEETS, is_gzipped, suffix_of
from nearwise.storage.atomic import PathLike, replacing

_NEEDS_QUOTES = re.compile(r'[",\r\n]|^[#%]')  # a line that starts so could be a comment


def check_name(path: PathLike) -> None:
    """A file is read as what its name says, so it must not be written as anything else."""
    if (suffix := suffix_of(path)) in (*JSON, *SHEETS, ".npy"):
        raise InputError(f"cannot write {path} as {suffix}; end its name in .csv or .parquet")


def csv_text(rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """CSV, some thousands of rows at a time."""
    rows = iter(rows)
    while batch := [",".join(map(_cell, row)) + "\r\n" for row in islice(rows, 10_000)]:
        yield "".join(batch)


def write_csv(path: PathLike, rows: Iterable[Sequence[Any]]) -> None:
    """A header and its rows. They are streamed, unless the name asks for Parquet."""
    check_name(path)
    if suffix_of(path) in PARQUET:
        write_columns(path, {name: _column(cells) for name, *cells in zip(*rows, strict=True)})
        return
    opener: Any = gzip.open if is_gzipped(path) else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="") as file:
        file.writelines(csv_text(rows))


def write_columns(path: PathLike, columns: dict[str, np.ndarray]) -> None:
    """For millions of rows: CSV, or Parquet if the name ends so."""
    import duckdb

    from nearwise.data.io.database import connect, quoted, within_memory

    check_name(path)
    as_parquet, cells = suffix_of(path) in PARQUET, []
    for at, (name, column) in enumerate(columns.items()):
        cell = f"c{at}"
        if column.dtype.kind in "OU":
            cell = f"{cell}::VARCHAR" if as_parquet else _cell_sql(f"{cell}::VARCHAR")
        cells.append(f"{cell} AS {quoted(name if as_parquet else _cell(name))}")
    with replacing(path) as scratch, connect() as database, within_memory(str(path)):
        database.register("t", {f"c{at}": column for at, column in enumerate(columns.values())})
        table = database.sql(f"SELECT {', '.join(cells)} FROM t")
        try:
            if as_parquet:
                table.write_parquet(str(scratch), use_tmp_file=False)
            else:
                packing = "gzip" if is_gzipped(path) else "none"
                table.write_csv(str(scratch), quotechar="", compression=packing, use_tmp_file=False)
        except duckdb.IOException as error:  # its message names the scratch file, then the cause
            raise OSError(errno.EIO, str(error).rpartition(": ")[2], str(path)) from error


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = guarded(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cell_sql(cell: str) -> str:
    text = guarded_sql(cell)
    enclosed = f"""'"' || replace({text}, '"', '""') || '"'"""
    return f"if(regexp_matches({cell}, '{_NEEDS_QUOTES.pattern}'), {enclosed}, {text})"


def _column(cells: list[Any]) -> np.ndarray:
    if all(isinstance(cell, int | float) for cell in cells):
        return np.array(cells)
    return np.array([None if cell is None else str(cell) for cell in cells], object)
