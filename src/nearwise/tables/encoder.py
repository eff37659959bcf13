"""A table's columns as features, and what the user should hear about them."""

from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError, did_you_mean
from nearwise.tables.column_fitting import UNSHARED, Unusable, fit_column, note
from nearwise.tables.column_kinds import Categories, Column, read_column
from nearwise.tables.table import MOST_LISTED, Table


class TableEncoder(NamedTuple):
    """Fitted on one table, it encodes any other that has columns of the same names."""

    columns: list[Column]

    @classmethod
    def fit(cls, table: Table, offered: Iterable[int], widest: float = np.inf) -> "TableEncoder":
        """Leaves out, with a warning, what cannot be used or has more categories than `widest`."""
        columns: list[Column] = []
        left_out, spare = [], None
        for at in offered:
            table.mark_missing(at)
            column = fit_column(table, at)
            if not isinstance(column, Unusable) and column.width > widest:
                column = Unusable(f"it has more than {widest} categories")
            if isinstance(column, Unusable):
                left_out.append(f"column {table.columns[at]!r} is left out, since {column.reason}")
                spare = at if column == UNSHARED else spare
            else:
                columns.append(column)
        if not columns and spare is not None and widest == np.inf:  # it still lists the items
            name, tags = table.columns[spare], set().union(*table.tags(spare)[0])
            note(table, f"no column makes two rows alike, as {name!r} seldom repeats", warn=True)
            return cls([Categories(name, sorted(tags), table.source.list_separator or "|")])
        if not columns:
            causes = "; ".join(left_out[:MOST_LISTED])
            raise InputError(f"{table.name} has no feature columns that can be used: {causes}")
        for text in left_out:
            note(table, text, warn=True)
        return cls(columns)

    @classmethod
    def read(cls, saved: list[dict[str, Any]]) -> "TableEncoder":
        return cls([*map(read_column, saved)])

    def saved(self) -> list[dict[str, Any]]:
        return [column.saved() for column in self.columns]

    def encode(self, table: Table) -> "Encoded":
        return Encoded(self, [*self._blocks(table, from_lowest=False)])

    def dense(self, table: Table) -> np.ndarray:
        blocks = self._blocks(table, from_lowest=False)
        return np.hstack([block.toarray() if sp.issparse(block) else block for block in blocks])

    def compact(self, table: Table) -> np.ndarray | sp.csr_array:
        """In float32, and sparse if there are categories.

        Numbers count from their column's lowest, or float32 would blur timestamps.
        """
        blocks = [block.astype(np.float32) for block in self._blocks(table, from_lowest=True)]
        if any(map(sp.issparse, blocks)):
            return sp.hstack([*map(sp.csr_array, blocks)], "csr")
        return np.hstack(blocks)

    def _blocks(self, table: Table, from_lowest: bool) -> Iterable[Any]:
        table.features, blanks = [_find(table, column.name) for column in self.columns], {}
        for column, at in zip(self.columns, table.features, strict=True):
            table.mark_missing(at)
            features, blanks[column.name] = column.encode(table, at, from_lowest)
            yield features
        note_blanks(table, blanks)


class Encoded(NamedTuple):
    """A table's features, kept apart by the column that they came from."""

    encoder: TableEncoder
    blocks: list[np.ndarray | sp.csr_array]  # one for each of the encoder's columns

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks[0].shape[0], sum(block.shape[1] for block in self.blocks)


def other_columns(table: Table, skipped: Container[int | None]) -> list[int]:
    """Every named column that has no role."""
    return [at for at, name in enumerate(table.columns) if name and at not in skipped]


def feature_columns(table: Table, skipped: Container[int | None]) -> list[int]:
    """Every named column that has no role and is not to be ignored."""
    ignored = table.source.ignore
    for name in ignored:
        if name not in table.columns:
            hint = did_you_mean(name, table.columns)
            raise InputError(f"{table.name} has no column {name!r} to ignore; {hint}")
    if ignored:
        note(table, f"ignored: {', '.join(map(repr, ignored))}")
    offered = [at for at in other_columns(table, skipped) if table.columns[at] not in ignored]
    if not offered:
        raise InputError(f"{table.name} has no feature columns")
    return offered


def note_blanks(table: Table, counts: Mapping[str, int]) -> None:
    if each := [f"{count:,} in {name!r}" for name, count in counts.items() if count]:
        total, more = sum(counts.values()), ", …" * (len(each) > MOST_LISTED)
        listed = ", ".join(each[:MOST_LISTED]) + more
        note(table, f"{total:,} blank{'s' * (total > 1)} filled ({listed})")


def _find(table: Table, name: str) -> int:
    if name in table.source.ignore:
        raise InputError(f"column {name!r} is already a feature, so only a rebuild can ignore it")
    if (count := table.columns.count(name)) != 1:
        raise InputError(f"{table.name} needs one column {name!r}, and has {count}")
    return table.columns.index(name)
