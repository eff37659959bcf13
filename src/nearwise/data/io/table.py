"""A loaded table, which hands out its columns as checked arrays."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io import literals, times
from nearwise.data.io.database import Database
from nearwise.data.io.header import Header, listed
from nearwise.data.io.literals import as_double
from nearwise.data.io.roles import naming
from nearwise.data.io.source import Source, option

SAMPLE = 200  # rows


@dataclass(eq=False, kw_only=True)
class Table(Header):
    """Rows in DuckDB's table `t`. Columns are addressed by position, so no name enters SQL."""

    database: Database
    source: Source = field(default_factory=lambda: Source(None))  # how it was read
    title_rows: int = 0
    features: list[int] = field(default_factory=list)  # the columns that were used as such
    notes: list[str] = field(default_factory=list)
    images: list[Path] | None = None  # each row's file, if this is a folder of images
    warns: bool = True  # whether anyone is there to hear of columns that are left out

    def __post_init__(self) -> None:
        self.types = [str(kind) for kind in self.database.table("t").types]
        self._rows = self.aggregate("count(*)")
        self._kept: np.ndarray | None = None  # each row's first place, once some are left out
        if not self._rows:
            raise InputError(f"{self.name} is empty: it has no rows")
        for column in range(len(self.columns) if self.source.missing else 0):
            self.mark_missing(column, may_be_id=True)

    def __len__(self) -> int:
        return self._rows

    def leave_out_blanks(self, *columns: int) -> None:
        """Drop the rows where any of these is blank, with a warning. Rows keep their numbers."""
        gaps = {at: self._blank(at) for at in columns if self._any(self._blank(at))}
        if not gaps:
            return
        blank, names = (
            " OR ".join(gaps.values()),
            " or ".join(repr(self.columns[at]) for at in gaps),
        )
        kept = np.flatnonzero(~self._array(f"SELECT {blank} FROM t"))
        if not len(kept):
            raise InputError(f"{self.name}: no row is left, as column {names} is blank in all")
        count = self._rows - len(kept)
        note = f"{count:,} row{'s' * (count > 1)} left out where column {names} is blank"
        note += " or marked as missing" * any(self.source.missing)
        warnings.warn(f"{self.name}: {note}", stacklevel=2)
        self.query(f"DELETE FROM t WHERE {blank}")
        self._kept, self._rows = kept if self._kept is None else self._kept[kept], len(kept)
        self.notes.append(note)

    def leave_out_missing(self, user: int | None, *others: int) -> None:
        """For a history. Guests are ordinary, while other gaps are left out only on request."""
        for column in () if self.source.missing else others:
            hint = option("--missing ''", "missing=''")
            self._refuse_any(column, self._blank(column), f"; to leave such rows out, give {hint}")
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

    def ids(self, *columns: int, blanks: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The distinct ids, sorted, and for each column every row's index into them.

        Ids are int64 if all are whole numbers written the plain way, and otherwise text. Where
        `blanks` are allowed, their index is −1.
        """
        for column in () if blanks else columns:
            self._refuse_any(column, f"c{column} IS NULL", "is missing")
        as_integers = [self._as_integer(column) for column in columns]
        if not all(as_integers):
            return self._distinct([f"c{at}::VARCHAR" for at in columns])
        if not blanks:
            values = np.stack([self._array(f"SELECT {key} FROM t") for key in as_integers])
            if values.min() >= 0 and values.max() < 4 * values.size:  # a lookup beats a join
                is_id = np.zeros(values.max() + 1, bool)
                is_id[values] = True
                return np.flatnonzero(is_id), (np.cumsum(is_id, dtype=np.int32) - 1)[values]
        return self._distinct(as_integers)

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

    def is_list(self, column: int) -> bool:
        return self.types[column].endswith("]")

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

    def computed(self, expression: str) -> np.ndarray:
        """Our own SQL for each row, as float64 with NaN where it gives no number."""
        return self._array(f"SELECT coalesce(try_cast({expression} AS DOUBLE), 'nan') FROM t")

    def distinct_texts(self, column: int) -> tuple[list[str], np.ndarray]:
        """The distinct cells as text, and each row's index into them. None may be blank."""
        self._refuse_any(column, self._blank(column), "is missing")
        cells, (rows,) = self._distinct([f"c{column}::VARCHAR"])
        return cells.tolist(), rows

    def texts(self, column: int) -> list[str | None]:
        return [text for (text,) in self.query(f"SELECT c{column}::VARCHAR FROM t")]

    def cells(self, rows: list[int], columns: list[int]) -> list[tuple[str, ...]]:
        """These rows' cells as text, with "" for a blank. Any thread may call it."""
        listed = ", ".join(f"coalesce(c{at}::VARCHAR, '')" for at in columns)
        with self.database.cursor() as cursor:
            row_ids = cursor.execute("SELECT rowid FROM t").fetchnumpy()["rowid"][rows].tolist()
            query = f"SELECT rowid, {listed} FROM t WHERE rowid IN ({','.join(map(str, row_ids))})"
            found = {row[0]: row[1:] for row in cursor.execute(query).fetchall()}
        return [found[row_id] for row_id in row_ids]

    def tags(self, column: int, separator: str | None = None) -> tuple[list[set[str]], np.ndarray]:
        """The distinct cells as sets of categories, and each row's index into them.

        A cell's categories are a list's entries, or its text cut at the separator.
        """
        mark = " || ".join(
            f"chr({ord(letter)})" for letter in separator or self.source.list_separator or "|"
        )
        cut = (
            f"c{column}::VARCHAR[]"
            if self.is_list(column)
            else f"split(c{column}::VARCHAR, {mark})"
        )
        cells, (rows,) = self._distinct([f"coalesce({cut}, [])"])
        return [{tag.strip() for tag in cell.tolist() if tag} - {""} for cell in cells], rows

    def check(self, good: np.ndarray, column: int, problem: str) -> None:
        if not good.all():
            self.refuse(int(good.argmin()), column, problem)

    def refuse(self, row: int, column: int, problem: str) -> NoReturn:
        cell = f"SELECT c{column}::VARCHAR FROM t LIMIT 1 OFFSET {int(row)}"
        value = self.query(cell)[0][0]
        hint = problem if problem.startswith(";") else ""
        what = f"is missing or NaN{hint}" if value is None or hint else f"{value[:80]!r} {problem}"
        raise InputError(
            f"{self.name}, row {self.row_number(row)}, column {self.columns[column]!r}: {what}"
        )

    def row_number(self, row: int) -> int:
        """For messages: from 1, and counting the rows that were left out."""
        return int(row if self._kept is None else self._kept[row]) + 1

    def row_numbers(self) -> np.ndarray:
        return (np.arange(self._rows) if self._kept is None else self._kept).astype(np.int32) + 1

    def _blank(self, column: int) -> str:
        is_float = self.types[column] in ("FLOAT", "DOUBLE")
        return f"coalesce(isnan(c{column}), true)" if is_float else f"c{column} IS NULL"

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
            self._refuse_any(column, f"{cast} IS DISTINCT FROM c{column}", "is not a valid id")
            return cast
        if kind.startswith(("VARCHAR", "ENUM")) and not self.from_file:
            return None  # a frame's text was typed as text on purpose
        for ending in ("", ".0"):  # pandas writes 7.0 for 7 once a column has held a gap
            written = f"({cast}::VARCHAR || '{ending}') IS NOT DISTINCT FROM c{column}::VARCHAR"
            if self.aggregate(f"bool_and({written})"):
                return cast
        return None

    def _as_number(self, column: int) -> str:
        """SQL for the column as numbers, or NULL."""
        cell = f"c{column}"
        if self.types[column] != "VARCHAR":
            return f"try_cast({cell} AS DOUBLE)"
        has_points_only = self.source.separator not in (";", "\t") and self.source.decimal != ","
        if self._parses(column, cell) == 1 and (
            has_points_only or not self._any(f"contains({cell}, '.')")
        ):
            return f"try_cast({cell} AS DOUBLE)"
        if self._any(f"lower({cell}) IN ('true', 'false')"):
            return f"try_cast({cell} AS BOOLEAN)::DOUBLE"
        cell = literals.without_spaces(cell)
        return as_double(
            literals.with_point(cell, self.source.decimal or self._decimal_mark(column, cell))
        )

    def _decimal_mark(self, column: int, cell: str) -> str:
        """What the column proves, or else what the table's other columns agree on."""
        for mark in ",.":
            if self._any(literals.proves(cell, mark)):
                return mark
        if not self._any(literals.is_ambiguous(cell)):
            return "."
        others = [
            f"c{at}"
            for at in range(len(self.columns))
            if self.types[at] == "VARCHAR" and self.is_numeric(at)
        ]
        marks = [
            mark
            for mark in ",."
            if any(self._any(literals.proves(other, mark)) for other in others)
        ]
        if len(marks) != 1:
            hint = option("--decimal , or --decimal .", "decimal=...")
            self._refuse_any(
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

    def _any(self, condition: str) -> bool:
        return bool(self.query(f"SELECT 1 FROM t WHERE {condition} LIMIT 1"))

    def _refuse_any(self, column: int, condition: str, problem: str) -> None:
        if self._any(condition):
            self.check(~self._array(f"SELECT coalesce({condition}, false) FROM t"), column, problem)

    def aggregate(self, expression: str, *values: Any) -> Any:
        return self.query(f"SELECT {expression} FROM t", *values)[0][0]

    def query(self, statement: str, *values: Any) -> list[Any]:
        return self.database.execute(statement, values).fetchall()

    def head(
        self, columns: Iterable[int], where: str = "true", *values: Any, most: int = SAMPLE
    ) -> list[tuple[int, list[str]]]:
        """The first rows that meet a condition, each as its rowid and its cells as text."""
        cells = ", ".join(f"coalesce(c{at}::VARCHAR, '')" for at in columns)
        found = self.query(f"SELECT rowid, {cells} FROM t WHERE {where} LIMIT {most}", *values)
        return [(rowid, rest) for rowid, *rest in found]

    def sample(self, column: int, most: int = SAMPLE) -> list[str]:
        """The first cells that are not blank."""
        return [cell for _, (cell,) in self.head([column], f"c{column} IS NOT NULL", most=most)]

    def _array(self, query: str) -> np.ndarray:
        (array,) = self.database.execute(query).fetchnumpy().values()
        return np.asarray(array)
