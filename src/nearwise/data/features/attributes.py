"""The feature table's columns as they were given, kept so that picks can be filtered by them."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError, did_you_mean
from nearwise.core.ids import plain
from nearwise.core.packing import pack_json, packed_with, unpack_json
from nearwise.core.vectors import overwritten
from nearwise.storage.archive import checked, require

if TYPE_CHECKING:
    from nearwise.data.io.table import Table

EXACT = 2**53  # longer codes would lose digits as numbers

Cell = tuple[str, ...]  # sorted tags
Value = str | float


class Range(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Numbers:
    values: np.ndarray  # NaN for a blank

    def take(self, rows: np.ndarray) -> "Numbers":
        return Numbers(np.where(rows < 0, np.nan, self.values[rows]))

    def overwritten(self, rows: np.ndarray, other: "Column") -> "Numbers":
        values = self.values.copy()
        values[rows] = other.as_numbers().values
        return Numbers(values)

    def amended(self, size: int, rows: list[int], values: np.ndarray) -> "Numbers":
        return Numbers(overwritten(self.values, size, rows, values, np.nan))

    def differs(self, rows: np.ndarray, other: "Column") -> np.ndarray:
        old, new = self.take(rows).values, other.as_numbers().values
        return (old != new) & ~(np.isnan(old) & np.isnan(new))

    def matching(self, name: str, wanted: Range | list[Value]) -> np.ndarray:
        if isinstance(wanted, Range):
            return (self.values >= wanted.low) & (self.values <= wanted.high)
        numbers = [_required_number(name, value) for value in wanted]
        return np.isin(self.values, numbers)

    def as_numbers(self) -> "Numbers":
        return self

    def as_categories(self) -> "Categories":
        distinct, codes = np.unique(self.values, return_inverse=True)
        cells = [() if math.isnan(value) else (f"{value:.15g}",) for value in distinct.tolist()]
        return Categories.of(cells, codes)


@dataclass(frozen=True, eq=False)
class Categories:
    """Codes are clipped wherever they are used, so a load need not read them."""

    codes: np.ndarray  # an index into the cells per item
    stored: np.ndarray  # the distinct cells as JSON; the first is the blank one

    @classmethod
    def of(cls, cells: Iterable[Cell], codes: np.ndarray) -> "Categories":
        """`cells` may repeat."""
        places: dict[Cell, int] = {(): 0}
        renumbered = np.array([places.setdefault(cell, len(places)) for cell in cells], np.int32)
        return cls(renumbered.take(codes, mode="clip"), pack_json([*places]))

    @cached_property
    def cells(self) -> list[Cell]:
        try:
            cells = [tuple(map(str, cell)) for cell in unpack_json(self.stored)]
            require(cells[:1] == [()], "no blank cell")
        except (ValueError, TypeError) as error:
            raise InputError("the catalogue is damaged: its categories cannot be read") from error
        return cells

    @cached_property
    def cells_by_tag(self) -> dict[Value, list[int]]:
        """A tag that spells a number or a truth value is also listed under that number."""
        holders: dict[Value, list[int]] = {}
        for at, cell in enumerate(self.cells):
            for tag in cell:
                holders.setdefault(tag, []).append(at)
        for written, cells in list(holders.items()):
            if not math.isnan(number := _number(written)):
                holders.setdefault(number, []).extend(cells)
        return holders

    def take(self, rows: np.ndarray) -> "Categories":
        return Categories(np.where(rows < 0, np.int32(0), self.codes[rows]), self.stored)

    def overwritten(self, rows: np.ndarray, other: "Column") -> "Categories":
        new, codes = other.as_categories(), self.codes.clip(0, len(self.cells) - 1)
        codes[rows] = len(self.cells) + new.codes
        return Categories.of(self.cells + new.cells, codes)

    @cached_property
    def places(self) -> dict[Cell, int]:
        return {cell: at for at, cell in enumerate(self.cells)}

    def amended(self, size: int, rows: list[int], cells: list[Cell]) -> "Categories":
        """Grown to `size`, without parsing or packing the old cells again."""
        new = [cell for cell in dict.fromkeys(cells) if cell not in self.places]
        if new:
            places = self.places | {cell: at for at, cell in enumerate(new, len(self.cells))}
            parsed: dict[str, Any] = {"cells": self.cells + new, "places": places}
        else:
            parsed = dict(vars(self))
        codes = overwritten(self.codes, size, rows, [parsed["places"][cell] for cell in cells])
        amended = Categories(codes, packed_with(self.stored, new))
        vars(amended).update(parsed | vars(amended))
        return amended

    def differs(self, rows: np.ndarray, other: "Column") -> np.ndarray:
        if isinstance(other, Numbers):  # a few rows of a column of text may all look like numbers
            is_text = (self.take(rows).codes > 0) & np.isnan(other.values)
            return self.as_numbers().differs(rows, other) | is_text
        renumbered = np.array([self.places.get(cell, -1) for cell in other.cells])
        return self.take(rows).codes != renumbered.take(other.codes, mode="clip")

    def matching(self, name: str, wanted: Range | list[Value]) -> np.ndarray:
        if isinstance(wanted, Range):
            raise InputError(
                f"where: column {name!r} holds categories, which have no range; "
                "give a list to allow several"
            )
        is_wanted = np.zeros(len(self.cells), bool)
        for value in wanted:
            is_truth = isinstance(value, str) and value.lower() in ("true", "false")
            is_wanted[self.cells_by_tag.get(_number(value) if is_truth else value, [])] = True
        return is_wanted.take(self.codes, mode="clip")

    def as_numbers(self) -> Numbers:
        numbers = [_number(cell[0]) if len(cell) == 1 else math.nan for cell in self.cells]
        return Numbers(np.take(numbers, self.codes, mode="clip"))

    def as_categories(self) -> "Categories":
        return self


Column = Numbers | Categories


@dataclass(frozen=True, eq=False)
class Attributes:
    """An entry per item in each column."""

    columns: Mapping[str, Column]
    size: int

    @classmethod
    def of(cls, table: "Table", columns: list[int], separators: Mapping[str, str]) -> "Attributes":
        """`separators` has the columns that are known to hold categories."""
        names = {table.columns[at]: at for at in columns}
        kept = {name: _column(table, at, separators.get(name)) for name, at in names.items()}
        return cls(kept, len(table))

    @classmethod
    def read(cls, arrays: Mapping[str, np.ndarray], size: int) -> "Attributes | None":
        if "attribute_names" not in arrays:
            return None
        names = unpack_json(checked(arrays, "attribute_names", np.uint8, None))
        are_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
        require(are_names, "its attributes have no names")
        columns: dict[str, Column] = {}
        for at, name in enumerate(names):
            if f"attribute_{at}_values" in arrays:
                columns[name] = Numbers(checked(arrays, f"attribute_{at}_values", np.float64, size))
            else:
                codes = checked(arrays, f"attribute_{at}_codes", np.int32, size)
                cells = checked(arrays, f"attribute_{at}_cells", np.uint8, None)
                columns[name] = Categories(codes, cells)
        return cls(columns, size)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"attribute_names": pack_json(self.names)}
        for at, column in enumerate(self.columns.values()):
            if isinstance(column, Numbers):
                arrays[f"attribute_{at}_values"] = column.values
            else:
                arrays[f"attribute_{at}_codes"] = column.codes
                arrays[f"attribute_{at}_cells"] = column.stored
        return arrays

    def take(self, rows: np.ndarray) -> "Attributes":
        """Row −1 gives blanks."""
        taken = {name: column.take(rows) for name, column in self.columns.items()}
        return Attributes(taken, len(rows))

    def overwritten(self, rows: np.ndarray, other: "Attributes") -> "Attributes":
        """With other's entries at these rows. A column that it lacks stays as it is."""
        columns = {
            name: column.overwritten(rows, other.columns[name]) if name in other.columns else column
            for name, column in self.columns.items()
        }
        return Attributes(columns, self.size)

    def differs(self, rows: np.ndarray, other: "Attributes", names: Iterable[str]) -> np.ndarray:
        """For each of other's entries, whether these columns are unlike those at its row here."""
        changed = np.zeros(len(rows), bool)
        for name in self.columns.keys() & other.columns.keys() & set(names):
            changed |= self.columns[name].differs(rows, other.columns[name])
        return changed

    def matching(self, where: Mapping[str, Any]) -> np.ndarray:
        """Whether each item passes every column's filter. A blank passes none."""
        if not isinstance(where, Mapping):
            raise InputError(f"where must map columns to values, lists or ranges, not {where!r}")
        passes = np.ones(self.size, bool)
        for name, wanted in where.items():
            if name not in self.columns:
                hint = did_you_mean(str(name), self.names)
                raise InputError(f"where: the features have no column {name!r}; {hint}")
            column = self.columns[name]
            passes &= column.matching(name, _filter(name, wanted, isinstance(column, Numbers)))
        return passes


def _column(table: "Table", at: int, separator: str | None) -> Column:
    table.mark_missing(at)
    if separator is None and table.is_numeric(at):
        with suppress(InputError):  # a column that is no feature may hold anything
            values, is_blank = table.parsed(at)
            if (is_blank | (np.abs(values) <= EXACT) | (at in table.features)).all():
                is_single = table.types[at] == "FLOAT"
                return Numbers(table.numbers_as_written(at) if is_single else values)
    cells, codes = table.tags(at, separator)
    return Categories.of((tuple(sorted(cell)) for cell in cells), codes)


def _filter(name: str, wanted: Any, is_numeric: bool) -> Range | list[Value]:
    if isinstance(wanted, Mapping):
        if not wanted or wanted.keys() - {"min", "max"}:
            raise InputError(f"where: a range of {name!r} takes 'min' and 'max', not {wanted!r}")
        wanted = wanted.get("min"), wanted.get("max")
    if isinstance(wanted, tuple):
        if len(wanted) != 2:
            raise InputError(
                f"where: a range of {name!r} is (low, high), not {wanted!r}; "
                "give a list to allow several values"
            )
        return _range(name, *wanted) if is_numeric else Range(-math.inf, math.inf)
    is_single = isinstance(wanted, str | bytes) or not np.iterable(wanted)
    return [_value(name, value) for value in ([wanted] if is_single else wanted)]


def _range(name: str, low: Any, high: Any) -> Range:
    ends = Range(
        -math.inf if low is None else _required_number(name, _value(name, low)),
        math.inf if high is None else _required_number(name, _value(name, high)),
    )
    if ends.low > ends.high:
        raise InputError(f"where: the range of {name!r} must rise, but goes from {low} to {high}")
    return ends


def _value(name: str, given: Any) -> Value:
    value = plain(given)
    if isinstance(value, str):
        return value.strip()
    if not isinstance(value, Real) or math.isnan(number := _number(value)):
        raise InputError(f"where: a value of {name!r} must be text or a number, not {value!r}")
    return float(str(given)) if isinstance(given, np.float32) else number


def _required_number(name: str, value: Value) -> float:
    if math.isnan(number := _number(value)):
        raise InputError(f"where: column {name!r} holds numbers, and {value!r} is not one")
    return number


def _number(value: Any) -> float:
    """NaN if it spells none."""
    try:
        return float({"true": 1, "false": 0}.get(str(value).lower(), value))
    except (ValueError, OverflowError):
        return math.nan
