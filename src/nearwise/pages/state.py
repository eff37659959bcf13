"""One page inside nearwise: its items and slots, its model, and how its evidence fades."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.interior import Interior
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, plain
from nearwise.pages.catalog_model import CatalogModel
from nearwise.pages.click_log import ClickRows
from nearwise.pages.fading import Fading
from nearwise.pages.item_model import ItemModel
from nearwise.pages.kernels import OPEN
from nearwise.pages.model import PageModel


class PageSettings(NamedTuple):
    examination: list[float] | None
    half_life: float | None
    exploration: float | None
    method: str


class PageState:
    """`PageBandit`, the simulator and the service all work on a page through this."""

    def __init__(
        self, items: Ids | Interior, slots: tuple[Id, ...], settings: PageSettings, seed: int | None
    ) -> None:
        self.slots, self.settings, self.fading = slots, settings, Fading(settings.half_life)
        self.on_catalog = isinstance(items, Interior)
        self.ids = items.items.ids if isinstance(items, Interior) else items
        self.active = np.ones(len(self.ids.all), bool)
        if isinstance(items, Interior):
            self.active[items.items.retired] = False
        check_enough(np.count_nonzero(self.active), len(slots))
        self.model: PageModel
        if isinstance(items, Interior):
            self.model = CatalogModel(items, len(slots), settings.examination, seed)
        else:
            shape = len(self.active), len(slots)
            self.model = ItemModel(*shape, settings.method, settings.examination, seed)
        self.unpinned = np.full(len(slots), OPEN)
        self.exploration = settings.exploration or self.model.usual_exploration

    def named(self, positions: np.ndarray) -> list[Id]:
        ids = self.ids.all
        return [ids[at] for at in positions.tolist()]

    def slot_at(self, slot: Any) -> int:
        for label in (slot, str(slot)):
            if label in self.slots:
                return self.slots.index(label)
        raise InputError(f"unknown slot {plain(slot)!r}; the slots are {list(self.slots)}")

    def learn(self, page: np.ndarray, clicks: np.ndarray) -> None:
        if self.fading.half_life:
            self._age(1)
        self.model.learn(page, clicks)

    def add_rows(self, rows: ClickRows) -> None:
        """Rows of single impressions are taken to be in order, oldest first."""
        items = self.ids.positions(map(self.ids.resolve, rows.item_ids.tolist()), "items")
        slots = [*map(self.slot_at, rows.slot_ids.tolist())]
        pages = float(rows.impressions.sum()) / len(self.slots)
        if np.all(rows.impressions == 1):
            numbers = np.arange(1, len(rows.items) + 1) / len(self.slots)
            weights: Any = self.fading.weights(np.ceil(numbers).clip(max=pages), pages)
        else:
            weights = self.fading.mean_weight(pages)
        counts = np.zeros((len(items), len(self.slots), 2))
        counts[:, slots] = rows.counts(weights)
        self._age(pages)
        self.model.add(items, counts)

    def include(self, items: Iterable[Id]) -> None:
        """Make room for the items that are new, without offering them. A catalogue has no room."""
        new = [item for item in items if item not in self.ids.index]
        if new and isinstance(self.model, ItemModel):
            self.ids = Ids.of([*self.ids.all, *new], "items")
            self.active = np.r_[self.active, np.zeros(len(new), bool)]
            self.model.grow(len(self.active))

    def retire(self, positions: np.ndarray) -> None:
        active = self.active.copy()
        active[positions] = False
        check_enough(np.count_nonzero(active), len(self.slots))
        self.active = active

    def _age(self, pages: float) -> None:
        share, self.fading = self.fading.after(pages)
        if share < 1:
            self.model.fade(share)


def check_enough(items: Any, slots: Any) -> None:
    if items < slots:
        raise InputError(f"{items} items are too few to fill {slots} slots")
