"""A text file as a table: delimited cells, a text on each line, or a basket on each line."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from nearwise.core.errors import InputError
from nearwise.data.io.database import Database
from nearwise.data.io.formats import delimited, layout
from nearwise.data.io.formats.dialect import (
    BLANKS,
    COMMENT,
    SAMPLE_ROWS,
    SEPARATORS,
    best_dialect,
    dialect_of,
)
from nearwise.data.io.roles import role_of
from nearwise.data.io.source import Source, option, suffix_of

SAMPLE = 100_000  # characters
PLAIN_CSV: dict[str, Any] = {"separator": ",", "quote": '"', "escape": None}
BASKETS = f"If each line is a basket of items, give {option('--baskets', 'baskets=True')}"
_FENCE = "```"  # below a table that was copied from Markdown


def load(
    database: Database, source: Source, head: str, rest: TextIO, named: Collection[str], copy: Path
) -> tuple[list[str], int, Source]:
    """The columns' names, how many title rows stood above them, and the source as it was read."""
    sample = head[: _line_end(head, SAMPLE)]
    above = _titles_above_baskets(sample) if source.baskets else 0
    may_be_texts = suffix_of(source) == ".txt" and not source.separator
    if source.baskets or (may_be_texts and layout.are_texts(sample.splitlines()[:SAMPLE_ROWS])):
        lines = (line.rstrip("\r\n") for line in chain(io.StringIO(head, newline=""), rest))
        rows = _baskets(lines, above, sample, source) if source.baskets else ([x] for x in lines)
        header = source.baskets or source.header or _starts_with_name(sample, named)
        rest, source = as_csv(rows), replace(source, header=header, **PLAIN_CSV)
        head = delimited.read_lines(rest)
        sample = head[: _line_end(head, SAMPLE)]
    marks = source.quote, source.escape
    dialect = (
        dialect_of(source.separator, *marks) if source.separator else best_dialect(sample, *marks)
    )
    if not (first_rows := dialect.rows(sample)):
        raise InputError("the table is empty")
    titles = layout.first_row([cells for _, cells in first_rows])
    start, first = first_rows[titles]
    padding = "\n" * len(head[:start].splitlines())  # so that messages count lines rightly
    delimited.load(database, padding + head[start:], rest, dialect, len(first), copy)
    columns = _take_header(database, source.header, named)
    return columns, above + titles, replace(source, separator=dialect.separator)


def as_csv(rows: Iterable[Sequence[Any]]) -> TextIO:
    """Every text is quoted, so that none is taken for a comment."""
    text = io.StringIO(newline="")
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    text.seek(0)
    return text


def _titles_above_baskets(sample: str) -> int:
    """A title is one cell of several words that no basket has. Excel may add `sep=,`."""
    lines = list(_filled(sample.splitlines()))[: layout.MOST_TITLE_ROWS]
    for count, line in enumerate(lines):
        text = line.strip(' \t,;|"')
        is_title = " " in text and not re.search(r"\t|[,;|]\S", text) and sample.count(text) == 1
        if not (line.startswith("sep=") or (is_title and any(map(sample.count, SEPARATORS)))):
            return count
    return 0


def _filled(lines: Iterable[str]) -> Iterator[str]:
    is_other = re.compile(rf"{COMMENT}|{_FENCE}|[\s,;|]*$").match
    return (line for line in lines if not is_other(line))


def _baskets(
    lines: Iterator[str], titles: int, sample: str, source: Source
) -> Iterator[Sequence[Any]]:
    """Rows of user and item, where the user is the basket's number."""
    usual = max(SEPARATORS, key=sample.count)
    separator = source.separator or (usual if usual in sample else BLANKS)
    dialect = dialect_of(separator, source.quote, source.escape)
    yield "user", "item"
    for number, line in enumerate(islice(_filled(lines), titles, None), 1):
        if dialect.quote and dialect.quote in line:
            cells = dialect.rows(line)[0][1]
        else:
            cells = line.split(None if separator == BLANKS else separator)
        items = [cell.strip() for cell in cells if cell.strip()]
        is_header = number == 1 and source.header is not False and layout.are_numbered(items)
        if not is_header and not (number == 1 and source.header):
            yield from ((number, item) for item in items)


def _starts_with_name(sample: str, named: Collection[str]) -> bool:
    first = sample.strip().splitlines()[0].strip()
    return first in named or first.lower() in ("text", "texts") or role_of(first) is not None


def _line_end(text: str, least: int) -> int:
    """Past the first few lines, however long they are, and outside any quotes."""
    ends = (end.end() for end in re.finditer(r"\r\n?|\n", text))
    for count, end in enumerate(ends):
        if end >= least and count >= 20 and (text.count('"', 0, end) % 2 == 0 or count > 2_000):
            return end
    return len(text)


def _take_header(database: Database, header: bool | None, named: Collection[str]) -> list[str]:
    """Drop empty rows, and the header if there is one. Columns without a name are "1", "2", …."""
    cells = database.table("t").columns
    others = ", ".join([*cells[1:], "NULL"])
    is_empty = f"(c0 IS NULL OR c0 = '{_FENCE}') AND coalesce({others}) IS NULL"
    database.execute(f"DELETE FROM t WHERE {is_empty}")
    sample = database.execute(f"SELECT rowid, * FROM t LIMIT {SAMPLE_ROWS}").fetchall()
    rows = [[cell or "" for cell in row[1:]] for row in sample]
    if not rows:
        raise InputError("the table is empty")
    places = [str(at + 1) for at in range(len(cells))]
    if header is None:
        header = layout.has_header(rows, {*named} - {*places})
    if header is None:
        recurs = f"SELECT count(*) FROM t WHERE list_has_any([{', '.join(cells)}], ?)"
        if database.execute(recurs, [rows[0]]).fetchall()[0][0] == 1:
            raise InputError(
                f"cannot tell whether the first row ({', '.join(rows[0])[:200]}) is a header; name "
                f"the columns, or give {option('--header or --no-header', 'header=...')}"
            )
    if not header:
        return places
    database.execute("DELETE FROM t WHERE rowid = ?", [sample[0][0]])
    return rows[0]
