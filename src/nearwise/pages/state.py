"""One page inside nearwise: its items and slots, its model, and how its evidence fades."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.data import CatalogData
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, plain
from nearwise.pages.allowance import Allowance, Identities
from nearwise.pages.click_log import ClickRows, ContextRows, pages_of
from nearwise.pages.estimates import high_end_widening
from nearwise.pages.fading import Fading
from nearwise.pages.models.base import PageModel
from nearwise.pages.models.catalog import CatalogModel
from nearwise.pages.models.config import VALUE
from nearwise.pages.models.context.fields import NO_FIELDS, Context
from nearwise.pages.models.context.model import ContextModel
from nearwise.pages.models.item import ItemModel
from nearwise.pages.models.kernels import NO_VALUES, OPEN, arrange
from nearwise.pages.models.person import PersonalPages
from nearwise.pages.models.value import ValueModel
from nearwise.people.person import Person

MOST_UNCOUNTED = 200  # persons' pages that an anonymous page may be drawn without
CONTEXT_SHARE = 0.1  # of impressions, past which contexts have shaped who saw what
PageFilter = tuple[
    np.ndarray, np.ndarray
]  # which items may fill the open slots, and the pinned ones
Visitor = tuple[Person | None, Context | None]
ANYONE: Visitor = None, None


class PageSettings(NamedTuple):
    examination: list[float] | None
    half_life: float | None
    exploration: float | None
    method: str
    goal: str = "clicks"


class PageState:
    """`PageBandit`, the simulator and the service all work on a page through this."""

    def __init__(
        self,
        items: Ids | CatalogData,
        slots: tuple[Id, ...],
        settings: PageSettings,
        seed: int | None,
    ) -> None:
        self.slots, self.settings, self.fading = slots, settings, Fading(settings.half_life)
        self.on_catalog = isinstance(items, CatalogData)
        self.ids = items.items.ids if isinstance(items, CatalogData) else items
        self.active = np.ones(len(self.ids.all), bool)
        if isinstance(items, CatalogData):
            self.active[items.items.retired] = False
        check_enough(np.count_nonzero(self.active), len(slots))
        self.model: PageModel
        if isinstance(items, CatalogData):
            self.model = CatalogModel(items, len(slots), settings.examination, seed)
        else:
            shape = len(self.active), len(slots)
            is_fixed = settings.exploration is not None
            self.model = ItemModel(*shape, settings.method, settings.examination, seed, is_fixed)
        self.unpinned = np.full(len(slots), OPEN)
        self.exploration = settings.exploration or self.model.usual_exploration
        if settings.goal == "value" and not self.on_catalog:
            self.exploration = settings.exploration or VALUE.attraction_exploration
        self.catalog = items if isinstance(items, CatalogData) else None
        self.values = ValueModel(len(self.active)) if settings.goal == "value" else None
        # Both are made on first use, so a page that needs neither pays nothing for them.
        self.context: ContextModel | None = None
        self.personal: PersonalPages | None = None
        self._uncounted, self._offers_catalog = 0, True
        self._allowance, self._identities = Allowance(), Identities()

    def named(self, positions: np.ndarray) -> list[Id]:
        ids = self.ids.all
        return [ids[at] for at in positions.tolist()]

    def slot_at(self, slot: Any) -> int:
        for label in (slot, str(slot)):
            if label in self.slots:
                return self.slots.index(label)
        raise InputError(f"unknown slot {plain(slot)!r}; the slots are {list(self.slots)}")

    def counted(self) -> PageModel:
        """The model, once it has been given the persons' pages that it had not counted."""
        if self.personal is not None:
            items, counts = self.personal.take_pending()
            if len(items):
                self.model.add(items, counts)
            self._uncounted = 0
        return self.model

    def context_model(self) -> ContextModel:
        if self.context is None:
            counts = self.counted().counts()
            shape = len(self.active), len(self.slots)
            self.context = ContextModel(self.catalog, *shape, self.settings.examination)
            self.context.add(*counts)
        return self.context

    def personal_pages(self) -> PersonalPages:
        if self.personal is None:
            assert self.catalog is not None
            self.personal = PersonalPages(
                self.catalog, len(self.slots), self.settings.examination, self.model.stream
            )
        return self.personal

    def log_values(self, boosts: np.ndarray | None = None) -> np.ndarray:
        """A draw of what a click on each item brings in, if value is the goal, with any boosts."""
        values = NO_VALUES if self.values is None else self.values.draw(self.model.stream)
        return _boosted(values, boosts)

    def draw(
        self,
        allowed: PageFilter,
        visitor: Visitor,
        count: int,
        repeat: bool = False,
        boosts: np.ndarray | None = None,
    ) -> Sequence[np.ndarray] | np.ndarray:
        """`count` layouts, as `place` makes them."""
        (offered, pinned), (person, context) = allowed, visitor
        if person is not None:
            return self._draw_for(
                person, context, allowed, self.exploration, count, repeat, self.log_values(), boosts
            )
        if context is not None and self.context is not None:
            exploration, stream = self.settings.exploration, self.model.stream
            return self.context.draw(
                context, offered, pinned, exploration, count, stream, self.log_values(boosts)
            )
        if self._uncounted > MOST_UNCOUNTED:
            self.counted()
        if count == 1:
            return (self.model.draw(offered, pinned, self.exploration, self.log_values(boosts)),)
        return [
            self.model.draw(offered, pinned, self.exploration, self.log_values(boosts))
            for _ in range(count)
        ]

    def best(
        self,
        allowed: PageFilter,
        visitor: Visitor,
        count: int = 1,
        repeat: bool = False,
        boosts: np.ndarray | None = None,
    ) -> Sequence[np.ndarray] | np.ndarray:
        """What `draw` would give with no exploration."""
        person, context = visitor
        values = NO_VALUES if self.values is None else self.values.posterior().means
        if person is not None:
            return self._draw_for(person, context, allowed, 0.0, count, repeat, values, boosts)
        if context is not None and self.context is not None:
            stream, values = self.model.stream.copy(), _boosted(values, boosts)
            return self.context.draw(context, *allowed, 0.0, count, stream, values)
        items = np.arange(len(self.active))
        by_item, by_slot = self.estimates(items, 0.95)
        if self.values is not None:
            by_item = self.values.per_impression(items, by_item, 0.95)
        lows = by_item[:, 1] * np.exp(0 if boosts is None else boosts)
        return [arrange(lows, by_slot[:, 0].copy(), *allowed)] * count

    def estimates(self, items: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Counts alone would credit items and slots with how well they suited their visitors."""
        model, context = self.counted(), self.context
        shown = model.counts()[1].sum(axis=(1, 2))
        if context is None or context.impressions <= CONTEXT_SHARE * shown.sum():
            return model.estimates(items, level)
        return context.estimates(items, level, high_end_widening(shown))

    def learn(
        self,
        page: np.ndarray,
        clicks: np.ndarray,
        visitor: Visitor = ANYONE,
        values: list[float] | None = None,
    ) -> None:
        person, context = visitor
        if person is not None and not self._allowance.admit(self._identities.of(person, len(page))):
            self.personal_pages().learn(page, clicks, person, weight=0.0)
            return
        if self.fading.half_life:
            self._age(1)
        if self.values is not None:
            self.values.learn(page, clicks, values)
        if context is not None or self.context is not None:
            self.context_model().learn(page, clicks, context or NO_FIELDS)
        if person is None:
            self.model.learn(page, clicks)
        else:
            self.personal_pages().learn(page, clicks, person)
            self._uncounted += 1

    def add_counts(self, items: np.ndarray, counts: np.ndarray) -> None:
        """Distinct items' (items, slots, 2) clicks and non-clicks, from unknown visitors."""
        self.model.add(items, counts)
        if self.context is not None:
            self.context.add(items, counts)

    def add_rows(
        self,
        rows: ClickRows,
        contexts: ContextRows | None = None,
        persons: Sequence[tuple[Person, np.ndarray]] = (),
        shares: Any = 1.0,
    ) -> None:
        """Rows of single impressions are taken to be in order, oldest first.

        `persons` holds each known person with the numbers of their rows, and `shares` says how
        much of each row counts.
        """
        items = self.ids.positions(map(self.ids.resolve, rows.item_ids.tolist()), "items")
        slots = np.array([*map(self.slot_at, rows.slot_ids.tolist())])
        if (self.values is None) != (rows.values is None):
            needs = "takes no" if self.values is None else "needs a named"
            raise InputError(f"the goal is {self.settings.goal}, so a log {needs} column of values")
        if rows.values is not None:  # a sale counts as a click too
            sold = np.minimum(rows.values > 0, rows.impressions)
            rows = rows._replace(clicks=np.maximum(rows.clicks, sold))
        pages = float(np.sum(shares * rows.impressions)) / len(self.slots)
        if np.all(rows.impressions == 1):
            numbers = np.cumsum(shares * rows.impressions) / len(self.slots)
            weights: Any = self.fading.weights(np.ceil(numbers).clip(max=pages), pages)
        else:
            weights = np.full(len(rows.items), self.fading.mean_weight(pages))
        weights = weights * shares
        self._age(pages)
        self.counted()
        counts = np.zeros((len(items), len(self.slots), 2))
        counts[:, slots] = rows.counts(weights)
        if self.values is not None:
            self.values.add_counts(items, counts[..., 0].sum(axis=1), counts.sum(axis=(1, 2)))
            assert rows.values is not None
            self.values.amounts.add_logged(items[rows.items], rows.values, rows.clicks, weights)
        if contexts is not None:
            outcomes = weights[:, None] * np.c_[rows.clicks, rows.impressions - rows.clicks]
            self.context_model().add_rows(items[rows.items], slots[rows.slots], outcomes, contexts)
        elif self.context is not None:
            self.context.add(items, counts)
        for person, own in persons:
            shown = items[rows.items[own]], slots[rows.slots[own]], rows.clicks[own]
            for page, clicks, last in pages_of(*shown, weights[own], len(self.slots)):
                self._learn_logged(page, clicks, person, last)
        if persons:
            self.personal_pages().take_pending()  # these rows are all counted below
        self.model.add(items, counts)

    def check_merge(self, other: "PageState") -> None:
        if other.settings.goal != self.settings.goal:
            raise InputError(
                f"cannot merge the goals {other.settings.goal} and {self.settings.goal}"
            )
        if other.context is not None and other.on_catalog != self.on_catalog:
            raise InputError("cannot merge what context taught on a catalogue and without one")

    def merge(self, other: "PageState") -> None:
        shown, counts = other.counted().counts()
        self.include(other.named(shown))
        items = self.ids.positions(other.named(shown), "items")
        positions = np.full(len(other.active), -1)
        positions[shown] = items
        if other.context is None:
            self.add_counts(items, counts)
        else:
            self.context_model().merge(other.context, shown, items, counts)
            self.model.add(items, counts)
        if self.values is not None and other.values is not None:
            theirs, arrays = other.values.to_arrays()
            self.values.restore(positions[theirs], arrays)
        if other.personal is not None and self.on_catalog:
            self.personal_pages().merge(other.personal, positions)

    def include(self, items: Iterable[Id]) -> None:
        """Make room for the items that are new, without offering them. A catalogue has no room."""
        new = [item for item in items if item not in self.ids.index]
        if new and isinstance(self.model, ItemModel):
            self.ids = Ids.of([*self.ids.all, *new], "items")
            self.active = np.r_[self.active, np.zeros(len(new), bool)]
            self.model.grow(len(self.active))
            for model in self.context, self.values:
                if model is not None:
                    model.grow(len(self.active))

    def offer(self, positions: np.ndarray) -> None:
        self.active[positions] = True
        self._compare_with_catalog()

    def retire(self, positions: np.ndarray) -> None:
        active = self.active.copy()
        active[positions] = False
        check_enough(np.count_nonzero(active), len(self.slots))
        self.active = active
        self._compare_with_catalog()

    def _learn_logged(
        self, page: np.ndarray, clicks: np.ndarray, person: Person, weight: float
    ) -> None:
        """Part of a page teaches the person, but not the slots."""
        personal, slots = self.personal_pages(), np.flatnonzero(page != OPEN)
        if len(slots) == len(page):
            personal.learn(page, clicks, person, weight)
        else:
            person.observe_page(page[slots], clicks[slots], personal.examination()[slots])

    def _compare_with_catalog(self) -> None:
        if self.catalog is not None:
            retired = np.flatnonzero(~self.active)
            self._offers_catalog = np.array_equal(retired, self.catalog.items.retired)

    def _draw_for(
        self,
        person: Person,
        context: Context | None,
        allowed: PageFilter,
        exploration: float,
        count: int,
        repeat: bool,
        log_values: np.ndarray,
        boosts: np.ndarray | None = None,
    ) -> np.ndarray:
        offered = None if allowed[0] is self.active and self._offers_catalog else allowed[0]
        shifts = None if context is None or self.context is None else self.context.shifts(context)
        pages = self.personal_pages()
        return pages.draw(
            person, offered, allowed[1], exploration, count, repeat, shifts, log_values, boosts
        )

    def _age(self, pages: float) -> None:
        share, self.fading = self.fading.after(pages)
        if share < 1:
            for model in (self.model, self.context, self.personal, self.values):
                if model is not None:
                    model.fade(share)


def _boosted(log_values: np.ndarray, boosts: np.ndarray | None) -> np.ndarray:
    if boosts is None:
        return log_values
    return log_values + boosts if len(log_values) else boosts.astype(np.float64)


def check_enough(items: Any, slots: Any) -> None:
    if items < slots:
        raise InputError(f"{items} items are too few to fill {slots} slots")
