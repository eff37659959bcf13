"""A visitor's numbers and words as a sparse row, with no schema and bounded memory."""

import hashlib
import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from nearwise.core.errors import InputError
from nearwise.core.ids import plain

MOST_FIELDS, MOST_COLUMNS, LONGEST_TEXT, LARGEST_NUMBER = 256, 1_024, 100, 1e100
Key = tuple[str, str | None]  # a field, and its word or None for its number
ContextRows = dict[str, list[Any]]  # each field's value in every row


class Context(NamedTuple):
    """The fields that are not missing. A word's value is 0."""

    keys: list[Key]
    values: list[float]


NO_FIELDS = Context([], [])


def checked_context(given: Any) -> Context | None:
    if given is None:
        return None
    if type(given) is not dict and not isinstance(given, Mapping):
        raise InputError(f"context must map names to values, not be a {type(given).__name__}")
    if len(given) > MOST_FIELDS:
        raise InputError(f"context has {len(given):,} fields, past the limit of {MOST_FIELDS}")
    keys: list[Key] = []
    values: list[float] = []
    for name, value in given.items():
        if not isinstance(name, str) or len(name) > LONGEST_TEXT:
            raise InputError(
                f"a context field's name is text of up to {LONGEST_TEXT} characters, "
                f"not {repr(name)[:LONGEST_TEXT]}"
            )
        kind = type(value)
        if kind is not str and kind is not float and kind is not int:
            value = _word_or_number(name, value)
            kind = type(value)
        if kind is str:
            keys.append((name, value if len(value) <= LONGEST_TEXT else _digest(value)))
            values.append(0.0)
        elif -LARGEST_NUMBER <= value <= LARGEST_NUMBER:
            keys.append((name, None))
            values.append(value)
        elif kind is int or not math.isnan(value):
            raise InputError(f"context field {name!r} must be within ±{LARGEST_NUMBER:g}")
    return Context(keys, values)


def _word_or_number(name: str, value: Any) -> str | float:
    value = plain(value)
    if value is None:
        return math.nan
    if isinstance(value, bool):
        return "true" if value else "false"  # as a table's column spells them
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, Real | Decimal):
        return float(value)
    raise InputError(
        f"context field {name!r} must be a number, text, a bool or None, "
        f"not a {type(value).__name__}"
    )


def _digest(word: str) -> str:
    return hashlib.sha256(word.encode(errors="surrogatepass")).hexdigest()


class ContextColumns:
    """A column for each numeric field and each word. Column 0 and field 0 are the constant.

    Each field has a number too, which its columns share.
    """

    def __init__(self) -> None:
        self.index: dict[Key, int] = {}
        self.fields: dict[str, int] = {}
        self._free_columns = list(range(MOST_COLUMNS, 0, -1))
        self._free_fields = list(self._free_columns)

    @property
    def room(self) -> int:
        return len(self._free_columns)

    def add(self, key: Key) -> tuple[int, int]:
        """The new column, and its field."""
        if key[0] not in self.fields:
            self.fields[key[0]] = self._free_fields.pop()
        self.index[key] = self._free_columns.pop()
        return self.index[key], self.fields[key[0]]

    def hold(self, index: dict[Key, int], fields: dict[str, int]) -> None:
        """Keep just these columns, and those of the fields that have one."""
        self.index, self.fields = index, {name: fields[name] for name, _ in index}
        numbers = set(range(1, MOST_COLUMNS + 1))
        self._free_columns = sorted(numbers - set(index.values()), reverse=True)
        self._free_fields = sorted(numbers - set(self.fields.values()), reverse=True)
