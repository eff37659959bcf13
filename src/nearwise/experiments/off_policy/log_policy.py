"""The policy to judge on a log, from any of the ways to give it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import as_list, locate, plain
from nearwise.experiments.off_policy.estimators import position_model
from nearwise.experiments.off_policy.log_rows import Offers, counts, part
from nearwise.pages.click_log import ClickRows
from nearwise.pages.models.kernels import OPEN, PAGE, arrange


class Target(NamedTuple):
    """A policy, which shares the chances of what is not on offer among the rest."""

    chances: np.ndarray  # (items, slots)
    offers: Offers

    def possible(self) -> np.ndarray:
        """For each row, whether the policy had an item on offer for every slot."""
        return np.all(self.offers.lists @ self.chances > 0, axis=1)[self.offers.of_row]

    def on(self, some: np.ndarray) -> "Target":
        return Target(self.chances, Offers(self.offers.lists, self.offers.of_row[some]))

    def of_shown(self, rows: ClickRows) -> np.ndarray:
        """For each row, the chance that the policy would have shown the same item."""
        return self.chances[rows.items, rows.slots] / self._sums(1.0, rows)

    def expected(self, rates: np.ndarray, rows: ClickRows) -> np.ndarray:
        """For each row, the policy's click chance if these are the (items, slots) rates."""
        return self._sums(rates, rows) / self._sums(1.0, rows)

    def on_average(self) -> np.ndarray:
        """(items, slots) chances over the rows."""
        lists, of_row = self.offers
        shares = np.bincount(of_row, minlength=lists.shape[0])[:, None] / len(of_row)
        return self.chances * (lists.T @ (shares / (lists @ self.chances).clip(1e-300)))

    def page(self, rows: ClickRows) -> list[dict[str, Any]] | None:
        """Slot by slot, if the policy is one page."""
        if np.count_nonzero(self.chances) > len(rows.slot_ids):
            return None
        items = rows.item_ids[self.chances.argmax(axis=0)].tolist()
        pairs = zip(rows.slot_ids.tolist(), items, strict=True)
        return [{"slot": slot, "item": item} for slot, item in pairs]

    def _sums(self, values: Any, rows: ClickRows) -> np.ndarray:
        return (self.offers.lists @ (self.chances * values))[self.offers.of_row, rows.slots]


def read_policy(policy: Any, rows: ClickRows) -> tuple[np.ndarray, ClickRows, int]:
    """Each item's chance in each slot, the log with the ids that it lacked, and the first row
    that may judge the policy."""
    items, slots = len(rows.item_ids), len(rows.slot_ids)
    if isinstance(policy, str):
        if checks.one_of("policy", policy, ("best", "uniform")) == "uniform":
            return np.full((items, slots), 1 / items), rows, 0
        half = len(rows.clicks) // 2
        return _best_page(part(rows, slice(half))), rows, half
    policy = _as_chances(policy, rows.slot_ids)
    given = checks.finite_matrix("the policy's chances", [*policy.values()], np.float64)
    if given.shape[1] != slots or given.min() < 0 or not np.allclose(given.sum(0), 1, atol=1e-3):
        raise InputError(
            f"the policy's chances must add up to 1 in each of the log's {slots} slots"
        )
    named = np.array([*map(plain, policy)], object)
    places = locate(named, rows.item_ids)
    if np.all(places < 0):
        raise InputError(f"the log shows none of the policy's items, such as {named[0]!r}")
    ids = np.concatenate([rows.item_ids.astype(object), named[places < 0]])
    places[places < 0] = np.arange(items, len(ids))
    chances = np.zeros((len(ids), slots))
    chances[places] = given
    return chances, rows._replace(item_ids=ids), 0


def _best_page(rows: ClickRows) -> np.ndarray:
    items, slots = len(rows.item_ids), len(rows.slot_ids)
    if items < slots:
        raise InputError(f"{items} items are too few to fill {slots} slots")
    model, chances = position_model(*counts(rows)), np.zeros((items, slots))
    best = arrange(
        model.mean(axis=1), model.mean(axis=0), np.ones(items, bool), np.full(slots, OPEN)
    )
    chances[best[PAGE], np.arange(slots)] = 1
    return chances


def _as_chances(policy: Any, slot_ids: np.ndarray) -> Mapping[Any, Any]:
    slots = len(slot_ids)
    if isinstance(policy, Mapping):
        if not all(map(np.isscalar, policy.values())) or not policy:
            return policy
        order = locate(slot_ids, np.array([*policy], object))
        if len(policy) != slots or order.min() < 0:
            raise InputError(
                f"the log has the slots {slot_ids.tolist()}, and the page names {[*policy]}"
            )
        policy = np.array([*policy.values()], object)[order]
    page = as_list(policy, "a page")
    if len(set(page)) != slots or len(page) != slots:
        raise InputError(f"the log has {slots} slots, so a page needs {slots} different items")
    return dict(zip(page, np.eye(slots), strict=True))
