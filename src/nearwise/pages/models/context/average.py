"""Items' attraction for the average visitor, whoever they happened to be shown to."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from nearwise.pages.models.config import CONTEXT
from nearwise.pages.models.context.kernels import (
    FIELD,
    IS_WORD,
    SEEN,
    SQUARES,
    VISITS,
    Weights,
)


class ColumnScores(NamedTuple):
    """Of some items, for each column of the context."""

    means: np.ndarray  # (columns, items)
    variances: np.ndarray


def typical_visitors(weights: Weights) -> np.ndarray:
    """(visitors, columns) encoded rows, in which each field has its values as often as in life.

    Fields are shuffled apart, since the model does not keep which values came together.
    """
    columns, rng = weights.columns, np.random.default_rng(0)
    rows, visits = np.zeros((CONTEXT.visitors, len(columns))), max(columns[0, SEEN], 1e-300)
    rows[:, 0] = 1
    for field in np.unique(columns[columns[:, FIELD] > 0, FIELD]).astype(int):
        own = np.flatnonzero(columns[:, FIELD] == field)
        ends = np.round(CONTEXT.visitors * np.cumsum(columns[own, SEEN]) / visits).astype(int)
        for at, some in zip(own, np.split(rng.permutation(CONTEXT.visitors), ends), strict=False):
            if columns[at, IS_WORD]:
                share = columns[at, SEEN] / max(weights.fields[field, VISITS], 1e-300)
                rows[some, at] = math.sqrt(max(1 - share, 0))
            elif columns[at, SQUARES] > 0:
                quantiles = (np.arange(len(some)) + 0.5) / len(some)
                rows[some, at] = ndtri(quantiles).clip(-CONTEXT.farthest, CONTEXT.farthest)
    return rows


def average_intervals(
    visitors: np.ndarray, scores: ColumnScores, level: float, high_widening: float
) -> np.ndarray:
    """Rows of (estimate, low, high) for the mean of Φ(score), by the delta method."""
    means = visitors @ scores.means
    centres = ndtri(ndtr(means).mean(axis=0).clip(1e-12, 1 - 1e-12))
    slopes = visitors.T @ np.exp((centres**2 - means**2) / 2) / len(visitors)
    variances = CONTEXT.widening * np.sum(slopes**2 * scores.variances, axis=0)
    reach = ndtri((1 + level) / 2) * np.sqrt(variances)
    return ndtr(np.c_[centres, centres - reach, centres + reach * math.sqrt(high_widening)])
