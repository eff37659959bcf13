import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from threading import Thread
from typing import Any

from nearwise import InputError
from nearwise.cli import inputs, serve
from nearwise.cli.output import print_facts, print_json, printable, progress

SUMMARY = "rebuild a service's catalogue from its traffic, if that does no worse"
LOWEST_PRIORITY = 19
NO_FILE = (
    "A server that was started with a catalogue file ignores this refit. For such a server, "
    "give the same file here."
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "catalog", metavar="CATALOG", nargs="?", help="the file that the server was given, if any"
    )
    serve.add_setting(parser, "database", "nearwise.db", serve.DATABASE, metavar="URL")
    serve.add_setting(parser, "history", None, serve.HISTORY, metavar="FILE")
    parser.add_argument(
        "--drop-history",
        action="store_true",
        help="go on without the earlier rows that the catalogue was built from",
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--force", action="store_true", help="go live without the test")
    instead.add_argument("--restore", action="store_true", help="go back to the catalogue before")
    parser.add_argument("--every", type=float, help=SUPPRESS)  # how `serve --refit` runs this
    inputs.add_json_flag(parser)
    serve.add_refit_flags(parser)


def run(options: Namespace) -> None:
    if options.every:
        _become_a_servers_child()
    serve.require_extra()
    import sqlalchemy as sa

    from nearwise.service.refit import bodies, ledger

    try:
        with progress("Reading"):
            row = _refit_or_restore(options)
    except ledger.Busy:
        if options.every:  # another process has the turn
            return
        raise
    except sa.exc.SQLAlchemyError as error:
        raise InputError(f"the database failed: {ledger.cause_of(error)}") from None
    ended = bodies.described(row)
    if options.json:
        print_json(ended.model_dump())
        return
    print(printable(ended.reason))
    if ended.sizes:
        print_facts({"built as": ended.kind} | ended.sizes.model_dump(exclude_none=True))
    if ended.outcome == "live" and row.file_checksum is None:
        print(NO_FILE)


def _refit_or_restore(options: Namespace) -> Any:
    from nearwise.service.database.connection import Database
    from nearwise.service.database.engines import parse_address
    from nearwise.service.refit.refitting import refit
    from nearwise.service.refit.restoring import restore

    catalog = Path(options.catalog) if options.catalog else None
    history, config = serve.refit_inputs(options)
    with closing(Database(parse_address(options.database))) as database:
        if options.restore:
            return restore(database.engine, catalog)
        return refit(
            database.engine,
            catalog,
            history,
            force=options.force,
            drop_history=options.drop_history,
            every=options.every,
            config=config,
        )


def _become_a_servers_child() -> None:
    """Yield the processor to the server, and end with it, which closes our input."""

    # On Windows, loading NumPy asks about standard input, and waits for any read of it to end.
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def end_with_input() -> None:
        while os.read(pipe, 1):
            pass
        os._exit(1)

    if hasattr(os, "nice"):
        os.nice(LOWEST_PRIORITY)
    Thread(target=end_with_input, daemon=True).start()
