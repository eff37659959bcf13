"""The feature table's columns as they were given, kept so that picks can be filtered by them."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.core.packing import pack_json, packed_with, unpack_json
from nearwise.core.vectors import overwritten
from nearwise.data.io.times import TimeError, from_numbers, from_texts
from nearwise.storage.archive import checked, require

if TYPE_CHECKING:
    from nearwise.data.io.table import Table

EXACT = 2**53  # longer codes would lose digits as numbers
_DATE = re.compile(r"\d\D+\d")

Cell = tuple[str, ...]  # sorted tags
Value = str | float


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

    def holding(self, name: str, wanted: Iterable[Value]) -> np.ndarray:
        return np.isin(self.values, [_required_number(name, value) for value in wanted])

    @cached_property
    def times(self) -> np.ndarray | None:
        """Seconds, if the numbers are large enough to be epoch numbers or dates like 20201231."""
        times, is_known = self.values.copy(), ~np.isnan(self.values)
        if is_known.any():
            if np.median(times[is_known]) < 1900e4:
                return None
            try:
                times[is_known] = from_numbers(times[is_known], may_be_days=False)
            except TimeError:
                return None
        return times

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
            if not math.isnan(number := spelled_number(written)):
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
            parsed.pop("times", None)  # they follow the codes, not the cells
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

    @cached_property
    def times(self) -> np.ndarray | None:
        """Seconds, unless no cell is a date. The others, such as "soon", count as blanks."""
        texts, seconds = [", ".join(cell) for cell in self.cells], np.full(len(self.cells), np.nan)
        dated = [at for at, text in enumerate(texts) if _DATE.search(text)]
        counts = np.bincount(self.codes.clip(0, len(texts) - 1), minlength=len(texts))
        while dated:
            try:
                seconds[dated] = from_texts([texts[at] for at in dated])
                break
            except TimeError as error:
                is_ambiguous = "ambiguous" in error.problem
                dated = [] if is_ambiguous else np.array(dated)[~error.bad].tolist()
        has_dates = counts[dated].any() or not counts[1:].any()
        return seconds.take(self.codes, mode="clip") if has_dates else None

    def holding(self, name: str, wanted: Iterable[Value]) -> np.ndarray:
        is_wanted = np.zeros(len(self.cells), bool)
        for value in wanted:
            is_wanted[self._cells_with(value)] = True
        return is_wanted.take(self.codes, mode="clip")

    def _cells_with(self, value: Value) -> list[int]:
        """As it is written or, if no item has that, in any letter case."""
        if not isinstance(value, str):
            return self.cells_by_tag.get(value, [])
        if (folded := value.casefold()) in ("true", "false"):
            return self.cells_by_tag.get(spelled_number(value), [])
        return self.cells_by_tag.get(value) or self._cells_by_folded_tag.get(folded, [])

    @cached_property
    def _cells_by_folded_tag(self) -> dict[str, list[int]]:
        holders: dict[str, list[int]] = {}
        for at, cell in enumerate(self.cells):
            for tag in cell:
                holders.setdefault(tag.casefold(), []).append(at)
        return holders

    def as_numbers(self) -> Numbers:
        numbers = [spelled_number(cell[0]) if len(cell) == 1 else math.nan for cell in self.cells]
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


def _required_number(name: str, value: Value) -> float:
    if math.isnan(number := spelled_number(value)):
        raise InputError(f"where: column {name!r} holds numbers, and {value!r} is not one")
    return number


def spelled_number(value: Any) -> float:
    """NaN if it spells none."""
    try:
        return float({"true": 1, "false": 0}.get(str(value).lower(), value))
    except (ValueError, OverflowError):
        return math.nan
