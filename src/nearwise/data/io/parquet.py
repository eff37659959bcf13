"""Parquet files too large to load, opened by column or by chunk."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import duckdb
import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.chunks import CHUNK_VALUES, Chunks
from nearwise.data.io.database import cause_of, connect, load_query, quoted, within_memory
from nearwise.data.io.formats import parquet_parts
from nearwise.data.io.source import Source
from nearwise.data.io.table import Table

_SMALL = ("FLOAT", "BOOLEAN", "TINYINT", "UTINYINT", "SMALLINT", "USMALLINT")
_LARGE = ("DOUBLE", "INTEGER", "UINTEGER", "BIGINT", "UBIGINT", "DECIMAL")


class ParquetFile:
    """One file, or a folder of parts."""

    def __init__(self, path: Any) -> None:
        self._source = path if isinstance(path, Source) else Source(path)
        self._name, self._parts = str(path), parquet_parts.find(path)
        self.head = self._table(None, "LIMIT 1000")
        # Only outer columns are streamed, so the fields of an object count as that object.
        outer = self.head.query(f"DESCRIBE FROM {parquet_parts.query(self._parts[:1])}")
        objects = tuple(f"{name}." for name, kind, *_ in outer if kind.startswith("STRUCT"))
        self._types = [
            "STRUCT" if name.startswith(objects) else kind.partition("(")[0]
            for name, kind in zip(self.head.columns, self.head.types, strict=True)
        ]

    def is_numeric(self, column: int) -> bool:
        return self._types[column] in _SMALL + _LARGE

    def table(self, columns: Sequence[int]) -> Table:
        """Every row of a few columns."""
        return self._table(columns, "")

    def chunks(self, columns: Sequence[int] | None = None) -> Chunks:
        """By default, of every column that has a name."""
        columns = columns or [at for at, name in enumerate(self.head.columns) if name]
        names = [self.head.columns[at] for at in columns]
        for at, name in zip(columns, names, strict=True):
            if not self.is_numeric(at):
                raise InputError(f"{self._name}: column {name!r} is {self._types[at]}, not numbers")
        kind = "FLOAT" if all(self._types[at] in _SMALL for at in columns) else "DOUBLE"
        cells = ", ".join(
            f"coalesce({quoted(name)}::{kind}, 'nan') AS c{at}" for at, name in enumerate(names)
        )
        parts, spans, done = [], [], 0
        for part in self._parts:
            for span in _spans(part.path, len(names)):
                parts.append(partial(_read, self._name, part, cells, span))
                spans.append(slice(done, done := done + span.stop - span.start))
        return Chunks(parts, spans, len(names), names)

    def _table(self, wanted: Sequence[int] | None, limit: str) -> Table:
        database, source = connect(), f"(FROM {parquet_parts.query(self._parts)} {limit})"
        try:
            with within_memory(self._name):
                columns = load_query(database, source, wanted=wanted)
        except duckdb.Error as error:
            raise InputError(f"{self._name}: {cause_of(error)}") from error
        return Table(columns, self._name, database=database, from_file=True, source=self._source)


def _spans(part: str, width: int) -> list[slice]:
    """Whole row groups are read together, so that none is decoded twice."""
    sizes = """SELECT any_value(row_group_num_rows) FROM parquet_metadata(?)
        GROUP BY row_group_id ORDER BY row_group_id"""
    spans: list[slice] = []
    start = stop = 0
    for (size,) in connect().execute(sizes, [part]).fetchall():
        stop += size
        if (stop - start) * width >= CHUNK_VALUES / 2:
            spans, start = [*spans, slice(start, stop)], stop
    return spans + [slice(start, stop)] * (stop > start)


def _read(name: str, part: parquet_parts.ParquetPart, cells: str, span: slice) -> np.ndarray:
    query = f"""SELECT {cells} FROM {parquet_parts.query([part], "file_row_number = true")}
        WHERE file_row_number >= {span.start} AND file_row_number < {span.stop}"""
    try:
        with connect(threads=1) as database, within_memory(name):
            return np.stack([*database.execute(query).fetchnumpy().values()], axis=1)
    except duckdb.Error as error:
        raise InputError(f"{name}: {cause_of(error)}") from error
