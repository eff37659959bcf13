"""The models that `AutoClassifier` blends. Each gives (rows, classes) chances that add up to 1."""

import warnings
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.special import softmax

from nearwise.core.compiling import slices
from nearwise.data.features.encoder import Matrix
from nearwise.semi_supervised.base.labels import Labels
from nearwise.semi_supervised.ensemble import forest as _forest
from nearwise.semi_supervised.graphs import ridge as _ridge
from nearwise.semi_supervised.graphs.spectral_basis import SpectralBasis
from nearwise.semi_supervised.views.features import dense
from nearwise.semi_supervised.views.views import Seen, View

MOST_CENTRES, MOST_KERNEL_LABELS = 2_000, 20_000
KERNEL_RIDGE = 0.1
# The variance of a coefficient: of an evened column, and of a row of length 1.
COLUMN_VARIANCE, STRETCHED_VARIANCE, TEXT_VARIANCE = 2.0, 10.0, 30.0


class OnGraph(NamedTuple):
    """The spectral method's least squares. It alone learns from the rows without a label."""

    at_nodes: np.ndarray
    slopes: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, basis: SpectralBasis, rows: Seen, labels: Labels) -> "OnGraph":
        penalties = basis.penalties(None)[
            :1
        ]  # one for all folds, or their scores would not compare
        fit = _ridge.solve(lambda some: basis.design(rows.placed.take(some)), labels, penalties)
        smooth, linear = np.split(fit.coefficients.astype(np.float32), [len(basis.values)])
        return cls(basis.coordinates @ smooth, linear[:-1], linear[-1] + labels.mean())

    def chances(self, rows: Seen) -> np.ndarray:
        return rows.placed.links @ self.at_nodes + rows.placed.points @ self.slopes + self.offset


class Kernel(NamedTuple):
    """Kernel ridge regression, with Matérn's kernel of smoothness 3/2."""

    stretch: np.ndarray | None  # of the evened columns; None compares whole rows
    centres: Matrix
    reach: float  # the root mean square distance between centres
    coefficients: np.ndarray
    mean: np.ndarray

    @classmethod
    def fit(cls, rows: Seen, labels: Labels, stretch: np.ndarray | None = None) -> "Kernel":
        """Past MOST_CENTRES labels, all are fitted by functions centred on some of them."""
        kept = _spread(len(labels.rows), MOST_KERNEL_LABELS)
        points, labels = _compared(rows.take(kept), stretch), labels.take(kept)
        centres, mean = points[_spread(len(kept), MOST_CENTRES)], labels.mean()
        squares = _squares(centres, centres)
        reach = float(np.sqrt(squares.mean())) or 1.0
        gram, targets = _matern(squares, reach).astype(np.float64), labels.targets() - mean
        if len(gram) == len(kept):
            system, moments = gram + np.diag(KERNEL_RIDGE / labels.weights), targets
        else:
            system, moments = KERNEL_RIDGE * (gram + 1e-3 * np.eye(len(gram))), 0
            for some in slices(len(kept), 4_096):
                design = _matern(_squares(points[some], centres), reach).astype(np.float64)
                weighted = design.T * labels.weights[some]
                system, moments = system + weighted @ design, moments + weighted @ targets[some]
        coefficients = scipy.linalg.lu_solve(scipy.linalg.lu_factor(system), moments)
        return cls(stretch, centres, reach, coefficients.astype(np.float32), mean)

    def chances(self, rows: Seen) -> np.ndarray:
        squares = _squares(_compared(rows, self.stretch), self.centres)
        return _matern(squares, self.reach) @ self.coefficients + self.mean


class Logistic(NamedTuple):
    slopes: np.ndarray  # (evened columns, classes)
    offset: np.ndarray

    @classmethod
    def fit(cls, rows: Seen, labels: Labels, deviations: np.ndarray) -> "Logistic":
        """`deviations` are those of the slopes' Gaussian prior."""
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(tol=3e-4, max_iter=300)
        model.fit(rows.evened * deviations.astype(np.float32), labels.values, labels.weights)
        first = [(labels.classes - len(model.coef_), 0)]  # of two classes, the first has score 0
        slopes = np.pad(model.coef_ * deviations, [*first, (0, 0)]).T
        return cls(slopes.astype(np.float32), np.pad(model.intercept_, first))

    def chances(self, rows: Seen) -> np.ndarray:
        return softmax(rows.evened @ self.slopes + self.offset.astype(np.float32), axis=1)


class Members(NamedTuple):
    """Those of one view. The weighted ones count each column as much as the forest did."""

    graph: OnGraph | None = None
    kernel: Kernel | None = None
    logistic: Logistic | None = None
    forest: _forest.Forest | None = None
    weighted_logistic: Logistic | None = None
    weighted_kernel: Kernel | None = None


def fit_members(view: View, rows: Seen, labels: Labels, supervised: bool, seed: int) -> Members:
    graph, width = OnGraph.fit(view.basis, rows, labels), rows.evened.shape[1]
    if not supervised:
        return Members(graph)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # of few labels, and of slow progress
        kernel = Kernel.fit(rows, labels)
        if view.evening is None:
            return Members(graph, kernel, Logistic.fit(rows, labels, np.sqrt([TEXT_VARIANCE])))
        forest, importances = _forest.grow(rows.evened, labels, seed)
        importances = importances if importances.any() else np.ones(width)
        stretch = importances / (np.linalg.norm(importances * rows.evened.std(axis=0)) or 1)
        return Members(
            graph,
            kernel,
            Logistic.fit(rows, labels, np.sqrt([COLUMN_VARIANCE])),
            forest,
            Logistic.fit(rows, labels, STRETCHED_VARIANCE**0.5 * stretch),
            Kernel.fit(rows, labels, stretch.astype(np.float32)),
        )


def _spread(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def _compared(rows: Seen, stretch: np.ndarray | None) -> Matrix:
    return rows.whole if stretch is None else rows.evened * stretch


def _squares(rows: Matrix, centres: Matrix) -> np.ndarray:
    squares = -2 * dense(rows @ centres.T)
    squares += (rows * rows).sum(axis=1)[:, None]
    squares += (centres * centres).sum(axis=1)
    return squares.clip(0, out=squares)


def _matern(squares: np.ndarray, reach: float) -> np.ndarray:
    distances = np.sqrt(squares) * np.float32(2.5 / reach)
    return (1 + distances) * np.exp(-distances)
