"""What `where` asks of one column, and which items pass."""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError, did_you_mean
from nearwise.core.ids import plain
from nearwise.data.features.attributes import Attributes, Column, Numbers, Value, spelled_number
from nearwise.data.io.times import DAY, duration, moment

MOST_REQUIRED = 100  # each costs a pass over the items
FROM_NOW = re.compile(r"now|[-+]\d+(\.\d+)? ?[a-z]+")
WHOLE_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Range(NamedTuple):
    """With both ends. Each is a number, a time as text, or None."""

    low: Value | None
    high: Value | None


class Condition(NamedTuple):
    """An item must pass all of the `tests` or, if it `is_negated`, fail one."""

    column: str
    tests: tuple[Range | frozenset[Value], ...]  # a set asks for any of its values
    is_negated: bool = False

    @property
    def follows_clock(self) -> bool:
        ends = (end for test in self.tests if isinstance(test, Range) for end in test)
        return any(isinstance(end, str) and FROM_NOW.fullmatch(end) for end in ends)


Where = tuple[Condition, ...]


def parse_where(where: Any) -> Where:
    if where is None:
        return ()
    if not isinstance(where, Mapping):
        raise InputError(f"where must map columns to values, lists or ranges, not {where!r}")
    conditions = []
    for name, wanted in where.items():
        if isinstance(wanted, Mapping) and "not" in wanted:
            conditions.append(Condition(name, (*_tests(name, wanted["not"]),), is_negated=True))
            if not (wanted := {key: wanted[key] for key in wanted if key != "not"}):
                continue
        conditions.append(Condition(name, (*_tests(name, wanted),)))
    return tuple(conditions)


def matching(attributes: Attributes, where: Where, now: float) -> np.ndarray:
    """Whether each item meets every condition. A blank fails every test, so it passes a `not`."""
    passes = np.ones(attributes.size, bool)
    for name, tests, is_negated in where:
        column, meets = column_of(attributes, name, "where"), np.ones(attributes.size, bool)
        for test in tests:
            if isinstance(test, Range):
                meets &= _within(name, column, test, now)
            else:
                meets &= holding(name, column, test)
        passes &= meets != is_negated
    return passes


def holding(name: str, column: Column, values: frozenset[Value]) -> np.ndarray:
    """A date stands for its whole day, however the column spells it."""
    days = {one for one in values if isinstance(one, str) and WHOLE_DAY.fullmatch(one)}
    if not days or (times := column.times) is None:
        return column.holding(name, values)
    starts = [moment(f"where: a value of {name!r}", day) for day in days]
    return column.holding(name, values - days) | np.isin(times // DAY * DAY, starts)


def numbers_of(column: Column) -> np.ndarray | None:
    """If most cells are numbers. The others, such as "on request", count as blanks."""
    values = column.as_numbers().values
    filled = 0 if isinstance(column, Numbers) else np.count_nonzero(column.codes)
    return values if 2 * np.isfinite(values).sum() >= filled else None


def column_of(attributes: Attributes, name: str, rule: str) -> Column:
    if name not in attributes.columns:
        hint = did_you_mean(str(name), attributes.names)
        raise InputError(f"{rule}: the features have no column {name!r}; {hint}")
    return attributes.columns[name]


def _tests(name: str, wanted: Any) -> Iterator[Range | frozenset[Value]]:
    if isinstance(wanted, Mapping):
        if not wanted or wanted.keys() - {"min", "max", "any", "all"}:
            raise InputError(
                f"where: {name!r} takes 'min' and 'max', 'any', 'all', or one 'not', not {wanted!r}"
            )
        if wanted.keys() & {"min", "max"}:
            yield Range(_end(name, wanted.get("min")), _end(name, wanted.get("max")))
        if "any" in wanted:
            yield _values(name, wanted["any"])
        if len(required := _values(name, wanted.get("all", ()))) > MOST_REQUIRED:
            raise InputError(f"where: 'all' of {name!r} takes at most {MOST_REQUIRED} values")
        yield from (frozenset([value]) for value in required)
    elif isinstance(wanted, tuple):
        if len(wanted) != 2:
            raise InputError(
                f"where: a range of {name!r} is (low, high), not {wanted!r}; "
                "give a list to allow several values"
            )
        yield Range(_end(name, wanted[0]), _end(name, wanted[1]))
    else:
        yield _values(name, wanted)


def _values(name: str, wanted: Any) -> frozenset[Value]:
    is_single = isinstance(wanted, str | bytes | Mapping) or not np.iterable(wanted)
    return frozenset(_value(name, value) for value in ([wanted] if is_single else wanted))


def _value(name: str, given: Any) -> Value:
    value = plain(given)
    if isinstance(value, str):
        return value.strip()
    if not isinstance(value, Real) or math.isnan(number := spelled_number(value)):
        raise InputError(f"where: a value of {name!r} must be text or a number, not {value!r}")
    return float(str(given)) if isinstance(given, np.float32) else number


def _end(name: str, given: Any) -> Value | None:
    if given is None:
        return None
    if isinstance(given, date | np.datetime64):
        return given.isoformat() if isinstance(given, datetime) else str(given)
    value = _value(name, given)
    return value if math.isnan(number := spelled_number(value)) else number


def _within(name: str, column: Column, ends: Range, now: float) -> np.ndarray:
    kinds = {type(end) for end in ends if end is not None}
    if str not in kinds and (numbers := numbers_of(column)) is not None:
        values, (low, high) = numbers, ends
    elif (times := column.times) is not None and float not in kinds:
        values, low, high = times, _time(name, ends.low, now), _time(name, ends.high, now)
        if high is not None and WHOLE_DAY.fullmatch(str(ends.high)):
            high = math.nextafter(high + DAY, -math.inf)
    elif times is not None:
        raise InputError(f"where: column {name!r} holds dates; give its range as in 2026-12-31")
    elif isinstance(column, Numbers):
        text = next(end for end in ends if isinstance(end, str))
        raise InputError(f"where: column {name!r} holds numbers, and {text!r} is not one")
    else:
        raise InputError(
            f"where: column {name!r} holds categories, which have no range; "
            "give a list to allow several, or write its dates as in 2026-12-31"
        )
    least, most = (
        -math.inf if low is None else float(low),
        math.inf if high is None else float(high),
    )
    if least > most and not Condition(name, (ends,)).follows_clock:
        shown = [end if isinstance(end, str) else f"{end:g}" for end in ends]
        raise InputError(
            f"where: the range of {name!r} must rise, but goes from {shown[0]} to {shown[1]}"
        )
    return (values >= least) & (values <= most)


def _time(name: str, end: Any, now: float) -> float | None:
    if end is None:
        return None
    label = f"where: an end of the range of {name!r}"
    if not FROM_NOW.fullmatch(end):
        return moment(label, end)
    return now if end == "now" else now + duration(label, end[1:]) * (-1 if end[0] == "-" else 1)
