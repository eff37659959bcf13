"""From rows of traffic to a catalogue that can take the place of the one in service."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nearwise.catalog import building
from nearwise.catalog.data import CatalogData, CatalogParts
from nearwise.data.interactions import LIKED, Feedback, Interactions
from nearwise.models.feedback import USUAL_WEIGHTS
from nearwise.service.refit.history_file import Found
from nearwise.service.refit.item_features import features_of
from nearwise.service.refit.serving import Serving
from nearwise.service.refit.traffic import RATED, Traffic
from nearwise.training.matrices import of_one_feedback

UNIT = (0.0, 1.0)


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
        return bool(len(rows) and len(of_one_feedback(self._history(rows, 0)[0], self.worth)))

    def build(self, rows: np.ndarray) -> CatalogData:
        served, original = self._serving.stock.data, self._serving.original
        known = len(served.prior.mean) if served else 0
        history, codes = self._history(rows, known)
        is_cosine = original and original.cold_start and original.cold_start.encoder.cosine
        config = building.BuildConfig(
            rank=max(building.BuildConfig.rank, served.prior.factors.shape[1] if served else 0),
            metric="cosine" if is_cosine else "euclidean",
        )
        decay = self._weights, self._half_life
        parts = building.build_from_history(history, self._features, "item", config, *decay)
        return CatalogData.of(self._named(parts, codes, known))

    @cached_property
    def _features(self) -> Any:
        return features_of(self._serving.stock.data, self._serving.original)

    def _kind(self, history: Found) -> Feedback:
        """Only ratings can have another scale than 0 to 1. On that one, the rows decide."""
        rows = self._traffic.rows
        rewards = rows["reward"][rows["kind"] == RATED]
        is_graded = 2 * len(rewards) > len(rows) and rewards.min() < rewards.max()
        if self.reward_range != UNIT or (
            is_graded and self._serving.kind not in ("likes", "events")
        ):
            return "ratings"
        return "events" if np.isfinite(rows["time"]).all() else "likes"

    def _history(self, rows: np.ndarray, known: int) -> tuple[Interactions, np.ndarray]:
        """Its item ids are numbers. Each one's code in the traffic comes with it."""
        names = self._traffic.names()[np.flatnonzero(np.bincount(rows["person"]))]
        rows, codes = _renumbered(rows, known)
        used, kinds = np.unique(rows["kind"], return_inverse=True)
        kind_names = [[*self._traffic.kinds][at] for at in used if at != RATED]
        columns = {"users": rows["person"], "items": rows["item"], "rewards": rows["reward"]}
        columns |= {"kinds": kinds - (used[0] == RATED)}
        columns |= {"times": np.where(np.isfinite(rows["time"]), rows["time"], np.nan)}
        ids = names, np.arange(len(codes))
        return Interactions.of(self.kind, *ids, kind_names, self.reward_range, **columns), codes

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
