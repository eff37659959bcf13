"""A number for each row, with an interval, from a Gaussian process, extra trees and a text's ridge.

The interval is conformal: its width is a quantile of the held-out errors, each in units of how
much the trees disagreed about that row.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import skew

from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.matrices import evenly_spaced
from nearwise.semi_supervised.ensemble.forest import Forest, grow_extra_trees
from nearwise.semi_supervised.ensemble.stacking import stack
from nearwise.semi_supervised.jobs.gaussian_process import GaussianProcess
from nearwise.semi_supervised.jobs.linear import TextDesign, TextModel, dual_ridge
from nearwise.semi_supervised.views.views import View, ViewRows


class RegressionConfig(NamedTuple):
    coverage: float = 0.9
    folds: int = 5
    most_kernel_labels: int = 2_000  # for the process and the ridge; the trees learn from all
    # What the process, the trees and the ridge weigh before the labels say otherwise:
    weights: tuple[float, ...] = (3, 1, 3)
    text_axes: int = 32  # stand in for columns where there are none
    text_ridges: tuple[float, ...] = (0.1, 0.3, 1.0, 3.0)
    embedded_share: float = 0.5
    less_skew: float = 0.3  # that logarithms must bring in order to be used
    reach: float = 1.0  # how far past the labels' range a prediction may go, in that range


CONFIG = RegressionConfig()


class MeanErrors(NamedTuple):
    """Mean absolute errors on the given labels, each predicted without it."""

    model: float
    median: float  # of always guessing the median


class Regressors(NamedTuple):
    process: GaussianProcess
    trees: Forest
    ridge: TextModel | None

    @classmethod
    def fit(
        cls, views: list[View], rows: list[ViewRows], labels: LabelSet, seed: int
    ) -> "Regressors":
        columns = _columns(views, rows)
        trees, importances = grow_extra_trees(columns, labels, seed)
        some = evenly_spaced(len(columns), CONFIG.most_kernel_labels)
        targets, weights = labels.targets()[some], labels.weights[some]
        relevance = (importances + 1 / len(importances)) / 2
        process, ridge = GaussianProcess.fit(columns[some], targets, weights, relevance)[0], None
        if views[0].is_text:
            design = TextDesign.of(views[0], rows[0].take(some), CONFIG.embedded_share)
            gram, centred = design.gram(), targets - process.mean
            fits = [dual_ridge(gram, centred, size / weights) for size in CONFIG.text_ridges]
            dual = min(fits, key=lambda fit: np.square(fit[1] - centred).sum())[0]
            ridge = TextModel.of(design, dual, process.mean)
        return cls(process, trees, ridge)

    def predict(self, views: list[View], rows: list[ViewRows]) -> tuple[np.ndarray, np.ndarray]:
        """(3, rows) predictions, and the variance among the trees."""
        columns = _columns(views, rows)
        of_trees, variances = self.trees.moments(columns)
        of_text = np.zeros(len(columns))
        if self.ridge:
            of_text = self.ridge.predict(TextDesign.of(views[0], rows[0], CONFIG.embedded_share))[
                :, 0
            ]
        return np.array([self.process.predict(columns)[:, 0], of_trees, of_text]), variances


class TargetScale(NamedTuple):
    """From the user's numbers to standard scores, of their logarithms if they are skewed."""

    takes_logs: bool
    mean: float
    deviation: float
    lowest: float  # of a prediction, as a standard score
    highest: float
    floor: float | None  # 0, if no label is negative

    @classmethod
    def of(cls, values: np.ndarray) -> "TargetScale":
        varies = values.std() > 1e-9 * np.abs(values).max()
        takes_logs = bool(
            varies
            and values.min() > 0
            and abs(skew(np.log(values))) < skew(values) - CONFIG.less_skew
        )
        shown = np.log(values) if takes_logs else values
        mean, deviation = float(shown.mean()), float(shown.std())
        scores = (shown - mean) / (deviation or 1)
        slack = CONFIG.reach * np.ptp(scores)
        floor = 0.0 if values.min() >= 0 else None
        return cls(takes_logs, mean, deviation, scores.min() - slack, scores.max() + slack, floor)

    def scores(self, values: np.ndarray) -> np.ndarray:
        return ((np.log(values) if self.takes_logs else values) - self.mean) / (self.deviation or 1)

    def values(self, scores: np.ndarray) -> np.ndarray:
        shown = self.mean + self.deviation * scores
        values = np.exp(shown) if self.takes_logs else shown
        return values if self.floor is None else values.clip(self.floor)


class Regression(NamedTuple):
    regressors: Regressors
    weights: np.ndarray
    scale: TargetScale
    usual_variance: float  # among the trees
    width: float  # half the interval, in units of the root of a row's variance plus the usual one
    errors: MeanErrors

    def predict(self, views: list[View], rows: list[ViewRows]) -> np.ndarray:
        """(rows, 3): the number, and its interval's ends."""
        each, variances = self.regressors.predict(views, rows)
        scores = (self.weights @ each).clip(self.scale.lowest, self.scale.highest)
        half = self.width * np.sqrt(variances + self.usual_variance)
        return self.scale.values(np.c_[scores, scores - half, scores + half])


def fit_regression(
    views: list[View], rows: list[ViewRows], labels: LabelSet, seed: int
) -> Regression:
    scale, given = TargetScale.of(labels.values), labels.values
    labels = labels._replace(values=scale.scores(given))

    def fit(some: np.ndarray) -> Regressors:
        return Regressors.fit(views, [one.take(some) for one in rows], labels.take(some), seed)

    firsts, group_of = labels.groups()
    fold_of = np.random.default_rng(seed).permutation(len(firsts))[group_of] % CONFIG.folds
    each, variances = np.zeros((3, len(given))), np.zeros(len(given))
    for fold in np.unique(fold_of):
        kept, left = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        each[:, left], variances[left] = fit(kept).predict(views, [one.take(left) for one in rows])
    prior = np.array(CONFIG.weights, float) * [1, 1, views[0].is_text]
    weights = stack(each[:, :, None], labels, prior)
    scores, usual = (
        (weights @ each).clip(scale.lowest, scale.highest),
        float(variances.mean()) + 1e-9,
    )
    misses = (np.abs(scores - labels.values) / np.sqrt(variances + usual))[firsts]
    errors = (
        float(np.average(np.abs(guess - given), weights=labels.shares()))
        for guess in (scale.values(scores), np.median(given))
    )
    regressors = fit(np.arange(len(given)))
    return Regression(
        regressors, weights, scale, usual, conformal_width(misses), MeanErrors(*errors)
    )


def conformal_width(misses: np.ndarray) -> float:
    """What a new row's miss stays within, `coverage` of the time. Too few misses are stretched.

    It is half a rank below the strict conformal bound, since the folds learnt from fewer labels.
    """
    stretch = max(CONFIG.coverage * (len(misses) + 1) / len(misses), 1)
    return float(np.quantile(misses, CONFIG.coverage, method="hazen")) * stretch


def _columns(views: list[View], rows: list[ViewRows]) -> np.ndarray:
    if not views[-1].is_text:
        return rows[-1].normalised
    return rows[0].normalised[:, : CONFIG.text_axes] * np.float32(CONFIG.text_axes**0.5)
