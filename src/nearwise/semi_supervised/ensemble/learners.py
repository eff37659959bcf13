"""The models that `AutoClassifier` blends. Each gives (rows, classes) chances that add up to 1."""

import warnings
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.special import softmax

from nearwise.core.compiling import slices
from nearwise.data.features.encoder import Matrix
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.matrices import evenly_spaced, squared_distances
from nearwise.semi_supervised.ensemble.forest import Forest, grow
from nearwise.semi_supervised.graphs import ridge
from nearwise.semi_supervised.graphs.spectral_basis import SpectralBasis
from nearwise.semi_supervised.views.views import View, ViewRows


class LearnerConfig(NamedTuple):
    most_centres: int = 2_000  # of a kernel regression, whose cost is their cube
    most_kernel_labels: int = 20_000
    kernel_ridge: float = 0.1
    # The prior variance of a logistic regression's coefficient:
    column_variance: float = 2.0  # of a normalised column
    weighted_variance: float = 10.0  # of columns weighed by their importance
    text_variance: float = 30.0  # of a text, whose row has length 1


CONFIG = LearnerConfig()


class GraphRidge(NamedTuple):
    """The spectral method's least squares. It alone learns from the rows without a label."""

    at_nodes: np.ndarray
    slopes: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, basis: SpectralBasis, rows: ViewRows, labels: LabelSet) -> "GraphRidge":
        penalties = basis.penalties(None)[
            :1
        ]  # one for all folds, or their scores would not compare
        fit = ridge.solve(lambda some: basis.design(rows.anchored.take(some)), labels, penalties)
        smooth, linear = np.split(fit.coefficients.astype(np.float32), [len(basis.values)])
        return cls(basis.coordinates @ smooth, linear[:-1], linear[-1] + labels.mean())

    def predict(self, rows: ViewRows) -> np.ndarray:
        return (
            rows.anchored.links @ self.at_nodes + rows.anchored.points @ self.slopes + self.offset
        )


class KernelRidge(NamedTuple):
    """Kernel ridge regression, with Matérn's kernel of smoothness 3/2."""

    stretch: np.ndarray | None  # of the evened columns; None compares whole rows
    centres: Matrix
    reach: float  # the root mean square distance between centres
    coefficients: np.ndarray
    mean: np.ndarray

    @classmethod
    def fit(
        cls, rows: ViewRows, labels: LabelSet, stretch: np.ndarray | None = None
    ) -> "KernelRidge":
        """Past `most_centres` labels, all are fitted by functions centred on some of them."""
        kept = evenly_spaced(len(labels.rows), CONFIG.most_kernel_labels)
        points, labels = _inputs(rows.take(kept), stretch), labels.take(kept)
        centres, mean = points[evenly_spaced(len(kept), CONFIG.most_centres)], labels.mean()
        squares = squared_distances(centres, centres)
        reach = float(np.sqrt(squares.mean())) or 1.0
        gram, targets = matern(squares, reach).astype(np.float64), labels.targets() - mean
        if len(gram) == len(kept):
            system, moments = gram + np.diag(CONFIG.kernel_ridge / labels.weights), targets
        else:
            system, moments = CONFIG.kernel_ridge * (gram + 1e-3 * np.eye(len(gram))), 0
            for some in slices(len(kept), 4_096):
                design = matern(squared_distances(points[some], centres), reach).astype(np.float64)
                weighted = design.T * labels.weights[some]
                system, moments = system + weighted @ design, moments + weighted @ targets[some]
        coefficients = scipy.linalg.lu_solve(scipy.linalg.lu_factor(system), moments)
        return cls(stretch, centres, reach, coefficients.astype(np.float32), mean)

    def predict(self, rows: ViewRows) -> np.ndarray:
        squares = squared_distances(_inputs(rows, self.stretch), self.centres)
        return matern(squares, self.reach) @ self.coefficients + self.mean


class LogisticModel(NamedTuple):
    slopes: np.ndarray  # (evened columns, classes)
    offset: np.ndarray

    @classmethod
    def fit(cls, rows: ViewRows, labels: LabelSet, deviations: np.ndarray) -> "LogisticModel":
        """`deviations` are those of the slopes' Gaussian prior."""
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(tol=3e-4, max_iter=300)
        model.fit(rows.normalised * deviations.astype(np.float32), labels.values, labels.weights)
        first = [(labels.classes - len(model.coef_), 0)]  # of two classes, the first has score 0
        slopes = np.pad(model.coef_ * deviations, [*first, (0, 0)]).T
        return cls(slopes.astype(np.float32), np.pad(model.intercept_, first))

    def predict(self, rows: ViewRows) -> np.ndarray:
        return softmax(rows.normalised @ self.slopes + self.offset.astype(np.float32), axis=1)


class BaseLearners(NamedTuple):
    """Those of one view. The weighted ones count each column as much as the forest did."""

    graph: GraphRidge | None = None
    kernel: KernelRidge | None = None
    logistic: LogisticModel | None = None
    forest: Forest | None = None
    weighted_logistic: LogisticModel | None = None
    weighted_kernel: KernelRidge | None = None


def fit_learners(
    view: View, rows: ViewRows, labels: LabelSet, supervised: bool, seed: int
) -> BaseLearners:
    graph, width = GraphRidge.fit(view.basis, rows, labels), rows.normalised.shape[1]
    if not supervised:
        return BaseLearners(graph)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # of few labels, and of slow progress
        kernel = KernelRidge.fit(rows, labels)
        if view.is_text:
            return BaseLearners(
                graph, kernel, LogisticModel.fit(rows, labels, np.sqrt([CONFIG.text_variance]))
            )
        forest, importances = grow(rows.normalised, labels, seed)
        importances = importances if importances.any() else np.ones(width)
        stretch = importances / (np.linalg.norm(importances * rows.normalised.std(axis=0)) or 1)
        return BaseLearners(
            graph,
            kernel,
            LogisticModel.fit(rows, labels, np.sqrt([CONFIG.column_variance])),
            forest,
            LogisticModel.fit(rows, labels, CONFIG.weighted_variance**0.5 * stretch),
            KernelRidge.fit(rows, labels, stretch.astype(np.float32)),
        )


def _inputs(rows: ViewRows, stretch: np.ndarray | None) -> Matrix:
    return rows.whole if stretch is None else rows.normalised * stretch


def matern(squares: np.ndarray, reach: float) -> np.ndarray:
    distances = np.sqrt(squares) * np.float32(2.5 / reach)
    return (1 + distances) * np.exp(-distances)
