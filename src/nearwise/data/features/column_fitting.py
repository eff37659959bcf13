"""Which kind of feature a column is, if it is any."""

import re
import warnings
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.features import cells
from nearwise.data.features.column_kinds import Codes, Column, Dates, OneHot, Quantities, Scale
from nearwise.data.features.text_fitting import MOST_TERMS, fit_text, is_free_text, sample
from nearwise.data.io.literals import as_double, is_missing, without_marks
from nearwise.data.io.roles import role_of
from nearwise.data.io.source import option
from nearwise.data.io.table import Table
from nearwise.data.io.times import DAY, TimeError, from_texts

FEW = 10  # so few values say nothing about a column's nature
_LIST_FLAG = option("--list-separator", "list_separator=...")
_ID_NAME = r"(?i:(^|[\W_])(id|uuid|guid))(:\w+)?$|[a-z\d]I[Dd]$"
_CODE_NAME = r"(?i:(^|[\W_])(isbn|ean|upc|gtin|sku|asin|zip|(zip|post|bar)?code))\d*(:\w+)?$"
_AMOUNT = r"-?\p{Sc} ?-?[\d.,]+|-?\d[\d.,]*(\p{Zs}?[%\p{Sc}]|\p{Zs}\pL{1,4})"
_DATE = (
    r"(?i)(^|\s)\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(\s|T|,|$)"
    r"|(^|[^a-z])(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*[^a-z].*\d\d"
)


class Unusable(NamedTuple):
    reason: str


UNSHARED = Unusable("most of its values occur once, as codes and names do")


def note(table: Table, text: str, warn: bool = False) -> None:
    """For the summary, which Python users do not see. A table may be encoded several times."""
    if text not in table.notes:
        table.notes.append(text)
        if warn and table.warns:
            warnings.warn(f"{table.name}: {text}", stacklevel=2)


def has_id_name(name: str) -> bool:
    return bool(re.search(_ID_NAME, name))


def may_name_rows(name: str) -> bool:
    """Such a column is an id if no value repeats: `guestid` is one, and `paid` seldom is."""
    return role_of(name) in ("id", "item", "user") or name.lower().endswith("id")


def has_code_name(name: str) -> bool:
    return has_id_name(name) or bool(re.search(_CODE_NAME, name))


def fit_column(table: Table, at: int, most_terms: int = MOST_TERMS) -> Column | Unusable:
    cell, is_text = f"c{at}", table.types[at] == "VARCHAR"
    if not (filled := _count(table, "true", at)):
        return Unusable("it is blank")
    if table.has_time_type(at):
        return Dates(table.columns[at], Scale.fit(cells.seconds(table, at)), None)
    if not is_text:
        return (
            _fit_numbers(table, at) if table.is_numeric(at) else _fit_words(table, at, most_terms)
        )
    if _count(table, f"regexp_matches({cell}, '{_DATE}')", at) > filled / 2 and (
        dates := _fit_dates(table, at)
    ):
        return dates
    # A frame's text was typed as text on purpose, unless marks for blanks forced that.
    if table.from_file or _count(table, is_missing(cell)):
        digits = as_double(without_marks(cell))
        if _count(table, f"{digits} IS NOT NULL", at) > filled / 2:
            return _fit_numerals(table, at)
    if (amount := table.without_currency(at)) != cell:
        with suppress(InputError):  # $1.200 could be read two ways
            if _count(table, f"{as_double(without_marks(amount))} IS NOT NULL", at) == filled:
                return _fit_numerals(table, at)
    if _count(table, f"regexp_full_match({cell}, '{_AMOUNT}')", at) == filled:
        problem = "holds numbers with a unit, which are read as text; remove the unit"
        note(table, f"column {table.columns[at]!r} {problem} to compare their sizes", warn=True)
    return _fit_words(table, at, most_terms)


def warn_of_counter(table: Table, at: int, values: np.ndarray) -> None:
    """Without a telling name it may still be a quantity, so the user decides."""
    if len(values) > FEW and (at == 0 or values[0] in (0, 1)) and (np.diff(values) == 1).all():
        hint = f"if it is an id, give {option('--ignore', 'ignore=...')}"
        note(table, f"column {table.columns[at]!r} counts the rows, yet is a feature; {hint}", True)


def _count(table: Table, condition: str, filled: int | None = None) -> int:
    """The rows that meet it, among those where the column `filled` has a value."""
    if filled is not None:
        condition = f"{condition} AND NOT {is_missing(f'c{filled}')}"
    return table.aggregate(f"count(*) FILTER ({condition})")


def _fit_numerals(table: Table, at: int) -> Column | Unusable:
    """Text that is mostly numbers."""
    cells.blank_marks(table, at)
    values, is_blank = table.parsed(at)
    is_stray = np.isnan(values) & ~is_blank
    if not is_stray.any():
        return _fit_numbers(table, at)
    if has_code_name(table.columns[at]):
        return _fit_categories(table, at)
    stray = (table.texts(at)[is_stray.argmax()] or "")[:30]
    problem = f"it mixes numbers with text such as {stray!r}; {cells.MISSING_HINT}"
    if len(np.unique(values[~np.isnan(values)])) > 2 * FEW:
        return Unusable(problem)
    if isinstance(column := _fit_categories(table, at), Unusable):
        return Unusable(problem)
    note(table, f"column {column.name!r} is read as categories, since {problem}", warn=True)
    return column


def _fit_numbers(table: Table, at: int) -> Column | Unusable:
    name, values = table.columns[at], table.parsed(at)[0]
    known = values[~np.isnan(values)]
    if (known == known.round()).all() and _are_codes(table, at, known):
        if isinstance(shared := _shared(*cells.codes(table, at)), Unusable):
            return Unusable("it holds ids or codes")
        note(table, f"column {name!r} holds ids or codes, so it is read as categories", warn=True)
        return Codes(name, shared)
    warn_of_counter(table, at, values)
    return Quantities(name, Scale.fit(cells.numbers(table, at)))


def _are_codes(table: Table, at: int, whole: np.ndarray) -> bool:
    name = table.columns[at]
    if has_code_name(name) or (may_name_rows(name) and FEW < len(whole) == len(np.unique(whole))):
        return True
    return table.types[at] == "VARCHAR" and bool(
        _count(table, rf"regexp_full_match(c{at}, '0\d{{4,}}')")
    )


def _fit_dates(table: Table, at: int) -> Dates | Unusable | None:
    query = f"SELECT DISTINCT c{at} FROM t WHERE NOT {is_missing(f'c{at}')} ORDER BY 1"
    texts = [text for (text,) in table.query(query)]
    try:
        seconds = from_texts(texts)
    except TimeError as error:
        odd = texts[error.bad.argmax()][:30]
        if "ambiguous" in error.problem:
            return Unusable(f"{odd!r} could be more than one date; write dates as in 2020-12-31")
        if error.bad.mean() < 0.5:
            return Unusable(f"it mixes dates with text such as {odd!r}; {cells.MISSING_HINT}")
        return None
    days = (seconds // DAY).astype("datetime64[D]")
    example = texts[(days - days.astype("datetime64[M]")).argmax()]  # the latest in its month
    return Dates(table.columns[at], Scale.fit(cells.seconds(table, at)), example)


def _fit_words(table: Table, at: int, most_terms: int) -> Column | Unusable:
    if is_free_text(table, at, _likely_separator(table, at)):
        return fit_text(table, at, most_terms)
    return _fit_categories(table, at)


def _fit_categories(table: Table, at: int) -> OneHot | Unusable:
    separator = table.source.list_separator or _separator(table, at)
    shared = _shared(*table.tags(at, separator))
    if isinstance(shared, Unusable):
        return shared
    return OneHot(table.columns[at], shared, separator)


def _shared(distinct: list[set[str]], rows: np.ndarray) -> list[str] | Unusable:
    """The categories that several rows have. The others make no two rows alike."""
    sizes = list(zip(distinct, np.bincount(rows).tolist(), strict=True))
    counts: Counter[str] = Counter()
    for tags, size in sizes:
        counts.update(dict.fromkeys(tags, size))
    shared = {tag for tag in counts if counts[tag] > 1}
    filled = sum(size for tags, size in sizes if tags)
    alone = sum(size for tags, size in sizes if tags and shared.isdisjoint(tags))
    if not shared or alone > max(filled / 2, FEW):
        return UNSHARED
    return sorted(shared)


def _separator(table: Table, at: int) -> str:
    """Blanks also stand inside names, so they cut only where RecBole's `_seq` says so."""
    name, (distinct, _) = table.columns[at], table.tags(at, "|")
    if table.is_list(at) or any(len(tags) > 1 for tags in distinct):
        return "|"
    texts = {text for tags in distinct for text in tags}
    for mark in ";,/ ":
        if _looks_cut(texts, mark):
            if mark in ";," or (mark == " " and name.endswith("_seq")):
                note(table, f"column {name!r} is read as lists cut at {mark!r}")
                return mark
            hint = f"if so, give that as {_LIST_FLAG}"
            note(table, f"column {name!r} may hold lists cut at {mark!r}; {hint}", warn=True)
            break
    return "|"


def _likely_separator(table: Table, at: int) -> str:
    """Commas cut prose too, so they count only where the pieces recur."""
    texts, given = set(sample(table, at)), table.source.list_separator
    marks = [given] if given and given.strip() else ";,"
    return next((mark for mark in marks if _looks_cut(texts, mark)), "|")


def _looks_cut(texts: set[str], mark: str) -> bool:
    """A list's entries also stand alone in other cells, or a few of them make many cells."""
    cut = [{piece.strip() for piece in text.split(mark)} for text in texts if mark in text]
    if len(cut) < 2:
        return False
    with_known = sum(not texts.isdisjoint(pieces) for pieces in cut)
    return with_known > len(cut) / 2 or len(set().union(*cut)) < len(cut)
