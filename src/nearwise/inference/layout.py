"""The two float64 arrays that every rank-1 kernel works on.

`nodes` has a row for each item, then one for each slot. `cells` is (items, slots, CELL_FIELDS).
A node's Beta is always its prior, plus its clicks, plus the messages from its cells' non-clicks.
"""

import numpy as np

from nearwise.core.compiling import kernel

A, B, PRIOR_A, PRIOR_B, CHAIN = range(5)  # CHAIN is Gibbs sampling's current value
CLICKS, UNCLICKED, TO_ITEM, TO_SLOT = 0, 1, 2, 4  # a message takes two fields, for a and b
CELL_FIELDS = 6


def new_nodes(count: int) -> np.ndarray:
    return np.tile([1, 1, 1, 1, 0.5], (count, 1))


@kernel
def mean_of(nodes: np.ndarray, node: int) -> float:
    return nodes[node, A] / (nodes[node, A] + nodes[node, B])


@kernel
def send(
    nodes: np.ndarray, cells: np.ndarray, item: int, slot: int, side: int, a: float, b: float
) -> None:
    """Add to a cell's message on one side, and so to that node."""
    node = item if side == TO_ITEM else len(cells) + slot
    cells[item, slot, side] += a
    cells[item, slot, side + 1] += b
    nodes[node, A] += a
    nodes[node, B] += b


@kernel
def gather(nodes: np.ndarray, cells: np.ndarray) -> None:
    """Recompute every node from its prior and its cells."""
    for node in range(len(nodes)):
        nodes[node, A], nodes[node, B] = nodes[node, PRIOR_A], nodes[node, PRIOR_B]
    for item in range(cells.shape[0]):
        for slot in range(cells.shape[1]):
            for node, side in (item, TO_ITEM), (len(cells) + slot, TO_SLOT):
                nodes[node, A] += cells[item, slot, CLICKS] + cells[item, slot, side]
                nodes[node, B] += cells[item, slot, side + 1]
