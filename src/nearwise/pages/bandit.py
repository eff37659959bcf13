"""Items for a page's slots, learned from clicks that the slots bias."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from nearwise.catalog.catalog import Catalog, interior_of
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, as_list
from nearwise.inference.rank_one import checked_examination
from nearwise.pages import saved
from nearwise.pages.click_log import MOST_SLOTS, read_clicks
from nearwise.pages.estimates import Estimates, intervals, unlinked_slots
from nearwise.pages.kernels import OPEN, arrange
from nearwise.pages.pool import PagePool
from nearwise.pages.state import PageSettings, PageState, check_enough
from nearwise.storage.atomic import PathLike

METHODS = ("ep", "variational", "gibbs")  # those that depend on the counts alone
_CLICKS = {0: 0, 1: 1}


class PageBandit:
    """Learns how much each item attracts and how often each slot is examined.

    `items` is ids or a `Catalog`; `slots` is their number or their labels. `examination` gives the
    slots' chances if they are known. With a `half_life`, in pages, old clicks fade. `method` is the
    inference for unrelated items: "ep", "variational" or "gibbs". `seed` makes the draws
    repeatable.

    `exploration` runs from 0.01 to 1, which is plain Thompson sampling. For unrelated items it is
    the chance that an item is drawn from its posterior rather than set to its mean: 0.4 by default,
    and 1 for "gibbs". On a catalogue it is the share of the posterior's variance that draws have,
    0.25 by default.

    >>> bandit = PageBandit(["boots", "coat", "hat"], slots=["top", "side"], seed=0)
    >>> bandit.update(["hat", "coat"], clicks=[1, 0])
    >>> bandit.counts()["hat", "top"]
    (1.0, 1.0)
    """

    def __init__(
        self,
        items: Iterable[Id] | Catalog,
        slots: int | Iterable[Id],
        *,
        examination: Sequence[float] | None = None,
        half_life: float | None = None,
        exploration: float | None = None,
        method: str = "ep",
        seed: int | None = None,
    ) -> None:
        if isinstance(slots, Integral):
            slots = range(checks.whole("slots", slots, most=MOST_SLOTS))
        labels = Ids.of(slots, "slots").all  # type: ignore[arg-type]
        size = checks.whole("the number of slots", len(labels), most=MOST_SLOTS)
        settings = PageSettings(
            None if examination is None else checked_examination(examination, size).tolist(),
            None if half_life is None else checks.positive("half_life", half_life),
            None if exploration is None else checks.number("exploration", exploration, 0.01, 1),
            checks.one_of("method", method, METHODS),
        )
        if isinstance(items, Catalog) and method != "ep":
            raise InputError("a catalogue has its own inference; leave out method=")
        source = interior_of(items) if isinstance(items, Catalog) else Ids.of(items, "items")
        self._state = PageState(source, labels, settings, seed)

    @property
    def items(self) -> list[Id]:
        """Those that can be shown."""
        return self._state.named(np.flatnonzero(self._state.active))

    @property
    def slots(self) -> list[Id]:
        return list(self._state.slots)

    def recommend(
        self, *, among: Iterable[Id] | None = None, pinned: Mapping[Id, Id] | None = None
    ) -> list[Id]:
        """A page of distinct ids, one per slot. `pinned` maps slots to the items they must hold.

        `among` limits the other slots to some ids.
        """
        return self._state.named(
            self._state.model.draw(*self._offer(among, pinned), self._state.exploration)
        )

    def pool(
        self,
        size: int = 200,
        *,
        among: Iterable[Id] | None = None,
        pinned: Mapping[Id, Id] | None = None,
    ) -> PagePool:
        """Draw pages to serve from, when their propensities are to be logged.

        `size` is their number. `among` and `pinned` are as for `recommend`.
        """
        size, offer = checks.whole("size", size, most=1_000_000), self._offer(among, pinned)
        pages = [
            self._state.named(self._state.model.draw(*offer, self._state.exploration))
            for _ in range(size)
        ]
        return PagePool(pages, int(self._state.model.stream[0]))

    def update(self, page: Sequence[Id], clicks: Sequence[int]) -> None:
        """Learn from any `page`, whenever its `clicks` are known: a 0 or 1 for each slot."""
        self._state.learn(*self._checked(page, clicks))

    def update_many(self, reports: Iterable[tuple[Sequence[Id], Sequence[int]]]) -> None:
        """Learn from `reports`, (page, clicks) pairs: all of them or, if one is bad, none."""
        for page, clicks in [self._checked(page, clicks) for page, clicks in reports]:
            self._state.learn(page, clicks)

    def add_log(
        self,
        table: Any,
        *,
        item: str | None = None,
        slot: str | None = None,
        click: str | None = None,
        impressions: str | None = None,
        cap_clicks: bool = False,
    ) -> None:
        """Learn from rows of (item, slot, click), or of counts with a column of impressions.

        `item`, `slot`, `click` and `impressions` name the columns of `table`. `cap_clicks` lowers a
        row's clicks to its impressions instead of refusing it. With a half-life, single impressions
        are taken to be in order, oldest first, and counts to be spread evenly.
        """
        from nearwise.tables.reader import read_table

        columns = {"item": item, "slot": slot, "click": click, "impressions": impressions}
        self._state.add_rows(read_clicks(read_table(table, *columns.values()), columns, cap_clicks))

    def merge(self, other: "PageBandit") -> None:
        """Add the `other` state's counts as they stand, and take in any items that only it has."""
        ours, theirs = self._state, state_of(other)
        if theirs.slots != ours.slots:
            raise InputError(f"cannot merge slots {other.slots} into slots {self.slots}")
        shown, counts = theirs.model.counts()
        if not ours.on_catalog:
            self.add_items(item for item in other.items if item not in ours.ids.index)
            ours.include(theirs.named(shown))
        ours.model.add(ours.ids.positions(theirs.named(shown), "items"), counts)

    def add_items(self, items: Iterable[Id]) -> None:
        """Offer new `items`, or retired ones again. With a catalogue, they must be in it."""
        added, state = Ids.of(items, "items").all, self._state
        state.include(added)
        state.active[state.ids.positions(added, "items")] = True

    def retire(self, items: Iterable[Id]) -> None:
        """Stop showing `items`. Their counts stay, and their late clicks are still taken."""
        self._state.retire(self._state.ids.positions(items, "items"))

    def counts(self) -> dict[tuple[Id, Id], tuple[float, float]]:
        """(clicks, impressions) for each (item, slot) that has been shown."""
        shown, counts = self._state.model.counts()
        return {
            (item, slot): (clicks, clicks + misses)
            for item, row in zip(self._state.named(shown), counts.tolist(), strict=True)
            for slot, (clicks, misses) in zip(self._state.slots, row, strict=True)
            if clicks + misses
        }

    def estimates(self, items: Iterable[Id] | None = None, *, level: float = 0.95) -> Estimates:
        """Intervals at this `level` for every slot and for `items`, by default all on offer."""
        level = checks.number("level", level, 0.01, 0.9999)
        at = (
            np.flatnonzero(self._state.active)
            if items is None
            else self._state.ids.positions(items, "items")
        )
        by_item, by_slot = self._state.model.estimates(at, level)
        impressions = self._state.model.counts()[1].sum(axis=2)
        unlinked = [] if self._state.settings.examination else unlinked_slots(impressions)
        return Estimates(
            intervals(self._state.named(at), by_item),
            intervals(self.slots, by_slot),
            [self._state.slots[slot] for slot in unlinked],
        )

    def best_page(self) -> list[Id]:
        """With no exploration. Items rank by their intervals' low ends, so the untried lose."""
        by_item, by_slot = self._state.model.estimates(np.arange(len(self._state.active)), 0.95)
        return self._state.named(
            arrange(
                by_item[:, 1].copy(), by_slot[:, 0].copy(), self._state.active, self._state.unpinned
            )
        )

    def save(self, path: PathLike) -> None:
        """Write the state at `path`, whole or not at all. A catalogue is not included."""
        saved.save(self._state, path)

    @classmethod
    def load(cls, path: PathLike, catalog: Catalog | None = None) -> "PageBandit":
        """Read `path`. A state that was made on a `catalog` needs that one, or a rebuilt one."""
        return bandit_of(saved.load(path, None if catalog is None else interior_of(catalog)), cls)

    def _offer(self, among: Any, pinned: Mapping[Id, Id] | None) -> tuple[np.ndarray, np.ndarray]:
        """Which items may fill the open slots, and each slot's pinned item."""
        if among is None and not pinned:
            return self._state.active, self._state.unpinned
        offered, page = self._state.active.copy(), self._state.unpinned.copy()
        if among is not None:
            offered &= (
                np.bincount(self._state.ids.positions(among, "among"), minlength=len(offered)) > 0
            )
        for slot, item in (pinned or {}).items():
            at = self._state.ids.position(item)
            if at in page or not self._state.active[at]:
                raise InputError(f"item {item!r} is {'pinned twice' if at in page else 'retired'}")
            page[self._state.slot_at(slot)], offered[at] = at, False
        check_enough(np.count_nonzero(offered), np.count_nonzero(page == OPEN))
        return offered, page

    def _checked(self, page: Any, clicks: Any) -> tuple[np.ndarray, np.ndarray]:
        items, size = self._state.ids.positions(page, "a page"), len(self._state.slots)
        clicks = as_list(clicks, "clicks")
        if not len(items) == len(clicks) == size:
            raise InputError(
                f"{size} slots need {size} items and clicks, not {len(items)} and {len(clicks)}"
            )
        if len(set(items.tolist())) < size:
            raise InputError(f"the page {self._state.named(items)} repeats an item")
        try:
            return items, np.array([_CLICKS[click] for click in clicks])
        except (KeyError, TypeError):
            raise InputError(f"clicks must be 0 or 1, not {clicks}") from None


def state_of(bandit: PageBandit) -> PageState:
    """The door for the rest of nearwise. As a method, it would be a public name for good."""
    return bandit._state  # noqa: SLF001


def bandit_of(state: PageState, kind: type[PageBandit] = PageBandit) -> PageBandit:
    bandit = kind.__new__(kind)
    bandit._state = state  # noqa: SLF001
    return bandit
