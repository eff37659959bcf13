"""Thompson sampling of whole pages: the best drawn items go in the best drawn slots."""

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.inference.layout import PRIOR_A, PRIOR_B, A, B, gather
from nearwise.inference.probit import normal_cdf
from nearwise.inference.rank_one import RankOneState, draw, observe, settle
from nearwise.pages.models.config import ITEM
from nearwise.pages.models.prior import learn_prior

OPEN = -1  # a slot that is not pinned
# The rows of a layout: each slot's item, and the open slots in the order of their items' ranks.
PAGE, ORDER = range(2)
NO_VALUES = np.empty(0)  # every click counts the same


@kernel
def keep_best(values: np.ndarray, items: np.ndarray, value: float, item: int) -> None:
    """Insert into a short list that is sorted by falling value, dropping its last."""
    at = len(values) - 1
    while at > 0 and values[at - 1] < value:
        values[at], items[at] = values[at - 1], items[at - 1]
        at -= 1
    values[at], items[at] = value, item


@kernel
def log_value(probit: float, per_click: float) -> float:
    """The logarithm of an impression's value, from its click's probit and log value."""
    return np.log(max(normal_cdf(probit), 1e-300)) + per_click


@kernel
def place(ranked: np.ndarray, examination: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """The layout that fills the open slots, most examined first, from the ranked items."""
    layout = np.empty((2, len(pinned)), np.int64)
    page = layout[PAGE]
    for slot, item in enumerate(pinned):
        page[slot], layout[ORDER, slot] = item, OPEN
    for rank, item in enumerate(ranked):
        best = OPEN
        for slot in range(len(page)):
            if page[slot] == OPEN and (best == OPEN or examination[slot] > examination[best]):
                best = slot
        if best != OPEN:
            page[best], layout[ORDER, rank] = item, best
    return layout


@kernel
def arrange(
    attraction: np.ndarray, examination: np.ndarray, offered: np.ndarray, pinned: np.ndarray
) -> np.ndarray:
    """The best layout of `offered` items, which must leave out the pinned ones."""
    values, ranked = np.full(len(pinned), -np.inf), np.zeros(len(pinned), np.int64)
    for item in range(len(attraction)):
        if offered[item] and attraction[item] > values[-1]:
            keep_best(values, ranked, attraction[item], item)
    return place(ranked, examination, pinned)


@kernel
def draw_page(
    state: RankOneState,
    exploration: float,
    horizon: float,
    offered: np.ndarray,
    pinned: np.ndarray,
    log_values: np.ndarray,
) -> np.ndarray:
    """The odds that an item is drawn fall as items crowd, or a fluke would fill every slot.

    Each slot is expected to get `horizon` times its looks so far, so the bonuses grow with them.
    """
    nodes, items, looks = state.nodes, len(state.cells), 0.0
    for item in range(items):
        looks += nodes[item, A] + nodes[item, B] - nodes[item, PRIOR_A] - nodes[item, PRIOR_B]
    crowding = max(1.0, np.count_nonzero(offered) / (ITEM.crowd * len(pinned)))
    share = exploration / (exploration + (1 - exploration) * crowding)
    chances = draw(state, share, horizon * max(looks, 0.0) / len(pinned))
    for item in range(len(log_values)):
        chances[item] *= np.exp(log_values[item])
    return arrange(chances[:items], chances[items:], offered, pinned)


@kernel
def learn_page(
    state: RankOneState, pages: np.ndarray, page: np.ndarray, clicks: np.ndarray
) -> None:
    """`pages` holds the number of pages learned so far."""
    if pages[0] % min(1 + pages[0] // 8, ITEM.prior_period) == 0:
        learn_prior(state)
    pages[0] += 1
    # Non-clicks go first: with clicks last, nothing in the same page can undo what a click taught.
    for slot in range(len(page)):
        if not clicks[slot]:
            observe(state, page[slot], slot, 0)
    settle(state)
    for slot in range(len(page)):
        if clicks[slot]:
            observe(state, page[slot], slot, 1)


@kernel
def fade(state: RankOneState, share: float) -> None:
    """Keep a share of the evidence. Each Beta moves towards its prior, so it stays proper."""
    state.cells[:] *= share
    gather(state.nodes, state.cells)
