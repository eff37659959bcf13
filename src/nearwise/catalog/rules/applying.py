"""What rules make of each item of one catalogue."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nearwise.catalog.rules.conditions import Range, column_of, holding, matching, numbers_of
from nearwise.catalog.rules.parsing import NO_RULES, ColumnBoost, ConditionBoost, Rules
from nearwise.core.errors import InputError, did_you_mean
from nearwise.data.features.attributes import Attributes, Categories
from nearwise.data.io.times import DAY
from nearwise.ranking.caps import Cap

MOST_KEPT = 16  # sets of rules for each catalogue, since a site asks for the same few all day
COLUMN_REACH = 100.0  # a cell counts for at most this many times the median, and at least 1 / this
MOST_HINTED = 2_000  # categories that are searched for one like a mistyped value


class ItemRules(NamedTuple):
    """Read-only, since calls share them."""

    allowed: np.ndarray | None = None  # a flag for every item
    boosts: np.ndarray | None = None  # the logarithm of every item's multiple
    caps: tuple[Cap, ...] = ()


UNRULED = ItemRules()
_kept: WeakKeyDictionary[Attributes, dict[Rules, tuple[float, ItemRules]]] = WeakKeyDictionary()


def applied(rules: Rules, attributes: Attributes | None, now: float | None = None) -> ItemRules:
    """At `now`, or by the clock. While the result stays the same, so does the object, as a rule."""
    if rules == NO_RULES:
        return UNRULED
    if attributes is None:
        raise InputError(
            "this catalogue keeps no columns to filter on; rebuild it with a table of features"
        )
    now = (math.floor(time.time()) if now is None else now) if rules.follows_clock else 0.0
    kept = _kept.setdefault(attributes, {})
    then, old = kept.get(rules, (None, UNRULED))
    if then == now:
        return old
    allowed, boosts = _allowed(rules, attributes, now), _boosts(rules, attributes, now)
    new = ItemRules(allowed, boosts, old.caps or (*_caps(rules, attributes),))
    if then is None and len(kept) >= MOST_KEPT:
        kept.clear()
    elif then is not None and all(map(np.array_equal, new[:2], old[:2])):  # type: ignore[arg-type]
        new = old
    kept[rules] = now, new
    return new


def unmet_values(rules: Rules, attributes: Attributes | None) -> Iterator[str]:
    """A sentence for each category that the rules name and no item has: it may be mistyped."""
    for name, tests, _ in rules.conditions:
        if isinstance(column := attributes and attributes.columns.get(name), Categories):
            values = {value for test in tests if not isinstance(test, Range) for value in test}
            tags = [tag for tag in column.cells_by_tag if isinstance(tag, str)][:MOST_HINTED]
            for value in sorted(values, key=str):
                if not holding(name, column, frozenset([value])).any():
                    yield f"no item has {name} {value!r}{_hint(str(value), tags)}"


def _hint(value: str, tags: list[str]) -> str:
    hint = did_you_mean(value, tags)
    return f"; {hint}" if tags and len(hint) < 200 else ""


def _allowed(rules: Rules, attributes: Attributes, now: float) -> np.ndarray | None:
    if not rules.where and not rules.expires:
        return None
    allowed = matching(attributes, rules.where, now)
    for name in rules.expires:
        if (times := column_of(attributes, name, "expires").times) is None:
            raise InputError(f"expires: column {name!r} must hold dates, written as 2026-12-31")
        # Midnight is how a date without a time is kept, and such an item lasts through its day.
        today = now - now % DAY
        allowed &= ~((times <= now) & (times != today))
    return allowed


def _boosts(rules: Rules, attributes: Attributes, now: float) -> np.ndarray | None:
    if not rules.boosts:
        return None
    logs = np.zeros(attributes.size, np.float32)
    for boost in rules.boosts:
        if isinstance(boost, ConditionBoost):
            logs += np.float32(math.log(boost.by)) * matching(attributes, boost.where, now)
        else:
            logs += _column_boost(boost, attributes)
    return logs.clip(-30, 30)  # so that their multiples stay finite


def _column_boost(boost: ColumnBoost, attributes: Attributes) -> np.ndarray:
    if (values := numbers_of(column_of(attributes, boost.column, "boost"))) is None:
        raise InputError(f"boost: column {boost.column!r} holds no numbers; boost by a condition")
    positive = values[values > 0]
    ratios = values / (np.median(positive) if len(positive) else np.nan)
    logs = np.log(ratios.clip(1 / COLUMN_REACH, COLUMN_REACH))
    return (boost.power * np.nan_to_num(logs)).astype(np.float32)


def _caps(rules: Rules, attributes: Attributes) -> Iterator[Cap]:
    for name, most in rules.at_most:
        column = column_of(attributes, name, "at_most").as_categories()
        codes = column.codes.clip(0, len(column.cells) - 1)
        yield Cap(most, codes, column.cells, column.cells_by_tag)
