"""The private DuckDB database that holds a table."""

import re
from typing import Any

import duckdb

Database = duckdb.DuckDBPyConnection


def connect(**settings: Any) -> Database:
    """A private database that downloads nothing, spills nothing and prints nothing."""
    quiet: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    quiet["scheduler_process_partial"] = True  # or Ctrl-C would wait for a whole scan to end
    return duckdb.connect(config=quiet | settings).execute("SET enable_progress_bar = false")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def load_query(database: Database, source: str, *parameters: Any) -> list[str]:
    """Create table `t` with the columns c0, c1, …, and return their names in the source."""
    described = database.execute(f"DESCRIBE FROM {source}", parameters).fetchall()
    cells = []
    for at, (_, kind, *_) in enumerate(described):
        cell = f"#{at + 1}"  # by position, so that users' names never enter SQL
        if kind == "VARCHAR" or (kind.startswith("ENUM") and kind.endswith(")")):
            cell = f"if(trim({cell}::VARCHAR) = '', NULL, {cell})"  # blank, as it is in a CSV
        cells.append(f"{cell} AS c{at}")
    database.execute(f"CREATE TABLE t AS SELECT {', '.join(cells)} FROM {source}", parameters)
    return [name for name, *_ in described]


def cause_of(error: Exception) -> str:
    """DuckDB's messages go on to suggest its own options, which our users cannot set."""
    text = re.split(r"\n\s*Possible|\n\n|\nLINE ", str(error))[0]
    text = re.sub(r'^[\w ]+ Error: |( in)?( file)? ["\'][^"\']*copy["\']', "", text)
    return "; ".join(line.strip()[:200] for line in text.splitlines())
