"""Columns on one scale, whatever their units, skew and outliers."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

KNOTS = np.r_[0, ndtr(np.linspace(-3, 3, 31)), 1]  # quantiles, closer together in the tails
MOST_DEVIATIONS = 4


class QuantileTransform(NamedTuple):
    """For each column, a rising broken line that is flat beyond the values it was made from."""

    knots: np.ndarray  # (columns, len(KNOTS))
    heights: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "QuantileTransform":
        lines = [_line(np.sort(column).astype(np.float64)) for column in sample.T]
        return cls(*map(np.array, zip(*lines, strict=True)))

    def apply(self, rows: np.ndarray) -> np.ndarray:
        normalised = np.empty(rows.shape, np.float32)
        for at, line in enumerate(zip(self.knots, self.heights, strict=True)):
            normalised[:, at] = np.interp(rows[:, at], *line)
        return normalised


def _line(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half way between standard scores, which keep gaps, and normal scores, which tame tails."""
    knots = values[np.round(KNOTS * (len(values) - 1)).astype(int)]
    low, high, centred = values[0], values[-1], knots - values.mean()
    if np.all((values == low) | (values == high)):  # in deviations, a rare flag would be huge
        return knots, 2 * centred / (high - low or 1)
    below, up_to = (np.searchsorted(values, knots, side) for side in ("left", "right"))
    normal = ndtri((below + up_to) / (2 * len(values)))
    of_values = np.interp(values, knots, normal)
    standard = (centred / (values.std() or 1)).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    return knots, (standard + (normal - of_values.mean()) / of_values.std()) / 2
