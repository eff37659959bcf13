"""What to expect of an item before it is shown, learned from the items that have been."""

import math

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.inference.layout import (
    CHAIN,
    CLICKS,
    PRIOR_A,
    PRIOR_B,
    TO_ITEM,
    UNCLICKED,
    A,
    B,
    mean_of,
)
from nearwise.inference.rank_one import EP, GIBBS, RankOneState, converge, first_guess
from nearwise.inference.special import log_beta
from nearwise.pages.models.config import ITEM


@kernel
def learn_prior(state: RankOneState) -> None:
    """Fit the items' prior to the counts, and put it in place of the one that they had."""
    nodes, cells = state.nodes, state.cells
    clicks, unclicked = _evidence(state)
    a, b = _fit(clicks, unclicked)
    odds = math.log(ITEM.stray_share) + log_beta(a, b) - log_beta(ITEM.stray_a, ITEM.stray_b)
    for item in range(len(cells)):
        stray, hit, skipped = ITEM.stray_share, clicks[item], unclicked[item]
        if hit + skipped > 0:
            against = log_beta(a + hit, b + skipped) - log_beta(
                ITEM.stray_a + hit, ITEM.stray_b + skipped
            )
            stray = 1 / (1 + math.exp(against - odds))
        own_a, own_b = a + stray * (ITEM.stray_a - a), b + stray * (ITEM.stray_b - b)
        new_a, new_b = own_a + hit, own_b
        for slot in range(cells.shape[1]):
            new_a += cells[item, slot, TO_ITEM]
            new_b += cells[item, slot, TO_ITEM + 1]
        # Messages can be negative. Where they all but cancel the new prior, the old one stays.
        if new_a > own_a / 4 and new_b > own_b / 4:
            nodes[item, PRIOR_A], nodes[item, PRIOR_B] = own_a, own_b
            nodes[item, A], nodes[item, B] = new_a, new_b


def converge_with_prior(state: RankOneState) -> None:
    """Fit the prior and the posterior afresh, from the counts alone."""
    rough = state._replace(method=EP)
    state.nodes[: len(state.cells), PRIOR_A : PRIOR_B + 1] = 1
    first_guess(state.nodes, state.cells)
    learn_prior(rough)
    converge(rough, 1e-3)
    learn_prior(rough)
    converge(state, 1e-6)


@kernel
def _evidence(state: RankOneState) -> tuple[np.ndarray, np.ndarray]:
    """Each item's clicks, and about how often it was examined without one."""
    nodes, cells = state.nodes, state.cells
    items, slots, _ = cells.shape
    seen, best = np.empty(slots), 0.0
    for slot in range(slots):
        node = items + slot
        seen[slot] = nodes[node, CHAIN] if state.method == GIBBS else mean_of(nodes, node)
        best = max(best, seen[slot])
    are_known = nodes[items, PRIOR_A] + nodes[items, PRIOR_B] > 2
    lift = 1.0 if are_known else max(1.0, ITEM.best_slot / best)
    clicks, unclicked = np.zeros(items), np.zeros(items)
    for item in range(items):
        looks = 0.0
        for slot in range(slots):
            clicks[item] += cells[item, slot, CLICKS]
            looks += (cells[item, slot, CLICKS] + cells[item, slot, UNCLICKED]) * seen[slot] * lift
        unclicked[item] = max(looks - clicks[item], 0.0)
    return clicks, unclicked


@kernel
def _fit(clicks: np.ndarray, unclicked: np.ndarray) -> tuple[float, float]:
    """A Beta whose mean and log shape are averages over ITEM.shapes, weighted by their evidence."""
    best, total, mean, log_shape = -np.inf, 0.0, 0.0, 0.0
    for shape in ITEM.shapes:
        centre = _centre(clicks, unclicked, shape)
        a, b = _beta_of(centre, shape)
        evidence, empty = -(math.log(shape) ** 2) / 2, log_beta(a, b)
        for item in range(len(clicks)):
            if clicks[item] + unclicked[item] > 0:
                evidence += log_beta(a + clicks[item], b + unclicked[item]) - empty
        kept, weight = math.exp(min(best - evidence, 0.0)), math.exp(min(evidence - best, 0.0))
        total, best = total * kept + weight, max(best, evidence)
        mean = mean * kept + weight * centre
        log_shape = log_shape * kept + weight * math.log(shape)
    return _beta_of(mean / total, math.exp(log_shape / total))


@kernel
def _centre(clicks: np.ndarray, unclicked: np.ndarray, shape: float) -> float:
    """The items' mean. No item counts for more than one, however often it was shown."""
    mean = (clicks.sum() + 0.5) / (clicks.sum() + unclicked.sum() + 1)
    for _ in range(4):
        size = shape / max(min(mean, 1 - mean), 1e-15)
        hits, looks = 0.5 / (size + 1), 1 / (size + 1)
        for item in range(len(clicks)):
            weight = 1 / (size + clicks[item] + unclicked[item])
            hits += weight * clicks[item]
            looks += weight * (clicks[item] + unclicked[item])
        mean = hits / looks
    return mean


@kernel
def _beta_of(mean: float, shape: float) -> tuple[float, float]:
    mean = min(max(mean, 1e-15), 1 - 1e-15)
    size = shape / min(mean, 1 - mean)
    return mean * size, (1 - mean) * size
