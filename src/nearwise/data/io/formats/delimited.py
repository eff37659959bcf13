"""Delimited text into a DuckDB table of text columns c0, c1, …."""

import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

import duckdb

from nearwise.core.errors import InputError
from nearwise.data.io.formats.dialect import BLANKS, COMMENT, Dialect
from nearwise.data.io.formats.guarding import unguarding_sql
from nearwise.data.io.source import option

LONGEST_ROW, CHUNK = 2_000_000, 1 << 22
QUOTING = (
    f"""If quotes here are plain text, give {option("--quote ''", "quote=''")}; """
    r"if a backslash comes before those inside cells, give --escape '\' (escape='\\')"
)


def load(
    database: duckdb.DuckDBPyConnection,
    head: str,
    rest: TextIO,
    dialect: Dialect,
    width: int,
    copy: Path,
) -> None:
    """Create table `t` from the text that starts with `head`, by way of a plain `copy`."""
    has_breaks = has_spaces = has_apostrophes = False
    with copy.open("w", encoding="utf-8", newline="") as out:
        for text, is_cell in _pieces(head, rest, dialect):
            if is_cell and not has_breaks:
                _warn_if_rows(text, dialect.separator, width)
            has_breaks |= is_cell
            has_spaces = has_spaces or " " in text or not text.isascii()
            has_apostrophes = has_apostrophes or "'" in text
            out.write(text if is_cell else _plain(text, dialect))
    cells = [f"c{at}" for at in range(width)]
    if dialect.separator == "\t" and width > 1:  # a short row may use blanks for its tabs
        words = f"regexp_extract_all(concat_ws(' ', {', '.join(cells)}), '[^ ]+')"
        is_mixed = f"{cells[-1]} IS NULL AND len({words}) = {width}"
        cells = [f"if({is_mixed}, {words}[{at + 1}], {cell})" for at, cell in enumerate(cells)]
    trim = "trim" if has_spaces else ""  # which is slow
    trimmed = ", ".join(f"nullif({trim}({cell}), '') AS c{at}" for at, cell in enumerate(cells))
    database.execute(
        f"""CREATE TABLE t AS SELECT {trimmed} FROM read_csv(
            $path, auto_detect = false, header = false, columns = $columns, delim = $separator,
            quote = $quote, escape = $escape, new_line = '\\n', nullstr = chr(31),
            null_padding = true, max_line_size = {4 * LONGEST_ROW}, parallel = {not has_breaks})""",
        {
            "path": str(copy),
            "columns": {f"c{at}": "VARCHAR" for at in range(width)},
            "separator": "\t" if dialect.separator == BLANKS else dialect.separator,
            "quote": dialect.quote,
            "escape": dialect.quote and (dialect.escape or dialect.quote),
        },
    )
    for at in range(width if has_apostrophes else 0):
        database.execute(";".join(unguarding_sql(f"c{at}")))


def read_lines(text: TextIO) -> str:
    """Some megabytes, up to the end of a line."""
    chunk, rest = text.read(CHUNK), text.readline(LONGEST_ROW)
    if len(rest) == LONGEST_ROW:
        raise InputError(f"a line is longer than the limit of {LONGEST_ROW:,} characters")
    return chunk + rest


def _pieces(head: str, rest: TextIO, dialect: Dialect) -> Iterator[tuple[str, bool]]:
    """The text, cut around the quoted cells that span lines, which are marked."""
    quote, opening = re.escape(dialect.quote or '"'), dialect.opening()
    one_line = dialect.quoted(without=r"\r\n")
    plain = re.compile(rf"(?>{one_line}|{COMMENT}|[^{quote}#%]++|[#%]|(?!{opening}){quote})*+")
    spanning, text, at = re.compile(dialect.quoted()), head, 0
    while at < len(text):
        has_quotes = dialect.quote and text.find(dialect.quote, at) >= 0
        end = plain.match(text, at).end() if has_quotes else len(text)  # type: ignore[union-attr]
        yield text[at:end], False
        if end == len(text):
            text, at = read_lines(rest), 0
        elif cell := spanning.match(text, end):
            at = cell.end() + text.startswith(("#", "%"), cell.end())  # which starts no comment
            yield text[end:at], True
        elif len(text) - end < LONGEST_ROW and (more := read_lines(rest)):
            text, at = text[end:] + more, 0
        else:
            start = text[end : end + 40].splitlines()[0]
            raise InputError(f"the quote that starts {start!r} is never closed. {QUOTING}")


def _plain(text: str, dialect: Dialect) -> str:
    """With one kind of line end, no comments, and a tab for each run of blanks."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    # A single character is found far more quickly than two.
    if any(mark in text and (text[0] == mark or f"\n{mark}" in text) for mark in "#%"):
        text = re.sub(COMMENT, "", text)
    if dialect.separator != BLANKS:
        return text
    quoted: Callable = re.compile(rf"{dialect.quoted()}|\S+").findall
    split = quoted if dialect.quote and dialect.quote in text else str.split
    return "\n".join(["\t".join(split(line)) for line in text.split("\n")])


def _warn_if_rows(cell: str, separator: str, width: int) -> None:
    """Two stray quotes make valid CSV of the rows between them."""
    first, *others = cell.splitlines()
    if (
        width > 1
        and all(line.count(separator) == width - 1 for line in others[:-1])
        and sum(line.count(separator) for line in (first, *others)) == len(others) * (width - 1)
    ):
        warnings.warn(
            f"the quoted cell that starts {first[:40]!r} takes in {len(others)} more lines that "
            f"look like rows. {QUOTING}",
            stacklevel=2,
        )
