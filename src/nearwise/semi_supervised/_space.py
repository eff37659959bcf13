"""The space in which rows are compared."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import slices
from nearwise.core.vectors import unit_rows
from nearwise.graph.subspace import principal_axes

MOST_COLUMNS = 128
SAMPLE = 50_000
WIDEST = 1.5  # times the median column, among raw measurements


class Space(NamedTuple):
    """Centred points of mean squared length 1, in at most MOST_COLUMNS dimensions."""

    cosine: bool
    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray  # (columns, 0) where no projection is needed

    @classmethod
    def of(cls, rows: Any, cosine: bool, scale: bool, rng: np.random.Generator) -> "Space":
        sample = rows[sample_of(rows.shape[0], SAMPLE, rng)]
        sample = _directions(sample) if cosine else sample
        centre, width = sample.sum(axis=0, dtype=np.float64) / sample.shape[0], rows.shape[1]
        evened = scale and not cosine and not sp.issparse(rows)
        factors, axes = column_scales(sample) if evened else np.ones(width), np.zeros((width, 0))
        if width > MOST_COLUMNS:
            axes = principal_axes(sample, centre, factors, MOST_COLUMNS, rng)
        space = cls(cosine, centre, factors, axes)
        length = np.sqrt(np.square(space.points(sample), dtype=np.float64).sum(axis=1).mean())
        return space._replace(scale=factors / (length or 1))

    def points(self, rows: Any) -> np.ndarray:
        width = self.axes.shape[1] or len(self.centre)
        points = np.empty((rows.shape[0], width), np.float32)
        for some in slices(len(points), 4_096):
            points[some] = self._project(_directions(rows[some]) if self.cosine else rows[some])
        return points

    def _project(self, rows: Any) -> np.ndarray:
        if not self.axes.size:
            return ((rows.toarray() if sp.issparse(rows) else rows) - self.centre) * self.scale
        axes = self.axes * self.scale[:, None]
        points = rows @ axes - self.centre @ axes
        return unit_rows(points) if self.cosine else points


def column_scales(sample: np.ndarray) -> np.ndarray:
    """Multipliers that bring each column's deviation half way, in logarithms, to the median's.

    Columns that nobody has centred are taken for raw measurements in different units, so none of
    those may stay much wider than the median.
    """
    deviations = sample.std(axis=0, dtype=np.float64)
    varies = sample.min(axis=0) < sample.max(axis=0)
    if not varies.any():
        return np.ones(len(varies))
    median = np.median(deviations[varies])
    deviations[~varies] = median
    wanted = np.sqrt(deviations / median)
    if np.median(np.abs(sample.mean(axis=0) / deviations)[varies]) > 0.25:
        wanted = wanted.clip(max=WIDEST)
    return wanted / deviations


def sample_of(size: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """Ascending positions: all of them, or `most` at random."""
    return np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False))


def _directions(rows: Any) -> Any:
    if not sp.issparse(rows):
        return unit_rows(rows)
    lengths = np.sqrt((rows * rows).sum(axis=1))
    return sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows
