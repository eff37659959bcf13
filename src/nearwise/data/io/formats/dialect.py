"""How a text file marks its cells, and which separator fits its first lines."""

import re
from itertools import islice
from typing import NamedTuple

from nearwise.data.io.formats.layout import first_row, usual_width

BLANKS = " "
SEPARATORS = ("\t", "::", ",", ";", "|")  # the first wins a tie
SAMPLE_ROWS = 200
# A group that repeats possessively must be atomic too, or Python 3.11.2 matches it wrongly.
COMMENT = r"(?<![^\r\n])[#%](?:[ \t#%][^\r\n]*+)?(?![^\r\n])"


class Dialect(NamedTuple):
    separator: str
    quote: str
    escape: str | None

    def opening(self) -> str:
        """A pattern for a quote at the start of a cell, where alone it has a meaning."""
        if not self.quote:
            return "(?!)"
        ends = re.escape(self.separator[-1]) + ("\t" if self.separator == BLANKS else "")
        return rf"(?:(?<![^{ends}\r\n])|(?<=[{ends}\r\n] )){re.escape(self.quote)}"

    def quoted(self, without: str = "") -> str:
        """A pattern for a whole quoted cell that holds none of these characters."""
        quote, escape = re.escape(self.quote or '"'), re.escape(self.escape or self.quote or '"')
        inside = rf"[^{quote}{escape}{without}]++|{escape}{quote}"
        inside += "" if escape == quote else rf"|{escape}{escape}?"
        return rf"{self.opening()}(?>{inside})*+{quote}"

    def rows(self, text: str) -> list[tuple[int, list[str]]]:
        """The first rows that hold anything, each with the place where it starts."""
        gap = r"[ \t]++" if self.separator == BLANKS else re.escape(self.separator)
        cell = rf" *?(?:{self.quoted()})?(?>(?!{gap})[^\r\n])*+"
        row = rf"{COMMENT}|((?> ?{self.quoted()}|[^\r\n])++)"
        cells = re.compile(rf"(?:^|{gap})( ?{self.quoted()} *?(?={gap}|$)|{cell})")
        found = (match for match in re.finditer(row, text) if match[1] and match[1].strip(" "))
        return [
            (
                match.start(),
                [part.strip(" " + self.quote) for part in cells.findall(self._lined(match[1]))],
            )
            for match in islice(found, SAMPLE_ROWS)
        ]

    def _lined(self, row: str) -> str:
        """Ready for a pattern that takes each cell with the separator before it."""
        return (
            row.strip(" \t")
            if self.separator == BLANKS
            else " " * row.startswith(self.separator) + row
        )


def best_dialect(text: str, quote: str, escape: str | None) -> Dialect:
    """The separator that gives most rows the same number of cells. Blanks are the last resort."""

    def split(separator: str) -> list[list[str]]:
        rows = dialect_of(separator, quote, escape).rows(text) if separator in text else []
        return [cells for _, cells in rows]

    def fit(rows: list[list[str]]) -> tuple[float, bool]:
        if not rows or (width := usual_width(rows)) < 2:
            return 0, False
        body = rows[first_row(rows) :]
        is_clean = not any(
            quote and quote in cell.replace(quote * 2, "") for row in body for cell in row
        )
        return max(sum(1 if len(row) == width else -1 for row in body), 0.5), is_clean

    fits = {separator: fit(split(separator)) for separator in SEPARATORS}
    best = max(SEPARATORS, key=fits.__getitem__)
    if best == "," and fits[";"] == fits[","]:  # which of the two stands inside cells?
        rows = split(";")
        has_words = any(re.search(r"(?<!\d),|,(?!\d)", cell) for row in rows for cell in row)
        best = "," if has_words and usual_width(rows) <= usual_width(split(",")) else ";"
    if not fits[best][0]:
        rows = split(BLANKS)
        best = BLANKS if fit(rows)[0] > 0.6 * len(rows) else ","
    elif best == "\t" and BLANKS in text:
        rows = split(BLANKS)
        is_mixed = len(set(map(len, split("\t")))) > 1 and fit(rows)[0] > fits[best][0]
        best = BLANKS if is_mixed and usual_width(rows) >= usual_width(split("\t")) else best
    return dialect_of(best, quote, escape)


def dialect_of(separator: str, quote: str, escape: str | None) -> Dialect:
    return Dialect(separator, "" if separator == "::" else quote, escape)  # "::" never quotes
