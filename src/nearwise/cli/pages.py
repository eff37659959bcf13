from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs, titles
from nearwise.cli.output import progress
from nearwise.cli.reporting import save_report, show

if TYPE_CHECKING:
    from nearwise import Catalog, PageBandit
    from nearwise.data.io.table import Table

SUMMARY = "say which item to show in which slot, from a click log"
ROLES = ("item", "slot", "click", "impressions")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log", nargs="?", metavar="FILE", help="rows of item, slot and click, or of counts"
    )
    parser.add_argument("--by", metavar="COLUMN", help="fit each group of rows apart")
    parser.add_argument(
        "--context", nargs="+", metavar="COLUMN", help="what your site chose each page by"
    )
    parser.add_argument("--value-column", metavar="NAME", help="aim for these amounts of money")
    parser.add_argument("--cap-clicks", action="store_true", help="at their row's impressions")
    parser.add_argument("--catalog", help="let similar items share what they learn")
    parser.add_argument("--resume", metavar="STATE", help="add the file to this saved state")
    parser.add_argument("--save", metavar="STATE")
    parser.add_argument("--top", type=int, metavar="N", help="list only the best N items")
    titles.add_flag(parser)
    inputs.add_json_flag(parser)
    inputs.add_report_flag(parser)
    inputs.add_file_flags(parser, *ROLES, "user", "title")


def run(options: Namespace) -> None:
    from nearwise import Catalog
    from nearwise.core import checks
    from nearwise.pages import groups as page_groups
    from nearwise.pages.description import describe_page
    from nearwise.reports.best_page import PageFit, groups_report, page_report

    if not (options.log or options.resume):
        raise InputError("give a FILE of clicks, or --resume a saved state")
    if options.top is not None:
        checks.whole("--top", options.top)
    sources = options.log, options.catalog, options.titles
    if options.save:
        inputs.check_output(options.save, *sources)
    inputs.check_report(options.report, *sources, options.resume, options.save)
    with progress("Fitting"):
        catalog = Catalog.load(options.catalog) if options.catalog else None
        table = inputs.table(options.log, options) if options.log else None
        groups = _fit(options, table, catalog)
        fits = {label: PageFit(describe_page(one), one.counts()) for label, one in groups.items()}
        items = {item: None for fit in fits.values() for item in _items(fit.described)}
        names, read = titles.find([*items], options, table, catalog), inputs.describe(table)
    if options.by:
        report = groups_report(options.by, fits, names, options.top, read)
        listed = [{"group": label, **_cut(fit.described, options)} for label, fit in fits.items()]
        result = {"groups": listed}
    else:
        report = page_report(fits[None], names, options.top, read)
        result = _cut(fits[None].described, options)
    save_report(report, options)  # first, so that a failure here leaves the state as it was
    if options.save and options.by:
        page_groups.save(options.save, groups)
    elif options.save:
        groups[None].save(options.save)
    show(report, {"read": read} | result, options)


def _items(described: dict[str, Any]) -> list[Any]:
    return [one["item"] for one in described["items" if described["separable"] else "cells"]]


def _cut(described: dict[str, Any], options: Namespace) -> dict[str, Any]:
    key = "items" if described["separable"] else "cells"
    return described | {key: described[key][: options.top]}


def _fit(
    options: Namespace, table: "Table | None", catalog: "Catalog | None"
) -> dict[Any, "PageBandit"]:
    """A state for each group; without --by there is one, under None."""
    from nearwise import PageBandit
    from nearwise.pages import click_log
    from nearwise.pages import groups as page_groups

    groups: dict[Any, PageBandit] = {}
    if options.resume and options.by:
        groups = page_groups.load(options.resume, catalog)
    elif options.resume:
        groups = {None: PageBandit.load(options.resume, catalog)}
    if table is None:
        return groups
    columns = {role: getattr(options, f"{role}_column") for role in ROLES}
    rows = click_log.read_clicks(table, columns, options.cap_clicks)
    if options.value_column:
        rows = rows._replace(values=click_log.read_values(table, options.value_column))
    goal = "value" if options.value_column else "clicks"
    by = table.require(group=options.by) if options.by else None
    shares = click_log.read_shares(table, rows, options.user_column)
    table.notes += click_log.surplus_notes(rows, shares)
    contexts = (
        click_log.read_contexts(table, options.context)
        if options.context
        else click_log.read_served_contexts(table)
    )
    log = page_groups.Log(rows, shares, contexts)
    parts: dict[Any, Any] = {None: log}
    if by:
        labels, (codes,) = table.ids(*by)
        parts = page_groups.split(log, labels, codes)
    for label, part in parts.items():
        try:
            groups[label] = page_groups.fit(part, groups.get(label), catalog, goal=goal, seed=0)
        except InputError as error:
            where = f", {options.by} {label}" if options.by else ""
            raise InputError(f"{table.name}{where}: {error}") from error
    return groups
