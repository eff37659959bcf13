"""Compiled simulation loops, over the kernels that the one-step API calls.

The environment's stream gives one uniform per slot and round whatever is played, so policies meet
the same random numbers. Each loop returns the regret so far at each checkpoint.
"""

from typing import NamedTuple

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.streams import uniform
from nearwise.inference.rank_one import RankOneState
from nearwise.pages.fading import share_left
from nearwise.pages.models.kernels import OPEN, PAGE, draw_page, fade, learn_page
from nearwise.policies.rank_one import PolicyState, choose, learn


class PageEnvironmentState(NamedTuple):
    attraction: np.ndarray
    examination: np.ndarray
    cascade: bool
    drift: int  # rounds between shuffles of the attractions, or 0
    stream: np.ndarray
    clock: np.ndarray  # the rounds so far, and the best page's expected clicks


@kernel
def play_cells(
    state: PolicyState, chances: np.ndarray, stream: np.ndarray, checkpoints: np.ndarray
) -> np.ndarray:
    curve, best, regret, done = np.empty(len(checkpoints)), chances.max(), 0.0, 0
    for at, until in enumerate(checkpoints):
        for _ in range(done, until):
            row, column = choose(state)
            learn(state, row, column, int(uniform(stream) < chances[row, column]))
            regret += best - chances[row, column]
        curve[at], done = regret, until
    return curve


@kernel
def show_page(environment: PageEnvironmentState, page: np.ndarray, clicks: np.ndarray) -> float:
    """Fill in the clicks, and return the regret."""
    attraction, examination, cascade, drift, stream, clock = environment
    expected, reached, reading = 0.0, 1.0, True
    for slot in range(len(page)):
        chance = attraction[page[slot]] * examination[slot]
        clicks[slot] = uniform(stream) < chance and reading
        expected += reached * chance
        if cascade:
            reached, reading = reached * (1 - chance), reading and not clicks[slot]
    clock[0] += 1
    if drift and clock[0] % drift == 0:
        for item in range(1, len(attraction)):
            other = int(uniform(stream) * (item + 1))
            attraction[item], attraction[other] = attraction[other], attraction[item]
    return clock[1] - expected


@kernel
def play_pages(
    state: RankOneState,
    pages: np.ndarray,
    exploration: float,
    horizon: float,
    half_life: float,
    environment: PageEnvironmentState,
    checkpoints: np.ndarray,
) -> np.ndarray:
    items, slots, _ = state.cells.shape
    offered, pinned, clicks = (
        np.ones(items, np.bool_),
        np.full(slots, OPEN),
        np.zeros(slots, np.int64),
    )
    curve, regret, done, no_values = np.empty(len(checkpoints)), 0.0, 0, np.empty(0)
    for at, until in enumerate(checkpoints):
        for shown in range(done, until):
            page = draw_page(state, exploration, horizon, offered, pinned, no_values)[PAGE]
            regret += show_page(environment, page, clicks)
            share = share_left(half_life, float(shown), shown + 1.0) if half_life else 1.0
            if share < 1:
                fade(state, share)
            learn_page(state, pages, page, clicks)
        curve[at], done = regret, until
    return curve
