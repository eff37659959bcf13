"""Clicks on a catalogue: attraction is Φ(f), with f = level + xᵀθ + e, θ ~ N(0, I), e ~ N(0, τ²).

A Laplace approximation that needs only the counts. Each item adds one term to θ's Gaussian
posterior, so an item is refreshed by taking its old term out and putting the new one in.
"""

import math
from typing import NamedTuple

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.vectors import dot
from nearwise.inference.layout import CLICKS, UNCLICKED

OWN_VARIANCE = 0.1  # τ²
MOST_STEP, MOST_SCORE = 0.5, 7.0
SCORE, WEIGHT, NATURAL, CHANCE = range(4)  # fields of `terms`: f, h, b, and Φ(f) when last added
SLOT_CLICKS, EXPOSURE, KNOWN = range(3)  # rows of `slots`


class ProbitState(NamedTuple):
    """Rows are the items that have been shown, in the order of their first showing."""

    features: np.ndarray  # (rows, rank)
    levels: np.ndarray  # (rows,)
    counts: np.ndarray  # (rows, slots, 2)
    terms: np.ndarray  # (rows, 4)
    slots: np.ndarray  # (3, slots); a known chance of 0 means unknown
    precision: np.ndarray  # (rank, rank)
    natural: np.ndarray  # (rank,) precision · mean
    mean: np.ndarray  # (rank,)
    root: np.ndarray  # (rank, rank) the precision's lower Cholesky factor


@kernel
def normal_cdf(score: float) -> float:
    return 0.5 * math.erfc(-score / math.sqrt(2))


@kernel
def examination(slots: np.ndarray) -> np.ndarray:
    """Each slot's chance, relative to the best."""
    if slots[KNOWN, 0] > 0:
        return slots[KNOWN].copy()
    rates = (1 + slots[SLOT_CLICKS]) / (1 + slots[EXPOSURE])
    return rates / rates.max()


@kernel
def shrinkage(terms: np.ndarray, row: int) -> float:
    """Given θ, f is N(level + k (xᵀθ + τ² b), τ² k). This is k."""
    return 1 / (1 + OWN_VARIANCE * terms[row, WEIGHT])


@kernel
def count(state: ProbitState, row: int, slot: int, click: int) -> None:
    state.counts[row, slot, CLICKS if click else UNCLICKED] += 1
    state.slots[SLOT_CLICKS, slot] += click
    state.slots[EXPOSURE, slot] += state.terms[row, CHANCE]


@kernel
def refresh(state: ProbitState, rows: np.ndarray) -> float:
    """A Fisher-scoring step on these items, then on θ. Returns the largest move of any f."""
    features, levels, counts, terms, slots, precision, natural, mean, _ = state
    seen, moved = examination(slots), 0.0
    for row in rows:
        x, k = features[row], shrinkage(terms, row)
        old_weight, old_pull = k * terms[row, WEIGHT], k * terms[row, NATURAL]
        target = levels[row] + k * (dot(x, mean) + OWN_VARIANCE * terms[row, NATURAL])
        step = min(max(target - terms[row, SCORE], -MOST_STEP), MOST_STEP)
        score = min(max(terms[row, SCORE] + step, -MOST_SCORE), MOST_SCORE)
        moved = max(moved, abs(score - terms[row, SCORE]))

        chance, density = normal_cdf(score), math.exp(-(score**2) / 2) / math.sqrt(2 * math.pi)
        slope = weight = 0.0
        for slot in range(len(seen)):
            clicks, unclicked = counts[row, slot, CLICKS], counts[row, slot, UNCLICKED]
            odds = seen[slot] / (1 - seen[slot] * chance)
            slope += density * (clicks / chance - unclicked * odds)
            weight += density**2 / chance * (clicks + unclicked) * odds
            slots[EXPOSURE, slot] += (clicks + unclicked) * (chance - terms[row, CHANCE])
        terms[row, SCORE], terms[row, WEIGHT], terms[row, CHANCE] = score, weight, chance
        terms[row, NATURAL] = weight * (score - levels[row]) + slope

        k = shrinkage(terms, row)
        for i in range(len(x)):
            natural[i] += (k * terms[row, NATURAL] - old_pull) * x[i]
            scale, line = (k * weight - old_weight) * x[i], precision[i]
            for j in range(len(x)):
                line[j] += scale * x[j]
    _solve(state)
    return moved


@kernel
def _solve(state: ProbitState) -> None:
    root, mean = state.root, state.mean
    for i in range(len(root)):
        for j in range(i + 1):
            rest = state.precision[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            root[i, j] = math.sqrt(rest) if i == j else rest / root[j, j]
        mean[i] = (state.natural[i] - dot(root[i, :i], mean[:i])) / root[i, i]
    back_substitute(root, mean)


@kernel
def back_substitute(root: np.ndarray, vector: np.ndarray) -> None:
    """vector ← root⁻ᵀ vector. Applied to standard normals, it gives a draw around the mean."""
    for i in range(len(root) - 1, -1, -1):
        vector[i] /= root[i, i]
        for j in range(i):
            vector[j] -= root[i, j] * vector[i]


def recount(state: ProbitState) -> None:
    """Bring the slots' sums in line after the counts were changed from outside."""
    state.slots[SLOT_CLICKS] = state.counts[..., CLICKS].sum(axis=0)
    state.slots[EXPOSURE] = state.terms[:, CHANCE] @ state.counts.sum(axis=2)


def converge(state: ProbitState, rows: int) -> None:
    recount(state)
    everything = np.arange(rows)
    for step in range(500):
        if refresh(state, everything) < 1e-5 and step:  # the first step has not seen new counts
            break


def variances(
    state: ProbitState, features: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of f for these items (row −1: never shown), of f with the slots' log chances, and of those.

    They come from the joint curvature of θ and the slots: taken apart, intervals are too narrow.
    """
    seen, terms = examination(state.slots), state.terms
    chances = terms[:, CHANCE, None] * seen
    information = state.counts.sum(axis=2) * chances / (1 - chances)  # about a cell's log chance
    slope = (
        np.exp(-(terms[:, SCORE] ** 2) / 2) / math.sqrt(2 * math.pi) / terms[:, CHANCE].clip(1e-300)
    )
    free = (np.arange(len(seen)) != seen.argmax()) & (state.slots[KNOWN] == 0)
    coupling = slope[:, None] * information[:, free]
    k = 1 / (1 + OWN_VARIANCE * terms[:, WEIGHT])
    cross = state.features.T @ (k[:, None] * coupling)
    own = np.diag(1 + information[:, free].sum(axis=0)) - OWN_VARIANCE * (coupling.T * k) @ coupling
    covariance = np.linalg.inv(np.block([[state.precision, cross], [cross.T, own]]))

    shown = rows >= 0
    k = np.where(shown, k[rows], 1)
    gradient = k[:, None] * np.c_[features, -OWN_VARIANCE * coupling[rows] * shown[:, None]]
    rank, along = len(state.mean), gradient @ covariance
    between, slots = np.zeros((len(rows), len(seen))), np.zeros((len(seen), len(seen)))
    between[:, free], slots[np.ix_(free, free)] = along[:, rank:], covariance[rank:, rank:]
    return OWN_VARIANCE * k + np.sum(along * gradient, axis=1), between, slots
