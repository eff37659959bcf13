"""What a page has learned from contexts and from people, and the bytes that processes share."""

import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from nearwise.catalog.data import CatalogData
from nearwise.core.ids import Id, Ids
from nearwise.core.packing import pack_json, unpack_json
from nearwise.core.streams import new_stream
from nearwise.pages.models.context.fields import NO_FIELDS, checked_context
from nearwise.pages.models.context.model import ContextModel
from nearwise.pages.models.context.transfer import Anchors, plain_loads
from nearwise.pages.models.kernels import OPEN
from nearwise.pages.models.person import PersonalPages
from nearwise.pages.state import PageState

Arrays = dict[str, np.ndarray]


class VisitorModels:
    """`context` is about the items of `state`, and `people` about those of `catalog`."""

    def __init__(self, state: PageState, catalog: CatalogData | None, stored: bytes | None) -> None:
        self._state, self._catalog = state, catalog
        self._stored: Arrays = dict(np.load(io.BytesIO(stored))) if stored else {}
        self.context = self._restored_context(self._part("context"))
        self.people: PersonalPages | None = None
        if catalog is not None:
            slots, examination = len(state.slots), state.settings.examination
            self.people = PersonalPages(catalog, slots, examination, new_stream(None))
            if arrays := self._part("people"):
                self.people.restore(places(catalog.items.ids, unpack_json(arrays["items"])), arrays)

    @property
    def has_lost_context(self) -> bool:
        """Whether the stored weights could not be carried over to the page's present items."""
        return self.context is None and bool(self._part("context"))

    def learn(self, rows: Sequence[Any], counted: int, half_life: float | None) -> bytes:
        """The new state. `counted` is how many pages have taught, by which evidence fades."""
        state, size = self._state, len(self._state.slots)
        since = counted - int(self._stored.get("counted", counted))
        for model in self.context, self.people:
            if model is not None and half_life:
                model.fade(0.5 ** (since / half_life))
        bits = np.array([row.clicks & ~(row.taught_clicks or 0) for row in rows])
        clicks = bits[:, None] >> np.arange(size) & 1
        pages = np.array([places(state.ids, row.shown[0]) for row in rows])
        # A visit that was taught already comes again for its late clicks, and teaches only those.
        is_late = np.array([row.taught_clicks is not None for row in rows])
        pages[is_late[:, None] & (clicks == 0)] = OPEN
        described = [at for at, row in enumerate(rows) if row.context and pages[at].max() != OPEN]
        if described and self.context is None:
            self.context = self._first_context(pages[described], clicks[described])
        for at in described:
            context = checked_context(rows[at].context) or NO_FIELDS
            assert self.context is not None
            self.context.learn(pages[at], clicks[at], context)
        if self.people is not None and self._catalog is not None:
            for row, clicked in zip(rows, clicks, strict=True):
                if row.expected and OPEN not in (page := places(self._ids(), row.shown[0])):
                    self.people.count(
                        page, clicked, np.array(row.expected) * (row.taught_clicks is None)
                    )
        return self._bytes(counted)

    def _ids(self) -> Ids:
        assert self._catalog is not None
        return self._catalog.items.ids

    def _part(self, part: str) -> Arrays:
        named = ((*name.partition("."), array) for name, array in self._stored.items())
        return {name: array for owner, _, name, array in named if owner == part}

    def _blank_context(self) -> ContextModel:
        state = self._state
        shape = len(state.active), len(state.slots)
        return ContextModel(state.catalog, *shape, state.settings.examination)

    def _first_context(self, pages: np.ndarray, clicks: np.ndarray) -> ContextModel:
        """It starts from the page's counts, less the pages that it is about to be taught."""
        shown, counts = self._state.model.counts()
        row_of = {item: row for row, item in enumerate(shown.tolist())}
        for (visit, slot), item in np.ndenumerate(pages):
            if item in row_of:
                counts[row_of[item], slot, 1 - clicks[visit, slot]] -= 1
        model = self._blank_context()
        model.add(shown, counts.clip(0))
        return model

    def _restored_context(self, arrays: Arrays) -> ContextModel | None:
        """None if there is none yet, or if nothing links its weights to the present items."""
        if not arrays:
            return None
        model, ids = self._blank_context(), self._state.ids
        found, anchors = places(ids, unpack_json(arrays["items"])), None
        if "anchors" in arrays:
            anchors = Anchors(places(ids, unpack_json(arrays["anchors"])), arrays["loads"])
        elif len(arrays["mark"]):
            pass  # stored without anchors, so only the same factors will do
        elif self._state.on_catalog:
            found, anchors = found[:0], Anchors(found, plain_loads(len(found)))
        else:
            # There is a unit for the constant, and one for each item of the list as it was.
            kept = np.flatnonzero(found != OPEN)
            sites = np.zeros((*arrays["sites"].shape[:2], len(self._state.active) + 1))
            sites[..., np.r_[0, found[kept] + 1]] = arrays["sites"][..., np.r_[0, kept + 1]]
            found, arrays = found[:0], arrays | {"sites": sites}
        return model if model.restore(found, arrays, anchors) else None

    def _bytes(self, counted: int) -> bytes:
        """What people taught stays as it was while the page cannot follow them."""
        state, parts = self._state, {}
        if self.context is not None:
            items, arrays = self.context.to_arrays()
            named = state.named(items) if state.on_catalog else state.ids.all
            parts["context"] = arrays | {"items": pack_json(named)}
            if state.on_catalog:
                items, loads = self.context.anchors()
                parts["context"] |= {"anchors": pack_json(state.named(items)), "loads": loads}
        if self.people is not None:
            items, arrays = self.people.to_arrays()
            parts["people"] = arrays | {"items": pack_json([*map(self._ids().at, items.tolist())])}
        new = {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}
        kept = {f"people.{name}": array for name, array in self._part("people").items()}
        whole: dict[str, Any] = kept | new | {"counted": np.array(counted)}
        np.savez(file := io.BytesIO(), **whole)
        return file.getvalue()


def places(ids: Ids, items: Sequence[Id | None]) -> np.ndarray:
    """Positions, with OPEN for an empty slot or an unknown item."""
    index: Any = ids.index
    with suppress(KeyError):  # nearly always, each is known as it is written
        return np.fromiter(map(index.__getitem__, items), np.int64, len(items))
    found = (None if item is None else ids.find(item) for item in items)
    return np.array([OPEN if at is None else at for at in found], np.int64)
