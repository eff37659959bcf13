"""The items that a process serves at one moment."""

from dataclasses import dataclass
from functools import cached_property

from nearwise.catalog.catalog import Catalog, data_of, ids_of
from nearwise.core.ids import Id
from nearwise.service.items.search import searchable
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
        items = data_of(self.catalog).items
        return items.title_at(items.ids.find(item))

    def __contains__(self, item: Id) -> bool:
        """Whether the catalogue has it, on offer or retired."""
        return self.catalog is not None and ids_of(self.catalog).find(item) is not None

    @cached_property
    def searchable(self) -> list[str]:
        """Each item's title, or else its id, by position."""
        if self.catalog is None:
            return []
        items = data_of(self.catalog).items
        pairs = zip(items.titles or [None] * len(self.catalog), items.ids.all, strict=True)
        return [searchable(str(item) if title is None else title) for title, item in pairs]
