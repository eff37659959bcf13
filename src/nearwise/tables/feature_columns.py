"""A feature table's columns as a matrix: numbers as they are, and 0s and 1s for categories."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError
from nearwise.tables.table import Table

Column = dict[str, Any]
LARGEST = 1e18  # its square still fits in float32


def describe(table: Table, skipped: set[int | None]) -> list[Column]:
    """Each column's name, with its offset or with the categories that items share."""
    used = [at for at, name in enumerate(table.columns) if name and at not in skipped]
    if not used:
        raise InputError(f"{table.name} has no feature columns beside its ids and titles")
    return [{"name": table.columns[at]} | _describe(table, at) for at in used]


def encode(table: Table, columns: list[Column]) -> Any:
    numeric = [column for column in columns if "offset" in column]
    numbers = np.empty((len(table), len(numeric)), np.float32)
    for place, column in enumerate(numeric):
        numbers[:, place] = (
            table.numbers(_find(table, column), -LARGEST, LARGEST) - column["offset"]
        )
    categories = [_indicators(table, column) for column in columns if "offset" not in column]
    return sp.hstack([sp.csr_array(numbers), *categories], "csr") if categories else numbers


def _describe(table: Table, at: int) -> Column:
    if table.is_numeric(at):  # without an offset, float32 would blur timestamps
        return {"offset": float(table.numbers(at, -LARGEST, LARGEST).min())}
    counts = Counter(tag for row in table.tags(at) for tag in set(row))
    shared = sorted(tag for tag in counts if counts[tag] > 1)
    if len(counts) - len(shared) > max(len(table) / 2, 10):
        warnings.warn(
            f"{table.name}: column {table.columns[at]!r} is not plain numbers, and as "
            "categories it says little, since most of its values occur once",
            stacklevel=2,
        )
    return {"categories": shared}


def _find(table: Table, column: Column) -> int:
    if (count := table.columns.count(column["name"])) != 1:
        raise InputError(f"{table.name} needs one column {column['name']!r}, and has {count}")
    return table.columns.index(column["name"])


def _indicators(table: Table, column: Column) -> sp.csr_array:
    rows, places = (
        table.tags(_find(table, column)),
        {t: at for at, t in enumerate(column["categories"])},
    )
    pairs = [(at, places[tag]) for at, row in enumerate(rows) for tag in set(row) if tag in places]
    where = np.array(pairs, np.int64).reshape(-1, 2).T
    return sp.csr_array((np.ones(len(pairs), np.float32), tuple(where)), (len(rows), len(places)))
