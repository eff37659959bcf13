"""The page model for a catalogue, in which a click teaches about similar items too."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from nearwise.catalog.data import CatalogData
from nearwise.core.compiling import kernel
from nearwise.core.streams import gamma, new_stream, normal
from nearwise.core.vectors import dot
from nearwise.inference import probit
from nearwise.inference.probit import (
    EXPOSURE,
    KNOWN,
    NATURAL,
    OWN_VARIANCE,
    SLOT_CLICKS,
    ProbitState,
)
from nearwise.inference.rank_one import checked_examination
from nearwise.pages.estimates import (
    Uncertainty,
    best_slot_floor,
    high_end_widening,
    slot_intervals,
    strict_tail,
)
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.models.config import CATALOG
from nearwise.pages.models.kernels import keep_best, log_value, place
from nearwise.ranking.search.quantised import BLOCK, decode
from nearwise.storage.archive import checked, require, require_within

_BY_ROW = ("features", "levels", "counts", "terms")


class CatalogModel:
    """The `PageModel` in which attraction is smooth in the catalogue's factors."""

    usual_exploration = CATALOG.exploration

    def __init__(self, catalog: CatalogData, slots: int, examination: Any, seed: Any) -> None:
        self._catalog, prior = catalog, catalog.prior
        self.stream = new_stream(seed)
        self._centre = catalog.index.centre.astype(np.float64)
        # Scale by the likeliest items: with a long tail, the average item is far shorter than they.
        length = math.sqrt(
            np.mean(np.sum((prior.factors[: CATALOG.likeliest] - self._centre) ** 2, axis=1))
        )
        self._scale = math.sqrt(CATALOG.shared_variance) / max(length, 1e-6)
        self._average = float(prior.mean.mean(dtype=np.float64))
        self._lift = CATALOG.quality_lift / max(prior.mean.max() - self._average, length, 1e-6)
        self._row_of = np.full(len(prior.mean), -1, np.int32)
        self._rows, self._cursor = 0, 0
        rank = len(self._centre) + 2
        by_row = [np.zeros((16, *shape)) for shape in [(rank,), (), (slots, 2), (4,)]]
        fixed = np.zeros((3, slots)), np.eye(rank), np.zeros(rank), np.zeros(rank), np.eye(rank)
        self._state = ProbitState._make([*by_row, *fixed])
        if examination is not None:
            self._state.slots[KNOWN] = checked_examination(examination, slots)

    def draw(
        self, offered: np.ndarray, pinned: np.ndarray, exploration: float, log_values: np.ndarray
    ) -> np.ndarray:
        state, catalog, width = self._state, self._catalog, exploration**0.5
        index = catalog.index.factor_index
        theta = _draw_theta(state.mean, state.root, self.stream, width)
        preferences = self._scale * theta[:-2]
        ranked = _best_draws(
            (
                catalog.prior.mean,
                index.codes,
                index.centres,
                index.steps,
                self._row_of,
                state.terms,
            ),
            (
                preferences.astype(np.float32),
                CATALOG.level_deviation * theta[-1] - preferences @ self._centre,
            ),
            (theta[-2], self._average, self._lift),
            self.stream,
            width,
            offered,
            len(pinned),
            log_values,
        )
        return place(ranked, _draw_slots(state.slots, self.stream), pinned)

    def learn(self, page: np.ndarray, clicks: np.ndarray) -> None:
        rows = self._rows_for(page)
        _learn(self._state, rows, clicks, self._cursor, self._rows)
        self._cursor = (self._cursor + CATALOG.rotation) % self._rows

    def fade(self, share: float) -> None:
        self._state.counts[:] *= share
        probit.recount(self._state)
        probit.refresh(self._state, np.arange(self._rows))

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        shown = np.flatnonzero(self._row_of >= 0)
        return shown, self._state.counts[self._row_of[shown]]

    def add(self, items: np.ndarray, counts: np.ndarray) -> None:
        rows = self._rows_for(items)
        self._state.counts[rows] += counts
        probit.converge(self._state, self._rows)

    def estimates(self, items: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        state, rows = copy.deepcopy(self._state), self._row_of[items]
        probit.converge(state, self._rows)
        features, levels = self._describe(items)
        scores = np.where(
            rows >= 0, state.terms[rows, probit.SCORE], levels + features @ state.mean
        )
        variances, between, slots = probit.variances(state, features, rows)
        seen, z = probit.examination(state.slots), ndtri((1 + level) / 2)
        bounded = scores.clip(-probit.MOST_SCORE, probit.MOST_SCORE)
        slope = np.exp(-(bounded**2) / 2 - log_ndtr(bounded)) / math.sqrt(2 * math.pi)  # of ln Φ
        unsure = Uncertainty(variances * slope**2, between * slope[:, None], slots)
        floor, floor_variances = best_slot_floor(seen / seen.max(), unsure)
        low = floor * ndtr(scores - z * np.sqrt(floor_variances) / slope)
        strict = ndtri(strict_tail(level, len(seen)))
        low = np.maximum(low, ndtr(scores + strict * np.sqrt(variances)))
        widening = high_end_widening(state.counts.sum(axis=(1, 2)))
        ends = np.c_[ndtr(scores), low, ndtr(scores + z * np.sqrt(widening * variances))]
        return ends * seen.max(), slot_intervals(seen / seen.max(), slots, level)

    def to_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        items = np.argsort(self._row_of, kind="stable")[len(self._row_of) - self._rows :]
        return items, self._stored() | {"stream": self.stream, "cursor": np.array([self._cursor])}

    def restore(self, items: np.ndarray, arrays: Mapping[str, np.ndarray], version: int) -> None:
        """Take over the derived arrays if the catalogue still describes the items as it did."""
        self.stream = checked(arrays, "stream", np.uint64, 1).copy()
        counts = checked(arrays, "counts", np.float64, len(items), *self._state.counts.shape[1:])
        require_within("counts", counts, 0, MOST_EVIDENCE)
        kept = items >= 0
        require(len(np.unique(items[kept])) == kept.sum(), "its items repeat")
        if not kept.all() or not np.array_equal(self._describe(items)[0], arrays["features"]):
            self.add(items[kept], counts[kept])
            return
        self._rows_for(items)
        for name, array in self._stored().items():
            array[:] = checked(arrays, name, np.float64, *array.shape)
            require_within(name, array, -MOST_EVIDENCE, MOST_EVIDENCE)
        require_within("slots", self._state.slots, -1e-3, MOST_EVIDENCE)
        require_within("cursor", arrays["cursor"], 0, max(self._rows - 1, 0))
        self._cursor = int(arrays["cursor"][0])

    def _stored(self) -> dict[str, np.ndarray]:
        """Views of the state, under their names in a saved file."""
        state, used = self._state, slice(self._rows)
        return {
            "features": state.features[used],
            "levels": state.levels[used],
            "counts": state.counts[used],
            "terms": state.terms[used],
            "slots": state.slots,
            "precision": state.precision,
            "natural": state.natural,
            "mean": state.mean,
            "root": state.root,
        }

    def _describe(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features and levels: the catalogue's factors, its prior mean, and a constant."""
        prior = self._catalog.prior
        features = np.empty((len(items), len(self._centre) + 2))
        features[:, :-2] = (prior.factors[items] - self._centre) * self._scale
        features[:, -2] = (prior.mean[items] - self._average) * self._lift
        features[:, -1] = CATALOG.level_deviation
        return features, CATALOG.level + features[:, -2]

    def _rows_for(self, items: np.ndarray) -> np.ndarray:
        new = items[self._row_of[items] < 0]
        if len(new):
            first, self._rows = self._rows, self._rows + len(new)
            if self._rows > len(self._state.levels):
                grown = {name: _longer(getattr(self._state, name), self._rows) for name in _BY_ROW}
                self._state = self._state._replace(**grown)
            state, rows = self._state, np.arange(first, self._rows)
            self._row_of[new] = rows
            state.features[rows], state.levels[rows] = self._describe(new)
            expected = state.levels[rows] + state.features[rows] @ state.mean
            state.terms[rows, probit.SCORE] = expected.clip(-probit.MOST_SCORE, probit.MOST_SCORE)
        return self._row_of[items].astype(np.int64)


def _longer(array: np.ndarray, extra: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((extra, *array.shape[1:]))])


@kernel
def _learn(
    state: ProbitState, rows: np.ndarray, clicks: np.ndarray, cursor: int, size: int
) -> None:
    for slot, row in enumerate(rows):
        probit.count(state, row, slot, clicks[slot])
    probit.refresh(
        state, np.concatenate((rows, (cursor + np.arange(min(CATALOG.rotation, size))) % size))
    )


@kernel
def _draw_theta(mean: np.ndarray, root: np.ndarray, stream: np.ndarray, width: float) -> np.ndarray:
    noise = np.array([normal(stream) for _ in mean])
    probit.back_substitute(root, noise)
    return mean + width * noise


@kernel
def _draw_slots(slots: np.ndarray, stream: np.ndarray) -> np.ndarray:
    if slots[KNOWN, 0] > 0:
        return slots[KNOWN].copy()
    draws = np.array([gamma(stream, 1 + clicks) for clicks in slots[SLOT_CLICKS]])
    return draws / (1 + slots[EXPOSURE])


@kernel
def _best_draws(
    items: Any,
    preference: Any,
    quality: Any,
    stream: np.ndarray,
    width: float,
    offered: np.ndarray,
    count: int,
    log_values: np.ndarray,
) -> np.ndarray:
    """The offered items with the highest drawn f or, given values, the highest Φ(f) × value.

    xᵀθ comes from the catalogue's one-byte codes, whose error is far below the draw's own noise.
    """
    means, codes, centres, steps, row_of, terms = items
    (preferences, offset), (slope, average, lift) = preference, quality
    values, ranked = np.full(count, -np.inf), np.zeros(count, np.int64)
    weights, shared = np.empty_like(preferences), np.empty(BLOCK, np.float32)
    deviation = width * math.sqrt(OWN_VARIANCE)
    for block in range(len(codes)):
        for j in range(len(weights)):
            weights[j] = steps[block, j] * preferences[j]
        decode(codes[block], weights, np.float32(dot(centres[block], preferences) + offset), shared)
        for item in range(block * BLOCK, min((block + 1) * BLOCK, len(means))):
            level = (means[item] - average) * lift
            score, spread = shared[item - block * BLOCK] + slope * level, deviation
            if row_of[item] >= 0:
                k = 1 / (1 + OWN_VARIANCE * terms[row_of[item], probit.WEIGHT])
                score = k * (score + OWN_VARIANCE * terms[row_of[item], NATURAL])
                spread *= math.sqrt(k)
            highest = level + score + CATALOG.reach * spread
            if len(log_values):  # ln Φ(f) ≤ −f²/2 for f < 0
                highest = log_values[item] - min(CATALOG.level + highest, 0.0) ** 2 / 2
            if highest > values[count - 1] and offered[item]:
                score += level + spread * normal(stream)
                if len(log_values):
                    score = log_value(CATALOG.level + score, log_values[item])
                if score > values[count - 1]:
                    keep_best(values, ranked, score, item)
    return ranked
