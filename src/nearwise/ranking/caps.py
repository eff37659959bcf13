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

    def refused(self, items: np.ndarray, enough: int) -> np.ndarray:
        """Which of the items it does not admit, in turn, until it has admitted `enough`."""
        flags, full = np.zeros(len(items), bool), set()
        cells = zip(*(cap.codes[items].tolist() for cap, _ in self._counts), strict=True)
        for at, own in enumerate(cells):
            if own in full or not self.admits(items[at]):
                flags[at] = True
                full.add(own)
            elif not (enough := enough - 1):
                break
        return flags

    def room(self) -> np.ndarray:
        """A flag for every item: whether there is still room for it."""
        flags = np.ones(len(self._counts[0][0].codes), bool)
        for cap, counts in self._counts:
            has_room = np.ones(len(cap.cells), bool)
            for tag in (tag for tag, count in counts.items() if count >= cap.most):
                has_room[cap.cells_by_tag[tag]] = False
            flags &= has_room.take(cap.codes)
        return flags

    def _add(self, item: int) -> None:
        for cap, counts in self._counts:
            for tag in cap.cells[cap.codes[item]]:
                counts[tag] = counts.get(tag, 0) + 1
