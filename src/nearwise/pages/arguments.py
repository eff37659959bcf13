"""The arguments of a call on a page, checked before anything changes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nearwise.catalog.rules.applying import UNRULED, ItemRules, applied
from nearwise.catalog.rules.parsing import NO_RULES, Rules
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, as_list
from nearwise.pages.click_log import ClickRows
from nearwise.pages.models.amounts import checked_amount
from nearwise.pages.models.context.fields import checked_context
from nearwise.pages.models.kernels import OPEN
from nearwise.pages.state import ANYONE, PageFilter, PageState, Visitor, check_enough
from nearwise.people.person import Person
from nearwise.people.recommender import Recommender, person_of

if TYPE_CHECKING:
    from nearwise.data.io.table import Table

_CLICKS = {0: 0, 1: 1}
_REPORT_OPTIONS = {"person", "context", "values"}


def checked_visit(
    state: PageState, rules: Rules, among: Any, pinned: Any, exclude: Any, person: Any, context: Any
) -> tuple[ItemRules, PageFilter, Visitor]:
    ruled = checked_rules(state, rules)
    allowed = checked_filter(state, among, pinned, exclude, ruled)
    return ruled, allowed, checked_visitor(state, person, context)


def checked_rules(state: PageState, rules: Rules) -> ItemRules:
    if rules == NO_RULES:
        return UNRULED
    if state.catalog is None:
        raise InputError("rules name a catalogue's columns, so make the PageBandit on a Catalog")
    return applied(rules, state.catalog.attributes)


def checked_filter(
    state: PageState, among: Any, pinned: Mapping[Id, Id] | None, exclude: Any, rules: ItemRules
) -> PageFilter:
    if among is None and exclude is None and not pinned and rules.allowed is None:
        return state.active, state.unpinned
    offered, page = state.active.copy(), state.unpinned.copy()
    if rules.allowed is not None:
        offered &= rules.allowed
    if among is not None:
        offered &= np.bincount(state.ids.positions(among, "among"), minlength=len(offered)) > 0
    if exclude is not None:
        offered[state.ids.positions(exclude, "exclude")] = False
    for slot, item in (pinned or {}).items():
        at = state.ids.position(item)
        if at in page or not state.active[at]:
            raise InputError(f"item {item!r} is {'pinned twice' if at in page else 'retired'}")
        page[state.slot_at(slot)], offered[at] = at, False
    check_enough(np.count_nonzero(offered), np.count_nonzero(page == OPEN))
    return offered, page


def checked_page(state: PageState, page: Any, clicks: Any) -> tuple[np.ndarray, np.ndarray]:
    items, size = state.ids.positions(page, "a page"), len(state.slots)
    clicks = as_list(clicks, "clicks")
    if not len(items) == len(clicks) == size:
        raise InputError(
            f"{size} slots need {size} items and clicks, not {len(items)} and {len(clicks)}"
        )
    if len(set(items.tolist())) < size:
        raise InputError(f"the page {state.named(items)} repeats an item")
    try:
        return items, np.array([_CLICKS[click] for click in clicks])
    except (KeyError, TypeError):
        raise InputError(f"clicks must be 0 or 1, not {clicks}") from None


def checked_values(state: PageState, values: Any, clicks: np.ndarray) -> list[float] | None:
    """A sale counts as a click too, so this may change `clicks`."""
    if values is None:
        return None
    check_takes_values(state)
    amounts = [checked_amount(one) if one else 0.0 for one in as_list(values, "values")]
    if len(amounts) != len(clicks):
        raise InputError(f"{len(clicks)} slots need {len(clicks)} values, not {len(amounts)}")
    for slot, amount in enumerate(amounts):
        if amount > 0:
            clicks[slot] = 1
    return amounts


def check_takes_values(state: PageState) -> None:
    if state.values is None:
        raise InputError('values need a PageBandit made with goal="value"')


def checked_visitor(state: PageState, person: Any = None, context: Any = None) -> Visitor:
    if person is None and context is None:
        return ANYONE
    return None if person is None else _checked_person(state, person), checked_context(context)


def checked_report(state: PageState, report: Any) -> tuple[np.ndarray, np.ndarray, Visitor, Any]:
    parts = as_list(report, "a report")
    options = parts.pop() if len(parts) == 3 else {}
    if len(parts) != 2 or not isinstance(options, Mapping) or set(options) - _REPORT_OPTIONS:
        raise InputError(
            "a report is (page, clicks) or "
            '(page, clicks, {"person": ..., "context": ..., "values": ...})'
        )
    page, clicks = checked_page(state, *parts)
    visitor = checked_visitor(state, options.get("person"), options.get("context"))
    return page, clicks, visitor, checked_values(state, options.get("values"), clicks)


def read_persons(
    state: PageState, table: "Table", rows: ClickRows, people: Any, user: str | None
) -> list[tuple[Person, np.ndarray]]:
    """Each of the people that the log mentions, with the numbers of their rows."""
    if people is None:
        return []
    if not isinstance(people, Mapping):
        raise InputError("people must map the ids in the user column to Recommenders")
    if np.any(rows.impressions != 1):
        raise InputError("people learn from rows of single impressions, not from counts")
    persons = {str(name): _checked_person(state, one) for name, one in people.items()}
    column = table.find("user", user)
    if column is None:
        table.refuse_without("user")
    known: dict[str, list[int]] = {}
    is_float = table.types[column] in ("FLOAT", "DOUBLE")  # integers, once a frame has held a gap
    for row, written in enumerate(table.texts(column)):
        if written is not None:
            name = written if written in persons and not is_float else written.removesuffix(".0")
            if name in persons:
                known.setdefault(name, []).append(row)
    return [(persons[name], np.array(own)) for name, own in known.items()]


def _checked_person(state: PageState, given: Any) -> Person:
    if not isinstance(given, Recommender):
        raise InputError(f"a person is a Recommender, not a {type(given).__name__}")
    if state.catalog is None:
        raise InputError("a page for a person needs a PageBandit made on their Catalog")
    person = person_of(given)
    if person.catalog is not state.catalog:
        raise InputError("the person and the PageBandit must share one Catalog object")
    return person
