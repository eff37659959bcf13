"""Rank1Elim (Katariya, Kveton, Szepesvári, Vernade and Wen 2017), one round at a time.

A repetition plays every surviving row with one random column, then every surviving column with one
random row. `nodes` holds the rows, then the columns.
"""

import math
from typing import Any

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.streams import uniform

REPLACEMENT, TOTAL = 0, 1  # fields of `nodes`
PROGRESS = np.dtype(
    [(name, np.int64) for name in ("rounds", "horizon", "stage", "repetitions", "turn", "partner")]
)


def start(progress: Any, nodes: np.ndarray, horizon: int) -> None:
    progress["horizon"], progress["partner"] = horizon, -1
    nodes[:, REPLACEMENT], nodes[:, TOTAL] = np.arange(len(nodes)), 0


@kernel
def next_cell(progress: Any, nodes: np.ndarray, rows: int, stream: np.ndarray) -> tuple:
    turn = progress["turn"]
    if progress["partner"] < 0:
        first, count = (rows, len(nodes) - rows) if turn < rows else (0, rows)
        progress["partner"] = nodes[first + int(uniform(stream) * count), REPLACEMENT]
    return min(turn, progress["partner"]), max(turn, progress["partner"]) - rows


@kernel
def record(progress: Any, nodes: np.ndarray, rows: int, row: int, column: int, reward: int) -> None:
    """A cell that was not asked for would bias the means, so it is ignored."""
    turn, partner = progress["turn"], progress["partner"]
    if (row, rows + column) != (min(turn, partner), max(turn, partner)):
        return
    nodes[turn, TOTAL] += reward
    while True:
        turn = (turn + 1) % len(nodes)
        if turn in (0, rows):
            progress["partner"] = -1
        if turn == 0:
            _end_repetition(progress, nodes, rows)
        if nodes[turn, REPLACEMENT] == turn:
            break
    progress["turn"] = turn


@kernel
def _end_repetition(progress: Any, nodes: np.ndarray, rows: int) -> None:
    progress["repetitions"] += 1
    logarithm = math.log(progress["horizon"])
    budget = math.ceil(4 * 4.0 ** progress["stage"] * logarithm)
    if progress["repetitions"] < budget:
        return
    progress["stage"] += 1
    margin = 2 * math.sqrt(logarithm * budget)  # between totals
    for first, end in (0, rows), (rows, len(nodes)):
        best = int(nodes[first, REPLACEMENT])
        for node in range(first, end):
            if nodes[node, REPLACEMENT] == node and nodes[node, TOTAL] > nodes[best, TOTAL]:
                best = node
        for node in range(first, end):
            if nodes[int(nodes[node, REPLACEMENT]), TOTAL] + margin <= nodes[best, TOTAL]:
                nodes[node, REPLACEMENT] = best
