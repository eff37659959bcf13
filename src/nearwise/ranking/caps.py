"""At most so many items of one list for each value of a column."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class Cap(NamedTuple):
    """An item counts towards each tag of its cell, so a blank has no limit."""

    most: int
    codes: np.ndarray  # each item's cell
    cells: Sequence[tuple[str, ...]]
    cells_by_tag: Mapping[Any, list[int]]


class Tally:
    """What one list holds so far."""

    def __init__(self, caps: Sequence[Cap], items: Iterable[int] = ()) -> None:
        self._counts: list[tuple[Cap, dict[str, int]]] = [(cap, {}) for cap in caps]
        for item in items:
            self._add(item)

    def admits(self, item: int) -> bool:
        """Whether there is room for the item. If so, it is counted."""
        for cap, counts in self._counts:
            for tag in cap.cells[cap.codes[item]]:
                if counts.get(tag, 0) >= cap.most:
                    return False
        self._add(item)
        return True

    def room(self) -> np.ndarray:
        """A flag for every item: whether there is still room for it."""
        flags = np.ones(len(self._counts[0][0].codes), bool)
        for cap, counts in self._counts:
            full = [tag for tag, count in counts.items() if count >= cap.most]
            cells = [cell for tag in full for cell in cap.cells_by_tag[tag]]
            flags &= ~np.isin(cap.codes, cells, kind="sort" if len(cells) <= 16 else "table")
        return flags

    def _add(self, item: int) -> None:
        for cap, counts in self._counts:
            for tag in cap.cells[cap.codes[item]]:
                counts[tag] = counts.get(tag, 0) + 1
