from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from nearwise import InputError
from nearwise.cli import inputs, serve
from nearwise.cli.output import printable, progress

if TYPE_CHECKING:
    from nearwise.data.interactions import Feedback
    from nearwise.service.transfer.importing import ImportSource

SUMMARY = "store your own files, an export or another database in the service's database"
TOTALS = {
    "already there": "Left out {:,} rows that were already there, or have a later rating.",
    "deleted": "Left out {:,} rows that are of erased people, or were taken back.",
    "replaced": "Replaced {:,} earlier ratings.",
    "removed": "Removed {:,} rows that were erased or taken back before the export.",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", nargs="?", help="that `export` wrote")
    parser.add_argument("--events", metavar="FILE", help="rows of user, item, time and any kind")
    parser.add_argument("--ratings", metavar="FILE", help="rows of user, item and rating")
    parser.add_argument("--likes", metavar="FILE", help="rows of user and item")
    parser.add_argument("--features", metavar="FILE", help="a row per item, with any title")
    inputs.add_ignore_flag(parser)
    parser.add_argument("--from-database", metavar="URL", help="copy this whole site, pages too")
    inputs.add_database_flag(parser)
    parser.add_argument("--reward-range", type=float, nargs=2, metavar=("LOW", "HIGH"))
    inputs.add_event_columns(parser)
    inputs.add_file_flags(parser, "user", "item", "rating", "value", "title")


def run(options: Namespace) -> None:
    files = options.events or options.ratings or options.likes or options.features
    if sum(map(bool, (options.folder, files, options.from_database))) != 1:
        raise InputError(
            "give the FOLDER of an export; or --events, --ratings, --likes and --features, in any "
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

    source, lines = (folder.read(Path(options.folder)), []) if options.folder else _read(options)
    with engines.opened(options.database) as engine:
        totals = importing.store(engine, source)
    lines.append(f"Stored {totals['items']:,} items and {totals['added']:,} events and reactions.")
    lines += (line.format(totals[name]) for name, line in TOTALS.items() if totals[name])
    return lines


def _read(options: Namespace) -> tuple["ImportSource", list[str]]:
    from nearwise.data.item_tables import item_column, name_in
    from nearwise.service.transfer import from_tables
    from nearwise.service.transfer.importing import ImportSource

    kinds: tuple[Feedback, ...] = "events", "ratings", "likes"
    tables = {kind: inputs.table(path, options) for kind in kinds if (path := vars(options)[kind])}
    named = {role: vars(options)[f"{role}_column"] for role in ("user", "item", "rating", "value")}
    named |= inputs.event_columns(options) | {"reward_range": options.reward_range}
    features = inputs.table(options.features, options) if options.features else None
    item, items = named.pop("item"), []
    files = {
        kind: from_tables.InteractionFile(table, kind, item=name_in(table, item, features), **named)
        for kind, table in tables.items()
    }
    if features is not None:
        known = next((file.rows.item_ids for file in files.values()), None)
        own = name_in(features, item, next(iter(tables.values()), None))
        key = features.columns[item_column(features, own, known)]
        items = from_tables.items_in(features, key, options.title_column)
    is_unchecked = options.ratings and not options.reward_range
    rewards = files["ratings"].rows.rewards if is_unchecked else None
    extremes = None if rewards is None else (rewards.min(), rewards.max())
    source = ImportSource(items, lambda: chain(*files.values()), rewards=extremes)
    return source, inputs.describe(*tables.values(), features)
