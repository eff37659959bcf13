"""The page model for unrelated items: the rank-1 posterior, by position."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import betaincinv

from nearwise.inference import layout
from nearwise.inference.layout import CLICKS, MISSES
from nearwise.inference.rank_one import converge, new_state
from nearwise.pages.estimates import slot_intervals
from nearwise.pages.kernels import draw_page, fade, learn_page
from nearwise.pages.model import MOST_EVIDENCE
from nearwise.storage.archive import checked, require_within


class ItemModel:
    """The `PageModel` in which each item is learned by itself."""

    usual_exploration = 0.4

    def __init__(self, items: int, slots: int, method: str, examination: Any, seed: Any) -> None:
        self.posterior = new_state(items, slots, method, examination=examination, seed=seed)
        self._slots_known = examination is not None
        if method == "gibbs":
            self.usual_exploration = 1.0  # it is the exact reference

    @property
    def stream(self) -> np.ndarray:
        return self.posterior.stream

    def draw(self, offered: np.ndarray, pinned: np.ndarray, exploration: float) -> np.ndarray:
        return draw_page(self.posterior, exploration, offered, pinned)

    def learn(self, page: np.ndarray, clicks: np.ndarray) -> None:
        learn_page(self.posterior, page, clicks)

    def fade(self, share: float) -> None:
        fade(self.posterior, share)

    def grow(self, items: int) -> None:
        old, known = self.posterior, len(self.posterior.cells)
        self.posterior = old._replace(
            nodes=np.insert(old.nodes, known, layout.new_nodes(items - known), axis=0),
            cells=np.pad(old.cells, [(0, items - known), (0, 0), (0, 0)]),
        )

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.posterior.cells[..., : MISSES + 1]
        shown = np.flatnonzero(counts.any(axis=(1, 2)))
        return shown, counts[shown]

    def add(self, items: np.ndarray, counts: np.ndarray) -> None:
        self.posterior.cells[items, :, : MISSES + 1] += counts
        converge(self.posterior)

    def estimates(self, items: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        fitted = copy.deepcopy(self.posterior)
        converge(fitted)
        u, v = np.split(fitted.nodes[:, [layout.A, layout.B]], [len(fitted.cells)])
        attraction, examination = u[:, 0] / u.sum(axis=1), v[:, 0] / v.sum(axis=1)
        impressions = fitted.cells[..., CLICKS] + fitted.cells[..., MISSES]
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

    def to_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        state = self.posterior
        arrays = {"nodes": state.nodes, "cells": state.cells, "stream": state.stream}
        return np.arange(len(state.cells)), arrays | {"cursor": state.cursor}

    def restore(self, items: np.ndarray, arrays: Mapping[str, np.ndarray], version: int) -> None:
        new = self.posterior
        # Version 1 kept the method and the projection before the cursor.
        cursor = arrays["control"][2:] if version == 1 else arrays["cursor"]
        nodes = checked(arrays, "nodes", np.float64, *new.nodes.shape)
        cells = checked(arrays, "cells", np.float64, *new.cells.shape)
        require_within("cursor", cursor, 0, cells.shape[0] * cells.shape[1] - 1)
        require_within("nodes", nodes[:, : layout.CHAIN], 1e-300, MOST_EVIDENCE)
        require_within("nodes", nodes[:, layout.CHAIN], 0, 1)
        require_within("cells", cells, -MOST_EVIDENCE, MOST_EVIDENCE)
        require_within("cells", cells[..., : MISSES + 1], 0, MOST_EVIDENCE)
        new.cursor[:], new.nodes[:], new.cells[:] = cursor, nodes, cells
        new.stream[:] = checked(arrays, "stream", np.uint64, 1)
