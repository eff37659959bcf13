"""Rank1Elim (Katariya, Kveton, Szepesvári, Vernade and Wen 2017), one round at a time.

A repetition plays every surviving row with one random column, then every surviving column with one
random row. `nodes` holds the rows, then the columns.
"""

import math

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.streams import uniform

REPLACEMENT, TOTAL = 0, 1  # fields of `nodes`
HORIZON, STAGE, REPETITIONS, TURN, PARTNER = range(5, 10)  # fields of `control`


def start(control: np.ndarray, nodes: np.ndarray, horizon: int) -> None:
    control[HORIZON], control[PARTNER] = horizon, -1
    nodes[:, REPLACEMENT], nodes[:, TOTAL] = np.arange(len(nodes)), 0


@kernel
def next_cell(control: np.ndarray, nodes: np.ndarray, rows: int, stream: np.ndarray) -> tuple:
    turn = control[TURN]
    if control[PARTNER] < 0:
        first, count = (rows, len(nodes) - rows) if turn < rows else (0, rows)
        control[PARTNER] = nodes[first + int(uniform(stream) * count), REPLACEMENT]
    return min(turn, control[PARTNER]), max(turn, control[PARTNER]) - rows


@kernel
def record(
    control: np.ndarray, nodes: np.ndarray, rows: int, row: int, column: int, reward: int
) -> None:
    """A cell that was not asked for would bias the means, so it is ignored."""
    turn, partner = control[TURN], control[PARTNER]
    if (row, rows + column) != (min(turn, partner), max(turn, partner)):
        return
    nodes[turn, TOTAL] += reward
    while True:
        turn = (turn + 1) % len(nodes)
        if turn in (0, rows):
            control[PARTNER] = -1
        if turn == 0:
            _end_repetition(control, nodes, rows)
        if nodes[turn, REPLACEMENT] == turn:
            break
    control[TURN] = turn


@kernel
def _end_repetition(control: np.ndarray, nodes: np.ndarray, rows: int) -> None:
    control[REPETITIONS] += 1
    logarithm = math.log(control[HORIZON])
    budget = math.ceil(4 * 4.0 ** control[STAGE] * logarithm)
    if control[REPETITIONS] < budget:
        return
    control[STAGE] += 1
    margin = 2 * math.sqrt(logarithm * budget)  # between totals
    for first, end in (0, rows), (rows, len(nodes)):
        best = int(nodes[first, REPLACEMENT])
        for node in range(first, end):
            if nodes[node, REPLACEMENT] == node and nodes[node, TOTAL] > nodes[best, TOTAL]:
                best = node
        for node in range(first, end):
            if nodes[int(nodes[node, REPLACEMENT]), TOTAL] + margin <= nodes[best, TOTAL]:
                nodes[node, REPLACEMENT] = best
