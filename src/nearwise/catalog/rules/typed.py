"""Rules as they are typed, on a command line or in an address."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from nearwise.catalog.rules.conditions import FROM_NOW, WHOLE_DAY
from nearwise.core.errors import InputError
from nearwise.data.features.attributes import Attributes, Categories, Column

Columns = Mapping[str, Column]
_OPERATORS = {"!": "not", ":all": "all"}


def typed_rules(typed: Any, attributes: Attributes | None, prefix: str = "") -> dict[str, Any]:
    """The library's keywords, from an object that has lists of texts under the same names.

    `prefix` is how a message begins those names.
    """
    columns = attributes.columns if attributes else {}
    limits = [_cap(one, "--at-most" if prefix else "at_most") for one in typed.at_most or ()]
    return {
        "where": _where(typed.where or (), columns, f"{prefix}where") or None,
        "boost": [_boost(one, columns, f"{prefix}boost") for one in typed.boost or ()] or None,
        "at_most": dict(sorted(limits, reverse=True)) or None,  # so a column keeps its lowest
        "expires": typed.expires,
    }


def _where(conditions: Iterable[str], columns: Columns, name: str) -> dict[str, Any]:
    """From COLUMN=WANTED, COLUMN!=WANTED and COLUMN:all=A|B."""
    parts: dict[str, dict[str, Any]] = {}
    for typed in conditions:
        column, equals, value = typed.partition("=")
        if not equals or not value:
            raise InputError(f"{name} takes COLUMN=VALUE, such as price=0..10, not {typed!r}")
        mark = next(
            (one for one in _OPERATORS if column.endswith(one) and column not in columns), ""
        )
        column, key = column.removesuffix(mark), _OPERATORS.get(mark, "any")
        if key in parts.setdefault(column, {}):
            raise InputError(f"{name} names {column!r} twice; give A|B or LOW..HIGH instead")
        parts[column][key] = (
            value.split("|") if key == "all" else _wanted(value, columns.get(column))
        )
    for own in parts.values():
        if isinstance(own.get("any"), tuple) and len(own) > 1:
            own["min"], own["max"] = own.pop("any")
    return {column: own["any"] if [*own] == ["any"] else own for column, own in parts.items()}


def _wanted(typed: str, column: Column | None) -> Any:
    """A list from A|B, or a range from LOW..HIGH."""
    low, dots, high = typed.partition("..")
    if dots and (low or high):
        with suppress(ValueError):
            return tuple(float(end) if end else None for end in (low, high))
        tags = column.cells_by_tag if isinstance(column, Categories) else {}
        are_times = all(
            not end or WHOLE_DAY.match(end) or FROM_NOW.fullmatch(end) for end in (low, high)
        )
        if are_times and not any(value in tags for value in typed.split("|")):
            return low or None, high or None
    return typed.split("|")  # any dots are part of a category's name


def _boost(typed: str, columns: Columns, name: str) -> dict[str, Any]:
    """From TIMES:CONDITION, COLUMN or COLUMN^POWER."""
    if typed in columns or not re.search("[=^]", typed):
        return {"column": typed}
    with suppress(ValueError):
        if "=" not in typed:
            column, _, power = typed.rpartition("^")
            return {"column": column, "power": float(power)}
        by, _, condition = typed.partition(":")
        return {"by": float(by), "where": _where([condition], columns, name)}
    raise InputError(f"{name} is like 2:brand=Acme, margin or margin^0.5, not {typed!r}")


def _cap(typed: str, name: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(.+)=([0-9]{1,9})", typed)):
        raise InputError(f"{name} takes COLUMN=COUNT, such as brand=2, not {typed!r}")
    return found[1], int(found[2])
