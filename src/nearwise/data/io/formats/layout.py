"""Where a table starts in a text file or a sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from nearwise.data.io.literals import NUMBER, mean_words
from nearwise.data.io.roles import role_of

Row = Sequence[str]
MOST_TITLE_ROWS = 30
_DIGIT = re.compile(r".*\d.*", re.DOTALL)


def usual_width(rows: Sequence[Row]) -> int:
    """The most common number of cells. Later rows win a tie, since titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def first_row(rows: Sequence[Row]) -> int:
    """The index of the header or, without one, of the first data: what is above is a title."""
    width = usual_width(rows)
    filled = [sum(map(bool, row)) for row in rows]
    names = [sum(role_of(cell) is not None for cell in row) for row in rows[:MOST_TITLE_ROWS]]
    for index, row in enumerate(rows[:MOST_TITLE_ROWS]):
        is_full = len(row) >= width and filled[index] >= min(2, max(filled))
        if filled[index] < width and sum(names[index + 1 : index + 2]) >= 2:
            is_full = False  # headings for groups of columns, above the header
        # A title is words. A short row that starts with a number is data, to be refused later.
        if is_full or names[index] >= 2 or NUMBER.fullmatch(row[0]):
            return index
    return 0


def has_header(rows: Sequence[Row], named: Collection[str]) -> bool | None:
    """Whether the first row names the columns; None if these rows do not tell."""
    first, *rest = rows
    if any(cell in named for cell in first):
        return True
    if sum(role_of(cell) is not None for cell in first) >= 2:
        rest = [row for row in rest if row != first]  # joined files repeat their header
    columns = [[row[at] for row in rest if at < len(row) and row[at]] for at in range(len(first))]
    filled = [(top, below) for top, below in zip(first, columns, strict=True) if below]
    if any(role_of(top) and top not in below for top, below in zip(first, columns, strict=True)):
        return True
    for shape in (NUMBER, _DIGIT):
        tops = [top for top, below in filled if top and all(map(shape.fullmatch, below))]
        if tops:
            return not all(map(shape.fullmatch, tops))
    if any(map(NUMBER.fullmatch, first)):
        return False
    return any(_names_sentences(top, below) for top, below in filled) or None


def _names_sentences(top: str, below: list[str]) -> bool:
    """A word or two, above texts that are hardly ever so short."""
    words = mean_words([top])
    if not 0 < words <= 2 or len(below) < 3 or mean_words(below) < 4:
        return False
    return sum(mean_words([cell]) <= words for cell in below) <= len(below) / 20
