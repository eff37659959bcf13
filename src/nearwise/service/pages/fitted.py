"""A page's models at one moment. A newer fit replaces them whole, so any thread may draw."""

import copy
import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nearwise.catalog.catalog import data_of
from nearwise.catalog.rules.applying import ItemRules
from nearwise.core.ids import Id, Ids
from nearwise.core.streams import new_stream
from nearwise.pages.models.kernels import OPEN, PAGE
from nearwise.pages.models.value import ValueModel
from nearwise.pages.pool import PagePool
from nearwise.pages.state import PageSettings, PageState
from nearwise.service.database.keys import key_of
from nearwise.service.loaded import Loaded
from nearwise.service.pages.definitions import distinct, retired_on, uses_catalog
from nearwise.service.pages.evidence import Evidence
from nearwise.service.pages.storage.page_store import Learned
from nearwise.service.pages.visitor_models import VisitorModels, places

POOL = 200
MOST_FORMER = 20  # items that have left a list, and stay in its model to tell of the slots


class FittedPage:
    """`state` is None while there are fewer items than slots, since nothing is left to choose."""

    def __init__(self, learned: Learned, loaded: Loaded) -> None:
        self.page, self._visitors = learned.page, learned.visitors
        definition = self.page.definition
        slots = tuple(definition["slots"])
        settings = PageSettings(
            definition["examination"], None, None, "ep", definition.get("goal", "clicks")
        )
        self.state: PageState | None = None
        self._listed: list[Id] = []
        if definition["items"] is not None:
            listed = distinct(definition["items"])
            self._listed = [*listed.values()]
            if len(listed) >= len(slots):
                ids = Ids.of([*self._listed, *_former(learned.counts, listed)], "items")
                self.state = PageState(ids, slots, settings, None)
        elif loaded.catalog is not None:
            catalog = data_of(loaded.catalog)
            if len(catalog.items.ids.all) - len(catalog.items.retired) >= len(slots):
                self.state = PageState(catalog, slots, settings, None)
            else:
                self._listed = [*catalog.items.ids.all]
        self.evidence, self._places = Evidence(learned), np.empty(0, np.int64)
        self._take_evidence()
        self._take_items(loaded)

    @property
    def is_listed(self) -> bool:
        return self.page.definition["items"] is not None

    @cached_property
    def visitor_models(self) -> VisitorModels:
        assert self.state is not None
        return VisitorModels(self.state, self.catalog, self._visitors)

    def with_news(self, learned: Learned) -> "FittedPage":
        """With the counts that have changed. The fit starts from where this one ended."""
        new = self._copy()
        new._take_news(learned)  # noqa: SLF001
        return new

    def with_items(self, loaded: Loaded) -> "FittedPage":
        """For a page with its own list, whose fit does not depend on the catalogue."""
        new = self._copy()
        vars(new).pop("visitor_models", None)
        new._take_items(loaded)  # noqa: SLF001
        return new

    def pool_without(self, retired: frozenset[str]) -> PagePool | None:
        """Something to serve while a newer fit is being made."""
        pages = [page for page in self._pages if retired.isdisjoint(map(key_of, page))]
        return PagePool(pages, int(new_stream(None)[0])) if pages else None

    def _copy(self) -> "FittedPage":
        new = copy.copy(self)
        new.state = copy.copy(self.state)
        return new

    def _take_news(self, learned: Learned) -> None:
        self.page = learned.page
        if learned.visitors is not None:
            self._visitors = learned.visitors
            vars(self).pop("visitor_models", None)
        self.evidence = Evidence(learned, self.evidence)
        if self.state is not None:
            self.state.model = copy.deepcopy(self.state.model, {id(self.catalog): self.catalog})
            self.state.model.stream[:] = new_stream(None)
            self._take_evidence()
            self._draw_pool()

    def _take_evidence(self) -> None:
        """Every cell is taken anew, since more is known of each as time goes by."""
        if (state := self.state) is None:
            return
        evidence = self.evidence
        self._places = np.r_[self._places, places(state.ids, evidence.items[len(self._places) :])]
        known = np.flatnonzero(self._places != OPEN)
        items, rows = np.unique(self._places[known], return_inverse=True)
        if len(items):
            change = np.zeros((len(items), len(state.slots), 2))
            outcomes = np.c_[evidence.clicks, evidence.trials - evidence.clicks]
            np.add.at(change, (rows, evidence.slots[known]), outcomes[known])
            shown, counts = state.model.counts()
            change[np.searchsorted(items, shown)] -= counts
            state.model.add(items, change)
        if state.values is not None:
            state.values = ValueModel(len(state.active))
            sums = (
                np.bincount(rows, own[known])
                for own in (evidence.settled_clicks, evidence.settled_trials)
            )
            state.values.add_counts(items, *sums)
            sold = ((state.ids.find(item), *sums) for item, *sums in evidence.amounts)
            state.values.amounts.add_rows(row for row in sold if row[0] is not None)

    def _take_items(self, loaded: Loaded) -> None:
        definition, state = self.page.definition, self.state
        self.loaded, self.retired = loaded, retired_on(definition, loaded)
        is_live = [key_of(item) not in self.retired for item in self._listed]
        self.live_items = [item for item, live in zip(self._listed, is_live, strict=True) if live]
        self.catalog = None if state is None else state.catalog  # if pages can follow a person
        if state is not None and self.is_listed:
            state.active = np.zeros(len(state.ids.all), bool)
            state.active[: len(is_live)] = is_live
            if loaded.catalog is not None and uses_catalog(definition):
                catalog = data_of(loaded.catalog)
                self.in_catalog = places(catalog.items.ids, state.ids.all)
                self.catalog = None if OPEN in self.in_catalog[state.active] else catalog
        self._draw_pool()

    def _draw_pool(self) -> None:
        self._pages: list[list[Id]] = []
        # Pages under the definition's rules, which a visit draws whenever their effect has changed.
        self.ruled_pages: tuple[ItemRules, np.ndarray] | None = None
        if (state := self.state) is not None and state.active.sum() >= len(state.slots):
            drawn = state.draw((state.active, state.unpinned), (None, None), POOL)
            self._pages = [state.named(layout[PAGE]) for layout in drawn]
        self.pool = self.pool_without(frozenset())


def _former(rows: Sequence[Any], listed: dict[str, Id]) -> list[Id]:
    """The most shown of the items that have counts but are not listed."""
    shown: Counter[str] = Counter()
    for text, _, _, impressions, *_ in rows:
        shown[text] += impressions
    likeliest = (json.loads(text) for text, _ in shown.most_common(len(listed) + MOST_FORMER))
    former = distinct([item for item in likeliest if key_of(item) not in listed])
    return [*former.values()][:MOST_FORMER]
