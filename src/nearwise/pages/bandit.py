"""Items for a page's slots, learned from clicks that the slots bias."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from nearwise.catalog.catalog import Catalog, data_of
from nearwise.catalog.rules.parsing import Boosts, Rules
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, as_list
from nearwise.inference.rank_one import checked_examination
from nearwise.pages import saved
from nearwise.pages.arguments import (
    check_takes_values,
    checked_page,
    checked_report,
    checked_values,
    checked_visit,
    checked_visitor,
    read_persons,
)
from nearwise.pages.caps import full_pages
from nearwise.pages.click_log import (
    MOST_SLOTS,
    read_clicks,
    read_contexts,
    read_shares,
    read_values,
)
from nearwise.pages.estimates import ExtendedEstimates, intervals, unlinked_slots
from nearwise.pages.models.amounts import checked_amount
from nearwise.pages.pool import PagePool
from nearwise.pages.state import PageSettings, PageState
from nearwise.people.recommender import Recommender
from nearwise.storage.atomic import PathLike

METHODS = ("ep", "variational", "gibbs")  # those that depend on the counts alone
GOALS = ("clicks", "value")


class PageBandit:
    """Learns how much each item attracts and how often each slot is examined.

    `items` is ids or a `Catalog`; `slots` is their number or their labels. `examination` gives the
    slots' chances if they are known. With a `half_life`, in pages, old clicks fade. `method` is the
    inference for unrelated items: "ep", "variational" or "gibbs". `seed` makes the draws
    repeatable. The `goal` is "clicks", or "value" for the money that the clicks bring in.

    `exploration` runs from 0.01 to 1, which is plain Thompson sampling. For unrelated items it is
    the chance that an item is drawn from its posterior rather than put near its mean, lowered when
    there are over four items a slot. By default that is 0.4 (1 for "gibbs"), and the other items
    get a bonus that grows with the clicks so far. On a catalogue it is the share of the
    posterior's variance that draws have, 0.25 by default.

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
        goal: str = "clicks",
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
            checks.one_of("goal", goal, GOALS),
        )
        if isinstance(items, Catalog) and method != "ep":
            raise InputError("a catalogue has its own inference; leave out method=")
        source = data_of(items) if isinstance(items, Catalog) else Ids.of(items, "items")
        self._state = PageState(source, labels, settings, seed)

    @property
    def items(self) -> list[Id]:
        """Those that can be shown."""
        return self._state.named(np.flatnonzero(self._state.active))

    @property
    def slots(self) -> list[Id]:
        return list(self._state.slots)

    def recommend(
        self,
        *,
        among: Iterable[Id] | None = None,
        pinned: Mapping[Id, Id] | None = None,
        exclude: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        expires: str | None = None,
        repeat: bool = False,
        person: Recommender | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> list[Id]:
        """A page of distinct ids, one per slot. `pinned` maps slots to the items they must hold.

        `among` limits the other slots to some ids, and `exclude` keeps some out of them. On a
        catalogue, the rules `where`, `boost`, `at_most` and `expires` are as for a `Recommender`.

        `person` is a `Recommender` on this bandit's catalogue, whose taste the page follows. What
        they clicked is left out unless `repeat`. `context` maps up to 256 names to numbers, words
        or bools that describe the visit; None and NaN mean missing.
        """
        state, rules = self._state, Rules.of(where, boost, at_most, expires)
        visit = checked_visit(state, rules, among, pinned, exclude, person, context)
        return state.named(full_pages(state, *visit, 1, repeat)[0])

    def pool(
        self,
        size: int = 200,
        *,
        among: Iterable[Id] | None = None,
        pinned: Mapping[Id, Id] | None = None,
        exclude: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        expires: str | None = None,
        repeat: bool = False,
        person: Recommender | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> PagePool:
        """Draw pages to serve from, when their propensities are to be logged.

        `size` is their number. `among`, `pinned`, `exclude`, `where`, `boost`, `at_most`,
        `expires`, `repeat`, `person` and `context` are as for `recommend`.
        """
        size, state = checks.whole("size", size, most=1_000_000), self._state
        rules = Rules.of(where, boost, at_most, expires)
        visit = checked_visit(state, rules, among, pinned, exclude, person, context)
        pages = full_pages(state, *visit, size, repeat)
        return PagePool([*map(state.named, pages)], int(state.model.stream[0]))

    def update(
        self,
        page: Sequence[Id],
        clicks: Sequence[int],
        *,
        values: Sequence[float] | None = None,
        person: Recommender | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        """Learn from any `page`, whenever its `clicks` are known: a 0 or 1 for each slot.

        `values` has the amount that each slot brought in, if value is the goal.
        Give the `person` and `context` that it was shown to. The person learns from it too.
        One who has had far more pages than the others teaches only themselves.
        """
        state = self._state
        items, clicked = checked_page(state, page, clicks)
        visitor = checked_visitor(state, person, context)
        state.learn(items, clicked, visitor, checked_values(state, values, clicked))

    def add_value(self, item: Id, value: float) -> None:
        """A sale that came of an earlier click on `item`. A negative `value` is a refund."""
        state = self._state
        check_takes_values(state)
        assert state.values is not None
        if amount := checked_amount(value):
            state.values.add_amount(state.ids.position(item), amount)

    def update_many(self, reports: Iterable[Sequence[Any]]) -> None:
        """Learn from `reports`: all of them or, if one is bad, none.

        Each is (page, clicks), or (page, clicks, options) with a mapping of `update`'s options.
        """
        for report in [checked_report(self._state, one) for one in as_list(reports, "reports")]:
            self._state.learn(*report)

    def add_log(
        self,
        table: Any,
        *,
        item: str | None = None,
        slot: str | None = None,
        click: str | None = None,
        impressions: str | None = None,
        value: str | None = None,
        cap_clicks: bool = False,
        context: Iterable[str] | None = None,
        people: Mapping[Id, Recommender] | None = None,
        user: str | None = None,
    ) -> None:
        """Learn from rows of (item, slot, click), or of counts with a column of impressions.

        `item`, `slot`, `click` and `impressions` name the columns of `table`. `cap_clicks` lowers a
        row's clicks to its impressions instead of refusing it. With a half-life, single impressions
        are taken to be in order, oldest first, and counts to be spread evenly.

        `value` names a column of amounts, which a bandit whose goal is value needs.

        `context` names the columns that describe the visit. `people` maps ids in the column `user`
        to the persons who learn from those rows; other rows count as anonymous. With a column of
        users, someone who has far more rows than the others counts only for a sample of them.
        """
        from nearwise.data.io.reader import read_table

        columns = {"item": item, "slot": slot, "click": click, "impressions": impressions}
        fields = [] if context is None else as_list(context, "context")
        log = read_table(table, *columns.values(), value, user, *fields)
        rows = read_clicks(log, columns, cap_clicks)
        if value is not None:
            rows = rows._replace(values=read_values(log, value))
        persons = read_persons(self._state, log, rows, people, user)
        contexts = read_contexts(log, fields) if fields else None
        self._state.add_rows(rows, contexts, persons, read_shares(log, rows, user))

    def merge(self, other: "PageBandit") -> None:
        """Add the `other` state's counts as they stand, and take in any items that only it has.

        Counts add exactly. What was learned from context and persons is combined approximately.
        """
        ours, theirs = self._state, state_of(other)
        if theirs.slots != ours.slots:
            raise InputError(f"cannot merge slots {other.slots} into slots {self.slots}")
        ours.check_merge(theirs)
        if not ours.on_catalog:
            self.add_items(item for item in other.items if item not in ours.ids.index)
        ours.merge(theirs)

    def add_items(self, items: Iterable[Id]) -> None:
        """Offer new `items`, or retired ones again. With a catalogue, they must be in it."""
        added, state = Ids.of(items, "items").all, self._state
        state.include(added)
        state.offer(state.ids.positions(added, "items"))

    def retire(self, items: Iterable[Id]) -> None:
        """Stop showing `items`. Their counts stay, and their late clicks are still taken."""
        self._state.retire(self._state.ids.positions(items, "items"))

    def counts(self) -> dict[tuple[Id, Id], tuple[float, float]]:
        """(clicks, impressions) for each (item, slot) that has been shown."""
        shown, counts = self._state.counted().counts()
        return {
            (item, slot): (clicks, clicks + unclicked)
            for item, row in zip(self._state.named(shown), counts.tolist(), strict=True)
            for slot, (clicks, unclicked) in zip(self._state.slots, row, strict=True)
            if clicks + unclicked
        }

    def estimates(
        self, items: Iterable[Id] | None = None, *, level: float = 0.95
    ) -> ExtendedEstimates:
        """Intervals at this `level` for every slot and for `items`, by default all on offer.

        With a context, items are described for the average visitor.
        The result's attribute `fields` says how far each context field moves an item's log-odds of
        a click, largest first. If value is the goal, `values` has each item's value for each
        impression in the best slot.
        """
        level = checks.number("level", level, 0.01, 0.9999)
        at = (
            np.flatnonzero(self._state.active)
            if items is None
            else self._state.ids.positions(items, "items")
        )
        by_item, by_slot = self._state.estimates(at, level)
        impressions = self._state.model.counts()[1].sum(axis=2)
        unlinked = [] if self._state.settings.examination else unlinked_slots(impressions)
        context = self._state.context
        found = ExtendedEstimates(
            intervals(self._state.named(at), by_item),
            intervals(self.slots, by_slot),
            [self._state.slots[slot] for slot in unlinked],
        )
        found.fields = {} if context is None else context.effects()
        if (values := self._state.values) is not None:
            found.values = intervals([*found.items], values.per_impression(at, by_item, level))
        return found

    def best_page(
        self,
        *,
        among: Iterable[Id] | None = None,
        pinned: Mapping[Id, Id] | None = None,
        exclude: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        expires: str | None = None,
        repeat: bool = False,
        person: Recommender | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> list[Id]:
        """With no exploration, for this `person` and `context` or else for anyone.

        Without a person, items rank by their intervals' low ends, so the untried lose. `among`,
        `pinned`, `exclude`, `where`, `boost`, `at_most`, `expires` and `repeat` are as for
        `recommend`.
        """
        state, rules = self._state, Rules.of(where, boost, at_most, expires)
        visit = checked_visit(state, rules, among, pinned, exclude, person, context)
        return state.named(full_pages(state, *visit, 1, repeat, explores=False)[0])

    def save(self, path: PathLike) -> None:
        """Write the state at `path`, whole or not at all. A catalogue is not included."""
        saved.save(self._state, path)

    @classmethod
    def load(cls, path: PathLike, catalog: Catalog | None = None) -> "PageBandit":
        """Read `path`. A state that was made on a `catalog` needs that one, or a rebuilt one."""
        return bandit_of(saved.load(path, None if catalog is None else data_of(catalog)), cls)


def state_of(bandit: PageBandit) -> PageState:
    """The door for the rest of nearwise. As a method, it would be a public name for good."""
    return bandit._state  # noqa: SLF001


def bandit_of(state: PageState, kind: type[PageBandit] = PageBandit) -> PageBandit:
    bandit = kind.__new__(kind)
    bandit._state = state  # noqa: SLF001
    return bandit
