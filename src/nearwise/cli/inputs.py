"""Flags about files that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearwise.core.errors import InputError, import_extra

if TYPE_CHECKING:
    from nearwise.tables.reader import Source
    from nearwise.tables.table import Table


def add_file_flags(parser: ArgumentParser, *roles: str) -> None:
    group = parser.add_argument_group("reading files, when a message asks for it")
    for role in roles:
        group.add_argument(f"--{role}-column", metavar="NAME")
    group.add_argument("--encoding", help="such as cp1252 or utf-16 (default: UTF-8)")
    group.add_argument("--separator", metavar="TEXT", help="between cells; ' ' for runs of blanks")
    group.add_argument("--decimal", choices=".,", metavar="MARK", help="a point or a comma")
    group.add_argument("--header", action=BooleanOptionalAction, help="the first row holds names")


def add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_scheduler_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_report_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE", help="also write an HTML page")


def check_report(path: str | None, *others: str | None) -> None:
    if path:
        import_extra("matplotlib", "plot")
        check_output(path, *others)


def source(path: str, options: Namespace) -> "Source":
    from nearwise.tables.reader import Dialect, Source

    separator = options.separator and options.separator.replace("\\t", "\t")
    return Source(path, Dialect(options.encoding, separator, options.header, options.decimal))


def table(path: str, options: Namespace) -> "Table":
    from nearwise.tables.reader import read_table

    named = (name for flag, name in vars(options).items() if flag.endswith("_column"))
    return read_table(source(path, options), *named)


def describe(*sources: Any) -> list[str]:
    """Say how each table was read, so that a wrong guess is seen."""
    from nearwise.tables.table import Table

    return [loaded.summary() for loaded in sources if isinstance(loaded, Table)]


def check_output(path: str, *inputs: str | None) -> None:
    """Fail before the work rather than after it."""
    out = Path(path)
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot write {path}: it must name a file in an existing folder")
    if out.resolve() in {Path(name).resolve() for name in inputs if name}:
        raise InputError(f"{path} is an input; writing there would destroy it")
