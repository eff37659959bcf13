"""Rows in DuckDB: queries on them, changes to them, and errors that name a cell."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.database import Database, within_memory
from nearwise.data.io.header import Header

SAMPLE = 200  # rows


@dataclass(eq=False, kw_only=True)
class SqlTable(Header):
    """The table `t`. Its columns are c0, c1, …, so that no name enters SQL."""

    database: Database
    notes: list[str] = field(default_factory=list)  # for the summary

    def __post_init__(self) -> None:
        super().__post_init__()
        self.types = [str(kind) for kind in self.database.table("t").types]
        self._rows = self.aggregate("count(*)")
        self._kept: np.ndarray | None = None  # each row's place in the source, once they differ
        if not self._rows:
            raise InputError(f"{self.name} is empty: it has no rows")

    def __len__(self) -> int:
        return self._rows

    def query(self, statement: str, *values: Any) -> list[Any]:
        with within_memory(self.name):
            return self.database.execute(statement, values).fetchall()

    def aggregate(self, expression: str, *values: Any) -> Any:
        return self.query(f"SELECT {expression} FROM t", *values)[0][0]

    def any(self, condition: str) -> bool:
        return bool(self.query(f"SELECT 1 FROM t WHERE {condition} LIMIT 1"))

    def head(
        self, columns: Iterable[int], where: str = "true", *values: Any, most: int = SAMPLE
    ) -> list[tuple[int, list[str]]]:
        """The first rows that meet a condition, each as its rowid and its cells as text."""
        cells = ", ".join(f"coalesce(c{at}::VARCHAR, '')" for at in columns)
        found = self.query(f"SELECT rowid, {cells} FROM t WHERE {where} LIMIT {most}", *values)
        return [(rowid, rest) for rowid, *rest in found]

    def sample(self, column: int, most: int = SAMPLE) -> list[str]:
        """The first cells that are not blank."""
        return [cell for _, (cell,) in self.head([column], f"c{column} IS NOT NULL", most=most)]

    def computed(self, expression: str) -> np.ndarray:
        """Our own SQL for each row, as float64 with NaN where it gives no number."""
        return self._array(f"SELECT coalesce(try_cast({expression} AS DOUBLE), 'nan') FROM t")

    def cells(self, rows: list[int], columns: list[int]) -> list[tuple[str, ...]]:
        """These rows' cells as text, with "" for a blank. Any thread may call it."""
        listed = ", ".join(f"coalesce(c{at}::VARCHAR, '')" for at in columns)
        with self.database.cursor() as cursor:
            row_ids = cursor.execute("SELECT rowid FROM t").fetchnumpy()["rowid"][rows].tolist()
            query = f"SELECT rowid, {listed} FROM t WHERE rowid IN ({','.join(map(str, row_ids))})"
            found = {row[0]: row[1:] for row in cursor.execute(query).fetchall()}
        return [found[row_id] for row_id in row_ids]

    def is_list(self, column: int) -> bool:
        return self.types[column].endswith("]")

    def leave_out(self, condition: str, reason: str) -> None:
        """Drop the rows that meet a condition, with a warning. Rows keep their numbers."""
        kept = np.flatnonzero(~self._array(f"SELECT {condition} FROM t ORDER BY rowid"))
        if not len(kept):
            raise InputError(f"{self.name}: no row is left, as {reason} in all")
        if count := self._rows - len(kept):
            self.notes.append(f"{count:,} row{'s' * (count > 1)} left out where {reason}")
            warnings.warn(f"{self.name}: {self.notes[-1]}", stacklevel=2)
            self.query(f"DELETE FROM t WHERE {condition}")
            self._kept, self._rows = self.row_numbers()[kept] - 1, len(kept)

    def rewrite(self, cells: dict[int, str], repeats: np.ndarray | None = None) -> None:
        """Replace some columns by SQL, which makes so many `repeats` of each row."""
        every = (f"{cells.get(at, f'c{at}')} AS c{at}" for at in range(len(self.columns)))
        order = "ORDER BY rowid" if repeats is None else ""  # a window loses the order
        self.query(f"CREATE OR REPLACE TABLE t AS SELECT {', '.join(every)} FROM t {order}")
        self.types = [str(kind) for kind in self.database.table("t").types]
        if repeats is not None:
            self._kept, self._rows = np.repeat(self.row_numbers() - 1, repeats), int(repeats.sum())

    def add_column(self, name: str, cell: str) -> int:
        """Of our own SQL for each row. Returns its place."""
        self.columns.append(name)
        self.rewrite({len(self.columns) - 1: cell})
        return len(self.columns) - 1

    def check(self, good: np.ndarray, column: int, problem: str) -> None:
        if not good.all():
            self.refuse(int(good.argmin()), column, problem)

    def refuse(self, row: int, column: int, problem: str) -> NoReturn:
        cell = f"SELECT c{column}::VARCHAR FROM t LIMIT 1 OFFSET {int(row)}"
        value = self.query(cell)[0][0]
        hint = problem if problem.startswith(";") else ""
        what = f"is missing or NaN{hint}" if value is None or hint else f"{value[:80]!r} {problem}"
        raise InputError(
            f"{self.name}, row {self.row_number(row)}, column {self.columns[column]!r}: {what}"
        )

    def refuse_any(self, column: int, condition: str, problem: str) -> None:
        if self.any(condition):
            self.check(~self._array(f"SELECT coalesce({condition}, false) FROM t"), column, problem)

    def row_number(self, row: int) -> int:
        """For messages: from 1, and counting the rows that were left out."""
        return int(row if self._kept is None else self._kept[row]) + 1

    def row_numbers(self) -> np.ndarray:
        return (np.arange(self._rows) if self._kept is None else self._kept).astype(np.int32) + 1

    def _array(self, query: str) -> np.ndarray:
        with within_memory(self.name):
            (array,) = self.database.execute(query).fetchnumpy().values()
        return np.asarray(array)
