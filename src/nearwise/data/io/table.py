"""A loaded table, which hands out its columns as checked arrays."""

import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io import literals, times
from nearwise.data.io.database import literal
from nearwise.data.io.header import listed
from nearwise.data.io.id_damage import ID_ROLES, damage_in
from nearwise.data.io.literals import as_double
from nearwise.data.io.roles import misfit, naming
from nearwise.data.io.source import Source, option
from nearwise.data.io.sql_table import SqlTable


@dataclass(eq=False, kw_only=True)
class Table(SqlTable):
    source: Source = field(default_factory=lambda: Source(None))  # how it was read
    title_rows: int = 0
    features: list[int] = field(default_factory=list)  # the columns that were used as such
    images: list[Path] | None = None  # each row's file, if this is a folder of images
    warns: bool = True  # whether anyone is there to hear of columns that are left out

    cuts_lists: bool = False  # whether a separator for lists has had any effect

    def __post_init__(self) -> None:
        super().__post_init__()
        for column in range(len(self.columns) if self.source.missing else 0):
            self.mark_missing(column, may_be_id=True)

    def misfit(self, role: str, column: int) -> str | None:
        what = misfit(role, cells) if (cells := self.sample(column)) else None
        return what and f"column {self.columns[column]!r} holds {what}, such as {cells[0][:40]!r}"

    def leave_out_blanks(self, *columns: int) -> None:
        if gaps := {at: self._blank(at) for at in columns if self.any(self._blank(at))}:
            names = " or ".join(repr(self.columns[at]) for at in gaps)
            marked = " or marked as missing" * any(self.source.missing)
            self.leave_out(" OR ".join(gaps.values()), f"column {names} is blank{marked}")

    def leave_out_missing(self, user: int | None, *others: int) -> None:
        """For a history. Guests are ordinary, while other gaps are left out only on request."""
        for column in () if self.source.missing else others:
            hint = option("--missing ''", "missing=''")
            self.refuse_any(column, self._blank(column), f"; to leave such rows out, give {hint}")
        self.leave_out_blanks(
            *([] if user is None else [user]), *(others if self.source.missing else ())
        )

    def mark_missing(self, column: int, may_be_id: bool = False) -> None:
        """Blank the cells that mean "no value". A number such as 0 may well be a real id."""
        name, cell = self.columns[column], f"c{column}"
        for given in self.source.missing if not self.is_list(column) else ():
            value = given.removeprefix(f"{name}=")
            if not (may_be_id and value == given and re.fullmatch(r"[\d.]+", value)):
                is_same = f"{cell}::VARCHAR = $1 OR {as_double(cell)} = try_cast($1 AS DOUBLE)"
                self.query(f"UPDATE t SET {cell} = NULL WHERE {is_same}", value.strip())

    def summary(self) -> str:
        """How the table was read, with a sample for each role, so that a wrong guess is seen."""
        roles = "".join(
            f", {role} from column {name!r}{self._sample(name)}" for role, name in self.used.items()
        )
        taken = {*self.used.values(), *(self.columns[at] for at in self.features), ""}
        taken.update(self.source.ignore if self.features else ())  # which a note lists
        parts = {
            "features": [self.columns[at] for at in self.features],
            "unused": [name for name in self.columns if name not in taken],
        }
        lists = [f"{what}: {listed(names)}" for what, names in parts.items() if names]
        titles = [f"{self.title_rows} title rows above it left out"] * bool(self.title_rows)
        return "; ".join([f"{self.name}: {len(self):,} rows{roles}", *lists, *titles, *self.notes])

    def ids(
        self, *columns: int, blanks: bool = False, are_trusted: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distinct ids, sorted, and for each column every row's index into them.

        Ids are int64 if all are whole numbers written the plain way, and otherwise text. Where
        `blanks` are allowed, their index is −1. Unless they `are_trusted`, damage is looked for.
        """
        for column in () if blanks else columns:
            self.refuse_any(column, f"c{column} IS NULL", "is missing")
        ids, codes = self._coded(columns, blanks)
        roles = [role for role in ID_ROLES if self.used.get(role) == self.columns[columns[0]]]
        if roles and not are_trusted and (damage := damage_in(ids)):
            for column in columns if damage.is_certain else ():
                self.refuse_any(
                    column, f"c{column}::VARCHAR = {literal(damage.id)}", damage.problem
                )
            name = f"{self.name}, column {self.columns[columns[0]]!r}"
            warnings.warn(f"{name}: {damage.id!r} {damage.problem}", stacklevel=2)
        return ids, codes

    def unique_ids(self, column: int) -> np.ndarray:
        """Each row's id, in the rows' order."""
        ids, (codes,) = self.ids(column)
        if len(ids) < len(codes):
            first, second = np.flatnonzero(codes == np.bincount(codes).argmax())[:2]
            self.refuse(second, column, f"is also in row {self.row_number(first)}")
        return ids[codes]

    def is_numeric(self, column: int) -> bool:
        """Whether it is meant as numbers: of a numeric type, or text that nearly all parses."""
        if self.types[column] != "VARCHAR":
            return not self.is_list(column) and self._parses(column, f"c{column}") > 0
        if not self.from_file:
            return False
        return self._parses(column, literals.without_marks(f"c{column}")) >= 0.9

    def numbers(
        self, column: int, least: float = -np.inf, most: float = np.inf, blank: float = np.nan
    ) -> np.ndarray:
        """The column as finite float64. An empty cell is an error unless `blank` stands for it."""
        parsed = f"coalesce({self._as_number(column)}, 'nan')"
        values = self._array(f"SELECT if(c{column} IS NULL, '{blank}'::DOUBLE, {parsed}) FROM t")
        self.check(np.isfinite(values), column, f"is not a finite number{self._way_out(column)}")
        self.check(values >= least, column, f"is below {least:g}")
        self.check(values <= most, column, f"is above {most:g}")
        return values

    def parsed(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """As float64, with NaN for whatever is no number, and which cells are blank."""
        return self.computed(self._as_number(column)), self._array(
            f"SELECT {self._blank(column)} FROM t"
        )

    def numbers_as_written(self, column: int) -> np.ndarray:
        """As float64 with NaN for a blank. A float32's 0.1 stays 0.1, so that it can be matched."""
        if self.types[column] == "FLOAT":
            return self.computed(f"c{column}::VARCHAR")
        values = self.numbers(column, blank=0)
        return np.where(self._array(f"SELECT c{column} IS NULL FROM t"), np.nan, values)

    def has_time_type(self, column: int) -> bool:
        return self.types[column].startswith(("DATE", "TIMESTAMP")) and not self.is_list(column)

    def times(self, column: int, time_format: str | None = None) -> np.ndarray:
        """The column as seconds since 1970."""
        if not isinstance(time_format, str | None):
            raise InputError(f"time_format must be text with strptime codes, not {time_format!r}")
        kind, cell = self.types[column], f"c{column}"
        if self.has_time_type(column):
            seconds = self.computed(f"epoch({cell})")
            self.check(np.abs(seconds) < times.LATEST, column, "is not a date")
            return seconds
        is_numbers = np.mean([*map(literals.is_number, self.sample(column)), 0]) >= 0.5
        rows: Any = slice(None)
        try:
            if is_numbers and time_format in (None, "%s"):
                return times.from_numbers(self.computed(cell), may_be_days=time_format is None)
            if time_format is None and kind == "VARCHAR":
                seconds = self.computed(times.plain_iso(cell))
                if np.isfinite(seconds).all():
                    return seconds
            texts, rows = self.distinct_texts(column)
            return times.from_texts(texts, time_format)[rows]
        except times.TimeError as error:
            self.refuse(int(error.bad[rows].argmax()), column, error.problem)

    def distinct_texts(self, column: int) -> tuple[list[str], np.ndarray]:
        """The distinct cells as text, and each row's index into them. None may be blank."""
        self.refuse_any(column, self._blank(column), "is missing")
        cells, (rows,) = self._distinct([f"c{column}::VARCHAR"])
        return cells.tolist(), rows

    def texts(self, column: int) -> list[str | None]:
        return [text for (text,) in self.query(f"SELECT c{column}::VARCHAR FROM t")]

    def tags(self, column: int, separator: str | None = None) -> tuple[list[set[str]], np.ndarray]:
        """The distinct cells as sets of categories, and each row's index into them.

        A cell's categories are a list's entries, or its text cut at the separator.
        """
        mark, self.cuts_lists = literal(separator or self.source.list_separator or "|"), True
        cut = (
            f"c{column}::VARCHAR[]"
            if self.is_list(column)
            else f"split(c{column}::VARCHAR, {mark})"
        )
        cells, (rows,) = self._distinct([f"coalesce({cut}, [])"])
        return [{tag.strip() for tag in cell.tolist() if tag} - {""} for cell in cells], rows

    def without_currency(self, column: int) -> str:
        """SQL for a column of text without its currency sign. Two currencies keep theirs."""
        cell, sign = f"c{column}", literal(literals.CURRENCY)
        found = f"nullif(regexp_extract({cell}, {sign}, 1), '')"
        is_one = self.aggregate(f"count(DISTINCT {found})") == 1
        return f"regexp_replace({cell}, {sign}, '')" if is_one else cell

    def _blank(self, column: int) -> str:
        is_float = self.types[column] in ("FLOAT", "DOUBLE")
        return f"coalesce(isnan(c{column}), true)" if is_float else f"c{column} IS NULL"

    def _coded(self, columns: tuple[int, ...], blanks: bool) -> tuple[np.ndarray, np.ndarray]:
        if not blanks and (values := self._small_integers(columns)) is not None:
            is_id = np.zeros(values.max() + 1, bool)  # a lookup beats a join
            is_id[values] = True
            return np.flatnonzero(is_id), (np.cumsum(is_id, dtype=np.int32) - 1)[values]
        as_integers = [self._as_integer(column) for column in columns]
        is_whole = all(as_integers)
        return self._distinct(as_integers if is_whole else [f"c{at}::VARCHAR" for at in columns])

    def _small_integers(self, columns: tuple[int, ...]) -> np.ndarray | None:
        """The usual ids, converted and checked in one pass."""
        most, keys = 4 * len(self) * len(columns), []
        for at in columns:
            kind, cast = self.types[at], f"try_cast(c{at} AS INT)"
            is_text = kind == "VARCHAR" and self.from_file
            if not (is_text or kind.endswith(("INT", "INTEGER"))) or not all(
                cell.isdecimal() and len(cell) < 11 and int(cell) < most for cell in self.sample(at)
            ):
                return None
            keys.append(f"if({cast}::VARCHAR = c{at}, {cast}, NULL)" if is_text else cast)
        values = np.stack([self._array(f"SELECT coalesce({key}, -1) FROM t") for key in keys])
        return values if values.min() >= 0 and values.max() < most else None

    def _distinct(self, keys: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The sorted values of these SQL expressions, and each one's index into them by row."""
        everything = " UNION ALL ".join(f"SELECT {key} AS id FROM t" for key in keys)
        self.query(
            "CREATE OR REPLACE TABLE ids AS SELECT id, (row_number() OVER (ORDER BY id) - 1)::INT "
            f"AS code FROM (SELECT DISTINCT id FROM ({everything}) WHERE id IS NOT NULL)"
        )
        codes = [
            self._array(
                f"SELECT coalesce(code, -1) FROM t LEFT JOIN ids ON id = {key} ORDER BY t.rowid"
            )
            for key in keys
        ]
        return self._array("SELECT id FROM ids ORDER BY code"), np.stack(codes)

    def _as_integer(self, column: int) -> str | None:
        """SQL for the column as integers, if that loses nothing."""
        kind, cast = self.types[column], f"try_cast(c{column} AS BIGINT)"
        if kind in ("FLOAT", "DOUBLE"):
            self.refuse_any(column, f"{cast} IS DISTINCT FROM c{column}", "is not a valid id")
            exact = 2**24 if kind == "FLOAT" else 2**53
            problem = "is too long for a float, so it has lost digits; keep ids as text or integers"
            self.refuse_any(column, f"abs({cast}) > {exact}", problem)
            return cast
        if kind.startswith(("VARCHAR", "ENUM")) and not self.from_file:
            return None  # a frame's text was typed as text on purpose
        for ending in ("", ".0"):  # pandas writes 7.0 for 7 once a column has held a gap
            differs = f"({cast}::VARCHAR || '{ending}') IS DISTINCT FROM c{column}::VARCHAR"
            if not self.any(differs):
                return cast
        return None

    def _as_number(self, column: int) -> str:
        """SQL for the column as numbers, or NULL."""
        cell = f"c{column}"
        if self.types[column] != "VARCHAR":
            return f"try_cast({cell} AS DOUBLE)"
        has_points_only = self.source.separator not in (";", "\t") and self.source.decimal != ","
        if self._parses(column, cell) == 1 and (
            has_points_only or not self.any(f"contains({cell}, '.')")
        ):
            return f"try_cast({cell} AS DOUBLE)"
        if self.any(f"lower({cell}) IN ('true', 'false')"):
            return f"try_cast({cell} AS BOOLEAN)::DOUBLE"
        cell = literals.without_spaces(self.without_currency(column))
        return as_double(
            literals.with_point(cell, self.source.decimal or self._decimal_mark(column, cell))
        )

    def _decimal_mark(self, column: int, cell: str) -> str:
        """What the column proves, or else what the table's other columns agree on."""
        for mark in ",.":
            if self.any(literals.proves(cell, mark)):
                return mark
        if not self.any(literals.is_ambiguous(cell)):
            return "."
        others = [
            f"c{at}"
            for at in range(len(self.columns))
            if self.types[at] == "VARCHAR" and self.is_numeric(at)
        ]
        marks = [
            mark for mark in ",." if any(self.any(literals.proves(other, mark)) for other in others)
        ]
        if len(marks) != 1:
            hint = option("--decimal , or --decimal .", "decimal=...")
            self.refuse_any(
                column, literals.is_ambiguous(cell), f"could be read two ways; give {hint}"
            )
        return marks[0]

    def _parses(self, column: int, cell: str) -> float:
        return self.aggregate(f"count({as_double(cell)}) / greatest(count(c{column}), 1)")

    def _way_out(self, column: int) -> str:
        roles = [role for role, name in self.used.items() if name == self.columns[column]]
        other = f"Is another column the {roles[0]}? {naming(roles[0])}. " if roles else ""
        return f". {other}If this means no value, give {option('--missing VALUE', 'missing=...')}"

    def _sample(self, name: str) -> str:
        found = self.sample(self.columns.index(name), 1) if name in self.columns else []
        return f" (such as {found[0][:30]!r})" if found else ""
