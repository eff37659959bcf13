"""One visit's page, with the exact chance of each item being where it is."""

import random
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.rules.applying import UNRULED
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids
from nearwise.pages.caps import capped_pages
from nearwise.pages.models.catalog import CatalogModel
from nearwise.pages.models.context.fields import checked_context
from nearwise.pages.models.kernels import OPEN, PAGE
from nearwise.pages.pool import PagePool, chances_of
from nearwise.pages.state import PageFilter, PageState
from nearwise.people.person import Person
from nearwise.people.recommender import Recommender, person_of
from nearwise.service.database.keys import key_of
from nearwise.service.pages.bodies import Visit
from nearwise.service.pages.fitted import POOL, FittedPage
from nearwise.service.pages.rules import PageRules
from nearwise.service.pages.unclicked import with_unclicked
from nearwise.service.pages.visitor_models import places

DRAWS = 32  # in the pool that is drawn for one visit
Items = list[Id | None]  # one for each slot, with None where it is empty
_luck = random.Random()


class Drawn(NamedTuple):
    items: Sequence[Id | None]
    propensities: list[float]
    expected: list[float] | None = None  # the chances that the person likes the items
    pinned: Sequence[int] = ()  # the positions of slots


class _BriefPool(NamedTuple):
    """A pool that serves few visits, so only the page that it serves is worth naming."""

    ids: Ids
    pages: np.ndarray

    def serve(self) -> tuple[Items, list[float]]:
        page = self.pages[_luck.randrange(len(self.pages))]
        items = [None if at == OPEN else self.ids.at(at) for at in page.tolist()]
        return items, self._chances(page)

    def chances_of(self, items: Sequence[Id | None]) -> list[float]:
        page = places(self.ids, items)
        page[(page == OPEN) & [item is not None for item in items]] = OPEN - 1  # in no drawn page
        return self._chances(page)

    def _chances(self, page: np.ndarray) -> list[float]:
        return ((self.pages == page).sum(axis=0) / len(self.pages)).tolist()


def draw(
    fitted: FittedPage,
    visit: Visit,
    is_held: bool | None,
    recommender: Recommender | None = None,
    earlier: Sequence[Any] = (),
) -> Drawn:
    """`is_held` says if the visit is in the control group, and is None if there is no such group.

    Propensities then cover both groups, so that the whole log reads as one policy's.
    `earlier` holds the person's recent visits to this page.
    """
    pinned = _pinned(fitted, visit)
    person = None if recommender is None else person_of(recommender)
    if person is not None and fitted.visitor_models.people is not None:
        person = with_unclicked(person, earlier, fitted.visitor_models.people)
    rules = PageRules.of(fitted.page.definition, fitted.loaded, visit.checked_rules())
    # Strangers have no taste to follow, so they try a list's items that the catalogue doubts.
    is_stranger = person is not None and fitted.is_listed and not len(person.state.events)
    pool = _pool(fitted, visit, pinned, None if is_stranger else person, rules)
    items: Sequence[Id | None]
    items, propensities = pool.serve()
    if is_held is not None:
        control = fitted.page.definition["control"]
        fixed = filled_from(control["items"], fitted, visit, pinned, rules)
        items, share = fixed if is_held else items, control["share"]
        chances = (
            pool.chances_of(items) if isinstance(pool, _BriefPool) else chances_of(pool, items)
        )
        propensities = [
            min(1.0, (1 - share) * chance + share * (item == theirs))
            for item, theirs, chance in zip(items, fixed, chances, strict=True)
        ]
    pins = [at for at, item in enumerate(pinned) if item is not None]
    if person is None or OPEN in (shown := places(person.catalog.items.ids, items)):
        return Drawn(items, propensities, None, pins)
    return Drawn(items, propensities, person.expected_rewards(shown).tolist(), pins)


def filled_from(
    items: Sequence[Id], fitted: FittedPage, visit: Visit, pinned: Items, rules: PageRules
) -> Items:
    """The page whose open slots take the first of `items` that this visit may be shown."""
    admitted = rules.admitted(_allowed(fitted, visit, pinned, items), pinned)
    return [_as_listed(fitted, item) for item in _filled(pinned, admitted)]


def is_plain(visit: Visit) -> bool:
    return (
        not (visit.context or visit.exclude or visit.pinned or visit.has_rules)
        and visit.among is None
    )


def _pinned(fitted: FittedPage, visit: Visit) -> Items:
    """A pinned item that has been retired leaves its slot open."""
    slots = fitted.page.definition["slots"]
    page: Items = [None] * len(slots)
    for label, item in (visit.pinned or {}).items():
        if label not in (labels := [*map(str, slots)]):
            raise InputError(f"unknown slot {label!r}; the slots are {slots}")
        if key_of(item) in _keys(page):
            raise InputError(f"item {item!r} is pinned twice")
        if key_of(item) not in fitted.retired:
            page[labels.index(label)] = _spelled(fitted, item)
    return page


def _spelled(fitted: FittedPage, item: Id) -> Id:
    if (state := fitted.state) is None:
        known = {key_of(one): one for one in fitted.live_items}.get(key_of(item))
    else:
        at = state.ids.find(item)
        known = state.ids.at(at) if at is not None and state.active[at] else None
    if known is None:
        raise InputError(f"cannot pin {item!r}, which is not one of this page's items")
    return known


def _as_listed(fitted: FittedPage, item: Id | None) -> Id | None:
    """7 or "7", whichever the page itself uses. The control may also hold other items."""
    at = None if item is None or fitted.state is None else fitted.state.ids.find(item)
    return item if at is None or fitted.state is None else fitted.state.ids.at(at)


def _pool(
    fitted: FittedPage, visit: Visit, pinned: Items, person: Person | None, rules: PageRules
) -> PagePool | _BriefPool:
    if (state := fitted.state) is None:
        return _shuffled(pinned, [*_allowed(fitted, visit, pinned, fitted.live_items)], rules)
    is_limited = visit.among is not None or bool(visit.exclude or visit.pinned or visit.has_rules)
    model = fitted.visitor_models.context if visit.context else None
    is_shared = not is_limited and person is None and model is None
    if is_shared and rules.items is UNRULED and fitted.pool is not None:
        return fitted.pool
    if is_shared and (kept := fitted.ruled_pages) is not None and kept[0] is rules.items:
        return _BriefPool(state.ids, kept[1])

    own = rules.at(fitted.in_catalog if fitted.is_listed and rules.ids else slice(-1))
    offered = state.active if own.allowed is None else state.active & own.allowed
    offered, fixed = (
        _limited(state, visit, pinned, offered) if is_limited else (offered, state.unpinned)
    )
    if (offered is not state.active or fitted.pool is None) and offered.sum() < pinned.count(None):
        return _shuffled(pinned, state.named(np.flatnonzero(offered)), rules)
    context = None if model is None else checked_context(visit.context)

    def layouts(offered: np.ndarray, fixed: np.ndarray, count: int) -> Any:
        if person is not None:
            shifts = None if model is None or context is None else model.shifts(context)
            return _for_person(fitted, person, (offered, fixed), count, visit.repeat, shifts, rules)
        if model is not None and context is not None:
            values = state.log_values(own.boosts)
            return model.draw(context, offered, fixed, None, count, state.model.stream, values)
        return state.draw((offered, fixed), (None, None), count, boosts=own.boosts)

    count = POOL if is_shared else DRAWS
    if OPEN not in fixed:
        pages = fixed[None]
    elif own.caps:
        pages = capped_pages(layouts, own.caps, offered, fixed, count)
    else:
        pages = np.asarray(layouts(offered, fixed, count))[:, PAGE]
    if is_shared:
        fitted.ruled_pages = rules.items, pages
    return _BriefPool(state.ids, pages)


def _limited(state: PageState, visit: Visit, pinned: Items, offered: np.ndarray) -> PageFilter:
    offered, fixed = offered.copy(), places(state.ids, pinned)
    if visit.among is not None:
        wanted = state.ids.positions(visit.among, "among", is_strict=False)
        offered &= np.bincount(wanted, minlength=len(offered)) > 0
    offered[state.ids.positions(visit.exclude or (), "exclude", is_strict=False)] = False
    offered[fixed[fixed != OPEN]] = False
    return offered, fixed


def _for_person(
    fitted: FittedPage,
    person: Person,
    page_filter: Any,
    count: int,
    repeat: bool,
    shifts: Any,
    rules: PageRules,
) -> Any:
    state, people, (offered, fixed) = fitted.state, fitted.visitor_models.people, page_filter
    assert state is not None
    assert people is not None
    options = CatalogModel.usual_exploration, count, repeat
    values, boosts = state.log_values(), rules.at(slice(-1)).boosts
    if not fitted.is_listed:
        offered = None if offered is state.active else offered
        return people.draw(person, offered, fixed, *options, shifts, values, boosts)
    # A person's model knows the items by their places in the catalogue, not in the list.
    theirs, size = fitted.in_catalog, len(person.catalog.prior.mean)
    ours, allowed = np.zeros(size, np.int64), np.zeros(size, bool)
    ours[theirs[state.active]], allowed[theirs[offered]] = np.flatnonzero(state.active), True
    if len(values):
        values = np.where(allowed, values[ours], values.min())
    fixed = np.where(fixed == OPEN, OPEN, theirs[fixed])
    moved = None if shifts is None else lambda items: shifts(ours[items])
    layouts = people.draw(person, allowed, fixed, *options, moved, values, boosts)
    layouts[:, PAGE] = ours[layouts[:, PAGE]]
    return layouts


def _shuffled(pinned: Items, items: list[Id], rules: PageRules) -> PagePool:
    """Too few to fill the page: each takes each of the first open slots equally often."""
    items = [item for item in items if [*rules.admitted([item], pinned)]]
    orders = (items[at:] + items[:at] for at in range(max(len(items), 1)))
    turns: Any = [_filled(pinned, rules.admitted(order, pinned)) for order in orders]
    return PagePool(turns, _luck.getrandbits(32))


def _allowed(fitted: FittedPage, visit: Visit, pinned: Items, items: Sequence[Id]) -> Iterable[Id]:
    barred = _keys([*pinned, *(visit.exclude or ())])
    among = None if visit.among is None else _keys(visit.among)
    for item in items:
        key = key_of(item)
        if key not in barred and key not in fitted.retired and (among is None or key in among):
            yield item


def _filled(pinned: Items, items: Iterable[Id]) -> Items:
    rest = iter(items)
    return [next(rest, None) if item is None else item for item in pinned]


def _keys(items: Sequence[Id | None]) -> set[str]:
    return {key_of(item) for item in items if item is not None}
