"""A catalogue's items: their ids, their titles, and which are retired."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearwise.core.ids import Id, Ids
from nearwise.core.packing import pack_json, packed_with, unpack_json

AT_ONCE = 10_000  # titles; other threads wait while they are packed


@dataclass(frozen=True, eq=False)
class CatalogItems:
    """An item's position is its place in the catalogue's arrays. Text is parsed on first use."""

    ids: Ids
    source_rows: np.ndarray  # each item's place in the source
    packed_titles: np.ndarray | None
    retired: np.ndarray  # positions, ascending

    @cached_property
    def source_order(self) -> np.ndarray:
        """Positions, in the source's order."""
        return np.argsort(self.source_rows)

    @cached_property
    def listed(self) -> tuple[Id, ...]:
        return tuple(map(self.ids.all.__getitem__, self.source_order.tolist()))

    @cached_property
    def titles(self) -> list[str | None]:
        """By position; empty if there are none."""
        return [] if self.packed_titles is None else unpack_json(self.packed_titles)

    def title_at(self, position: int | None) -> str | None:
        return self.titles[position] if self.titles and position is not None else None

    def extended(self, ids: Ids, positions: list[int], titles: list[str | None]) -> "CatalogItems":
        """`ids` extend these. The items at `positions` get those titles."""
        size, grown = len(self.source_rows), len(ids.all)
        before = self.titles or [None] * size
        after = before + [None] * (grown - size)
        for position, title in zip(positions, titles, strict=True):
            after[position] = title
        if self.packed_titles is not None and after[:size] == before:
            packed = packed_with(self.packed_titles, after[size:])
        else:
            packed = pack_json(after[:AT_ONCE])
            for start in range(AT_ONCE, grown, AT_ONCE):
                packed = packed_with(packed, after[start : start + AT_ONCE])
        rows = np.append(self.source_rows, np.arange(size, grown, dtype=np.int32))
        items = CatalogItems(ids, rows, packed, self.retired)
        vars(items)["titles"] = after
        return items

    def retiring(self, positions: np.ndarray) -> "CatalogItems":
        """With only these retired. What was parsed stays so."""
        items = copy(self)
        vars(items)["retired"] = positions
        return items
