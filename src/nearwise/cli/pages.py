from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table, printable, progress

if TYPE_CHECKING:
    from nearwise import PageBandit

SUMMARY = "separate items' attraction from slots' examination in a click log"
ROLES = ("item", "slot", "click", "impressions")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log", nargs="?", metavar="FILE", help="rows of item, slot and click, or of counts"
    )
    parser.add_argument("--by", metavar="COLUMN", help="fit each group of rows apart")
    parser.add_argument("--cap-clicks", action="store_true", help="at their row's impressions")
    parser.add_argument("--catalog", help="let similar items share what they learn")
    parser.add_argument("--resume", metavar="STATE", help="add the file to this saved state")
    parser.add_argument("--save", metavar="STATE")
    parser.add_argument("--top", type=int, metavar="N", help="list only the best N items")
    inputs.add_json_flag(parser)
    inputs.add_report_flag(parser)
    inputs.add_file_flags(parser, *ROLES)


def run(options: Namespace) -> None:
    from nearwise.core import checks
    from nearwise.pages import groups as page_groups
    from nearwise.pages.described import describe_page

    if not (options.log or options.resume):
        raise InputError("give a FILE of clicks, or --resume a saved state")
    if options.top is not None:
        checks.whole("--top", options.top)
    if options.save:
        inputs.check_output(options.save, options.log, options.catalog)
    inputs.check_report(options.report, options.log, options.catalog, options.resume, options.save)
    with progress("Fitting"):
        groups, read = _fit(options)
        results = {label: describe_page(bandit, options.top) for label, bandit in groups.items()}
    if options.report:
        from nearwise.reports.result_pages import pages_report

        headed = {
            f"{options.by} {label}" if options.by else "": one for label, one in results.items()
        }
        pages_report(headed, read).save(options.report)
    if options.save and options.by:
        page_groups.save(options.save, groups)
    elif options.save:
        groups[None].save(options.save)
    if options.json:
        listed = [{"group": label, **result} for label, result in results.items()]
        print_json({"read": read} | ({"groups": listed} if options.by else results[None]))
        return
    for line in read:
        print(printable(line))
    for label, result in results.items():
        _print(f"{options.by} {label}: " if options.by else "", result)


def _fit(options: Namespace) -> tuple[dict[Any, "PageBandit"], list[str]]:
    """A state for each group; without --by there is one, under None."""
    from nearwise import Catalog, PageBandit
    from nearwise.pages import groups as page_groups
    from nearwise.pages.click_log import read_clicks

    catalog = Catalog.load(options.catalog) if options.catalog else None
    groups: dict[Any, PageBandit] = {}
    if options.resume and options.by:
        groups = page_groups.load(options.resume, catalog)
    elif options.resume:
        groups = {None: PageBandit.load(options.resume, catalog)}
    if not options.log:
        return groups, []
    table = inputs.table(options.log, options)
    columns = {role: getattr(options, f"{role}_column") for role in ROLES}
    rows = read_clicks(table, columns, options.cap_clicks)
    parts: dict[Any, Any] = {None: rows}
    if options.by:
        labels, (codes,) = table.ids(*table.require(group=options.by))
        parts = page_groups.split(rows, labels, codes)
    for label, part in parts.items():
        try:
            groups[label] = page_groups.fit(part, groups.get(label), catalog, seed=0)
        except InputError as error:
            where = f", {options.by} {label}" if options.by else ""
            raise InputError(f"{table.name}{where}: {error}") from error
    return groups, inputs.describe(table)


def _print(heading: str, result: dict[str, Any]) -> None:
    from nearwise.pages.described import verdict

    totals = "{clicks:,.0f} clicks in {impressions:,.0f} impressions".format(**result)
    print(f"\n{printable(heading)}{totals}\n")
    if not result["separable"]:
        print("No item ever changed slot, so this log cannot tell items from slots.")
        print("Show some items in more than one slot. The raw counts are:\n")
        rows = (
            [cell["item"], cell["slot"], "{clicks:,.0f} of {impressions:,.0f}".format(**cell)]
            for cell in result["cells"]
        )
        print_table(["item", "slot", "clicks"], rows)
        return
    if unlinked := ", ".join(map(printable, result["unlinked_slots"])):
        print(f"No item moved between slot {unlinked} and the rest, so trust only the intervals.\n")
    print_table(
        ["item", "attraction in the best slot", "95% interval"],
        ([one["item"], one["estimate"], [one["low"], one["high"]]] for one in result["items"]),
    )
    print()
    columns = ["slot", "examination over the best's", "95% interval"]
    slots = [[one["slot"], one["estimate"], [one["low"], one["high"]]] for one in result["slots"]]
    if not result["too_few_clicks"]:
        columns.append("best page")
        slots = [[*row, item] for row, item in zip(slots, result["best_page"], strict=True)]
    print_table(columns, slots)
    print(f"\n{verdict(result)}")
