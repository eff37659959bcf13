"""The space in which rows are compared."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import slices
from nearwise.core.subspace import principal_axes
from nearwise.core.vectors import unit_rows
from nearwise.semi_supervised.base.matrices import directions, sample_of

MOST_COLUMNS = 128
SAMPLE = 50_000
WIDEST = 1.5  # times the median column, among raw measurements
# Times the next narrower column. Centred ones may be principal components, whose spread matters.
NEW_RAW_UNIT, NEW_CENTRED_UNIT = 10, 100
WILD, WILD_DISTANCE = 0.02, 5  # at most this share of rows, so many times as far out as the rest
FARTHEST = 1e12  # squared distances must fit in float32


class FeatureSpace(NamedTuple):
    """Centred points of mean squared length 1, in a bounded number of dimensions."""

    cosine: bool
    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray  # (columns, 0) where no projection is needed

    @classmethod
    def of(
        cls,
        rows: Any,
        cosine: bool,
        scale: bool,
        rng: np.random.Generator,
        most: int = MOST_COLUMNS,
    ) -> "FeatureSpace":
        sample = rows[sample_of(rows.shape[0], SAMPLE, rng)]
        sample = directions(sample) if cosine else sample
        width = rows.shape[1]
        factors, axes = np.ones(width), np.zeros((width, 0))
        if not cosine and not sp.issparse(rows):
            factors = column_scales(sample) if scale else factors
            sample = sample[tame_rows(sample, factors)]
        centre = sample.sum(axis=0, dtype=np.float64) / sample.shape[0]
        if width > most:
            axes = principal_axes(sample, centre, factors, most, rng)
        space = cls(cosine, centre, factors, axes)
        length = np.sqrt(np.square(space.points(sample), dtype=np.float64).sum(axis=1).mean())
        return space._replace(scale=factors / (length or 1))

    def points(self, rows: Any) -> np.ndarray:
        width = self.axes.shape[1] or len(self.centre)
        points = np.empty((rows.shape[0], width), np.float32)
        for some in slices(len(points), 4_096):
            part = self._project(directions(rows[some]) if self.cosine else rows[some])
            points[some] = part.clip(-FARTHEST, FARTHEST)
        return points

    def _project(self, rows: Any) -> np.ndarray:
        if not self.axes.size:
            return ((rows.toarray() if sp.issparse(rows) else rows) - self.centre) * self.scale
        axes = self.axes * self.scale[:, None]
        points = rows @ axes - self.centre @ axes
        return unit_rows(points) if self.cosine else points


def column_scales(sample: np.ndarray) -> np.ndarray:
    """Multipliers that even out the columns, so that the median quantity has deviation 1.

    Beside quantities, a column of two values is a flag, whose two values end up 1 apart.
    """
    lows, highs = sample.min(axis=0), sample.max(axis=0)
    varies = lows < highs
    if not varies.any():
        return np.ones(len(varies))
    is_flag = varies & ((sample == lows) | (sample == highs)).all(axis=0)
    is_flag &= (varies & ~is_flag).any()
    measured = varies & ~is_flag
    least, lower, upper, most = _quantiles(sample, [WILD, 0.25, 0.75, 1 - WILD])
    slack = np.where(most > least, most - least, np.inf)
    tamed = sample.clip(least - slack, most + slack)  # one wild value would set the deviation
    deviations = tamed.std(axis=0, dtype=np.float64)[measured].clip(1e-150)
    means = tamed.mean(axis=0, dtype=np.float64)[measured]
    is_raw = np.median(np.abs(means) / deviations) > 0.25
    scales = np.full(len(varies), 1 / np.median(deviations))
    scales[measured] = _evened(deviations, is_raw, (lower < upper)[measured]) / deviations
    scales[is_flag] = 1 / (highs[is_flag].astype(np.float64) - lows[is_flag])
    return scales


def _evened(deviations: np.ndarray, is_raw: bool, is_busy: np.ndarray) -> np.ndarray:
    """Each deviation brought half way, in logarithms, to the median's, which becomes 1.

    A wide gap among the sorted deviations is a change of unit, and is closed first. Columns that
    nobody has centred are raw measurements, so they all end near the median, except that those
    which are the same in most rows, like an image's border, may stay narrow.
    """
    order = np.argsort(deviations)
    steps = np.diff(np.log(deviations[order]))
    steps[steps > np.log(NEW_RAW_UNIT if is_raw else NEW_CENTRED_UNIT)] = 0
    logs = np.r_[0, np.cumsum(steps)][np.argsort(order)]
    wanted = np.exp((logs - np.median(logs)) / 2)
    if is_raw:
        return wanted.clip(is_busy / WIDEST, WIDEST)
    return wanted.clip(max=max(WIDEST, (len(wanted) / 2) ** 0.5))  # at most half of the others


def tame_rows(sample: np.ndarray, scales: np.ndarray, rows: Any = None) -> np.ndarray:
    """A mask of all but the few rows so far out that they would set the centre and the axes.

    It is for the sample itself, unless other `rows` are given.
    """

    def squares(rows: np.ndarray) -> np.ndarray:
        parts = ((rows[some] - centre) * scales for some in slices(len(rows), 4_096))
        return np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])

    centre = _quantiles(sample, 0.5)
    own = squares(sample)
    limit = WILD_DISTANCE**2 * np.quantile(own, 1 - WILD, method="lower")
    return (own if rows is None else squares(rows)) <= (limit or np.inf)


def is_stretched(sample: np.ndarray, kept: np.ndarray) -> bool:
    """Whether more than a few rows are not `kept`, and they have much widened a column."""
    if not 0 < kept.mean() < 1 - WILD:
        return False
    return bool(np.any(sample.std(axis=0) > 2 * sample[kept].std(axis=0)))


def _quantiles(sample: np.ndarray, shares: Any) -> np.ndarray:
    """Of each column, among some of the rows, and rounded towards the middle."""
    some = sample[sample_of(len(sample), 2_000, np.random.default_rng(0))]
    places = np.multiply(shares, len(some) - 1)
    places = np.where(np.less(shares, 0.5), np.ceil(places), np.floor(places))
    return np.sort(some, axis=0)[places.astype(int)]
