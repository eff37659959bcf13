from argparse import ArgumentParser, Namespace

from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table

SUMMARY = "list the items that are most like one item, or are bought with it"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="CATALOG")
    parser.add_argument("item", metavar="ITEM")
    parser.add_argument("-n", "--count", type=int, default=10, help="default: %(default)s")
    parser.add_argument(
        "--bought-together", action="store_true", help="list what shares baskets with it instead"
    )
    inputs.add_offer_flags(parser)
    inputs.add_json_flag(parser)


def run(options: Namespace) -> None:
    from nearwise.catalog.catalog import Catalog, ids_of

    catalog = Catalog.load(options.catalog)
    item, offer = ids_of(catalog).resolve(options.item), inputs.offer(catalog, options)
    related = catalog.bought_together if options.bought_together else catalog.similar
    found = related(item, options.count, unknown=options.unknown, **offer)
    rows = [(other, catalog.title(other)) for other in found]
    if options.json:
        print_json({"similar": [{"item": other, "title": title} for other, title in rows]})
    elif not rows:
        how = "bought with" if options.bought_together else "like"
        print(f"No item on offer is known to be {how} {item!r}.")
    else:
        print_table(["item", "title"], rows)
