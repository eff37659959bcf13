"""Flags about files that several commands share."""

import os
import sys
import warnings
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearwise.cli.output import printable
from nearwise.core.errors import InputError

if TYPE_CHECKING:
    from nearwise import Catalog
    from nearwise.data.io.source import Source
    from nearwise.data.io.table import Table

EVENT_ROLES = ("time", "event", "quantity", "session")


def add_file_flags(parser: ArgumentParser, *roles: str) -> None:
    group = parser.add_argument_group("reading files, when a message asks for it")
    for role in roles:
        group.add_argument(f"--{role}-column", metavar="NAME")
    group.add_argument("--encoding", help="such as cp1252 or utf-16 (default: UTF-8)")
    group.add_argument("--separator", metavar="TEXT", help="between cells; ' ' for runs of blanks")
    group.add_argument("--decimal", choices=".,", metavar="MARK", help="a point or a comma")
    group.add_argument("--header", action=BooleanOptionalAction, help="the first row holds names")
    group.add_argument("--quote", default='"', metavar="MARK", help="around cells; '' for none")
    group.add_argument("--escape", metavar="MARK", help="before a quote inside a cell, such as \\")
    group.add_argument(
        "--list-separator", metavar="TEXT", help="between a cell's categories or items"
    )
    group.add_argument("--baskets", action="store_true", help="each line lists one user's items")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook that has several")
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="VALUE",
        help="a value that means none, or COLUMN=VALUE; may be repeated",
    )


def add_ignore_flag(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    parser.add_argument("--ignore", **several, help="columns that are not features")


def add_embed_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--embed", metavar="MODEL", help="read texts or images with this model: hub name or folder"
    )


def add_event_columns(parser: ArgumentParser) -> Any:
    """Returns the group of flags about events."""
    group = parser.add_argument_group("events")
    for role in EVENT_ROLES:
        group.add_argument(f"--{role}-column", metavar="NAME")
    group.add_argument("--time-format", metavar="CODES", help="for strptime, such as %%d/%%m/%%Y")
    return group


def add_offer_flags(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "ITEM"}
    parser.add_argument("--among", **several, help="pick only from these")
    parser.add_argument("--exclude", **several, help="never pick these")
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="filter by VALUE, 'A|B' or LOW..HIGH, also with != and :all=; may be repeated",
    )
    parser.add_argument(
        "--boost",
        action="append",
        metavar="BOOST",
        help="multiply items' odds, as in 2:brand=Acme, or by a column, as in margin",
    )
    parser.add_argument(
        "--at-most", action="append", metavar="COLUMN=COUNT", help="for each value of a column"
    )
    parser.add_argument("--expires", metavar="COLUMN", help="with each item's last date")
    parser.add_argument(
        "--unknown",
        choices=("error", "ignore"),
        default="error",
        help="for items that the catalogue lacks (default: %(default)s)",
    )


def add_database_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--database",
        default=os.environ.get("NEARWISE_DATABASE") or "nearwise.db",
        metavar="URL",
        help="an SQLite file, or postgresql://… (default: NEARWISE_DATABASE, or nearwise.db)",
    )


def add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_scheduler_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_report_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE", help="also write an HTML page")


def check_report(path: str | None, *others: str | None) -> None:
    if path:
        check_output(path, *others)


def source(path: str, options: Namespace) -> "Source":
    from nearwise.data.io.source import Source

    is_history = path not in (getattr(options, flag, None) for flag in ("features", "titles"))
    made = Source(
        path,
        encoding=options.encoding,
        separator=options.separator and options.separator.replace("\\t", "\t"),
        header=options.header,
        quote="" if options.quote.lower() == "none" else options.quote,
        escape=options.escape,
        decimal=options.decimal,
        list_separator=options.list_separator,
        missing=options.missing,
        ignore=getattr(options, "ignore", None) or (),
        embed=getattr(options, "embed", None),
        baskets=options.baskets and is_history,
        sheet=options.sheet,
    )
    if path:
        vars(options).setdefault("sources", []).append(made)
    return made


def table(path: str, options: Namespace) -> "Table":
    from nearwise.data.io.reader import read_table

    named = [name for flag, name in vars(options).items() if flag.endswith("_column")]
    loaded = read_table(source(path, options), *named)
    vars(options).setdefault("tables", []).append(loaded)
    return loaded


def warn_of_idle_flags(options: Namespace) -> None:
    """Name the flags about files that changed nothing in a command that has run."""
    sources, tables = (getattr(options, name, []) for name in ("sources", "tables"))
    if not sources:
        return
    from nearwise.data.io.source import JSON, PARQUET, SHEETS, suffix_of

    suffixes = {*map(suffix_of, sources)}
    idle = {} if suffixes & {*SHEETS} else {"sheet": "no file is a workbook"}
    if suffixes <= {*PARQUET, *JSON, *SHEETS}:
        idle |= dict.fromkeys(["separator", "escape"], "no file is delimited text")
    if suffixes <= {*PARQUET, *JSON}:
        idle |= dict.fromkeys(["header", "baskets"], "no file is delimited text")
    if len(tables) == len(sources):  # or else the command has read some in its own way
        if not any(loaded.cuts_lists for loaded in tables):
            idle["list_separator"] = "no cell of items holds it"
        used = {name.casefold() for loaded in tables for name in loaded.used.values()}
        for flag, name in vars(options).items():
            if flag.endswith("_column") and name and name.casefold() not in used:
                idle[flag] = "no such role is read here"
    for flag, reason in idle.items():
        if getattr(options, flag, None):
            warnings.warn(f"--{flag.replace('_', '-')} has no effect: {reason}", stacklevel=2)


def describe(*sources: Any) -> list[str]:
    """Say how each table was read, so that a wrong guess is seen."""
    from nearwise.data.io.table import Table

    return [loaded.summary() for loaded in sources if isinstance(loaded, Table)]


def check_output(path: str, *inputs: str | None) -> None:
    """Fail before the work rather than after it."""
    out = Path(path)
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot write {path}: it must name a file in an existing folder")
    for name in filter(None, inputs):
        if _is_same(out, Path("/dev/stdin" if name == "-" else name)):
            raise InputError(f"{path} is an input; writing there would destroy it")
        if Path(name).resolve() in out.resolve().parents and _is_read_in_folders(out):
            raise InputError(f"{path} would be read as part of the input {name}; put it elsewhere")


def check_default_output(path: str, kind: str) -> None:
    """An archive that the user did not name replaces only another of its kind."""
    from nearwise.storage import archive, receipts

    try:
        is_ours = Path(path).is_file() and archive.summary(path)[0] == kind
    except InputError:
        is_ours = False
    receipts.require_own([Path(path)], vouched=is_ours)


def _is_same(out: Path, source: Path) -> bool:
    """Names can differ for one file, as by their letter case on macOS and Windows."""
    if out.exists() and source.exists():
        return out.is_file() and out.samefile(source)
    return out.resolve() == source.resolve()


def _is_read_in_folders(path: Path) -> bool:
    from nearwise.data.io.images import is_image
    from nearwise.data.io.source import PARQUET

    return is_image(path) or path.suffix.lower() in PARQUET


def event_columns(options: Namespace) -> dict[str, Any]:
    """What `add_event_columns` was given, as keywords."""
    columns = {role: getattr(options, f"{role}_column") for role in EVENT_ROLES}
    return columns | {"time_format": options.time_format}


def offer(catalog: "Catalog", options: Namespace) -> dict[str, Any]:
    """What `add_offer_flags` was given, as the keywords among and exclude, and the rules."""
    from nearwise.catalog.catalog import data_of, ids_of
    from nearwise.catalog.rules.applying import unmet_values
    from nearwise.catalog.rules.parsing import Rules
    from nearwise.catalog.rules.typed import typed_rules

    among, exclude = (
        typed and [*map(ids_of(catalog).resolve, typed)]
        for typed in (options.among, options.exclude)
    )
    attributes = data_of(catalog).attributes
    rules = typed_rules(options, attributes, "--")
    for note in unmet_values(Rules.of(**rules), attributes):
        print(printable(f"Note: {note}"), file=sys.stderr)
    return {"among": among, "exclude": exclude} | rules
