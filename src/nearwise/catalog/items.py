"""A catalogue's items: their ids, their titles, and which are retired."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearwise.core.ids import Id, Ids
from nearwise.core.packing import unpack_json


@dataclass(frozen=True, eq=False)
class Items:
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
