"""What a catalogue is made of. Other packages reach it through `catalog.data_of`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.items import CatalogItems
from nearwise.catalog.rules.applying import applied
from nearwise.catalog.rules.parsing import Rules
from nearwise.core.ids import Ids
from nearwise.core.packing import pack_json
from nearwise.data.features.attributes import Attributes
from nearwise.models.cold_start import ColdStartModel
from nearwise.models.prior import Prior
from nearwise.ranking.parameters import ModelParameters, SearchIndex
from nearwise.ranking.query import NOTHING, Filter

UNKNOWN = ("error", "ignore")


class CatalogParts(NamedTuple):
    """What a build or a revision gives, in the source's order."""

    ids: np.ndarray
    titles: list[str | None] | None
    model: ModelParameters
    reward_range: tuple[float, float]
    origin: dict[str, Any]  # what it was built from, for `info`
    cold_start: ColdStartModel | None = None
    attributes: Attributes | None = None
    retired: Sequence[Any] = ()  # ids, of which some may be unknown


@dataclass(frozen=True, eq=False)
class CatalogData:
    items: CatalogItems
    model: ModelParameters
    reward_range: tuple[float, float]
    origin: dict[str, Any]
    cold_start: ColdStartModel | None  # places later items by their features
    attributes: Attributes | None  # for rules

    @classmethod
    def of(cls, parts: CatalogParts) -> "CatalogData":
        """Store items by falling popularity, so that a scan meets the likely winners first."""
        model, attributes = parts.model, parts.attributes
        order = np.lexsort((-model.prior.mean, -model.implicit.popularity))
        if np.any(np.diff(order) < 0):
            model, attributes = model.take(order), attributes and attributes.take(order)
        titles = None if parts.titles is None else pack_json([parts.titles[row] for row in order])
        items = CatalogItems(Ids(parts.ids[order]), order.astype(np.int32), titles, NOTHING)
        whole = cls(items, model, parts.reward_range, parts.origin, parts.cold_start, attributes)
        retired = {*map(items.ids.find, parts.retired)} - {None}
        return whole.retiring(np.array(sorted(retired), np.int64))  # type: ignore[type-var]

    @property
    def prior(self) -> Prior:
        return self.model.prior

    @property
    def index(self) -> SearchIndex:
        return self.model.index

    def retiring(self, positions: np.ndarray) -> "CatalogData":
        """The same catalogue, with only these items retired."""
        items, model = self.items.retiring(positions), self.model.retiring(positions)
        return replace(self, items=items, model=model)

    def filter(
        self,
        among: Any,
        exclude: Any,
        rules: Rules,
        unknown: str,
        repeat: bool = False,
        now: float | None = None,
    ) -> Filter:
        """From a caller's arguments."""
        ids, is_strict = self.items.ids, unknown == "error"
        return Filter(
            None if among is None else np.unique(ids.positions(among, "among", is_strict)),
            NOTHING if exclude is None else ids.positions(exclude, "exclude", is_strict),
            bool(repeat),
            *applied(rules, self.attributes, now),
        )
