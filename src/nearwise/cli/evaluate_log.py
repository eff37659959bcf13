"""The half of `evaluate` that reads a log."""

from argparse import ArgumentParser, Namespace
from typing import Any

from nearwise import InputError
from nearwise.cli import inputs, titles
from nearwise.cli.output import progress
from nearwise.cli.reporting import save_report, show

ROLES = ("item", "slot", "click", "value", "propensity", "offered", "chance", "group", "user")
OWN_FLAGS = (
    "value_column",
    "offered_column",
    "chance_column",
    "group_column",
    "control",
    "titles",
    "title_column",
)
DESCRIBED = {
    "best": "the best page of the log's first half, judged on the second",
    "uniform": "every item equally likely in every slot",
}


def add_arguments(parser: ArgumentParser) -> None:
    section = parser.add_argument_group("what to judge on a --log")
    group = section.add_mutually_exclusive_group()
    group.add_argument("--policy", help="best (default), uniform, or a file of item, slot, chance")
    group.add_argument(
        "--page", nargs="+", metavar="SLOT=ITEM", help="or items in the order of the sorted slots"
    )
    group.add_argument("--state", help="a saved PageBandit; give its CATALOG if it has one")
    group.add_argument("--chance-column", metavar="NAME", help="a policy's chance of each row")
    group.add_argument("--group-column", metavar="NAME", help="compare the two groups in it")
    section.add_argument("--control", metavar="GROUP", help="its name (default: control)")
    section.add_argument("--offered-column", metavar="NAME", help="items on offer then, as a|b|c")
    section.add_argument("--value-column", metavar="NAME", help="judge by these amounts of money")
    titles.add_flag(section)


def run(options: Namespace) -> None:
    from nearwise import Catalog
    from nearwise.experiments import evaluate_log
    from nearwise.reports.logged import lift_report, policy_report

    with progress("Reading"):
        table = inputs.table(options.log, options)
        columns = {role: getattr(options, f"{role}_column") for role in ROLES}
        catalog = Catalog.load(options.catalog) if options.catalog else None
        name, policy = _policy(options, table, catalog)
        found = evaluate_log(table, policy, control=options.control, **columns)
        result: dict[str, Any] = {"policy": name} | found
        page = [placed["item"] for placed in result.get("page") or ()]
        names = titles.find(page, options, table, catalog) if page else {}
        result["read"] = inputs.describe(table)
    report = lift_report(result) if "lift" in result else policy_report(result, names)
    save_report(report, options)
    show(report, result, options)


def _rows(options: Namespace, log: Any) -> Any:
    from nearwise.experiments.off_policy.log_rows import read_rows

    return read_rows(log, options.item_column, options.slot_column, options.click_column)


def _page(words: list[str], options: Namespace, log: Any) -> Any:
    """Items in order, or a mapping from slot to item. Ids may themselves hold an equals sign."""
    if not any("=" in word for word in words):
        return words
    rows = _rows(options, log)
    items, slots = set(map(str, rows.item_ids)), [*map(str, rows.slot_ids)]
    if all(word in items or "=" not in word for word in words):
        return words
    page = {}
    for word in words:
        slot = max((one for one in slots if word.startswith(f"{one}=")), key=len, default=None)
        if slot is None or slot in page:
            raise InputError(
                f"--page takes SLOT=ITEM once for each of the slots {', '.join(slots)}, "
                f"and {word!r} does not fit"
            )
        page[slot] = word.removeprefix(f"{slot}=")
    return page


def _policy(options: Namespace, log: Any, catalog: Any) -> tuple[str, Any]:
    from pathlib import Path

    import numpy as np

    from nearwise import PageBandit
    from nearwise.core.ids import locate

    if options.group_column:
        return "the groups as they ran", "best"
    if options.chance_column:
        return f"the chances in column {options.chance_column!r}", "best"
    if options.page:
        return f"the page {', '.join(options.page)}", _page(options.page, options, log)
    name = options.state or options.policy or "best"
    if not options.state and (name in DESCRIBED or not Path(name).suffix):
        return DESCRIBED.get(name, name), name
    slots = _rows(options, log).slot_ids
    if options.state:
        bandit = PageBandit.load(name, catalog)
        order = locate(slots, np.array(bandit.slots, object))
        if len(slots) == len(bandit.slots) == 1:  # a log need not name its only slot
            order[0] = 0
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
