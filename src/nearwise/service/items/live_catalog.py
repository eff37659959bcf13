"""A base catalogue with the stored changes of items applied. All of this runs off the loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from nearwise.catalog.data import CatalogData
from nearwise.catalog.editing import CatalogEditor, with_retired
from nearwise.catalog.from_records import build_from_records
from nearwise.service.database.keys import key_of
from nearwise.service.items.item_store import StoredItem, described

FEW = 200  # so few items are built anew as quickly as one is placed among them
AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class LiveCatalog:
    editor: CatalogEditor | None = None
    data: CatalogData | None = None
    is_own: bool = True  # whether the base is built from the stored items, for lack of another
    stored: Mapping[str, StoredItem] = field(default_factory=dict)  # by key
    retired: frozenset[str] = frozenset()
    revision: int = 0
    edits: int = 0  # descriptions that came after the base

    @classmethod
    def on(cls, base: CatalogData | None, stored: Sequence[StoredItem]) -> "LiveCatalog":
        if base is not None:
            retired = frozenset(key_of(base.items.ids.at(at)) for at in base.items.retired.tolist())
            return cls(CatalogEditor(base), base, False, retired=retired).after(stored)
        return cls().after(stored)

    def after(self, changes: Sequence[StoredItem]) -> "LiveCatalog":
        """`changes` holds each item once, oldest first."""
        if not (changes := [one for one in changes if one.revision > self.revision]):
            return self
        latest = {key_of(one.item): one for one in changes}
        flags = {key: one.retired for key, one in latest.items() if one.retired is not None}
        retired = self.retired.difference(flags) | {key for key in flags if flags[key]}
        news = described(one for one in changes if self._is_news(one))
        live = replace(
            self, stored={**self.stored, **latest}, retired=retired, revision=changes[-1].revision
        )
        if news and self.is_own and (self.data is None or len(live.stored) <= FEW):
            base = build_from_records(described(live.stored.values()))
            data = with_retired(base, dict.fromkeys(retired, True))
            return replace(live, editor=CatalogEditor(base), data=data, edits=0)
        if self.editor is None or self.data is None:
            return live
        data = self.data
        for start in range(0, len(news), AT_ONCE):
            data = self.editor.describing(data, news[start : start + AT_ONCE])
        data = with_retired(data, {key: key in retired for key in latest})
        return replace(live, data=data, edits=self.edits + len(news))

    def _is_news(self, change: StoredItem) -> bool:
        """Retiring an item or bringing it back leaves its place as it is."""
        old = self.stored.get(key_of(change.item))
        return old is None or (old.title, old.features) != (change.title, change.features)
