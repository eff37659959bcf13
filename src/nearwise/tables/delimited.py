"""Delimited text into a DuckDB table of text columns c0, c1, …."""

import csv
import gzip
import re
import sys
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import duckdb

from nearwise.core.errors import InputError
from nearwise.tables.layout import first_row, usual_width

SAMPLE_LINES = 200
LONGEST_LINE = 2_000_000
BLANKS = " "
_COMMENT = re.compile(r"^[#%](?:[ \t#%].*)?$", re.MULTILINE)
_LAST_ROW = "\x03end\x03"
_CHUNK = 1 << 22


def open_text(path: str, encoding: str | None) -> TextIO:
    """A file, a gzipped file or "-" for standard input, with any line ending."""
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    source = sys.stdin.fileno() if path == "-" else path
    return opener(source, "rt", encoding=encoding or "utf-8-sig")


def copy_without_comments(text: TextIO, copy: Path) -> None:
    """Write plain UTF-8 for DuckDB. Comments become empty lines, which keeps line numbers."""
    with copy.open("w", encoding="utf-8", newline="\n") as out:
        while chunk := text.read(_CHUNK):
            rest = text.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise InputError(f"a line is longer than the limit of {LONGEST_LINE:,} characters")
            chunk += rest
            out.write(_COMMENT.sub("", chunk) if "#" in chunk or "%" in chunk else chunk)


def load(database: duckdb.DuckDBPyConnection, copy: Path, separator: str | None) -> int:
    """Create table `t` from the copy. Returns the number of title lines left out."""
    with copy.open(encoding="utf-8") as file:
        filled = ((at, line.rstrip("\n")) for at, line in enumerate(file) if line.strip())
        sample = dict(islice(filled, SAMPLE_LINES))
    if not sample:
        raise InputError("the table is empty")
    lines = list(sample.values())
    separator = separator or _sniff(database, lines, copy.with_name("sample"))
    rows = [_split(line, separator) for line in lines]
    start = first_row(rows)
    skip, width = list(sample)[start], len(rows[start])
    if separator == BLANKS:
        _load_blank_separated(database, copy, skip, width)
    else:
        _load_separated(database, copy, skip, width, separator)
    return start


def _sniff(database: duckdb.DuckDBPyConnection, lines: list[str], scratch: Path) -> str:
    """Only the separator is taken from DuckDB: its guess of rows to skip can swallow data."""
    body = lines[len(lines) // 3 :]  # below any title
    if all("::" in line for line in body) and not all(re.search("[,;\t]", x) for x in body):
        return "::"
    if all(";" in line and not re.search(r"(?<!\d),|,(?!\d)", line) for line in body):
        return ";"  # as many decimal commas as semicolons would be a tie for the sniffer
    scratch.write_text("\n".join(body) + "\n", encoding="utf-8")
    sniffed = "SELECT Delimiter FROM sniff_csv(?, ignore_errors = true, quote = '\"', comment = '')"
    separator = database.execute(sniffed, [str(scratch)]).fetchall()[0][0]
    split = [_split(line, separator) for line in body]
    even_on_blanks = len({len(line.split()) for line in lines[1:]}) == 1
    tabs_among_blanks = separator == "\t" and even_on_blanks and len(set(map(len, split))) > 1
    if usual_width(split) > 1 and not tabs_among_blanks:
        return separator
    return "," if all("," in line for line in lines) else BLANKS  # a stray quote fools the sniffer


def _split(line: str, separator: str) -> list[str]:
    if separator == BLANKS:
        return line.split()
    cells = next(csv.reader([line.replace(separator, "\x1f")], delimiter="\x1f"))
    return [cell.replace("\x1f", separator).strip() for cell in cells]


def _load_separated(
    database: duckdb.DuckDBPyConnection, copy: Path, skip: int, width: int, separator: str
) -> None:
    cells = ", ".join(f"nullif(trim(c{at}), '') AS c{at}" for at in range(width))
    query = f"""
        CREATE TABLE t AS SELECT {cells} FROM read_csv(
            $path, auto_detect = false, header = false, columns = $columns, skip = $skip,
            delim = $separator, quote = $quote, escape = $quote, new_line = '\\n',
            null_padding = true, parallel = false)"""
    settings = {
        "path": str(copy),
        "columns": {f"c{at}": "VARCHAR" for at in range(width)},
        "skip": skip,
        "separator": separator,
        "quote": "" if separator == "::" else '"',
    }
    # DuckDB lets a quote that is never closed swallow the rest of the file, without a word.
    with copy.open("a", encoding="utf-8", newline="\n") as file:
        file.write(f"\n{_LAST_ROW}\n")
    database.execute(query, settings)
    if database.execute("DELETE FROM t WHERE c0 = ?", [_LAST_ROW]).fetchall() == [(0,)]:
        raise InputError(f"a quote in row {len(database.table('t')) - 1} is never closed")


def _load_blank_separated(
    database: duckdb.DuckDBPyConnection, copy: Path, skip: int, width: int
) -> None:
    tabbed = copy.with_name("tabbed")
    with copy.open(encoding="utf-8") as lines, tabbed.open("w", encoding="utf-8") as out:
        out.writelines("\t".join(line.split()) + "\n" for line in lines)
    _load_separated(database, tabbed, skip, width, "\t")
