"""The items that a process serves at one moment."""

from dataclasses import dataclass

from nearwise.catalog.catalog import Catalog, interior_of
from nearwise.core.ids import Id
from nearwise.service.people.cache import People


@dataclass(frozen=True, eq=False)
class Loaded:
    """A catalogue with the caches that depend on it, so that all are swapped at once."""

    catalog: Catalog | None  # with the live items; None until there is a catalogue or an item
    retired: frozenset[str]  # keys, also of items that the catalogue lacks
    people: People

    def title(self, item: Id) -> str | None:
        if self.catalog is None:
            return None
        items = interior_of(self.catalog).items
        return items.title_at(items.ids.find(item))
