from argparse import ArgumentParser, Namespace
from pathlib import Path

from nearwise.cli import inputs, serve
from nearwise.cli.output import printable, progress

SUMMARY = "write the service's events, reactions and items to a folder"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="an earlier export in it is replaced")
    inputs.add_database_flag(parser)


def run(options: Namespace) -> None:
    serve.require_extra()
    from nearwise.service.database import engines
    from nearwise.service.transfer import folder

    with engines.opened(options.database, must_exist=True) as engine, progress("Exporting"):
        sizes = folder.write(engine, Path(options.folder))
    for name, size in sizes.items():
        print(printable(f"{Path(options.folder, name)}.jsonl: {size:,} rows"))
