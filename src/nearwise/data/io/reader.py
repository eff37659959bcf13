"""The one way in for tables: frames, and files in the forms that people save."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb

from nearwise.core.errors import InputError
from nearwise.data.io import images
from nearwise.data.io.database import Database, cause_of, connect, load_query, within_memory
from nearwise.data.io.formats import delimited, frames, json_records, parquet_parts, text, workbooks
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

LARGEST_FILE = 16 * 2**30
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|rss|feed)\b", re.IGNORECASE)
_HINTS = {
    "unterminated quote": delimited.QUOTING,
    "Expected Number of Columns": f"Does a second table start there? {text.BASKETS}",
}


def read_table(source: Any, *named: str | None) -> Table:
    """Load a path or a frame. `named` are columns that the caller expects, so mark a header."""
    if isinstance(source, Table):
        return source
    database, source = connect(), source if isinstance(source, Source) else Source(source)
    if not is_path(source):
        with within_memory("the table"):
            return Table(frames.load(database, source.table), database=database, source=source)
    path = os.fspath(source)
    if is_image_folder(path):
        return _read_images(database, source)
    name = "standard input" if path == "-" else path
    if path != "-" and Path(path).stat().st_size > LARGEST_FILE:
        raise InputError(f"{name} is larger than the limit of {LARGEST_FILE // 2**30} GiB")
    try:
        with TemporaryDirectory() as folder, within_memory(name):
            expected = {*filter(None, named), *source.ignore}
            columns, titles, source = _load_file(database, source, expected, Path(folder, "copy"))
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {source.encoding or 'UTF-8'} text; name its encoding, such as cp1252 "
            f"or utf-16, with {option('--encoding', 'encoding=...')}"
        ) from error
    except (duckdb.Error, InputError, LookupError, EOFError, zlib.error) as error:
        cause = cause_of(error) if isinstance(error, duckdb.Error) else str(error)
        hints = (f" {hint}" for sign, hint in _HINTS.items() if sign in cause)
        raise InputError(f"{name}: {cause}{next(hints, '')}") from error
    return Table(columns, name, database=database, from_file=True, source=source, title_rows=titles)


def is_image_folder(path: Any) -> bool:
    """A folder with any Parquet part is a table."""
    files = images.files_in(Path(path)) if Path(path).is_dir() else []
    return any(map(images.is_image, files)) and all(f.suffix.lower() not in PARQUET for f in files)


def _read_images(database: Database, source: Source) -> Table:
    paths = images.readable_in(Path(source))
    rows = images.rows_of(Path(source), paths)
    query = "(SELECT unnest(?::VARCHAR[]) AS id, unnest(?::VARCHAR[]) AS label)"
    names = load_query(database, query, rows["id"], rows["label"])
    return Table(names, str(source), database=database, from_file=True, source=source, images=paths)


def _load_file(
    database: Database, source: Source, named: Collection[str], copy: Path
) -> tuple[list[str], int, Source]:
    """The columns' names, how many title rows stood above them, and the source as it was read."""
    suffix = suffix_of(source)
    if suffix in PARQUET:
        return load_query(database, parquet_parts.query(parquet_parts.find(source))), 0, source
    if suffix in SHEETS:
        rows = text.as_csv(workbooks.rows(source))
        source = replace(source, **text.PLAIN_CSV)
        return text.load(database, source, delimited.read_lines(rows), rows, named, copy)
    with _open_text(source) as rest:
        head = delimited.read_lines(rest).removeprefix("\ufeff")
        if suffix in JSON or re.match(r'\s*\{\s*"[^"\n]*"\s*:', head):
            return json_records.load(database, head, rest, copy), 0, source
        if _MARKUP.match(head) or (suffix == ".xml" and head.lstrip().startswith("<")):
            raise InputError("it is XML or HTML, which is not read; export it as CSV or TSV")
        return text.load(database, source, head, rest, named, copy)


def _open_text(source: Source) -> TextIO:
    """A file, a gzipped file or "-" for standard input. Line ends inside quotes must survive."""
    path = os.fspath(source)
    opener: Any = gzip.open if is_gzipped(path) else open
    where = sys.stdin.fileno() if path == "-" else path
    return opener(where, "rt", encoding=source.encoding or "utf-8-sig", newline="")
