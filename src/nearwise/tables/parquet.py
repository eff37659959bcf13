"""Parquet files too large to load, opened by column or by chunk."""

import glob
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from nearwise.core.errors import InputError
from nearwise.tables.chunks import CHUNK_VALUES, Chunks
from nearwise.tables.reader import cause_of, connect, load_query
from nearwise.tables.table import Table

_SMALL = ("FLOAT", "BOOLEAN", "TINYINT", "UTINYINT", "SMALLINT", "USMALLINT")
_LARGE = ("DOUBLE", "INTEGER", "UINTEGER", "BIGINT", "UBIGINT", "DECIMAL")


class ParquetFile:
    def __init__(self, path: Any) -> None:
        self._name = str(path)
        self._pattern = glob.escape(str(Path(path).resolve(strict=True)))  # DuckDB expands these
        self.head = self._table("*", "LIMIT 1000")
        self._types = [kind.partition("(")[0] for kind in self.head.types]

    def is_numeric(self, column: int) -> bool:
        return self._types[column] in _SMALL + _LARGE

    def table(self, columns: Sequence[int]) -> Table:
        """Every row of a few columns."""
        return self._table(", ".join(f"#{at + 1}" for at in columns), "")

    def chunks(self, columns: Sequence[int] | None = None) -> Chunks:
        columns = range(len(self._types)) if columns is None else columns
        names = [self.head.columns[at] for at in columns]
        for at, name in zip(columns, names, strict=True):
            if not self.is_numeric(at):
                raise InputError(f"{self._name}: column {name!r} is {self._types[at]}, not numbers")
        kind = "FLOAT" if all(self._types[at] in _SMALL for at in columns) else "DOUBLE"
        cells = ", ".join(f"coalesce(#{at + 1}::{kind}, 'nan') AS c{at}" for at in columns)
        sizes = "SELECT any_value(row_group_num_rows) FROM parquet_metadata(?) "
        groups = connect().execute(
            sizes + "GROUP BY row_group_id ORDER BY row_group_id", [self._pattern]
        )
        # Whole row groups are read together, so that none is decoded twice.
        spans: list[slice] = []
        start = stop = 0
        for (size,) in groups.fetchall():
            stop += size
            if (stop - start) * len(names) >= CHUNK_VALUES / 2:
                spans, start = [*spans, slice(start, stop)], stop
        spans += [slice(start, stop)] * (stop > start)
        parts = [partial(_read, self._name, self._pattern, cells, span) for span in spans]
        return Chunks(parts, spans, len(names), names)

    def _table(self, cells: str, limit: str) -> Table:
        database, query = connect(), f"(SELECT {cells} FROM read_parquet(?) {limit})"
        try:
            return Table(database, load_query(database, query, self._pattern), self._name, True)
        except duckdb.Error as error:
            raise InputError(f"{self._name}: {cause_of(error)}") from error


def _read(name: str, pattern: str, cells: str, span: slice) -> np.ndarray:
    query = f"""SELECT {cells} FROM read_parquet(?, file_row_number = true)
        WHERE file_row_number >= {span.start} AND file_row_number < {span.stop}"""
    try:
        with connect(threads=1) as database:
            return np.stack([*database.execute(query, [pattern]).fetchnumpy().values()], axis=1)
    except duckdb.Error as error:
        raise InputError(f"{name}: {cause_of(error)}") from error
