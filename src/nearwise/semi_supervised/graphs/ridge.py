"""The k × k system (penalty + UᵀCU) α = UᵀCy, with the penalty chosen by leaving labels out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from nearwise.core.compiling import slices
from nearwise.semi_supervised.base.labels import LabelSet

Design = Callable[[Any], np.ndarray]  # the rows of U for some of the labels
MOST_LEFT_OUT = 2_000
FEWEST_PER_CLASS = 3  # with fewer, leaving one out says more about its absence than about the fit
SHARPNESS = 3.0  # for scores of unit size, until labels say otherwise


class RidgeFit(NamedTuple):
    coefficients: np.ndarray  # (k, outputs), for targets less their mean
    left_out: np.ndarray  # scores for some labelled rows, each from the other labels
    targets: np.ndarray  # of those rows


def solve(design: Design, labels: LabelSet, penalties: Sequence[np.ndarray]) -> RidgeFit:
    """The first penalty is kept unless another beats it by a standard error."""
    mean, size = labels.mean(), len(penalties[0])
    gram, moments = np.zeros((size, size)), np.zeros((size, len(mean)))
    for some in slices(len(labels.rows), 8_192):
        part = labels.take(some)
        roots = np.sqrt(part.weights)[:, None]
        rows = design(some) * roots
        gram += rows.T @ rows
        moments += rows.T @ (roots * (part.targets() - mean))
    rows, targets, weights = _testable(design, labels)
    fits, errors = [], []
    for penalty in penalties if len(rows) > 1 else penalties[:1]:
        root = scipy.linalg.cholesky(gram + np.diag(penalty), lower=True, check_finite=False)
        coefficients = scipy.linalg.cho_solve((root, True), moments, check_finite=False)
        whitened = scipy.linalg.solve_triangular(root, rows.T, lower=True, check_finite=False)
        leverage = weights * np.square(whitened).sum(axis=0)
        residuals = (targets - mean - rows @ coefficients) / (1 - leverage).clip(1e-9)[:, None]
        fits.append(RidgeFit(coefficients, targets - mean - residuals, targets))
        errors.append(weights * np.square(residuals).sum(axis=1))
    gains = [errors[0] - error for error in errors[1:]]
    return fits[np.argmax([0, *(gain.mean() - gain.std() / len(gain) ** 0.5 for gain in gains)])]


def sharpness(scores: np.ndarray, targets: np.ndarray, typical: np.ndarray) -> float:
    """The multiplier that makes softmax(scores) fit the targets, under a log-normal prior.

    `typical` are scores of ordinary rows, whose size centres that prior.
    """
    usual = SHARPNESS / max(float(np.sqrt(np.square(typical).sum(axis=1).mean())), 1e-9)

    def loss(shift: float) -> float:
        return 2 * shift**2 - np.sum(targets * log_softmax(usual * np.exp(shift) * scores, axis=1))

    return usual * float(np.exp(minimize_scalar(loss, bounds=(-6, 4)).x)) if len(scores) else usual


def _testable(design: Design, labels: LabelSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, targets and weights to leave out. Copies leave together, as their weighted mean."""
    firsts, group_of = labels.groups()
    able = np.arange(len(firsts))
    if labels.classes:
        classes = labels.values[firsts]
        able = np.flatnonzero(np.bincount(classes)[classes] >= FEWEST_PER_CLASS)
    able = able[:: len(able) // MOST_LEFT_OUT + 1]
    members = np.flatnonzero(np.isin(group_of, able))
    part, places = labels.take(members), np.searchsorted(able, group_of[members])
    weights = np.bincount(places, part.weights)
    means = sp.csr_array(
        (part.weights / weights[places], (places, np.arange(len(members)))),
        (len(able), len(members)),
    )
    return means @ design(members), means @ part.targets(), weights
