"""From rows of traffic to a catalogue that can take the place of the one in service."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.catalog import building
from nearwise.catalog.data import CatalogData, CatalogParts
from nearwise.data.interactions import EventLog
from nearwise.models.feedback import USUAL_WEIGHTS
from nearwise.models.sparse import Interactions, with_values
from nearwise.service.refit.history_file import Found
from nearwise.service.refit.item_features import features_of
from nearwise.service.refit.serving import Serving
from nearwise.service.refit.traffic import RATED, Traffic

UNIT = (0.0, 1.0)
LIKED = 0.5  # a reward out of 1, or a sum of events in likes, from which an item counts as liked


class Rebuilder:
    """It keeps the scale of rewards, and every item with its id, title and features."""

    def __init__(
        self, serving: Serving, traffic: Traffic, history: Found, fading: Mapping[str, Any]
    ) -> None:
        """`fading` may hold the `weights` and `half_life` of events."""
        self._serving, self._traffic, self._half_life = serving, traffic, fading.get("half_life")
        base = serving.base
        self.reward_range = history.reward_range or (base.reward_range if base else UNIT)
        self.kind = self._kind(history)
        # The usual kinds are calibrated anew. Only the base can tell what the others mean.
        before = base.origin.get("weights", {}) if base else {}
        unusual = [kind for kind in traffic.kinds if kind not in USUAL_WEIGHTS and before.get(kind)]
        given = {kind.strip().lower(): at for kind, at in (fading.get("weights") or {}).items()}
        self._weights = {kind: before[kind] for kind in unusual} | given
        self.worth = USUAL_WEIGHTS | self._weights

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Rewards from 0 to 1."""
        low, high = self.reward_range
        return ((rows["reward"] - low) / (high - low)).clip(0, 1)

    def can_learn_from(self, rows: np.ndarray) -> bool:
        if self.kind == "events":
            worths = self._traffic.worths(rows, self.worth, other=1)
            return bool(
                np.where(rows["kind"] == RATED, self.shares(rows) >= LIKED, worths > 0).any()
            )
        return bool(len(rows)) and self._matrix(_renumbered(rows, 0)[0]).nnz > 0

    def build(self, rows: np.ndarray) -> CatalogData:
        served, original = self._serving.stock.data, self._serving.original
        known = len(served.prior.mean) if served else 0
        names = self._traffic.names()[np.flatnonzero(np.bincount(rows["person"]))]
        rows, codes = _renumbered(rows, known)
        is_cosine = original and original.cold_start and original.cold_start.encoder.cosine
        config = building.BuildConfig(
            rank=max(building.BuildConfig.rank, served.prior.factors.shape[1] if served else 0),
            metric="cosine" if is_cosine else "euclidean",
        )
        numbers = np.arange(len(codes))
        if self.kind == "events":
            log = self._events(rows, numbers)._replace(user_ids=names)
            fading = self._weights, self._half_life
            parts = building.build_from_events(log, self._features, "item", *fading, config)
        else:
            matrix = self._matrix(rows, len(codes))
            history = Interactions(numbers, matrix, self.reward_range, self.kind == "ratings")
            parts = building.build_from_history(history, self._features, "item", config)
        return CatalogData.of(self._named(parts, codes, known))

    @cached_property
    def _features(self) -> Any:
        return features_of(self._serving.stock.data, self._serving.original)

    def _kind(self, history: Found) -> str:
        """Only ratings can have another scale than 0 to 1. On that one, the rows decide."""
        rows = self._traffic.rows
        rewards = rows["reward"][rows["kind"] == RATED]
        is_graded = 2 * len(rewards) > len(rows) and rewards.min() < rewards.max()
        if self.reward_range != UNIT or (
            is_graded and self._serving.kind not in ("likes", "events")
        ):
            return "ratings"
        return "events" if np.isfinite(rows["time"]).all() else "likes"

    def _events(self, rows: np.ndarray, numbers: np.ndarray) -> EventLog:
        like, dislike = map(self._traffic.kind_code, ("like", "dislike"))
        opinions = np.where(self.shares(rows) >= LIKED, like, dislike)
        kinds = np.where(rows["kind"] == RATED, opinions, rows["kind"])
        used, kinds = np.unique(kinds, return_inverse=True)
        names = [*self._traffic.kinds]
        users, items, times = (rows[name].copy() for name in ("person", "item", "time"))
        return EventLog(users, numbers, items, times, [names[at] for at in used], kinds)

    def _matrix(self, rows: np.ndarray, items: int | None = None) -> sp.csr_array:
        """People by items. Events that add up to a like or a dislike stand in for a rating."""
        shape = rows["person"].max() + 1, items or rows["item"].max() + 1
        pairs, at = np.unique(
            rows["person"] * np.int64(shape[1]) + rows["item"], return_inverse=True
        )
        is_rated = rows["kind"] == RATED
        counts = np.bincount(at, is_rated)
        ratings = np.bincount(at, self.shares(rows) * is_rated) / counts.clip(1)
        deeds = np.bincount(at, np.nan_to_num(self._traffic.worths(rows, self.worth)))
        values = np.where(counts > 0, ratings, deeds > 0)
        kept = (counts > 0) | (np.abs(deeds) >= LIKED)
        if self.kind == "likes":
            kept, values = kept & (values >= LIKED), np.ones_like(values)
        ends = (end.astype(np.int32) for end in np.divmod(pairs[kept], shape[1]))
        matrix = sp.csr_array((values[kept], tuple(ends)), shape)
        return with_values(matrix, matrix.data)[np.diff(matrix.indptr) > 0]

    def _named(self, parts: CatalogParts, codes: np.ndarray, known: int) -> CatalogParts:
        """Ids keep their type, even if others of another type have joined them."""
        stock = self._serving.stock
        ids = [self._traffic.items[code] for code in codes.tolist()]
        titles = attributes = None
        if (served := stock.data) is not None:
            ids[known:] = map(served.items.ids.resolve, ids[known:])
            titles = served.items.titles and served.items.titles + [None] * (len(ids) - known)
            attributes = served.attributes and served.attributes.take(
                np.where(codes < known, codes, -1)
            )
        are_integers = all(isinstance(item, int) and abs(item) < 2**63 for item in ids)
        return parts._replace(
            ids=np.array(ids, np.int64 if are_integers else object),
            titles=titles or None,
            attributes=attributes,
            retired=[*stock.retired],
        )


def _renumbered(rows: np.ndarray, known: int) -> tuple[np.ndarray, np.ndarray]:
    """Without gaps among people or items, and each item's old code. The first `known` all stay."""
    codes, rows = np.union1d(np.arange(known), rows["item"]), rows.copy()
    rows["item"] = np.searchsorted(codes, rows["item"])
    rows["person"] = (np.cumsum(np.bincount(rows["person"]) > 0) - 1)[rows["person"]]
    return rows, codes
