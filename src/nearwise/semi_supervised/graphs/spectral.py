"""The estimators on a graph's eigenvectors."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin

from nearwise.core import checks
from nearwise.semi_supervised.base.labels import LabelSet, read_values
from nearwise.semi_supervised.base.saving import Schema
from nearwise.semi_supervised.graphs.estimator import GraphClassifier, GraphEstimator, by_links
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows
from nearwise.semi_supervised.graphs.schemas import SPECTRAL_BASIS
from nearwise.semi_supervised.graphs.spectral_basis import (
    SpectralBasis,
    SpectralWeights,
    default_landmarks,
    default_rank,
)

PENALTIES = ("smooth", "plain")


class SpectralSolution(NamedTuple):
    rule: SpectralWeights
    modelled: np.ndarray  # (nodes,) in the basis, and in a component with labels
    otherwise: np.ndarray  # (nodes, outputs) the mean label of the node's component, or the prior


WEIGHTS = Schema(SpectralWeights, "coefficients mean sharpness")


class _Spectral(GraphEstimator):
    _SCHEMAS = (
        SPECTRAL_BASIS,
        Schema(SpectralSolution, "rule modelled otherwise", {"rule": WEIGHTS}),
    )
    _basis: SpectralBasis
    _rule: SpectralSolution

    def __init__(
        self,
        *,
        rank: int | None = None,
        neighbors: int = 10,
        metric: str = "auto",
        scale: bool = True,
        landmarks: int | None = None,
        penalty: str = "smooth",
        regularization: float | None = None,
        seed: int = 0,
    ) -> None:
        self.rank, self.landmarks, self.seed = rank, landmarks, seed
        self.neighbors, self.metric, self.scale = neighbors, metric, scale
        self.penalty, self.regularization = penalty, regularization

    def _make_basis(self, rows: Any) -> SpectralBasis:
        plain = checks.one_of("penalty", self.penalty, PENALTIES) == "plain"
        rank = self._rank_for(self._labels.classes)
        graph = self._make_graph(rows, self._landmarks_for(self._size))
        return SpectralBasis.of(graph, rank, plain, self.seed)

    def _rank_for(self, classes: int) -> int:
        return default_rank(classes) if self.rank is None else checks.whole("rank", self.rank)

    def _landmarks_for(self, size: int) -> int:
        if self.landmarks is not None:
            return checks.whole("landmarks", self.landmarks, least=0)
        return default_landmarks(size)

    def _bytes_per_row(self, size: int, classes: int) -> int:
        is_node = self.metric == "precomputed" or not self._landmarks_for(size)
        return 300 + 24 * classes + is_node * (600 + 16 * min(self._rank_for(classes), size))

    def _learn(self, labelled: AnchoredRows, labels: LabelSet) -> SpectralSolution:
        if self.regularization is not None:
            checks.positive("regularization", self.regularization)
        reached, means = self._graph.component_means(labels)
        rule = self._basis.fit(labelled, labels, self.regularization)
        return SpectralSolution(rule, reached & self._basis.spanned, means)

    def _results(self, taken: AnchoredRows, rule: SpectralSolution) -> np.ndarray:
        fitted = rule.rule.result(self._basis.scores(taken, rule.rule.coefficients))
        if rule.modelled.all() and np.diff(taken.links.indptr).all():
            return fitted
        rest = by_links(taken, rule.otherwise * ~rule.modelled[:, None], rule.rule.mean)
        return rest + (taken.links @ rule.modelled)[:, None] * fitted

    def _coordinates(self, *taken: AnchoredRows) -> list[np.ndarray]:
        return [*map(self._basis.whitened, taken)]


class SpectralClassifier(GraphClassifier, _Spectral):
    """Fits labels on the smoothest eigenvectors of a neighbour graph.

    `rank` is the number of eigenvectors: by default 128, or four per class. Past 20,000 rows the
    graph is made on `landmarks`; 0 keeps every row a node. The "smooth" `penalty` adds linear
    terms and chooses its `regularization` from the labels; "plain" is the textbook fᵀLf.
    See `HarmonicClassifier` for `neighbors`, `metric` and `scale`.

    `seed` makes the fit repeatable.

    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> SpectralClassifier(neighbors=2).fit(X, [0, -1, -1, -1, -1, 1]).transduction_.tolist()
    [0, 0, 0, 1, 1, 1]
    """


class SpectralRegressor(RegressorMixin, _Spectral):
    """`SpectralClassifier` for real targets, with NaN for rows without one.

    `rank`, `neighbors`, `metric`, `scale`, `landmarks`, `penalty`, `regularization` and `seed` mean
    what they do there.

    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> y = [1.0, *[float("nan")] * 4, 3.0]
    >>> SpectralRegressor(neighbors=2).fit(X, y).transduction_.shape
    (6,)
    """

    def predict(self, X: Any) -> np.ndarray:
        """The value of each row of `X`."""
        return self._induce(X)[:, 0]

    def _read_labels(self, y: Any, confidence: Any) -> LabelSet:
        return read_values(y, confidence, self._size)

    def _label_all(self, rows: Any) -> None:
        sure = self._labels.take(self._labels.weights == 1)
        self.transduction_ = self._transduce(rows)[:, 0]
        self.transduction_[sure.rows] = sure.values
