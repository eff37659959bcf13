"""Where a table starts in a text file or a sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from nearwise.data.io.literals import NUMBER, mean_words
from nearwise.data.io.roles import role_of

Row = Sequence[str]
MOST_TITLE_ROWS = 30
_CELL_BREAK = re.compile(r"\t|::|\||[,;](\S|$)|^[^\s,;]*\d[^\s,;]*[,;]")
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
    if {*map(str.casefold, named)} & {*map(str.casefold, first)}:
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


def are_texts(lines: list[str]) -> bool:
    """Whether each line is one text. In prose, a blank follows each comma and semicolon."""
    lines = [line.strip() for line in lines if line.strip()]
    words = [line.split() for line in lines]
    has_names = any(
        sum(role_of(cell) is not None for cell in re.split("[,;\t|]", line)) >= 2
        for line in lines[:MOST_TITLE_ROWS]
    )
    has_cells = sum(bool(_CELL_BREAK.search(line)) for line in lines) > 0.8 * len(lines)
    if has_names or has_cells or mean_words(lines) < 2:
        return False
    width = usual_width(words)  # runs of blanks may separate cells too
    is_even = sum(len(line) == width for line in words) > 0.8 * len(words)
    return not is_even or (width > 4 and mean_words(lines) > 0.7 * width)


def are_numbered(names: Row) -> bool:
    """Whether they are a header such as `Item 1, Item 2, Item 3`."""
    last = rf"(?i)(item|product)[\W_]?0*({len(names)}|{len(names) - 1})"
    return len(names) > 1 and bool(re.fullmatch(last, names[-1]))
