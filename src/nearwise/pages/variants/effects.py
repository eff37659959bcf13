"""A variant's log-odds, or log amount, as a constant plus effects of its choices and their pairs.

The posterior is Laplace's approximation (Hill et al. 2017), and the effects' prior variances are
learned by MacKay's rule.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import expit

from nearwise.core.compiling import kernel
from nearwise.core.streams import normal, uniform


class VariantConfig(NamedTuple):
    # First guesses, for the constant, a choice and a pair.
    deviations: tuple[float, float, float] = (3.0, 0.25, 0.07)
    guess_weight: float = 5.0  # how many well-measured effects a guess counts for
    exploration: float = 0.01  # the share of draws at the posterior's full width
    narrow: float = 0.2  # the width of the others
    hope: float = 1.5  # deviations that are added to each variant's draw
    narrow_climbing: float = 0.5  # a climb does not know the deviations, so it draws wider
    most_weights: int = 600  # pairs of parts are left out, largest first, to stay within this
    most_listed: int = 2_000  # variants; among more, the best is found by climbing
    climbs: int = 4
    refit_share: float = 0.02  # of the trials so far, which may wait for the next fit
    longest_wait: int = 200  # trials


CONFIG = VariantConfig()
Likelihood = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


class Design:
    """Which weights each variant has. A variant is a row that holds each part's choice."""

    def __init__(self, sizes: list[int]) -> None:
        # A term is (part, other part, stride, start), and selects start + stride × one + other.
        terms, kinds = [], [0]
        for part, size in enumerate(sizes):
            terms.append((part, part, 0, len(kinds)))
            kinds += [1] * size
        pairs = sorted(combinations(range(len(sizes)), 2), key=lambda p: sizes[p[0]] * sizes[p[1]])
        for one, other in pairs:
            cells = sizes[one] * sizes[other]
            if min(sizes[one], sizes[other]) > 1 and len(kinds) + cells <= CONFIG.most_weights:
                terms.append((one, other, sizes[other], len(kinds)))
                kinds += [2] * cells
        self.terms, self.kinds = np.array(terms), np.array(kinds)

    def columns(self, variants: np.ndarray) -> np.ndarray:
        one, other, stride, start = self.terms.T
        found = np.zeros((len(variants), 1 + len(start)), np.int64)
        found[:, 1:] = start + stride * variants[:, one] + variants[:, other]
        return found


class Posterior(NamedTuple):
    mean: np.ndarray
    root: np.ndarray  # the covariance is rootᵀ root
    variances: np.ndarray  # of the prior, for each kind of weight


def conversions(successes: np.ndarray, trials: np.ndarray) -> Likelihood:
    def terms(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chances = expit(odds)
        logs = successes * odds - trials * np.logaddexp(0, odds)
        return logs, successes - trials * chances, trials * chances * (1 - chances)

    return terms


def mean_amounts(sales: np.ndarray, totals: np.ndarray, noise: np.ndarray) -> Likelihood:
    """Amounts are Gamma, with `noise` as their squared coefficient of variation."""

    def terms(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ratios = totals * np.exp(-logs)
        return -(ratios + sales * logs) / noise, (ratios - sales) / noise, sales / noise

    return terms


def fit(
    design: Design, columns: np.ndarray, likelihood: Likelihood, start: Posterior | None
) -> Posterior:
    """One step from a `start` that was fitted to nearly the same counts, or else to convergence."""
    kinds, guesses = design.kinds, np.square(CONFIG.deviations)
    mean, variances = (np.zeros(len(kinds)), guesses) if start is None else (start[0], start[2])
    for _ in range(50):
        prior, used = 1 / variances[kinds], variances
        logs, slopes, bends = likelihood(mean[columns].sum(axis=1))
        gradient, curvature = _derivatives(columns, slopes, bends, prior, mean)
        root = dtrtri(dpotrf(curvature.T, lower=True, overwrite_a=True)[0], lower=True)[0]
        step = root.T @ (root @ gradient)
        gain, height = step @ gradient, logs.sum() - prior @ mean**2 / 2
        step /= max(1.0, np.abs(step).max() / 3)
        for _ in range(20 if gain > 4 else 0):  # a long step may overshoot
            ahead = mean + step
            if likelihood(ahead[columns].sum(axis=1))[0].sum() - prior @ ahead**2 / 2 > height:
                break
            step /= 2
        mean = mean + step
        measured = np.bincount(kinds, 1 - prior * np.einsum("ij,ij->j", root, root), 3)
        squares = np.bincount(kinds, mean**2, 3) + CONFIG.guess_weight * guesses
        variances = squares / (measured + CONFIG.guess_weight)
        variances[0] = guesses[0]
        if gain < (1e-3 if start is None else 10):
            break
    return Posterior(mean, root, used if start is None else variances)


def draws(posterior: Posterior, widths: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """A row of weights for each width."""
    noise = _noise(widths, len(posterior.mean), stream)
    return posterior.mean + noise @ posterior.root


@kernel
def draw_widths(count: int, exploration: float, narrow: float, stream: np.ndarray) -> np.ndarray:
    """Narrow draws lose less, and the full ones keep a bad start from lasting."""
    return np.array([1.0 if uniform(stream) < exploration else narrow for _ in range(count)])


@kernel
def _noise(widths: np.ndarray, size: int, stream: np.ndarray) -> np.ndarray:
    noise = np.empty((len(widths), size))
    for row, width in enumerate(widths):
        for at in range(size):
            noise[row, at] = width * normal(stream)
    return noise


@kernel
def _derivatives(
    columns: np.ndarray, slopes: np.ndarray, bends: np.ndarray, prior: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    gradient, curvature = np.empty(len(mean)), np.zeros((len(mean), len(mean)))
    for at in range(len(mean)):
        gradient[at], curvature[at, at] = -prior[at] * mean[at], prior[at]
    for row in range(len(columns)):
        for one in columns[row]:
            gradient[one] += slopes[row]
            for other in columns[row]:
                curvature[one, other] += bends[row]
    return gradient, curvature
