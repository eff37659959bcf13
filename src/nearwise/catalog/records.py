"""Items described one at a time, as JSON describes them, and the columns that they add up to."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.ids import Id
from nearwise.data.features.attributes import Attributes, Categories, Cell, Column, Numbers
from nearwise.data.features.cells import LARGEST
from nearwise.data.io.reader import read_table
from nearwise.data.io.table import Table

TITLE_WORDS = "words of the title"  # a column called "title" is only shown


class ItemRecord(NamedTuple):
    """A feature is a number, text, a truth value, a list of categories or None."""

    item: Id
    title: str | None
    features: Mapping[str, Any]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def as_number(value: Any) -> float:
    """NaN if it spells none, so that one odd value is a blank and stops nothing."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) <= LARGEST else math.nan


def as_text(value: Any, separator: str = "|") -> str | None:
    if isinstance(value, list):
        return separator.join(filter(None, map(as_text, value))) or None
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else None if value is None else str(value)


def as_cell(value: Any, separator: str = "|") -> Cell:
    tags = (as_text(value, separator) or "").split(separator)
    return tuple(sorted({tag.strip() for tag in tags} - {""}))


def are_numbers(values: Iterable[Any]) -> bool:
    """Whether at least half of a column's filled cells are."""
    votes = [is_number(value) for value in values if not is_blank(value)]
    return 2 * sum(votes) >= len(votes) > 0


def names_in(records: Iterable[ItemRecord]) -> list[str]:
    """Of the features that any of them has."""
    named = (one.features.items() for one in records)
    return sorted({name for pairs in named for name, value in pairs if not is_blank(value)})


def features_table(records: Sequence[ItemRecord]) -> Table:
    """What a build reads: the columns `item` and `title`, the features, and the titles' words."""
    ids, titles = [one.item for one in records], [one.title for one in records]
    are_integers = all(isinstance(item, int) for item in ids)
    columns = {"item": np.array(ids) if are_integers else texts(ids), "title": texts(titles)}
    for name in names_in(records):
        values = [one.features.get(name) for one in records]
        columns.setdefault(name, numbers(values) if are_numbers(values) else texts(values))
    return table_of(columns | ({TITLE_WORDS: texts(titles)} if any(titles) else {}))


def numbers(values: Iterable[Any]) -> np.ndarray:
    return np.array([*map(as_number, values)], np.float64)


def texts(values: Iterable[Any], separator: str = "|") -> np.ndarray:
    return np.array([as_text(value, separator) or "" for value in values], object)


def table_of(columns: Mapping[str, np.ndarray]) -> Table:
    """Names are put back afterwards, as DuckDB would take `Size` and `size` for one."""
    table = read_table({f"c{at}": column for at, column in enumerate(columns.values())})
    table.columns, table.warns = [*columns], False
    return table


def features_at(attributes: Attributes | None, position: int) -> dict[str, Any]:
    """One item's filled cells."""
    found: dict[str, Any] = {}
    for name, column in attributes.columns.items() if attributes else ():
        if isinstance(column, Numbers):
            if not math.isnan(number := column.values.item(position)):
                found[name] = number
        elif cell := column.cells[column.codes[position].clip(0, len(column.cells) - 1)]:
            found[name] = cell[0] if len(cell) == 1 else list(cell)
    return found


def with_records(
    attributes: Attributes | None,
    size: int,
    positions: Sequence[int],
    records: Sequence[ItemRecord],
    separators: Mapping[str, str],
) -> Attributes | None:
    """Grown to `size`, with the cells that the records name. New names become columns."""
    columns: dict[str, Column] = dict(attributes.columns) if attributes else {}
    for name in names_in(records):
        if name not in columns:
            is_numeric = are_numbers(one.features.get(name) for one in records)
            nothing = np.zeros(0, np.int32)
            columns[name] = Numbers(np.zeros(0)) if is_numeric else Categories.of([], nothing)
    for name, column in columns.items():
        given = {
            at: one.features[name]
            for at, one in zip(positions, records, strict=True)
            if name in one.features
        }
        if isinstance(column, Numbers):
            columns[name] = column.amended(size, [*given], numbers(given.values()))
        else:
            cells = [as_cell(value, separators.get(name, "|")) for value in given.values()]
            columns[name] = column.amended(size, [*given], cells)
    return Attributes(columns, size) if columns else None
