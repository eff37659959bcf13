"""Items for a page's slots, learned from clicks that the slots bias."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, as_list, plain
from nearwise.core.packing import pack_json, unpack_json
from nearwise.inference.rank_one import checked_examination
from nearwise.pages.catalog_model import CatalogModel
from nearwise.pages.click_log import MOST_SLOTS, ClickRows, read_clicks
from nearwise.pages.estimates import Estimates, intervals, unlinked_slots
from nearwise.pages.item_model import ItemModel
from nearwise.pages.kernels import OPEN, arrange
from nearwise.pages.pool import PagePool
from nearwise.storage import archive
from nearwise.storage.atomic import PathLike

FORMAT_VERSION = 1
METHODS = ("ep", "variational", "gibbs")  # those that depend on the counts alone
FADES_PER_HALF_LIFE = 50
_CLICKS = {0: 0, 1: 1}


class PageBandit:
    """Learns how much each item attracts and how often each slot is examined.

    `items` is ids or a `Catalog`; `slots` is their number or their labels. `examination` gives the
    slots' chances if they are known. With a `half_life`, in pages, old clicks fade.
    `exploration` is the share of the items' posterior variance that draws have. `method` is the
    inference for unrelated items.
    """

    def __init__(
        self,
        items: Iterable[Id] | Catalog,
        slots: int | Iterable[Id],
        *,
        examination: Sequence[float] | None = None,
        half_life: float | None = None,
        exploration: float | None = None,
        method: str = "ep",
        seed: int | None = None,
    ) -> None:
        if isinstance(slots, Integral):
            slots = range(checks.whole("slots", slots, most=MOST_SLOTS))
        self._slots = Ids.of(slots, "slots").all  # type: ignore[arg-type]
        size = checks.whole("the number of slots", len(self._slots), most=MOST_SLOTS)
        self._settings: dict[str, Any] = {
            "examination": None
            if examination is None
            else checked_examination(examination, size).tolist(),
            "half_life": None if half_life is None else checks.positive("half_life", half_life),
            "exploration": None
            if exploration is None
            else checks.number("exploration", exploration, 0.01, 1),
            "method": checks.one_of("method", method, METHODS),
        }
        self._ids = items._ids if isinstance(items, Catalog) else Ids.of(items, "items")
        self._active = np.ones(len(self._ids.all), bool)
        if isinstance(items, Catalog):
            self._active[items._retired] = False
        _check_enough(np.count_nonzero(self._active), size)
        self._model: ItemModel | CatalogModel
        if not isinstance(items, Catalog):
            self._model = ItemModel(len(self._active), size, method, examination, seed)
        elif method == "ep":
            self._model = CatalogModel(items, size, examination, seed)
        else:
            raise InputError("a catalogue has its own inference; leave out method=")
        self._exploration = self._settings["exploration"] or self._model.EXPLORATION
        self._unpinned = np.full(size, OPEN)
        self._unfaded = 0.0  # pages since evidence last faded

    @property
    def items(self) -> list[Id]:
        """Those that can be shown."""
        return self._named(np.flatnonzero(self._active))

    @property
    def slots(self) -> list[Id]:
        return list(self._slots)

    def recommend(
        self, *, among: Iterable[Id] | None = None, pinned: Mapping[Id, Id] | None = None
    ) -> list[Id]:
        """A page of distinct ids, one per slot. `pinned` maps slots to the items they must hold."""
        return self._named(self._model.draw(*self._offer(among, pinned), self._exploration))

    def pool(
        self,
        size: int = 200,
        *,
        among: Iterable[Id] | None = None,
        pinned: Mapping[Id, Id] | None = None,
    ) -> PagePool:
        """Draw pages to serve from, when their propensities are to be logged."""
        size, offer = checks.whole("size", size, most=1_000_000), self._offer(among, pinned)
        pages = [self._named(self._model.draw(*offer, self._exploration)) for _ in range(size)]
        return PagePool(pages, int(self._model.stream[0]))

    def update(self, page: Sequence[Id], clicks: Sequence[int]) -> None:
        """Learn from any page, whenever its clicks are known: a 0 or 1 for each slot."""
        self._learn(*self._checked(page, clicks))

    def update_many(self, reports: Iterable[tuple[Sequence[Id], Sequence[int]]]) -> None:
        """Learn from (page, clicks) pairs: all of them or, if one is bad, none."""
        for page, clicks in [self._checked(page, clicks) for page, clicks in reports]:
            self._learn(page, clicks)

    def add_log(
        self,
        table: Any,
        *,
        item: str | None = None,
        slot: str | None = None,
        click: str | None = None,
        impressions: str | None = None,
        cap_clicks: bool = False,
    ) -> None:
        """Learn from rows of (item, slot, click), or of counts with a column of impressions."""
        from nearwise.tables.reader import read_table

        columns = {"item": item, "slot": slot, "click": click, "impressions": impressions}
        self._add_rows(read_clicks(read_table(table, *columns.values()), columns, cap_clicks))

    def merge(self, other: "PageBandit") -> None:
        """Add another state's counts to this one's, and take in any items that only it has."""
        if other._slots != self._slots:
            raise InputError(f"cannot merge slots {other.slots} into slots {self.slots}")
        shown, counts = other._model.counts()
        if isinstance(self._model, ItemModel):
            new = [
                item for item in [*other.items, *other._named(shown)] if item not in self._ids.index
            ]
            self.add_items(dict.fromkeys(new))
            self._active[self._ids.positions(set(new) - set(other.items), "items")] = False
        self._model.add(self._ids.positions(other._named(shown), "items"), counts)

    def add_items(self, items: Iterable[Id]) -> None:
        """Offer new items, or retired ones again. With a catalogue, they must be in it."""
        added = Ids.of(items, "items").all
        if isinstance(self._model, ItemModel):
            new = [item for item in added if item not in self._ids.index]
            self._ids = Ids.of([*self._ids.all, *new], "items")
            self._active = np.r_[self._active, np.ones(len(new), bool)]
            self._model.grow(len(self._active))
        self._active[self._ids.positions(added, "items")] = True

    def retire(self, items: Iterable[Id]) -> None:
        """Stop showing items. Their counts stay, and their late clicks are still taken."""
        active = self._active.copy()
        active[self._ids.positions(items, "items")] = False
        _check_enough(np.count_nonzero(active), len(self._slots))
        self._active = active

    def counts(self) -> dict[tuple[Id, Id], tuple[float, float]]:
        """(clicks, impressions) for each (item, slot) that has been shown."""
        shown, counts = self._model.counts()
        return {
            (item, slot): (clicks, clicks + misses)
            for item, row in zip(self._named(shown), counts.tolist(), strict=True)
            for slot, (clicks, misses) in zip(self._slots, row, strict=True)
            if clicks + misses
        }

    def estimates(self, items: Iterable[Id] | None = None, *, level: float = 0.95) -> Estimates:
        """Intervals for these items (by default, all that can be shown) and for every slot."""
        level = checks.number("level", level, 0.01, 0.9999)
        at = np.flatnonzero(self._active) if items is None else self._ids.positions(items, "items")
        by_item, by_slot = self._model.estimates(at, level)
        impressions = self._model.counts()[1].sum(axis=2)
        unlinked = [] if self._settings["examination"] else unlinked_slots(impressions)
        return Estimates(
            intervals(self._named(at), by_item),
            intervals(self.slots, by_slot),
            [self._slots[slot] for slot in unlinked],
        )

    def best_page(self) -> list[Id]:
        """With no exploration. Items rank by their intervals' low ends, so the untried lose."""
        by_item, by_slot = self._model.estimates(np.arange(len(self._active)), 0.95)
        return self._named(
            arrange(by_item[:, 1].copy(), by_slot[:, 0].copy(), self._active, self._unpinned)
        )

    def save(self, path: PathLike) -> None:
        """Write the state, whole or not at all. A catalogue is not included."""
        archive.save(path, "page state", FORMAT_VERSION, *self._dump())

    @classmethod
    def load(cls, path: PathLike, catalog: Catalog | None = None) -> "PageBandit":
        """A state that was made on a catalogue needs that catalogue, or a rebuilt one."""
        with archive.opened(path, "page state", FORMAT_VERSION) as stored:
            return cls._restore(stored.facts, stored.arrays, catalog)

    def _dump(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = self._model.arrays()
        on_catalog = isinstance(self._model, CatalogModel)
        items = self._named(arrays.pop("row_items")) if on_catalog else self._ids.all
        arrays["items"] = pack_json(items)
        arrays["retired"] = pack_json(self._named(np.flatnonzero(~self._active)))
        facts = {"slots": self._slots, "on_catalog": on_catalog, "unfaded": self._unfaded}
        return facts | {"settings": self._settings}, arrays

    @classmethod
    def _restore(
        cls, facts: dict[str, Any], arrays: dict[str, np.ndarray], catalog: Catalog | None
    ) -> "PageBandit":
        if facts["on_catalog"] != (catalog is not None):
            raise InputError(f"this state was made {'without' if catalog else 'on'} a catalogue")
        items, retired = (unpack_json(arrays[name]) for name in ("items", "retired"))
        bandit = cls(catalog or items, facts["slots"], **facts["settings"])
        rows = np.array([bandit._ids.index.get(item, -1) for item in items], np.int64)
        if gone := np.sum(rows < 0):
            warnings.warn(f"{gone} items with counts are no longer in the catalogue", stacklevel=3)
        bandit._model.restore(arrays | {"row_items": rows})
        bandit.retire(item for item in retired if item in bandit._ids.index)
        bandit._unfaded = facts["unfaded"]
        return bandit

    def _named(self, positions: np.ndarray) -> list[Id]:
        ids = self._ids.all
        return [ids[at] for at in positions.tolist()]

    def _slot_at(self, slot: Any) -> int:
        for label in (slot, str(slot)):
            if label in self._slots:
                return self._slots.index(label)
        raise InputError(f"unknown slot {plain(slot)!r}; the slots are {self.slots}")

    def _offer(self, among: Any, pinned: Mapping[Id, Id] | None) -> tuple[np.ndarray, np.ndarray]:
        """Which items may fill the open slots, and each slot's pinned item."""
        if among is None and not pinned:
            return self._active, self._unpinned
        offered, page = self._active.copy(), self._unpinned.copy()
        if among is not None:
            offered &= np.bincount(self._ids.positions(among, "among"), minlength=len(offered)) > 0
        for slot, item in (pinned or {}).items():
            at = self._ids.position(item)
            if at in page or not self._active[at]:
                raise InputError(f"item {item!r} is {'pinned twice' if at in page else 'retired'}")
            page[self._slot_at(slot)], offered[at] = at, False
        _check_enough(np.count_nonzero(offered), np.count_nonzero(page == OPEN))
        return offered, page

    def _checked(self, page: Any, clicks: Any) -> tuple[np.ndarray, np.ndarray]:
        items, size = self._ids.positions(page, "a page"), len(self._slots)
        clicks = as_list(clicks, "clicks")
        if not len(items) == len(clicks) == size:
            raise InputError(
                f"{size} slots need {size} items and clicks, not {len(items)} and {len(clicks)}"
            )
        if len(set(items.tolist())) < size:
            raise InputError(f"the page {self._named(items)} repeats an item")
        try:
            return items, np.array([_CLICKS[click] for click in clicks])
        except (KeyError, TypeError):
            raise InputError(f"clicks must be 0 or 1, not {clicks}") from None

    def _learn(self, page: np.ndarray, clicks: np.ndarray) -> None:
        if self._settings["half_life"]:
            self._age(1)
        self._model.learn(page, clicks)

    def _add_rows(self, rows: ClickRows) -> None:
        items = self._ids.positions(map(self._ids.meant, rows.item_ids.tolist()), "items")
        counts = np.zeros((len(items), len(self._slots), 2))
        counts[:, [*map(self._slot_at, rows.slot_ids.tolist())]] = rows.counts()
        if self._settings["half_life"]:
            self._age(float(counts.sum()) / len(self._slots))
        self._model.add(items, counts)

    def _age(self, pages: float) -> None:
        """Fading touches every count, so it is done in small batches."""
        self._unfaded += pages
        if self._unfaded * FADES_PER_HALF_LIFE >= self._settings["half_life"]:
            self._model.fade(0.5 ** (self._unfaded / self._settings["half_life"]))
            self._unfaded = 0.0


def _check_enough(items: Any, slots: Any) -> None:
    if items < slots:
        raise InputError(f"{items} items are too few to fill {slots} slots")
