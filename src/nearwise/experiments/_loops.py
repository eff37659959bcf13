"""Compiled simulation loops, over the kernels that the one-step API calls.

The world's stream gives one uniform per slot and round whatever is played, so that policies meet
the same random numbers. Each loop returns the regret so far at each checkpoint.
"""

import numpy as np

from nearwise._compiled import kernel
from nearwise.inference._random import uniform
from nearwise.policies._pages import OPEN, draw_page, learn_page
from nearwise.policies._rank_one import choose, learn


@kernel
def play_cells(
    state: tuple, chances: np.ndarray, world: np.ndarray, checkpoints: np.ndarray
) -> np.ndarray:
    control, nodes, cells, stream = state
    curve, best, regret, done = np.empty(len(checkpoints)), chances.max(), 0.0, 0
    for at, until in enumerate(checkpoints):
        for _ in range(done, until):
            row, column = choose(control, nodes, cells, stream)
            learn(control, nodes, cells, row, column, int(uniform(world) < chances[row, column]))
            regret += best - chances[row, column]
        curve[at], done = regret, until
    return curve


@kernel
def play_pages(
    state: tuple,
    exploration: float,
    attraction: np.ndarray,
    examination: np.ndarray,
    world: np.ndarray,
    checkpoints: np.ndarray,
) -> np.ndarray:
    control, nodes, cells, stream = state
    slots = len(examination)
    offered, pinned = np.ones(len(attraction), np.bool_), np.full(slots, OPEN)
    best = (np.sort(attraction)[-slots:] * np.sort(examination)).sum()
    curve, regret, done, clicks = np.empty(len(checkpoints)), 0.0, 0, np.zeros(slots, np.int64)
    for at, until in enumerate(checkpoints):
        for _ in range(done, until):
            page = draw_page(control, nodes, cells, stream, exploration, offered, pinned)
            regret += best
            for slot in range(slots):
                chance = attraction[page[slot]] * examination[slot]
                clicks[slot] = uniform(world) < chance
                regret -= chance
            learn_page(control, nodes, cells, page, clicks)
        curve[at], done = regret, until
    return curve
