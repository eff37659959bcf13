"""The page model for unrelated items: the rank-1 posterior, by position."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import betaincinv

from nearwise.inference import layout
from nearwise.inference.layout import CLICKS, UNCLICKED
from nearwise.inference.rank_one import RankOneState, new_state
from nearwise.pages.estimates import (
    Uncertainty,
    best_slot_floor,
    high_end_widening,
    slot_intervals,
    strict_tail,
)
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.models.config import ITEM
from nearwise.pages.models.kernels import draw_page, fade, learn_page
from nearwise.pages.models.prior import converge_with_prior, learn_prior
from nearwise.storage.archive import checked, require_within


class ItemModel:
    """The `PageModel` in which items share nothing but a prior."""

    usual_exploration = ITEM.exploration

    def __init__(
        self,
        items: int,
        slots: int,
        method: str,
        examination: Any,
        seed: Any,
        is_fixed: bool = False,
    ) -> None:
        """If `is_fixed`, exploration does not grow with the evidence."""
        self.posterior = new_state(items, slots, method, examination=examination, seed=seed)
        self.pages = np.zeros(1, np.int64)  # learned one by one
        self.horizon = 0.0 if is_fixed else ITEM.horizon
        self._slots_known = examination is not None
        if method == "gibbs":
            self.usual_exploration = 1.0  # it is the exact reference

    @property
    def stream(self) -> np.ndarray:
        return self.posterior.stream

    def draw(
        self, offered: np.ndarray, pinned: np.ndarray, exploration: float, log_values: np.ndarray
    ) -> np.ndarray:
        return draw_page(self.posterior, exploration, self.horizon, offered, pinned, log_values)

    def learn(self, page: np.ndarray, clicks: np.ndarray) -> None:
        learn_page(self.posterior, self.pages, page, clicks)

    def fade(self, share: float) -> None:
        fade(self.posterior, share)

    def grow(self, items: int) -> None:
        old, known = self.posterior, len(self.posterior.cells)
        self.posterior = old._replace(
            nodes=np.insert(old.nodes, known, layout.new_nodes(items - known), axis=0),
            cells=np.pad(old.cells, [(0, items - known), (0, 0), (0, 0)]),
        )
        learn_prior(self.posterior)

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.posterior.cells[..., : UNCLICKED + 1]
        shown = np.flatnonzero(counts.any(axis=(1, 2)))
        return shown, counts[shown]

    def add(self, items: np.ndarray, counts: np.ndarray) -> None:
        self.posterior.cells[items, :, : UNCLICKED + 1] += counts
        converge_with_prior(self.posterior)

    def estimates(self, items: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        fitted = copy.deepcopy(self.posterior)
        converge_with_prior(fitted)
        means = fitted.nodes[:, layout.A] / fitted.nodes[:, : layout.B + 1].sum(axis=1)
        attraction, examination = np.split(means, [len(fitted.cells)])
        unsure = self._uncertainty(fitted, attraction, examination)
        mean, relative = attraction[items] * examination.max(), examination / examination.max()
        floor, floor_variances = best_slot_floor(relative, unsure)
        low = _quantile(mean * floor, floor_variances[items], (1 - level) / 2)
        variances = unsure.items[items]
        low = np.maximum(low, _quantile(mean, variances, strict_tail(level, len(relative))))
        # One more click offsets the prior's pull on the best items, as in an exact Poisson limit.
        hopeful = mean * (1 + variances) / (1 + mean * variances)
        widening = high_end_widening(fitted.cells[..., : UNCLICKED + 1].sum(axis=(1, 2)))
        high = _quantile(hopeful, widening * variances / (1 + variances), (1 + level) / 2)
        by_item = np.c_[mean, np.minimum(low, mean), np.maximum(high, mean)]
        return by_item, slot_intervals(relative, unsure.slots, level)

    def _uncertainty(
        self, fitted: RankOneState, attraction: np.ndarray, examination: np.ndarray
    ) -> Uncertainty:
        """From the likelihood's joint curvature.

        The Betas ignore that items and slots trade off, which matters when items seldom move.
        """
        impressions = fitted.cells[..., CLICKS] + fitted.cells[..., UNCLICKED]
        chances = np.outer(attraction, examination)
        information = impressions * chances / (1 - chances).clip(1e-15)
        prior = fitted.nodes[: len(attraction), layout.PRIOR_A]
        by_item = information.sum(axis=1) + np.minimum(prior, 1) / (1 - attraction).clip(1e-15)
        free = (np.arange(len(examination)) != examination.argmax()) & (not self._slots_known)
        shares = information / by_item[:, None]
        curvature = np.diag(0.25 + information.sum(axis=0)) - shares.T @ information
        slots = np.zeros_like(curvature)
        slots[np.ix_(free, free)] = np.linalg.inv(curvature[np.ix_(free, free)])
        between = -shares @ slots
        return Uncertainty(1 / by_item - np.sum(between * shares, axis=1), between, slots)

    def to_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        state = self.posterior
        arrays = {"nodes": state.nodes, "cells": state.cells, "stream": state.stream}
        return np.arange(len(state.cells)), arrays | {"cursor": state.cursor, "pages": self.pages}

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
        require_within("cells", cells[..., : UNCLICKED + 1], 0, MOST_EVIDENCE)
        new.cursor[:], new.nodes[:], new.cells[:] = cursor, nodes, cells
        new.stream[:] = checked(arrays, "stream", np.uint64, 1)
        if version == 1:  # its Betas rest on a flat prior
            converge_with_prior(new)
        else:
            self.pages[:] = checked(arrays, "pages", np.int64, 1)
            require_within("pages", self.pages, 0, 2**62)


def _quantile(mean: np.ndarray, log_variance: np.ndarray, tail: float) -> np.ndarray:
    """Of a Beta with this mean and relative variance, which stays honest at few clicks."""
    size = ((1 - mean) / (mean * log_variance) - 1).clip(1)
    return betaincinv(mean * size, (1 - mean) * size, tail)
