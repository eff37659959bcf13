"""The one way in for tables: frames, and files in the forms that people save."""

import os
import re
import shutil
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from nearwise.core.errors import InputError
from nearwise.tables import delimited, layout
from nearwise.tables.table import Table

Database = duckdb.DuckDBPyConnection
LARGEST_FILE = 16 * 2**30
PARQUET = (".parquet", ".pq")
SHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Dialect:
    """What a file cannot always tell about itself. None means "work it out"."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Source:
    """A path with its dialect, which the command line passes wherever a path is accepted."""

    path: str
    dialect: Dialect = Dialect()

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def suffix_of(path: Any) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def connect(**settings: Any) -> Database:
    """A private database that downloads nothing, spills nothing and prints nothing."""
    quiet: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    return duckdb.connect(config=quiet | settings).execute("SET enable_progress_bar = false")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_table(source: Any, *named: str | None) -> Table:
    """Load a path or a frame. `named` are columns that the caller expects, so mark a header."""
    if isinstance(source, Table):
        return source
    database = connect()
    if not is_path(source):
        return Table(database, _load_frame(database, source), "the table")
    path = os.fspath(source)
    name = "standard input" if path == "-" else path
    dialect = source.dialect if isinstance(source, Source) else Dialect()
    if path != "-" and Path(path).stat().st_size > LARGEST_FILE:
        raise InputError(f"{name} is larger than the limit of {LARGEST_FILE // 2**30} GiB")
    try:
        with TemporaryDirectory() as folder:
            expected = set(filter(None, named))
            columns, title_rows = _load_file(database, path, dialect, expected, Path(folder))
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {dialect.encoding or 'UTF-8'} text; "
            "name its encoding with --encoding, such as cp1252 or utf-16"
        ) from error
    except (duckdb.Error, InputError, LookupError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: {cause_of(error)}") from error
    return Table(
        database, columns, name, from_file=True, decimal=dialect.decimal, title_rows=title_rows
    )


def _load_frame(database: Database, frame: Any) -> list[str]:
    library = type(frame).__module__.partition(".")[0]
    if isinstance(frame, dict):
        frame = {name: np.asarray(column, order="C") for name, column in frame.items()}
    elif library == "pandas" and hasattr(frame, "columns"):
        frame = frame.copy()  # DuckDB before 2.0.1 cannot read a reversed view
    elif library == "polars" and hasattr(frame, "__arrow_c_stream__"):
        frame = frame.__arrow_c_stream__()  # DuckDB's own route for Polars needs PyArrow
    try:
        database.register("frame", frame)
        return load_query(database, "frame")
    except duckdb.Error as error:
        raise InputError(
            "a table must be a path, or a pandas, Polars or Arrow frame with columns; "
            f"this {type(frame).__name__} is not one"
        ) from error


def load_query(database: Database, source: str, *parameters: str) -> list[str]:
    database.execute(f"CREATE TABLE t AS FROM {source}", parameters)
    names = database.table("t").columns
    # Users' names never enter SQL after this. Two steps, as a name may itself be `c1`.
    passing = [f'"\x1f{at}"' for at in range(len(names))]
    final = [f"c{at}" for at in range(len(names))]
    for old, new in zip([*map(quoted, names), *passing], passing + final, strict=True):
        database.execute(f"ALTER TABLE t RENAME {old} TO {new}")
    for column, kind in zip(final, database.table("t").types, strict=True):
        if kind.id in ("varchar", "enum"):  # blank text is an empty cell, as it is in a CSV
            database.execute(f"UPDATE t SET {column} = NULL WHERE trim({column}::VARCHAR) = ''")
    return names


def _load_file(
    database: Database, path: str, dialect: Dialect, named: Collection[str], folder: Path
) -> tuple[list[str], int]:
    """The columns' names, and how many title rows stood above them."""
    suffix, copy = suffix_of(path), folder / "copy"
    if suffix in PARQUET:
        # Through a plain name, because DuckDB would expand wildcards and fetch addresses.
        link = os.symlink if os.name == "posix" else shutil.copyfile
        link(Path(path).resolve(), copy)
        return load_query(database, "read_parquet(?)", str(copy)), 0
    if suffix in SHEETS:
        _sheet_to_text(path, copy)
        title_rows = delimited.load(database, copy, ",")
    else:
        with delimited.open_text(path, dialect.encoding) as text:
            delimited.copy_without_comments(text, copy)
        if suffix in (".jsonl", ".ndjson", ".json") or _starts_as_json(copy):
            return load_query(database, "read_json(?, sample_size = -1)", str(copy)), 0
        title_rows = delimited.load(database, copy, dialect.separator)
    return _take_header(database, dialect.header, named), title_rows


def _starts_as_json(copy: Path) -> bool:
    with copy.open("rb") as file:
        return re.match(rb'\s*\{\s*"', file.read(100)) is not None


def _sheet_to_text(path: str, copy: Path) -> None:
    import csv

    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"cannot read this workbook: {error}") from error
    filled = {name: rows for name, rows in sheets.items() if rows}
    if len(filled) > 1:
        raise InputError(f"several sheets hold data ({', '.join(filled)}); save one on its own")
    with copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, lineterminator="\n").writerows(
            [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
            for rows in filled.values()
            for row in rows
        )


def _take_header(database: Database, header: bool | None, named: Collection[str]) -> list[str]:
    """Drop empty rows, and the header if there is one. Columns without a name are "1", "2", …."""
    cells = ", ".join(database.table("t").columns)
    database.execute(f"DELETE FROM t WHERE coalesce({cells}) IS NULL")
    sample = database.execute(f"SELECT rowid, * FROM t LIMIT {delimited.SAMPLE_LINES}").fetchall()
    rows = [[cell or "" for cell in row[1:]] for row in sample]
    if not rows:
        raise InputError("the table is empty")
    if header is None:
        header = layout.has_header(rows, named)
    if header is None:
        recurs = f"SELECT count(*) FROM t WHERE list_has_any([{cells}], ?)"
        if database.execute(recurs, [rows[0]]).fetchall()[0][0] == 1:
            raise InputError(
                f"cannot tell whether the first row ({', '.join(rows[0])}) is a header; "
                "say so with --header or --no-header, or name the columns"
            )
    if not header:
        return [str(at + 1) for at in range(len(rows[0]))]
    database.execute("DELETE FROM t WHERE rowid = ?", [sample[0][0]])
    return rows[0]


def cause_of(error: Exception) -> str:
    """DuckDB's messages go on to suggest its own options, which our users cannot set."""
    text = re.split(r"\n\s*Possible|\n\n|\nLINE ", str(error))[0]
    text = re.sub(r'^[\w ]+ Error: |( in)?( file)? ["\'][^"\']*copy["\']', "", text)
    return "; ".join(line.strip()[:200] for line in text.splitlines())
