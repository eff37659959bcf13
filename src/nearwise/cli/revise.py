from argparse import ArgumentParser, Namespace
from typing import Any

from nearwise.cli import build, inputs
from nearwise.cli.output import print_facts, print_json, printable, progress

SUMMARY = "add, change or retire items of a catalogue, without a rebuild"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="CATALOG")
    parser.add_argument("--features", metavar="FILE", help="new or changed items, as in the build")
    inputs.add_ignore_flag(parser)
    parser.add_argument("--edges", metavar="FILE", help="links from new items to known ones")
    parser.add_argument("--titles", metavar="FILE", help="rows of item and title")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "ITEM", "default": []}
    parser.add_argument("--retire", **several, help="never pick these again")
    parser.add_argument("--restore", **several, help="offer these retired items again")
    parser.add_argument("--out", metavar="CATALOG", help="default: replace CATALOG")
    inputs.add_json_flag(parser)
    inputs.add_file_flags(parser, "item", "title")


def run(options: Namespace) -> None:
    from nearwise.catalog.catalog import Catalog, ids_of

    out, old = options.out or options.catalog, Catalog.load(options.catalog)
    inputs.check_output(out, options.features, options.edges, options.titles)
    with progress("Reading"):
        tables = {
            "features": build.read_features(options),
            "edges": build.read_edges(options.edges, options),
            "titles": options.titles and inputs.table(options.titles, options),
        }
        catalog = old.revise(
            **tables,
            retire=map(ids_of(old).resolve, options.retire),
            restore=map(ids_of(old).resolve, options.restore),
            item=options.item_column,
            title=options.title_column,
        )
        catalog.save(out)
    facts, read = (
        catalog.info() | {"added": len(catalog) - len(old)},
        inputs.describe(*tables.values()),
    )
    if options.json:
        print_json(facts | {"read": read})
        return
    for line in read:
        print(printable(line))
    print_facts(facts | {"saved as": out})
