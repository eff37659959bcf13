"""What every model of a page offers. Items and slots are positions."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

MOST_EVIDENCE = 1e30  # a stored count beyond this can only be damage


class PageModel(Protocol):
    """A click is attraction times examination. Models differ in where attraction comes from."""

    usual_exploration: float

    @property
    def stream(self) -> np.ndarray:
        """Its source of random numbers."""

    def draw(
        self, offered: np.ndarray, pinned: np.ndarray, exploration: float, log_values: np.ndarray
    ) -> np.ndarray:
        """A layout from the `offered` mask. `pinned` holds each slot's item, or OPEN.

        Items rank by attraction times exp(`log_values`), or by attraction if that is NO_VALUES.
        """

    def learn(self, page: np.ndarray, clicks: np.ndarray) -> None:
        """Learn from one page, at a cost that does not grow with their number."""

    def add(self, items: np.ndarray, counts: np.ndarray) -> None:
        """Learn from distinct items' (items, slots, 2) clicks and non-clicks."""

    def fade(self, share: float) -> None:
        """Keep this share of the evidence."""

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The items that have been shown, and their counts as `add` takes them."""

    def estimates(self, items: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows of (estimate, low, high) for these items and for every slot."""

    def to_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The items that its rows stand for, and its part of the saved format."""

    def restore(self, items: np.ndarray, arrays: Mapping[str, np.ndarray], version: int) -> None:
        """The reverse, which checks what kernels trust. An item that has gone is −1."""
