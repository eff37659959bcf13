"""Mean-field variational inference for the rank-1 model.

A non-click's two latent causes keep a joint distribution: factorised, they collapse under AND.
"""

import math

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.inference.layout import (
    CLICKS,
    PRIOR_A,
    PRIOR_B,
    TO_ITEM,
    TO_SLOT,
    UNCLICKED,
    A,
    B,
    gather,
    send,
)
from nearwise.inference.special import beta_divergence, digamma_rise

TOLERANCE = 1e-3  # nats
MOST_STEPS = 1_000


@kernel
def _typical(nodes: np.ndarray, node: int) -> tuple[float, float]:
    """exp E ln u and exp E ln(1 − u)."""
    a, b = nodes[node, A], nodes[node, B]
    return math.exp(-digamma_rise(a, b)), math.exp(-digamma_rise(b, a))


@kernel
def _causes(item: tuple, slot: tuple) -> tuple[float, float, float]:
    """For a non-click: the chances that the item attracted and the slot was seen; its evidence."""
    attracted, examined = item[0] * slot[1], item[1] * slot[0]
    evidence = attracted + examined + item[1] * slot[1]
    return attracted / evidence, examined / evidence, evidence


@kernel
def freeze_miss(nodes: np.ndarray, cells: np.ndarray, item: int, slot: int) -> None:
    """An E-step on the newest non-click alone, as idTSinc makes it."""
    attracted, examined, _ = _causes(_typical(nodes, item), _typical(nodes, len(cells) + slot))
    send(nodes, cells, item, slot, TO_ITEM, attracted, 1 - attracted)
    send(nodes, cells, item, slot, TO_SLOT, examined, 1 - examined)


@kernel
def expect(nodes: np.ndarray, cells: np.ndarray) -> float:
    """The E-step: rewrite the messages. Returns the evidence lower bound at the nodes' Betas."""
    typical = [_typical(nodes, node) for node in range(len(nodes))]
    bound = 0.0
    for node in nodes:
        if node[PRIOR_A] < 1e9:  # a known chance diverges by nothing, less rounding error
            bound -= beta_divergence(node[A], node[B], node[PRIOR_A], node[PRIOR_B])
    for item in range(cells.shape[0]):
        for slot in range(cells.shape[1]):
            clicks, unclicked = cells[item, slot, CLICKS], cells[item, slot, UNCLICKED]
            u, v = typical[item], typical[len(cells) + slot]
            attracted, examined, evidence = _causes(u, v)
            if clicks + unclicked > 0:
                bound += clicks * math.log(u[0] * v[0]) + unclicked * math.log(evidence)
            for side, share in (TO_ITEM, attracted), (TO_SLOT, examined):
                cells[item, slot, side] = unclicked * share
                cells[item, slot, side + 1] = unclicked * (1 - share)
    return bound


@kernel
def alternate(nodes: np.ndarray, cells: np.ndarray, tolerance: float) -> None:
    """E and M steps from the current Betas, until the bound rises by less than `tolerance`."""
    before = -np.inf
    for _ in range(MOST_STEPS):
        bound = expect(nodes, cells)
        gather(nodes, cells)
        if bound - before < tolerance:
            break
        before = bound
