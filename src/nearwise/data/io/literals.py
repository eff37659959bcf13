"""What a cell's text spells: no value, a number or some words."""

import re
from collections.abc import Iterable

from nearwise.data.io.database import literal

# How R, pandas, databases and spreadsheets write a blank. As a category, NA may be Namibia, so
# these count only among numbers and dates, and the words also among ids that are codes.
MISSING_WORDS = ["NA", "N/A", "#N/A", "<NA>", "n.a.", "NaN", "nan", "-nan", "NaT"]
MISSING_WORDS += ["NULL", "null", "None", "\\N", "(not set)"]
MISSING = frozenset(mark.lower() for mark in (*MISSING_WORDS, "", "?", "-", "--", "."))
# A long exponent needs its sign, or a hash such as 12e345 would be a number.
NUMBER = re.compile(r"[-+]?(\d+([.,]\d{3})*([.,]\d*)?|[.,]\d+)([eE]([-+]\d+|\d\d?))?")
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""  # an entry of a list
SPACES = " \u00a0\u202f"  # between thousands
CURRENCY = rf"[{SPACES}]?([A-Z]{{0,2}}\p{{Sc}})[{SPACES}]?"
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no blanks between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_UNSPACED, _LETTER = re.compile(f"[{UNSPACED}]"), re.compile(r"[^\W\d_]")
_GROUPED = r"[-+]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d+)?"
_PLAIN = r"[-+]?\d*{1}\d+([eE][-+]?\d+)?"


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def mean_words(texts: list[str]) -> float:
    """Numbers are not words. In a script without blanks, two characters make about one."""
    joined, characters = _UNSPACED.subn(" ", " ".join(text[:500] for text in texts))
    words = sum(bool(_LETTER.search(piece)) for piece in joined.split())
    return (words + characters / 2) / max(len(texts), 1)


# The rest takes SQL for a cell, and gives SQL.


def is_among(cell: str, texts: Iterable[str]) -> str:
    return f"({cell} IN ({', '.join(map(literal, sorted(texts)))}))"


def is_missing(cell: str) -> str:
    return is_among(f"lower(trim({cell}::VARCHAR))", MISSING)


def as_double(cell: str) -> str:
    """DuckDB alone would read the text 18_24 as a number."""
    return f"if(contains({cell}::VARCHAR, '_'), NULL, try_cast({cell} AS DOUBLE))"


def without_marks(cell: str) -> str:
    return f"translate({cell}, '.,{SPACES}', '')"


def without_spaces(cell: str) -> str:
    return f"regexp_replace({cell}, '[{SPACES}](\\d{{3}})', '\\1', 'g')"


def fits(cell: str, mark: str) -> str:
    """Whether the cell holds a point or a comma, and is a number under this decimal mark."""
    marks = (",", r"\.") if mark == "." else (r"\.", ",")
    return f"regexp_full_match({cell}, '{_GROUPED.format(*marks)}|{_PLAIN.format(*marks)}')"


def proves(cell: str, mark: str) -> str:
    return f"({fits(cell, mark)} AND NOT {fits(cell, ',' if mark == '.' else '.')})"


def is_ambiguous(cell: str) -> str:
    return f"({fits(cell, '.')} AND {fits(cell, ',')})"


def with_point(cell: str, mark: str) -> str:
    """With a decimal point, and without thousands marks."""
    plain = (
        f"replace({cell}, ',', '')"
        if mark == "."
        else f"replace(replace({cell}, '.', ''), ',', '.')"
    )
    return f"if({fits(cell, mark)}, {plain}, {cell})"
