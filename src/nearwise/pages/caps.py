"""Pages that keep to caps, whichever model draws them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearwise.catalog.rules.applying import ItemRules
from nearwise.core.errors import InputError
from nearwise.pages.models.kernels import OPEN
from nearwise.pages.state import PageFilter, PageState, Visitor
from nearwise.ranking.caps import Cap, Tally

Draw = Callable[[np.ndarray, np.ndarray, int], Any]  # offered, pinned, count → so many pages


def full_pages(
    state: PageState,
    rules: ItemRules,
    allowed: PageFilter,
    visitor: Visitor,
    count: int,
    repeat: bool,
    explores: bool = True,
) -> Any:
    """For a caller who needs every slot filled. `allowed` has the rules' filter in it already."""
    choose = state.draw if explores else state.best
    if not rules.caps:
        return choose(allowed, visitor, count, repeat, rules.boosts)

    def draw(offered: np.ndarray, pinned: np.ndarray, size: int) -> Any:
        return choose((offered, pinned), visitor, size, repeat, rules.boosts)

    pages = capped_pages(draw, rules.caps, slots_in_order(state), *allowed, count)
    if OPEN in pages:
        raise InputError(f"at_most leaves too few items to fill {len(state.slots)} slots")
    return pages


def slots_in_order(state: PageState) -> list[int]:
    """The most examined first. Models put their best items there, so click rates tell the order."""
    if state.settings.examination is not None:
        return np.argsort(np.negative(state.settings.examination), kind="stable").tolist()
    counts = state.model.counts()[1].sum(axis=0)
    if state.personal is not None:
        counts = counts + state.personal.counts()[1].sum(axis=0)
    return np.argsort(-counts[:, 0] / (counts.sum(axis=1) + 1), kind="stable").tolist()


def capped_pages(
    draw: Draw,
    caps: Sequence[Cap],
    slots: Sequence[int],
    offered: np.ndarray,
    pinned: np.ndarray,
    count: int,
) -> np.ndarray:
    """`slots` is in order, the most examined first. A slot that nothing may fill stays OPEN.

    What a drawn page has room for moves up and is pinned, and the rest is drawn again.
    """
    held, open_slots = pinned[pinned != OPEN].tolist(), [at for at in slots if pinned[at] == OPEN]
    offered = offered & Tally(caps, held).room()
    offered[held] = False
    if np.count_nonzero(offered) >= len(open_slots):
        rankings = np.asarray(draw(offered, pinned, count))[:, open_slots].tolist()
    else:  # too few to draw from, so they take turns
        rest = np.flatnonzero(offered)
        rankings = [np.roll(rest, turn).tolist() for turn in range(count)]
    pages, unfinished = np.tile(pinned, (count, 1)), defaultdict(list)
    for row, ranked in enumerate(rankings):
        kept = (*filter(Tally(caps, held).admits, ranked),)
        pages[row, open_slots[: len(kept)]] = kept
        if len(kept) < len(ranked):
            unfinished[kept].append(row)
    for rows in unfinished.values():
        pages[rows] = capped_pages(draw, caps, slots, offered, pages[rows[0]], len(rows))
    return pages
