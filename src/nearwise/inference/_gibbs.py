"""Gibbs sampling of the rank-1 model's exact posterior: the reference for the approximations."""

import math

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.streams import beta, binomial, uniform
from nearwise.inference.layout import CHAIN, CLICKS, PRIOR_A, PRIOR_B, UNCLICKED, A, B


@kernel
def sweep(nodes: np.ndarray, cells: np.ndarray, stream: np.ndarray) -> None:
    items = len(cells)
    for item in range(items):
        _resample(nodes[item], nodes[items:], cells[item], stream)
    for slot in range(cells.shape[1]):
        _resample(nodes[items + slot], nodes[:items], cells[:, slot], stream)
    _rescale(nodes, items, stream)


@kernel
def _resample(node: np.ndarray, others: np.ndarray, cells: np.ndarray, stream: np.ndarray) -> None:
    """A non-click counts against this factor only if the other one fired: draw how many did."""
    own, a, b = node[CHAIN], node[PRIOR_A], node[PRIOR_B]
    for at in range(len(cells)):
        a += cells[at, CLICKS]
        if cells[at, UNCLICKED] > 0:
            other = others[at, CHAIN]
            unclicked = int(cells[at, UNCLICKED] + uniform(stream))  # forgetting leaves fractions
            b += binomial(stream, unclicked, other * (1 - own) / (1 - own * other))
    node[CHAIN] = min(beta(stream, a, b), 1 - 1e-16)


@kernel
def item_mean(nodes: np.ndarray, cells: np.ndarray, item: int) -> float:
    """The item's mean given the chain's slots: the fixed point of `_resample`'s expected draw."""
    a, own = nodes[item, PRIOR_A] + cells[item, :, CLICKS].sum(), nodes[item, CHAIN]
    for _ in range(20):
        b = nodes[item, PRIOR_B]
        for slot in range(cells.shape[1]):
            other = nodes[len(cells) + slot, CHAIN]
            b += cells[item, slot, UNCLICKED] * other * (1 - own) / (1 - own * other)
        own = a / (a + b)
    return own


@kernel
def _rescale(nodes: np.ndarray, items: int, stream: np.ndarray) -> None:
    """Draw c in (c·u, v/c), which the data cannot see and single-site steps barely move.

    Under flat priors its density is c^(items − slots − 1), as far as every chance stays below 1.
    """
    if nodes[:, PRIOR_A : PRIOR_B + 1].max() > 1:
        return
    low, high = math.log(nodes[items:, CHAIN].max()), -math.log(nodes[:items, CHAIN].max())
    slope, u = 2 * items - len(nodes), uniform(stream)
    if slope == 0:
        shift = low + u * (high - low)
    else:
        inward = math.log1p(u * math.expm1(-abs(slope) * (high - low))) / slope
        shift = (high if slope > 0 else low) + inward
    for node in range(len(nodes)):
        scaled = nodes[node, CHAIN] * math.exp(shift if node < items else -shift)
        nodes[node, CHAIN] = min(scaled, 1 - 1e-16)


@kernel
def summarize(nodes: np.ndarray, cells: np.ndarray, stream: np.ndarray, sweeps: int) -> None:
    """Set each node's Beta to the mean and variance of its chain."""
    mean, scatter = np.zeros(len(nodes)), np.zeros(len(nodes))
    for turn in range(-sweeps // 4, sweeps):
        sweep(nodes, cells, stream)
        for node in range(len(nodes) if turn >= 0 else 0):
            gap = nodes[node, CHAIN] - mean[node]
            mean[node] += gap / (turn + 1)
            scatter[node] += gap * (nodes[node, CHAIN] - mean[node])
    for node in range(len(nodes)):
        size = mean[node] * (1 - mean[node]) / max(scatter[node] / sweeps, 1e-32) - 1
        nodes[node, A], nodes[node, B] = mean[node] * size, (1 - mean[node]) * size
