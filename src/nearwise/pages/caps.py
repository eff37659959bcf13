"""Pages that keep to caps, whichever model draws them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearwise.catalog.rules.applying import ItemRules
from nearwise.core.errors import InputError
from nearwise.pages.models.kernels import OPEN, ORDER, PAGE
from nearwise.pages.state import PageFilter, PageState, Visitor
from nearwise.ranking.caps import Cap, Tally

MOST_LEFT_OUT = 5
Draw = Callable[[np.ndarray, np.ndarray, int], Any]  # offered, pinned, count → so many layouts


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
        return [layout[PAGE] for layout in choose(allowed, visitor, count, repeat, rules.boosts)]

    def draw(offered: np.ndarray, pinned: np.ndarray, size: int) -> Any:
        return choose((offered, pinned), visitor, size, repeat, rules.boosts)

    pages = capped_pages(draw, rules.caps, *allowed, count)
    if OPEN in pages:
        raise InputError(f"at_most leaves too few items to fill {len(state.slots)} slots")
    return pages


def capped_pages(
    draw: Draw, caps: Sequence[Cap], offered: np.ndarray, pinned: np.ndarray, count: int
) -> np.ndarray:
    """A slot that nothing may fill stays OPEN.

    Under several caps, one item can shut out all that would fill the page. It is then left out.
    """
    pages = tried = _filled_from_the_top(draw, caps, offered, pinned, count)
    for _ in range(MOST_LEFT_OUT if len(caps) > 1 else 0):
        if len(full := tried[(tried != OPEN).all(axis=1)]):
            return np.resize(full, pages.shape)
        if not (chosen := tried[0, tried[0] != pinned].tolist()):
            break
        blocker = min(chosen, key=lambda item: np.sum(offered & Tally(caps, [item]).room()))
        offered = offered & (np.arange(len(offered)) != blocker)
        tried = _filled_from_the_top(draw, caps, offered, pinned, 1)
    return pages


def _filled_from_the_top(
    draw: Draw, caps: Sequence[Cap], offered: np.ndarray, pinned: np.ndarray, count: int
) -> np.ndarray:
    """What a drawn page has room for moves up and is pinned, and the rest is drawn again."""
    held, open_slots = pinned[pinned != OPEN].tolist(), np.flatnonzero(pinned == OPEN)
    offered = offered & Tally(caps, held).room()
    offered[held] = False
    if np.count_nonzero(offered) >= len(open_slots) > 0:
        layouts = np.asarray(draw(offered, pinned, count))
        orders = layouts[:, ORDER, : len(open_slots)]
        rankings = np.take_along_axis(layouts[:, PAGE], orders, axis=1).tolist()
    else:  # too few to draw from, so they take turns
        rest, orders = np.flatnonzero(offered), np.tile(open_slots, (count, 1))
        rankings = [np.roll(rest, turn)[: len(open_slots)].tolist() for turn in range(count)]
    pages, unfinished = np.tile(pinned, (count, 1)), defaultdict(list)
    for row, ranked in enumerate(rankings):
        kept = [*filter(Tally(caps, held).admits, ranked)]
        pages[row, orders[row, : len(kept)]] = kept
        if len(kept) < len(ranked):
            unfinished[pages[row].tobytes()].append(row)
    for rows in unfinished.values():
        pages[rows] = _filled_from_the_top(draw, caps, offered, pages[rows[0]], len(rows))
    return pages
