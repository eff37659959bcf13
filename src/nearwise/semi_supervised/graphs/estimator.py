"""What the estimators that hold a graph share."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from nearwise.core import checks
from nearwise.core.compiling import slices
from nearwise.data.chunks import check_finite
from nearwise.semi_supervised.base import memory
from nearwise.semi_supervised.base.duplicates import DuplicateKeys
from nearwise.semi_supervised.base.estimator import (
    SemiSupervisedClassifier,
    SemiSupervisedEstimator,
)
from nearwise.semi_supervised.base.inputs import read_matrix
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.semi_supervised.graphs.remoteness import strongest, trust, with_spacing
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows, RowGraph
from nearwise.semi_supervised.graphs.space import MOST_COLUMNS, SAMPLE, FeatureSpace, is_stretched

METRICS = ("auto", "euclidean", "cosine", "precomputed")
ROWS_AT_ONCE = 2**18


class GraphEstimator(SemiSupervisedEstimator):
    neighbors: int
    metric: str
    scale: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.pairwise = True, self.metric == "precomputed"
        return tags

    @property
    def _graph(self) -> RowGraph:
        return self._basis.graph

    def _read(self, X: Any, reset: bool) -> Any:
        if reset and [*map(type, getattr(X, "shape", ()))] == [int, int]:
            self._check_memory(X.shape, 2, loaded=not hasattr(X, "__dask_graph__"))
        rows = read_matrix(self, X, reset)
        if not sp.issparse(rows):
            check_finite(rows, range(len(rows)), getattr(self, "feature_names_in_", None))
        return rows

    def _make_graph(self, rows: Any, landmarks: int = 0) -> RowGraph:
        self._check_memory(rows.shape, self._labels.classes)
        if checks.one_of("metric", self.metric, METRICS) == "precomputed":
            return RowGraph.given(rows)
        neighbors, rng = checks.whole("neighbors", self.neighbors, most=1_000), self._rng()
        cosine = self.metric == "cosine" or (self.metric == "auto" and sp.issparse(rows))
        space = FeatureSpace.of(rows, cosine, self.scale, rng)
        graph = RowGraph.of(rows, space, neighbors, landmarks, rng)
        if self.scale and not cosine and not sp.issparse(rows):
            some = sample_of(len(rows), SAMPLE, rng)
            reached = graph.component_means(self._labels)[0][strongest(graph.links[some])]
            if is_stretched(rows[some], reached):  # rows that no label reaches set no scale
                space = FeatureSpace.of(rows[some[reached]], cosine, self.scale, rng)
                graph = RowGraph.of(rows, space, neighbors, landmarks, rng)
        return with_spacing(graph)

    def _check_memory(self, shape: Any, classes: int, loaded: bool = True) -> None:
        size, width = shape
        per_row = 12 * min(width, MOST_COLUMNS) + self._bytes_per_row(size, classes)
        per_row += 0 if loaded else 16 * width
        job = f"{type(self).__name__} on {size:,} rows"
        memory.check(size * per_row, job, "EigenfunctionClassifier reads them in chunks")

    def _bytes_per_row(self, size: int, classes: int) -> int:
        raise NotImplementedError

    def _take(self, rows: Any, some: Any) -> AnchoredRows:
        return self._graph.own(rows, some)

    def _duplicate_keys(self, rows: Any, some: np.ndarray, taken: AnchoredRows) -> DuplicateKeys:
        space = self._graph.space
        if space and space.cosine and sp.issparse(rows):
            return DuplicateKeys(taken.points, rows[some], taken.points)
        return DuplicateKeys(taken.points)

    def _transduce(self, rows: Any) -> np.ndarray:
        reached = self._graph.component_means(self._labels)[0]
        if stranded := np.count_nonzero(self._graph.links @ ~reached):
            warn_of_stranded(f"{stranded:,}", self._labels.classes, stacklevel=6)
        parts = (self._take(rows, some) for some in slices(self._size, ROWS_AT_ONCE))
        return np.concatenate([*map(self._answers, parts)])

    def _induce(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = self._read(X, reset=False)
        parts = (self._graph.place(rows[some]) for some in slices(rows.shape[0], ROWS_AT_ONCE))
        return np.concatenate([*map(self._answers, parts)])

    def _answers(self, rows: AnchoredRows) -> np.ndarray:
        return self._results(rows, self._rule)


class GraphClassifier(SemiSupervisedClassifier, GraphEstimator):
    def predict_proba(self, X: Any) -> np.ndarray:
        """For new rows `X`. With a precomputed graph, give their weights on the fit's rows."""
        return self._induce(X)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row of `X`."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def _answers(self, rows: AnchoredRows) -> np.ndarray:
        """Far from all other rows, the chances fade into the class prior."""
        graph, prior = self._graph, self._labels.mean()
        chances = _as_chances(super()._answers(rows))
        trusts = trust(graph, rows, strongest(graph.links[self._labels.rows]))[:, None]
        return trusts * chances + (1 - trusts) * prior

    def _label_all(self, rows: Any) -> None:
        chances = self._transduce(rows)
        sure = self._labels.take(self._labels.weights == 1)
        chances[sure.rows] = sure.targets()
        self.label_distributions_ = chances
        self._publish(chances.argmax(axis=1), chances.max(axis=1))


def warn_of_stranded(count: str, classes: int, stacklevel: int) -> None:
    warnings.warn(
        f"{count} rows lie in parts of the graph without a label, so they get the "
        f"labels' {'class prior' if classes else 'mean'}",
        stacklevel=stacklevel,
    )


def _as_chances(results: np.ndarray) -> np.ndarray:
    chances = results.astype(np.float64).clip(0)
    return chances / chances.sum(axis=1, keepdims=True)


def by_links(rows: AnchoredRows, at_nodes: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The mean over a row's nodes; a row without any gets the prior."""
    return rows.links @ (at_nodes - prior) + prior
