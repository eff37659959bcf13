"""How the rank-1 baselines choose a cell. They keep their state in `inference.layout`'s arrays."""

import math

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.streams import beta, uniform
from nearwise.inference.layout import CLICKS, UNCLICKED
from nearwise.inference.special import bernoulli_divergence

Cell = tuple[int, int]
LEADS = 2  # the field of `cells` in which UTS counts the rounds that a cell has led


@kernel
def _draw(cells: np.ndarray, row: int, column: int, stream: np.ndarray) -> float:
    return beta(stream, 1 + cells[row, column, CLICKS], 1 + cells[row, column, UNCLICKED])


@kernel
def thompson_cell(cells: np.ndarray, stream: np.ndarray, row: int, column: int) -> Cell:
    """The best draw among the cells of this row and this column, or of all if they are −1."""
    best, top = (0, 0), -1.0
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            if row < 0 or i == row or j == column:
                value = _draw(cells, i, j, stream)
                if value > top:
                    best, top = (i, j), value
    return best


@kernel
def unimodal_cell(cells: np.ndarray, stream: np.ndarray) -> Cell:
    row, column, top, ties = 0, 0, -1.0, 0
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            plays = cells[i, j, CLICKS] + cells[i, j, UNCLICKED]
            if plays == 0:
                return i, j
            mean = cells[i, j, CLICKS] / plays
            if mean >= top:
                ties = ties + 1 if mean == top else 1
                if ties == 1 or uniform(stream) * ties < 1:
                    row, column, top = i, j, mean
    cells[row, column, LEADS] += 1
    if cells[row, column, LEADS] % 2 == 0:
        return row, column
    return thompson_cell(cells, stream, row, column)


@kernel
def kl_ucb_cell(cells: np.ndarray, rounds: int) -> Cell:
    """The cell with the largest q such that plays · kl(mean, q) ≤ ln t."""
    best, top = (0, 0), -1.0
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            plays = cells[i, j, CLICKS] + cells[i, j, UNCLICKED]
            if plays == 0:
                return i, j
            mean, budget = cells[i, j, CLICKS] / plays, math.log(rounds + 1) / plays
            if mean > top or bernoulli_divergence(mean, top) < budget:  # else it cannot win
                low, high = mean, 1.0
                for _ in range(24):
                    middle = (low + high) / 2
                    fits = bernoulli_divergence(mean, middle) <= budget
                    low, high = (middle, high) if fits else (low, middle)
                if low > top:
                    best, top = (i, j), low
    return best
