"""Titles for the items of a click log."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nearwise.cli import inputs

if TYPE_CHECKING:
    from nearwise import Catalog
    from nearwise.data.io.table import Table


def add_flag(parser: Any) -> None:
    parser.add_argument("--titles", metavar="FILE", help="rows of item and title")


def find(
    items: Sequence[Any], options: Namespace, log: "Table | None", catalog: "Catalog | None"
) -> dict[Any, str]:
    """From --titles, or else from a column of the log, or else from the catalogue."""
    import numpy as np

    from nearwise.catalog.building import BuildConfig, find_titles
    from nearwise.catalog.catalog import ids_of

    found: list[str | None] = []
    if options.titles and items:
        config = BuildConfig(
            titles=inputs.table(options.titles, options), title=options.title_column
        )
        found = find_titles(np.array(items, object), config, None) or []
    elif log is not None and (in_log := _in_log(log, options.title_column)):
        found = [in_log.get(str(item)) for item in items]
    elif catalog is not None:
        known = map(ids_of(catalog).resolve, items)
        found = [catalog.title(item) if item in catalog else None for item in known]
    return {item: title for item, title in zip(items, found, strict=False) if title}


def _in_log(log: "Table", name: str | None) -> dict[str, str]:
    """A column that nobody named counts only if it gives each item a single title."""
    from nearwise.data.io.roles import columns_for

    free = [
        at
        for at in columns_for("title", log.columns, loosely=True)
        if log.columns[at] not in log.used.values()
    ]
    column = log.find("title", name) if name else next(iter(free), None)
    if column is None:
        return {}
    ids, (codes,) = log.ids(log.columns.index(log.used["item"]))
    rows = zip(ids[codes].tolist(), log.texts(column), strict=True)
    pairs = dict.fromkeys(pair for pair in rows if pair[1])
    titles = {str(item): str(title) for item, title in pairs}
    if not name and len(titles) < len(pairs):
        return {}
    log.use("title", column)
    return titles
