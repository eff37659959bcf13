"""The rules of a page and of one visit to it, held against the catalogue."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nearwise.catalog.catalog import data_of
from nearwise.catalog.data import CatalogData
from nearwise.catalog.rules.applying import UNRULED, ItemRules, applied
from nearwise.catalog.rules.parsing import NO_RULES, Rules
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids
from nearwise.data.features.attributes import Attributes, Categories, Column
from nearwise.pages.models.kernels import OPEN
from nearwise.ranking.caps import Tally
from nearwise.service.loaded import Loaded
from nearwise.service.pages.definitions import Definition, uses_catalog

_kept: WeakKeyDictionary[Attributes | CatalogData, dict[Rules, Attributes]] = WeakKeyDictionary()


class PageRules(NamedTuple):
    """The arrays follow the catalogue, and end in a blank row, where an unknown item (−1) lands."""

    items: ItemRules = UNRULED
    ids: Ids | None = None

    @classmethod
    def of(cls, definition: Definition, loaded: Loaded, visit: Rules = NO_RULES) -> "PageRules":
        stored = Rules.of(**definition.get("rules", {}))
        if (rules := stored.joined(visit)) == NO_RULES:
            return cls()
        if loaded.catalog is None or not uses_catalog(definition):
            raise InputError("rules name a catalogue's columns, and this page uses no catalogue")
        catalog = data_of(loaded.catalog)
        return cls(applied(rules, _columns_for(stored, catalog)), catalog.items.ids)

    def at(self, rows: np.ndarray | slice) -> ItemRules:
        """For a model whose items are these rows of the catalogue."""
        allowed, boosts, caps = self.items
        return ItemRules(
            None if allowed is None else allowed[rows],
            None if boosts is None else boosts[rows],
            tuple(cap._replace(codes=cap.codes[rows]) for cap in caps),
        )

    def admitted(self, items: Iterable[Id], pinned: Sequence[Id | None]) -> Iterator[Id]:
        """Those that pass the filters, and that the caps have room for in this order."""
        allowed = self.items.allowed
        tally = Tally(self.items.caps, (self._row(item) for item in pinned if item is not None))
        for item in items:
            row = self._row(item)
            if (allowed is None or allowed[row]) and tally.admits(row):
                yield item

    def log_boost(self, item: Id) -> float:
        return 0.0 if self.items.boosts is None else float(self.items.boosts[self._row(item)])

    def _row(self, item: Id) -> int:
        row = None if self.ids is None else self.ids.find(item)
        return OPEN if row is None else row


def _columns_for(stored: Rules, catalog: CatalogData) -> Attributes:
    """With the blank row.

    A page's own rules were sound when it was defined, and must outlast any change of items. So a
    column that has gone, or no longer suits them, is blank.
    """
    kept = _kept.setdefault(catalog.attributes or catalog, {})
    if NO_RULES not in kept:
        own = catalog.attributes or Attributes({}, len(catalog.prior.mean))
        kept[NO_RULES] = own.take(np.append(np.arange(own.size), OPEN))
    if stored not in kept:
        kept[stored] = _suited_to(stored, kept[NO_RULES].columns, kept[NO_RULES].size)
    return kept[stored]


def _suited_to(rules: Rules, columns: Mapping[str, Column], size: int) -> Attributes:
    with suppress(InputError):
        applied(rules, whole := Attributes(columns, size))  # which keeps its result for the visit
        return whole
    blanks = dict.fromkeys(rules.columns, Categories.of([()], np.zeros(size, np.int32)))
    suited = {}
    for name in blanks.keys() & columns.keys():
        with suppress(InputError):
            applied(rules, Attributes({**blanks, name: columns[name]}, size))
            suited[name] = columns[name]
    return Attributes({**columns, **blanks, **suited}, size)
