"""Tables, JSON and progress, on a terminal or in a pipe."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any


def printable(value: Any) -> str:
    """Users' text, without the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))


def print_json(value: Any) -> None:
    import json

    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)  # a pipe never wraps
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")


def print_facts(facts: Mapping[str, Any]) -> None:
    for name, value in facts.items():
        print(f"{name.replace('_', ' '):15} {_cell(value)}")


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{printable(name)} {_cell(entry)}" for name, entry in value.items())
    if isinstance(value, list):
        return " to ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 999 else f"{value:,.0f}"
    return "" if value is None else printable(value)


@contextmanager
def progress(first: str) -> Iterator[None]:
    """On a terminal, show what the library last logged, with the time so far."""
    if not sys.stderr.isatty():
        yield
        return
    import logging

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    display = Progress(*columns, console=Console(stderr=True), transient=True)
    task = display.add_task(first)

    class Show(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            display.update(task, description=printable(record.getMessage()))

    log, handler = logging.getLogger("nearwise"), Show()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with display:
            yield
    finally:
        log.removeHandler(handler)
