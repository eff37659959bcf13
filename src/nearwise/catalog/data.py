"""What a catalogue is made of. Other packages reach it through `catalog.interior_of`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.items import Items
from nearwise.core.errors import InputError
from nearwise.core.ids import Ids
from nearwise.core.packing import pack_json
from nearwise.data.features.attributes import Attributes
from nearwise.models.cold_start import Guide
from nearwise.models.feedback import Reading
from nearwise.models.implicit import Choice
from nearwise.models.prior import Prior, Tuning
from nearwise.ranking.parameters import Knowledge, SearchIndex
from nearwise.ranking.query import NOTHING, Offer

UNKNOWN = ("error", "ignore")


class Parts(NamedTuple):
    """What a build or a revision gives, in the source's order."""

    ids: np.ndarray
    titles: list[str | None] | None
    prior: Prior
    tuning: Tuning
    reward_range: tuple[float, float]
    origin: dict[str, Any]  # what it was built from, for `info`
    choice: Choice | None = None
    reading: Reading = Reading()
    guide: Guide | None = None
    attributes: Attributes | None = None
    retired: Sequence[Any] = ()  # ids, of which some may be unknown


@dataclass(frozen=True, eq=False)
class Interior:
    items: Items
    known: Knowledge
    reward_range: tuple[float, float]
    origin: dict[str, Any]
    guide: Guide | None  # places later items by their features
    attributes: Attributes | None  # for filters

    @classmethod
    def of(cls, parts: Parts) -> "Interior":
        """Store items by falling popularity, so that a scan meets the likely winners first."""
        prior, choice, attributes = parts.prior, parts.choice, parts.attributes
        order = np.lexsort((-prior.mean, -choice.popularity) if choice else (-prior.mean,))
        if np.any(np.diff(order) < 0):
            prior, choice = prior.take(order), choice and choice.take(order)
            attributes = attributes and attributes.take(order)
        titles = None if parts.titles is None else pack_json([parts.titles[row] for row in order])
        items = Items(Ids(parts.ids[order]), order.astype(np.int32), titles, NOTHING)
        index, is_rated = SearchIndex.of(prior, choice), has_ratings(parts.origin)
        known = Knowledge(prior, choice, index, parts.tuning, parts.reading, is_rated)
        whole = cls(items, known, parts.reward_range, parts.origin, parts.guide, attributes)
        retired = {*map(items.ids.find, parts.retired)} - {None}
        return whole.retiring(np.array(sorted(retired), np.int64))  # type: ignore[type-var]

    @property
    def prior(self) -> Prior:
        return self.known.prior

    @property
    def index(self) -> SearchIndex:
        return self.known.index

    def retiring(self, positions: np.ndarray) -> "Interior":
        """The same catalogue, with only these items retired."""
        allowed = np.ones(len(self.prior.mean) if len(positions) else 0, bool)
        allowed[positions] = False
        known = replace(self.known, index=replace(self.index, allowed=allowed))
        return replace(self, items=self.items.retiring(positions), known=known)

    def offer(
        self, among: Any, exclude: Any, where: Any, unknown: str, repeat: bool = False
    ) -> Offer:
        """From a caller's arguments."""
        ids, is_strict = self.items.ids, unknown == "error"
        return Offer(
            None if among is None else np.unique(ids.positions(among, "among", is_strict)),
            NOTHING if exclude is None else ids.positions(exclude, "exclude", is_strict),
            bool(repeat),
            None if where is None or where == {} else self._matching(where),
        )

    def _matching(self, where: Any) -> np.ndarray:
        if self.attributes is None:
            raise InputError(
                "this catalogue keeps no columns to filter on; rebuild it with a table of features"
            )
        return self.attributes.matching(where)


def has_ratings(origin: dict[str, Any]) -> bool:
    return origin.get("source", "").startswith("ratings")
