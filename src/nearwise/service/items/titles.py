"""Titles for ids that were stored or sent as numbers or as text."""

from nearwise.catalog.catalog import Catalog, data_of
from nearwise.core.ids import Id


def title_of(catalog: Catalog, item: Id) -> str | None:
    items = data_of(catalog).items
    return items.title_at(items.ids.find(item))
