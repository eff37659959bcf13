"""The page model for unrelated items: the rank-1 posterior, by position."""

import copy
from typing import Any

import numpy as np
from scipy.special import betaincinv

from nearwise.inference import RankOnePosterior, layout
from nearwise.inference.layout import CLICKS, MISSES
from nearwise.pages.estimates import slot_intervals
from nearwise.pages.kernels import draw_page, fade, learn_page

_ARRAYS = ("_control", "_nodes", "_cells", "_stream")


class ItemModel:
    EXPLORATION = 0.4

    def __init__(self, items: int, slots: int, method: str, examination: Any, seed: Any) -> None:
        self._posterior = RankOnePosterior(
            items, slots, method=method, examination=examination, seed=seed
        )
        self._slots_known = examination is not None

    @property
    def stream(self) -> np.ndarray:
        return self._posterior._stream

    def draw(self, offered: np.ndarray, pinned: np.ndarray, exploration: float) -> np.ndarray:
        at = self._posterior
        return draw_page(
            at._control, at._nodes, at._cells, at._stream, exploration, offered, pinned
        )

    def learn(self, page: np.ndarray, clicks: np.ndarray) -> None:
        at = self._posterior
        learn_page(at._control, at._nodes, at._cells, page, clicks)

    def fade(self, share: float) -> None:
        fade(self._posterior._nodes, self._posterior._cells, share)

    def grow(self, items: int) -> None:
        at, known = self._posterior, len(self._posterior._cells)
        at._nodes = np.insert(at._nodes, known, layout.new_nodes(items - known), axis=0)
        at._cells = np.pad(at._cells, [(0, items - known), (0, 0), (0, 0)])

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The items that have been shown, and their (items, slots, 2) clicks and misses."""
        counts = self._posterior._cells[..., : MISSES + 1]
        shown = np.flatnonzero(counts.any(axis=(1, 2)))
        return shown, counts[shown]

    def add(self, items: np.ndarray, counts: np.ndarray) -> None:
        self._posterior._cells[items, :, : MISSES + 1] += counts
        self._posterior.converge()

    def estimates(self, items: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows of (estimate, low, high) for these items and for every slot."""
        fitted = copy.deepcopy(self._posterior)
        fitted.converge()
        u, v = fitted.marginals()
        attraction, examination = u[:, 0] / u.sum(axis=1), v[:, 0] / v.sum(axis=1)
        impressions = fitted._cells[..., CLICKS] + fitted._cells[..., MISSES]
        item_variances, slot_variances = self._log_variances(u, v, impressions)
        mean = attraction[items] * examination.max()
        # A Beta with that mean and relative variance keeps the interval honest at few clicks.
        size = ((1 - mean) / (mean * item_variances[items]) - 1).clip(1)
        tails = np.array([1 - level, 1 + level]) / 2
        ends = betaincinv((mean * size)[:, None], ((1 - mean) * size)[:, None], tails)
        relative = examination / examination.max()
        return np.c_[mean, ends], slot_intervals(relative, slot_variances, level)

    def _log_variances(
        self, u: np.ndarray, v: np.ndarray, impressions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of ln(uᵢ · best v) and ln(vⱼ / best v), from the likelihood's joint curvature.

        The Betas ignore that items and slots trade off, which matters when items seldom move.
        """
        attraction, examination = u[:, 0] / u.sum(axis=1), v[:, 0] / v.sum(axis=1)
        chances = np.outer(attraction, examination)
        information = impressions * chances / (1 - chances).clip(1e-15)
        by_item = information.sum(axis=1)
        # What a Beta knows beyond its cells comes from the prior, which is worth 3 at the most.
        by_item += (u[:, 0] * (u.sum(axis=1) + 1) / u[:, 1] - by_item).clip(0.01, 3)
        free = (np.arange(len(v)) != examination.argmax()) & (not self._slots_known)
        shares = information[:, free] / by_item[:, None]
        curvature = (
            np.diag(0.25 + information[:, free].sum(axis=0)) - shares.T @ information[:, free]
        )
        covariance = np.linalg.inv(curvature)
        slots = np.zeros(len(v))
        slots[free] = np.diag(covariance)
        return 1 / by_item + np.sum(shares @ covariance * shares, axis=1), slots

    def arrays(self) -> dict[str, np.ndarray]:
        return {name[1:]: getattr(self._posterior, name) for name in _ARRAYS}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        for name in _ARRAYS:
            setattr(self._posterior, name, arrays[name[1:]].copy())
