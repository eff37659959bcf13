"""Expectation propagation for the rank-1 model (Minka 2001), with a cell's non-clicks tied."""

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.inference.layout import TO_ITEM, TO_SLOT, UNCLICKED, A, B, send
from nearwise.inference.special import digamma_rise, trigamma

MOST_CHANGE = 0.3  # of a Beta's parameters, in one revisit
REVISITS = 4


@kernel
def project_moments(a: float, b: float, w: float) -> tuple[float, float]:
    """What to add to (a, b) to match the mean and variance of w·Beta(a+1, b) + (1−w)·Beta(a, b+1).

    Increments avoid the cancellation that ruins the textbook form at large counts.
    """
    size = a + b + 1
    spread = w * (1 - w) * size / ((a + w) * (b + (1 - w)))
    lost = (size + 1) * spread / (1 + spread) / size
    return w - (a + w) * lost, (1 - w) - (b + (1 - w)) * lost


@kernel
def project_kl(a: float, b: float, w: float) -> tuple[float, float]:
    """The same, matching E ln u and E ln(1 − u), by Newton's method."""
    to_a, to_b = project_moments(a, b, w)
    for _ in range(30):
        shared = digamma_rise(a + b + 1, to_a + to_b - 1)
        miss_a = digamma_rise(a, to_a) - shared - w / a
        miss_b = digamma_rise(b, to_b) - shared - (1 - w) / b
        p, q, r = trigamma(a + to_a), trigamma(b + to_b), trigamma(a + b + to_a + to_b)
        determinant = p * q - r * (p + q)
        if determinant <= 1e-13 * p * q:  # so many counts that the two projections agree
            break
        step_a = ((q - r) * miss_a + r * miss_b) / determinant
        step_b = (r * miss_a + (p - r) * miss_b) / determinant
        share = 1 / max(1.0, 2 * step_a / (a + to_a), 2 * step_b / (b + to_b))  # stay positive
        to_a, to_b = to_a - share * step_a, to_b - share * step_b
        if abs(step_a) + abs(step_b) < 1e-6:
            break
    return to_a, to_b


@kernel
def miss_message(a: float, b: float, other_a: float, other_b: float, by_kl: bool) -> tuple:
    """What one non-click says about a Beta(a, b) factor, given the other factor's Beta."""
    w = a * other_b / (a * other_b + b * (other_a + other_b))  # the chance that this one fired
    return project_kl(a, b, w) if by_kl else project_moments(a, b, w)


@kernel
def filter_miss(nodes: np.ndarray, cells: np.ndarray, item: int, slot: int, by_kl: bool) -> None:
    """Assumed-density filtering: one projection, never revised."""
    a, b = nodes[item, A], nodes[item, B]
    c, d = nodes[len(cells) + slot, A], nodes[len(cells) + slot, B]
    send(nodes, cells, item, slot, TO_ITEM, *miss_message(a, b, c, d, by_kl))
    send(nodes, cells, item, slot, TO_SLOT, *miss_message(c, d, a, b, by_kl))


@kernel
def revisit(
    nodes: np.ndarray, cells: np.ndarray, item: int, slot: int, by_kl: bool, damping: float
) -> None:
    """Take out one of the cell's non-clicks, project it again, and move all of them that way."""
    unclicked, node = cells[item, slot, UNCLICKED], len(cells) + slot
    sent_a, sent_b = cells[item, slot, TO_ITEM], cells[item, slot, TO_ITEM + 1]
    sent_c, sent_d = cells[item, slot, TO_SLOT], cells[item, slot, TO_SLOT + 1]
    one = 1 / max(unclicked, 1.0)  # forgetting can leave less than one non-click
    a, b = nodes[item, A] - one * sent_a, nodes[item, B] - one * sent_b
    c, d = nodes[node, A] - one * sent_c, nodes[node, B] - one * sent_d
    if min(a, b, c, d) <= 0:
        return
    to_a, to_b = miss_message(a, b, c, d, by_kl)
    to_c, to_d = miss_message(c, d, a, b, by_kl)
    to_a, to_b = unclicked * to_a - sent_a, unclicked * to_b - sent_b
    to_c, to_d = unclicked * to_c - sent_c, unclicked * to_d - sent_d
    change = max(
        abs(to_a) / nodes[item, A],
        abs(to_b) / nodes[item, B],
        abs(to_c) / nodes[node, A],
        abs(to_d) / nodes[node, B],
    )
    step = min(damping, MOST_CHANGE / (change + 1e-300))
    send(nodes, cells, item, slot, TO_ITEM, step * to_a, step * to_b)
    send(nodes, cells, item, slot, TO_SLOT, step * to_c, step * to_d)


@kernel
def revisit_some(nodes: np.ndarray, cells: np.ndarray, cursor: int, count: int, by_kl: bool) -> int:
    """Revisit the next `count` cells that have non-clicks, in rotation. Returns the new cursor."""
    items, slots, _ = cells.shape
    for _ in range(items * slots):
        cursor = cursor + 1 if cursor + 1 < items * slots else 0
        item, slot = divmod(cursor, slots)
        if cells[item, slot, UNCLICKED] > 0:
            revisit(nodes, cells, item, slot, by_kl, 0.5)
            count -= 1
            if count == 0:
                break
    return cursor
