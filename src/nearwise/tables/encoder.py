"""A table's columns as features: numbers as they are, and a 0 or 1 for each category."""

import warnings
from collections import Counter
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError
from nearwise.tables.table import Table

LARGEST = 1e18  # its square still fits in float32


class Numbers(NamedTuple):
    name: str
    lowest: float

    @property
    def width(self) -> int:
        return 1

    def encode(self, table: Table, column: int) -> np.ndarray:
        return table.numbers(column, -LARGEST, LARGEST)[:, None]


class Categories(NamedTuple):
    """A cell holds one category or a list. Those that the fit did not keep count for nothing."""

    name: str
    categories: list[str]

    @property
    def width(self) -> int:
        return len(self.categories)

    def encode(self, table: Table, column: int) -> sp.csr_array:
        cells, rows = table.tags(column)
        places = {tag: at for at, tag in enumerate(self.categories)}
        pairs = [
            (at, places[tag]) for at, tags in enumerate(cells) for tag in tags if tag in places
        ]
        where = tuple(np.array(pairs, np.int64).reshape(-1, 2).T)
        return sp.csr_array((np.ones(len(pairs), np.float32), where), (len(cells), self.width))[
            rows
        ]


Column = Numbers | Categories


class TableEncoder(NamedTuple):
    """Fitted on one table, it encodes any other that has columns of the same names."""

    columns: list[Column]

    @classmethod
    def fit(cls, table: Table, used: Iterable[int]) -> "TableEncoder":
        return cls([_fit_column(table, at) for at in used])

    def dense(self, table: Table) -> np.ndarray:
        blocks = [column.encode(table, _find(table, column)) for column in self.columns]
        return np.hstack(
            [block if isinstance(block, np.ndarray) else block.toarray() for block in blocks]
        )

    def compact(self, table: Table) -> np.ndarray | sp.csr_array:
        """In float32, and sparse if there are categories.

        Numbers count from their column's lowest, or float32 would blur timestamps.
        """
        blocks = []
        for column in self.columns:
            block = column.encode(table, _find(table, column))
            if isinstance(column, Numbers):
                block = (block - column.lowest).astype(np.float32)
            blocks.append(block)
        if any(map(sp.issparse, blocks)):
            return sp.hstack([*map(sp.csr_array, blocks)], "csr")
        return np.hstack(blocks)


def feature_columns(table: Table, skipped: Container[int | None]) -> list[int]:
    """Every named column that has no other role."""
    used = [at for at, name in enumerate(table.columns) if name and at not in skipped]
    if not used:
        raise InputError(f"{table.name} has no feature columns")
    return used


def _fit_column(table: Table, at: int) -> Column:
    name = table.columns[at]
    if table.is_numeric(at):
        return Numbers(name, float(table.numbers(at, -LARGEST, LARGEST).min()))
    cells, rows = table.tags(at)
    counts: Counter[str] = Counter()
    for tags, count in zip(cells, np.bincount(rows).tolist(), strict=False):
        counts.update(dict.fromkeys(tags, count))
    shared = sorted(tag for tag in counts if counts[tag] > 1)  # the others make no two rows alike
    if len(counts) - len(shared) > max(len(table) / 2, 10):
        warnings.warn(
            f"{table.name}: column {name!r} is not plain numbers, and as "
            "categories it says little, since most of its values occur once",
            stacklevel=2,
        )
    return Categories(name, shared)


def _find(table: Table, column: Column) -> int:
    if (count := table.columns.count(column.name)) != 1:
        raise InputError(f"{table.name} needs one column {column.name!r}, and has {count}")
    return table.columns.index(column.name)
