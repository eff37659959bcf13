from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs, serve
from nearwise.cli.output import printable, progress

if TYPE_CHECKING:
    from nearwise.service.transfer.importing import Delivery

SUMMARY = "store your own files, an export or another database in the service's database"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", nargs="?", help="that `export` wrote")
    parser.add_argument("--events", metavar="FILE", help="rows of user, item, time and any kind")
    parser.add_argument("--ratings", metavar="FILE", help="rows of user, item and rating")
    parser.add_argument("--features", metavar="FILE", help="a row per item, with any title")
    inputs.add_ignore_flag(parser)
    parser.add_argument("--from-database", metavar="URL", help="copy this whole site, pages too")
    inputs.add_database_flag(parser)
    inputs.add_event_columns(parser)
    inputs.add_file_flags(parser, "user", "item", "rating", "title")


def run(options: Namespace) -> None:
    files = options.events or options.ratings or options.features
    if sum(map(bool, (options.folder, files, options.from_database))) != 1:
        raise InputError(
            "give the FOLDER of an export; or --events, --ratings and --features, in any "
            "combination; or --from-database"
        )
    serve.require_extra()
    with progress("Reading"):
        lines = _copy(options) if options.from_database else _store(options)
    print(*map(printable, lines), sep="\n")


def _copy(options: Namespace) -> list[str]:
    from nearwise.service.database import engines
    from nearwise.service.transfer.copying import copy

    with (
        engines.opened(options.from_database, must_exist=True) as source,
        engines.opened(options.database) as target,
    ):
        return [f"Copied the whole site, which is {copy(source, target):,} rows."]


def _store(options: Namespace) -> list[str]:
    from nearwise.service.database import engines
    from nearwise.service.transfer import folder, importing

    delivery, lines = (folder.read(Path(options.folder)), []) if options.folder else _read(options)
    with engines.opened(options.database) as engine:
        totals = importing.store(engine, delivery)
    lines.append(f"Stored {totals['items']:,} items and {totals['added']:,} events and reactions.")
    for name, reason in ("already there", "were already there"), ("erased", "are of erased people"):
        if totals[name]:
            lines.append(f"Left out {totals[name]:,} rows that {reason}.")
    return lines


def _read(options: Namespace) -> tuple["Delivery", list[str]]:
    from nearwise.service.transfer import from_tables
    from nearwise.service.transfer.importing import Delivery

    paths = options.events, options.ratings, options.features
    events, ratings, features = (path and inputs.table(path, options) for path in paths)
    who = {"user": options.user_column, "item": options.item_column}
    histories: list[Any] = []
    if events:
        histories.append(from_tables.Events(events, **who, **inputs.event_columns(options)))
    if ratings:
        histories.append(from_tables.Ratings(ratings, **who, rating=options.rating_column))
    items = features and from_tables.items_in(features, options.item_column, options.title_column)
    delivery = Delivery(items or [], lambda: chain(*histories), {})
    return delivery, inputs.describe(events, ratings, features)
