"""Titles for ids that were stored or sent as numbers or as text."""

from nearwise.catalog.catalog import Catalog
from nearwise.core.ids import Id


def title_of(catalog: Catalog, item: Id) -> str | None:
    item = catalog._ids.parse(item)
    return catalog.title(item) if item in catalog else None
