"""What a catalogue is made of. Other packages reach it through `catalog.interior_of`."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.items import Items
from nearwise.catalog.placing import Guide
from nearwise.core.ids import Ids
from nearwise.core.packing import pack_json
from nearwise.taste.belief import Belief
from nearwise.taste.index import SearchIndex
from nearwise.taste.prior import Prior, Tuning


class Parts(NamedTuple):
    """What a build or a revision gives, in the source's order."""

    ids: np.ndarray
    titles: list[str | None] | None
    prior: Prior
    tuning: Tuning
    reward_range: tuple[float, float]
    origin: dict[str, Any]  # what it was built from, for `info`
    guide: Guide | None = None


@dataclass(frozen=True, eq=False)
class Interior:
    items: Items
    prior: Prior
    index: SearchIndex
    tuning: Tuning
    reward_range: tuple[float, float]
    origin: dict[str, Any]
    guide: Guide | None  # places later items by their features

    @classmethod
    def of(cls, parts: Parts) -> "Interior":
        """Store items by falling prior mean, so that a scan meets the likely winners first."""
        order = np.argsort(-parts.prior.mean, kind="stable")
        prior = parts.prior.take(order) if np.any(np.diff(order) < 0) else parts.prior
        titles = None if parts.titles is None else pack_json([parts.titles[row] for row in order])
        items = Items(Ids(parts.ids[order]), order.astype(np.int32), titles, np.empty(0, np.int64))
        index = SearchIndex.of(prior)
        return cls(items, prior, index, parts.tuning, parts.reward_range, parts.origin, parts.guide)

    def retiring(self, positions: np.ndarray) -> "Interior":
        """The same catalogue, with only these items retired."""
        index = replace(self.index, offered=self.prior).without(positions)
        return replace(self, items=replace(self.items, retired=positions), index=index)

    def new_person(self) -> Belief:
        return Belief(self.prior, self.index, self.tuning)
