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
    from nearwise.data.item_tables import titles_in_log

    found: list[str | None] = []
    if options.titles and items:
        config = BuildConfig(
            titles=inputs.table(options.titles, options), title=options.title_column
        )
        found = find_titles(np.array(items, object), config, None) or []
    elif log is not None and (in_log := titles_in_log(log, [*items], options.title_column)):
        found = in_log
    elif catalog is not None:
        known = map(ids_of(catalog).resolve, items)
        found = [catalog.title(item) if item in catalog else None for item in known]
    return {item: title for item, title in zip(items, found, strict=False) if title}
