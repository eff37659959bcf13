"""The private DuckDB database that holds a table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

Database = duckdb.DuckDBPyConnection


def connect(**settings: Any) -> Database:
    """One that downloads nothing, spills nothing, prints nothing and ignores the machine's zone."""
    own: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    own["scheduler_process_partial"] = True  # or Ctrl-C would wait for a whole scan to end
    own["pandas_analyze_sample"] = 2**40  # a sample's type would round or refuse other cells
    database = duckdb.connect(config=own | settings)
    return database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")


@contextmanager
def within_memory(name: str) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise MemoryError(f"{name} does not fit in memory ({cause_of(error)})") from error


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def load_query(
    database: Database, source: str, *parameters: Any, wanted: Sequence[int] | None = None
) -> list[str]:
    """Create table `t` with the columns c0, c1, …, and return their names in the source.

    Each field of an object becomes a column with a dotted name.
    """
    described = database.execute(f"DESCRIBE FROM {source}", parameters).fetchall()
    columns: list[tuple[str, str]] = []
    for at, (name, kind, *_) in enumerate(described):
        cell = f"#{at + 1}"  # by position, so that users' names never enter SQL
        if kind.startswith("STRUCT"):
            columns += _fields(name, cell, database.sqltype(kind))
        else:
            is_text = kind == "VARCHAR" or (kind.startswith("ENUM") and kind.endswith(")"))
            columns.append((name, _unless_blank(cell) if is_text else cell))
    columns = columns if wanted is None else [columns[at] for at in wanted]
    cells = ", ".join(f"{cell} AS c{at}" for at, (_, cell) in enumerate(columns))
    database.execute(f"CREATE TABLE t AS SELECT {cells} FROM {source}", parameters)
    return [name for name, _ in columns]


def cause_of(error: Exception) -> str:
    """DuckDB's messages go on to suggest its own options, which our users cannot set."""
    text = re.split(r"\n\s*Possible|\n\n|\nLINE |\nDatabase is launched", str(error))[0]
    text = re.sub(r'^[\w ]+ Error: |( in)?( file)? ["\'][^"\']*copy["\']', "", text)
    return "; ".join(line.strip()[:200] for line in text.splitlines())


def _fields(name: str, cell: str, kind: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Names and SQL. A list of objects gives a list for each field."""
    if kind.id == "struct":
        for at, (key, inner) in enumerate(kind.children, 1):
            yield from _fields(f"{name}.{key}", f"struct_extract_at({cell}, {at})", inner, depth)
    elif kind.id == "list":
        for field, entry in _fields(name, f"x{depth}", kind.children[0][1], depth + 1):
            yield field, f"list_transform({cell}, lambda x{depth}: {entry})"
    else:
        yield name, _unless_blank(cell) if kind.id == "varchar" else cell


def _unless_blank(cell: str) -> str:
    return f"if(trim({cell}::VARCHAR) = '', NULL, {cell})"  # as it is in a CSV
