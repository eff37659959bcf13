"""The one way in for tables: frames, and files in the forms that people save."""

import csv
import glob
import gzip
import io
import json
import os
import re
import shutil
import sys
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb
import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io import images
from nearwise.data.io.database import Database, cause_of, connect, load_query
from nearwise.data.io.formats import delimited, layout
from nearwise.data.io.formats.dialect import SAMPLE_ROWS, best_dialect, dialect_of
from nearwise.data.io.source import (
    JSON,
    PARQUET,
    SHEETS,
    Source,
    is_gzipped,
    is_path,
    option,
    suffix_of,
)
from nearwise.data.io.table import Table

LARGEST_FILE, SAMPLE = 16 * 2**30, 100_000
PARQUET_QUERY = "read_parquet(?, hive_partitioning = false{})"  # a folder's name is no column


def read_table(source: Any, *named: str | None) -> Table:
    """Load a path or a frame. `named` are columns that the caller expects, so mark a header."""
    if isinstance(source, Table):
        return source
    database, source = connect(), source if isinstance(source, Source) else Source(source)
    if not is_path(source):
        return Table(_load_frame(database, source.table), database=database, source=source)
    path = os.fspath(source)
    if is_image_folder(path):
        return _read_images(database, source)
    name = "standard input" if path == "-" else path
    if path != "-" and Path(path).stat().st_size > LARGEST_FILE:
        raise InputError(f"{name} is larger than the limit of {LARGEST_FILE // 2**30} GiB")
    try:
        with TemporaryDirectory() as folder:
            expected = {*filter(None, named), *source.ignore}
            columns, title_rows, source = _load_file(
                database, source, expected, Path(folder, "copy")
            )
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {source.encoding or 'UTF-8'} text; name its encoding, such as cp1252 "
            f"or utf-16, with {option('--encoding', 'encoding=...')}"
        ) from error
    except (duckdb.Error, InputError, LookupError, EOFError, zlib.error) as error:
        cause = cause_of(error) if isinstance(error, duckdb.Error) else str(error)
        hint = f" {delimited.QUOTING}" * ("unterminated quote" in cause)
        raise InputError(f"{name}: {cause}{hint}") from error
    return Table(
        columns, name, database=database, from_file=True, source=source, title_rows=title_rows
    )


def is_image_folder(path: Any) -> bool:
    """A folder with any Parquet part is a table."""
    files = images.files_in(Path(path)) if Path(path).is_dir() else []
    return any(map(images.is_image, files)) and all(f.suffix.lower() not in PARQUET for f in files)


def _read_images(database: Database, source: Source) -> Table:
    paths = images.readable_in(Path(source))
    rows = images.rows_of(Path(source), paths)
    query = "(SELECT unnest(?::VARCHAR[]) AS id, unnest(?::VARCHAR[]) AS label)"
    columns = load_query(database, query, rows["id"], rows["label"])
    return Table(
        columns, str(source), database=database, from_file=True, source=source, images=paths
    )


def parquet_parts(path: Any) -> list[str]:
    """The file, or a folder's parts in order, escaped because DuckDB would expand wildcards."""
    root = Path(path).resolve(strict=True)
    if not root.is_dir():
        return [glob.escape(str(root))]
    parts = [
        part
        for part in root.rglob("*")
        if part.suffix.lower() in PARQUET
        and part.is_file()
        and not part.name.startswith((".", "_"))
    ]
    if not parts:
        raise InputError(f"the folder {path} holds no Parquet files and no images")
    parts.sort(key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(part)))
    return [glob.escape(str(part)) for part in parts]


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


def _load_file(
    database: Database, source: Source, named: Collection[str], copy: Path
) -> tuple[list[str], int, Source]:
    """The columns' names, how many title rows stood above them, and the source as it was read."""
    suffix = suffix_of(source)
    if suffix in PARQUET:
        query = PARQUET_QUERY.format(", union_by_name = true")
        return load_query(database, query, parquet_parts(source)), 0, source
    if suffix in SHEETS:
        source = replace(source, separator=",", quote='"', escape=None)
    with _sheet_as_text(source) if suffix in SHEETS else _open_text(source) as text:
        head = delimited.read_lines(text).removeprefix("\ufeff")
        if suffix in JSON or re.match(r'\s*\{\s*"[^"\n]*"\s*:', head):
            return _load_json(database, head, text, copy), 0, source
        sample, marks = head[: _line_end(head, SAMPLE)], (source.quote, source.escape)
        dialect = (
            dialect_of(source.separator, *marks)
            if source.separator
            else best_dialect(sample, *marks)
        )
        if not (rows := dialect.rows(sample)):
            raise InputError("the table is empty")
        titles = layout.first_row([cells for _, cells in rows])
        start, first = rows[titles]
        padding = "\n" * len(head[:start].splitlines())  # so that messages count lines rightly
        delimited.load(database, padding + head[start:], text, dialect, len(first), copy)
    columns = _take_header(database, source.header, named)
    return columns, titles, replace(source, separator=dialect.separator)


def _line_end(text: str, least: int) -> int:
    """Past the first few lines, however long they are, and outside any quotes."""
    ends = (end.end() for end in re.finditer(r"\r\n?|\n", text))
    for count, end in enumerate(ends):
        if end >= least and count >= 20 and (text.count('"', 0, end) % 2 == 0 or count > 2_000):
            return end
    return len(text)


def _open_text(source: Source) -> TextIO:
    """A file, a gzipped file or "-" for standard input. Line ends inside quotes must survive."""
    path = os.fspath(source)
    opener: Any = gzip.open if is_gzipped(path) else open
    where = sys.stdin.fileno() if path == "-" else path
    return opener(where, "rt", encoding=source.encoding or "utf-8-sig", newline="")


def _load_json(database: Database, head: str, rest: TextIO, copy: Path) -> list[str]:
    """Text stays as it was typed. Left to itself, DuckDB would find dates, UUIDs and maps."""
    with copy.open("w", encoding="utf-8", newline="") as out:
        out.write(head)
        shutil.copyfileobj(rest, out)
    shapes = """SELECT shape FROM (SELECT json_structure(json) AS shape, row_number() OVER () AS n
        FROM read_json_objects(?, format = 'auto')) GROUP BY shape ORDER BY min(n)"""
    kinds: dict[str, set[str]] = {}
    for (shape,) in database.execute(shapes, [str(copy)]).fetchall():
        if not isinstance(record := json.loads(shape), dict):
            raise InputError("every JSON record must be an object")
        for key, kind in record.items():
            kinds.setdefault(key, set()).add("VARCHAR[]" if isinstance(kind, list) else str(kind))
    if not kinds:
        raise InputError("the table is empty")
    columns = {key: _json_type(found - {"NULL"}) for key, found in kinds.items()}
    return load_query(
        database, "read_json(?, columns = ?, format = 'auto', records = true)", str(copy), columns
    )


def _json_type(kinds: set[str]) -> str:
    if "DOUBLE" in kinds and kinds <= {"DOUBLE", "BIGINT", "UBIGINT"}:
        return "DOUBLE"
    return kinds.pop() if kinds in ({"VARCHAR[]"}, {"BOOLEAN"}) else "VARCHAR"


def _sheet_as_text(source: Source) -> TextIO:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(os.fspath(source))
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"cannot read this workbook: {error}") from error
    filled = {name: rows for name, rows in sheets.items() if rows}
    if len(filled) > 1:
        raise InputError(f"several sheets hold data ({', '.join(filled)}); save one on its own")
    text = io.StringIO(newline="")
    csv.writer(text).writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for rows in filled.values()
        for row in rows
    )
    text.seek(0)
    return text


def _take_header(database: Database, header: bool | None, named: Collection[str]) -> list[str]:
    """Drop empty rows, and the header if there is one. Columns without a name are "1", "2", …."""
    cells = ", ".join(database.table("t").columns)
    database.execute(f"DELETE FROM t WHERE coalesce({cells}) IS NULL")
    sample = database.execute(f"SELECT rowid, * FROM t LIMIT {SAMPLE_ROWS}").fetchall()
    rows = [[cell or "" for cell in row[1:]] for row in sample]
    if not rows:
        raise InputError("the table is empty")
    if header is None:
        places = {str(at + 1) for at in range(len(rows[0]))}  # which name columns without a header
        header = layout.has_header(rows, set(named) - places)
    if header is None:
        recurs = f"SELECT count(*) FROM t WHERE list_has_any([{cells}], ?)"
        if database.execute(recurs, [rows[0]]).fetchall()[0][0] == 1:
            raise InputError(
                f"cannot tell whether the first row ({', '.join(rows[0])[:200]}) is a header; name "
                f"the columns, or give {option('--header or --no-header', 'header=...')}"
            )
    if not header:
        return [str(at + 1) for at in range(len(rows[0]))]
    database.execute("DELETE FROM t WHERE rowid = ?", [sample[0][0]])
    return rows[0]
