"""One text at a time, for a service. Tables and sparse matrices would cost more than the work."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.data.features import terms
from nearwise.data.features.column_kinds import Words
from nearwise.graph.balls import fading
from nearwise.graph.neighbors import affinities
from nearwise.semi_supervised.auto.classifier import AutoClassifier
from nearwise.semi_supervised.ensemble.learners import matern
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows
from nearwise.semi_supervised.views.views import ViewRows


class _SparseRow(NamedTuple):
    """As much of a sparse matrix of one row as the learners use."""

    columns: np.ndarray
    values: np.ndarray

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        return (self.values @ other[self.columns])[None]


class _TermWeights:
    def __init__(self, vocabulary: terms.Vocabulary, first: int) -> None:
        self._places = {term: at for at, term in enumerate(vocabulary.terms)}
        self._idf, self._first = vocabulary.idf(), first

    def __call__(self, found: list[str]) -> _SparseRow:
        counts = Counter(map(self._places.get, found))
        counts.pop(None, None)
        places = np.fromiter(counts, np.intp, len(counts))
        values = (1 + np.log(np.fromiter(counts.values(), np.float32, len(counts)))) * self._idf[
            places
        ]
        return _SparseRow(places + self._first, _unit(values))


class OneTextClassifier:
    """What `AutoClassifier.results` gives, for a model whose only feature is one column's words."""

    def __init__(self, model: Any) -> None:
        (column,), (view,), self._rule = model.encoder.columns, model._basis.views, model._rule  # noqa: SLF001
        (space,), self._graph, self._classes = (
            view.spaces,
            view.basis.graph,
            model.classes_.tolist(),
        )
        self._words = _TermWeights(column.words, 0)
        self._runs = _TermWeights(column.runs, len(column.words.terms))
        axes = space.axes * space.scale[:, None]
        self._axes, self._centre = axes.astype(np.float32), (space.centre @ axes).astype(np.float32)
        self._squares = np.square(self._graph.nodes).sum(axis=1)
        self._labelled = np.unique(self._rule.labelled[0])
        self._learners = [
            pair
            for pair in zip(self._rule.learners[0], self._rule.weights[0].tolist(), strict=True)
            if pair[1]
        ]
        if kernel := self._rule.learners[0].kernel:
            self._by_term = sp.csr_array(kernel.centres.T)
            self._centre_squares = (kernel.centres * kernel.centres).sum(axis=1)

    @classmethod
    def of(cls, model: Any) -> "OneTextClassifier | None":
        if not isinstance(model, AutoClassifier) or model.encoder is None:
            return None
        views, rule = model._basis.views, model._rule  # noqa: SLF001
        is_plain = [*map(type, model.encoder.columns)] == [Words] and views[0].spaces[0].axes.size
        return (
            cls(model) if is_plain and rule and views[0].basis.graph.spacing is not None else None
        )

    def result(self, text: str) -> dict[str, Any]:
        parts = self._words(terms.words_and_pairs(text)), self._runs(terms.runs_in(text))
        columns, values = map(np.concatenate, zip(*parts, strict=True))
        whole = _SparseRow(columns, _unit(values))
        point = _unit((whole @ self._axes)[0] - self._centre)
        squares = (self._squares - 2 * (self._graph.nodes @ point) + point @ point).clip(0)
        nearest = np.argpartition(squares, self._graph.reach - 1)[: self._graph.reach]
        weights, closest = affinities(squares[nearest][None])[0], nearest[squares[nearest].argmin()]
        if np.square(point - self._graph.nodes[closest]).sum() <= 1e-10:  # the text is a node
            weights = 1.0 * (nearest == closest)
        links: Any = _SparseRow(nearest, weights / weights.sum())
        rows = ViewRows(AnchoredRows(links, point[None]), None, point[None])
        scores = sum(
            weight * (self._kernel(one, whole) if hasattr(one, "centres") else one.predict(rows))
            for one, weight in self._learners
        )
        chances = self._rule.calibration.predict(scores)[0]
        gap, usual = self._graph.spacing[closest]
        gap = min(max(gap, squares[closest] ** 0.5), squares[self._labelled].min() ** 0.5)
        trust = max(float(fading(gap / usual)), 1e-3)
        score = trust * chances.max() + (1 - trust) / len(chances)
        known = self._rule.strays.predict(rows.anchored)[0] if self._rule.strays else 1
        return {"label": self._classes[chances.argmax()], "score": round(float(score * known), 3)}

    def _kernel(self, kernel: Any, row: _SparseRow) -> np.ndarray:
        products = _gathered(
            self._by_term.indptr,
            self._by_term.indices,
            self._by_term.data,
            *row,
            len(self._centre_squares),
        )
        squares = (self._centre_squares + row.values @ row.values - 2 * products).clip(0)
        return matern(squares[None], kernel.reach) @ kernel.coefficients + kernel.mean


def _gathered(
    starts: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    width: int,
) -> np.ndarray:
    """The weighted sum of some rows of a CSR matrix."""
    sizes = starts[rows + 1] - starts[rows]
    places = np.repeat(starts[rows] + sizes - sizes.cumsum(), sizes) + np.arange(sizes.sum())
    return np.bincount(indices[places], data[places] * np.repeat(weights, sizes), width)


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.sqrt(values @ values) or np.float32(1))
