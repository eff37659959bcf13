"""The half of `evaluate` that reads a log."""

from argparse import ArgumentParser, Namespace
from typing import Any

from nearwise import InputError
from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table, printable, progress

ROLES = ("item", "slot", "click", "propensity")
DESCRIBED = {
    "best": "the best page of the log's first half, judged on the second",
    "uniform": "every item equally likely in every slot",
}


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the policy to judge on a --log"
    ).add_mutually_exclusive_group()
    group.add_argument("--policy", help="best (default), uniform, or a file of item, slot, chance")
    group.add_argument("--page", nargs="+", metavar="ITEM", help="in the order of the sorted slots")
    group.add_argument("--state", help="a saved PageBandit; give its CATALOG if it has one")


def run(options: Namespace) -> None:
    from nearwise.experiments import evaluate_log
    from nearwise.reports import result_pages

    with progress("Reading"):
        table = inputs.table(options.log, options)
        columns = {role: getattr(options, f"{role}_column") for role in ROLES}
        name, policy = _policy(options, table)
        result = {"policy": name} | evaluate_log(table, policy, **columns)
        result["read"] = inputs.describe(table)
    if options.report:
        result_pages.log_report(result).save(options.report)
    if options.json:
        print_json(result)
        return
    print(*map(printable, [*result["read"], *result_pages.log_summary(result), ""]), sep="\n")
    print_table(*result_pages.log_table(result))


def _policy(options: Namespace, log: Any) -> tuple[str, Any]:
    from pathlib import Path

    import numpy as np

    from nearwise import Catalog, PageBandit
    from nearwise.core.ids import locate

    if options.page:
        return f"the page {', '.join(options.page)}", options.page
    name = options.state or options.policy or "best"
    if not options.state and (name in DESCRIBED or not Path(name).suffix):
        return DESCRIBED.get(name, name), name
    columns = log.require(item=options.item_column, slot=options.slot_column)
    slots = log.ids(columns[1])[0]
    if options.state:
        bandit = PageBandit.load(name, Catalog.load(options.catalog) if options.catalog else None)
        order = locate(slots, np.array(bandit.slots, object))
        if order.min() < 0:
            raise InputError(f"the log has slots {slots.tolist()}, and the state {bandit.slots}")
        return name, {
            item: np.take(row, order) for item, row in bandit.pool(10_000).chances().items()
        }
    table = inputs.table(name, options)
    item, slot, chance = table.require(item=None, slot=None, chance=None)
    (items, (rows,)), (labels, (codes,)) = table.ids(item), table.ids(slot)
    places, chances = locate(labels, slots)[codes], np.zeros((len(items), len(slots)))
    table.check(places >= 0, slot, "is not a slot of the log")
    np.add.at(chances, (rows, places), table.numbers(chance, 0, 1))
    return name, dict(zip(items.tolist(), chances, strict=True))
