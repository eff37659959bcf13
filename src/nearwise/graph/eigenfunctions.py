"""Eigenfunctions of the data's density, which stand in for a graph's eigenvectors.

Fergus, Weiss and Torralba 2009: rotate, then solve a small problem on each coordinate's histogram.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from nearwise.core.compiling import kernel
from nearwise.graph.additive import Additive

CLIPPED = 0.025  # of the rows, at each end of a coordinate
FLOOR = 0.1  # of a uniform density, under every bin
LEAST_EIGENVALUE = 1e-4  # a gap in a histogram would drive one to 0


class EigenfunctionBasis(NamedTuple):
    """Functions with mean 0 and variance 1, each of one rotated coordinate, smoothest first."""

    centre: np.ndarray  # (columns,)
    rotation: np.ndarray  # (columns, coordinates), into units of bins
    offset: np.ndarray  # (coordinates,) so that bin b's centre lies at b
    coordinate: np.ndarray  # (functions,)
    heights: np.ndarray  # (functions, bins)
    values: np.ndarray  # (functions,)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """(rows, functions), by linear interpolation."""
        places = (rows - self.centre) @ self.rotation + self.offset
        inside = np.fmin(np.fmax(places, 0), self.heights.shape[1] - 1.0001)  # NaN becomes 0
        return _interpolate(inside, self.coordinate, self.heights)

    def combined(self, coefficients: np.ndarray, constant: np.ndarray) -> Additive:
        """at(rows) @ coefficients + constant, as one lookup table per coordinate and output."""
        tables = np.zeros((len(self.offset), coefficients.shape[1], self.heights.shape[1]))
        np.add.at(tables, self.coordinate, coefficients[:, :, None] * self.heights[:, None])
        return Additive.of(self.centre, self.rotation, self.offset, tables, constant)


def eigenfunctions(
    sample: np.ndarray,
    count: int,
    *,
    scale: np.ndarray | None = None,
    bins: int = 50,
    bandwidth: float = 0.075,
) -> EigenfunctionBasis:
    """The `count` smoothest. `bandwidth` is in deviations of the first principal component."""
    scale = np.ones(sample.shape[1]) if scale is None else scale
    centre = sample.mean(axis=0, dtype=np.float64)
    centred = (sample - centre) * scale
    variances, axes = np.linalg.eigh(centred.T @ centred / len(sample))
    axes = axes[:, variances > 1e-9 * variances[-1]]
    rotated = axes.T @ centred.T
    lows, steps = np.empty((2, len(rotated)))
    pooled = []
    for at, places in enumerate(rotated):
        low, high = np.quantile(places, [CLIPPED, 1 - CLIPPED])
        if high - low < 0.1 * places.std():  # nearly all rows agree, so the rest are the signal
            low, high = places.min(), places.max()
        counts, edges = np.histogram(places.clip(low, high), bins, (low, high))
        lows[at], steps[at] = low, edges[1] - low
        density = (counts / len(places) + FLOOR / bins) / (1 + FLOOR)
        values, heights = solve_histogram(density, edges[1:], bandwidth * variances[-1] ** 0.5)
        pooled += [(value, at, row) for value, row in zip(values, heights, strict=True)]
    pooled = sorted(pooled, key=lambda function: function[0])[:count]
    used, coordinate = np.unique([function[1] for function in pooled], return_inverse=True)
    used = used.astype(int)  # an empty list has no type
    return EigenfunctionBasis(
        centre,
        (scale[:, None] * axes / steps)[:, used],
        (-lows / steps - 0.5)[used],
        coordinate,
        np.array([function[2] for function in pooled], np.float32).reshape(-1, bins),
        np.array([function[0] for function in pooled]).clip(LEAST_EIGENVALUE),
    )


def solve_histogram(
    density: np.ndarray, centres: np.ndarray, deviation: float
) -> tuple[np.ndarray, np.ndarray]:
    """(D̃ − PW̃P) g = λ P D̂ g: the values and the standardised rows g, without the constant."""
    affinity = np.exp(-((centres[:, None] - centres) ** 2) / (2 * deviation**2))
    joined = density[:, None] * affinity * density
    degrees = np.diag(joined.sum(axis=1))  # both D̃ and P D̂
    values, vectors = scipy.linalg.eigh(degrees - joined, degrees)
    heights = (vectors - density @ vectors).T[1:]
    return values[1:], heights / np.sqrt(heights**2 @ density).clip(1e-12)[:, None]


@kernel
def _interpolate(places: np.ndarray, coordinate: np.ndarray, heights: np.ndarray) -> np.ndarray:
    values = np.empty((len(places), len(heights)), np.float32)
    for row in range(len(places)):
        for at in range(len(heights)):
            place = places[row, np.uint64(coordinate[at])]
            below = np.uint32(place)
            low, high = heights[at, below], heights[at, below + np.uint32(1)]
            values[row, at] = low + (place - below) * (high - low)
    return values
