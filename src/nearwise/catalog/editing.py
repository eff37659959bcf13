"""Changes to a catalogue that is being served.

Unlike a revision, this sorts and indexes nothing anew: items keep their positions, and new ones go
last. So a change costs a copy of the arrays, however many came before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nearwise.catalog import records
from nearwise.catalog.data import CatalogData
from nearwise.catalog.fold_in import FoldIn, with_folded_in
from nearwise.catalog.records import ItemRecord
from nearwise.core.ids import Id


class CatalogEditor:
    """Edits `base`, or what it has made of that. A record holds all that was said of its item."""

    def __init__(self, base: CatalogData) -> None:
        self.base, self._fold_in = base, FoldIn(base)
        columns = self._fold_in.columns
        self._separators = {one.name: getattr(one, "separator", "|") for one in columns}

    def describing(self, old: CatalogData, described: Sequence[ItemRecord]) -> CatalogData:
        """What a record leaves out stays as the base has it."""
        if not described:
            return old
        base, ids = self.base.items, old.items.ids
        new = [base.ids.resolve(one.item) for one in described if ids.find(one.item) is None]
        ids, size = ids.extended(new), len(old.prior.mean) + len(new)
        positions: list[Any] = [ids.find(one.item) for one in described]
        whole = [*map(self._completed, described, positions)]
        items = old.items.extended(ids, positions, [one.title for one in whole])
        attributes = records.with_records(
            old.attributes, size, positions, described, self._separators
        )
        model = old.model
        if moves := [row for row, at in enumerate(positions) if self._moves(old, whole[row], at)]:
            placed = self._fold_in.place([whole[row] for row in moves])
            model = with_folded_in(model, size, np.take(positions, moves), placed)
        return replace(old, items=items, model=model, attributes=attributes).retiring(items.retired)

    def _completed(self, record: ItemRecord, position: int) -> ItemRecord:
        if position >= len(self.base.prior.mean):
            return record
        features = records.features_at(self.base.attributes, position) | dict(record.features)
        return ItemRecord(record.item, record.title or self.base.items.title_at(position), features)

    def _moves(self, old: CatalogData, record: ItemRecord, position: int) -> bool:
        """An item of the base stays where users' choices, or the same features, have put it."""
        base, implicit = self.base, self.base.model.implicit
        if position >= len(base.prior.mean):
            return True
        if "users" in base.origin and (
            not base.model.has_history
            or implicit.edges.starts[position] < implicit.edges.starts[position + 1]
        ):
            return False
        before = records.features_at(base.attributes, position)
        return not np.array_equal(old.prior.factors[position], base.prior.factors[position]) or any(
            records.as_cell(before.get(name), mark)
            != records.as_cell(record.features.get(name), mark)
            for name, mark in self._separators.items()
        )


def with_retired(old: CatalogData, flags: Mapping[Id, bool]) -> CatalogData:
    """Ids that the catalogue lacks are passed over."""
    is_retired = np.zeros(len(old.prior.mean), bool)
    is_retired[old.items.retired] = True
    for item, flag in flags.items():
        if (position := old.items.ids.find(item)) is not None:
            is_retired[position] = flag
    retired = np.flatnonzero(is_retired)
    return old if np.array_equal(retired, old.items.retired) else old.retiring(retired)
