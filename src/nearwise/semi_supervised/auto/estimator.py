"""What the automatic estimators share: reading, views, saving and suggestions."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from nearwise.core import checks
from nearwise.core.compiling import in_threads, slices
from nearwise.data.chunks import Chunks, as_floats, check_finite
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.io.source import Source
from nearwise.semi_supervised.auto.schemas import VIEW_ROWS, ViewBasis
from nearwise.semi_supervised.base import suggestions
from nearwise.semi_supervised.base.duplicates import DuplicateKeys
from nearwise.semi_supervised.base.estimator import CANDIDATES, SemiSupervisedEstimator
from nearwise.semi_supervised.base.labels import LabelSet, label_columns
from nearwise.semi_supervised.base.matrices import evenly_spaced, sample_of
from nearwise.semi_supervised.base.saving import Schema
from nearwise.semi_supervised.graphs.remoteness import strongest
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows
from nearwise.semi_supervised.views import features
from nearwise.semi_supervised.views.features import FeatureBlocks
from nearwise.semi_supervised.views.views import View, ViewRows, fit_views, transform

Predictor = Callable[[list[View], list[ViewRows]], np.ndarray]
Results = dict[str, np.ndarray]


class AutoConfig(NamedTuple):
    most_held: int = 100_000  # rows that the graphs are made from
    most_held_values: int = 10**8  # so a wide table has fewer of them
    most_labels: int = 100_000  # that are learnt from
    rows_at_once: int = 8_192
    typical_rows: int = 1_000  # a sample that shows how large scores usually are
    probed_rows: int = 16  # that tell the fit's rows from as many others


CONFIG = AutoConfig()


class MultiViewRows(NamedTuple):
    seen: list[ViewRows]

    def take(self, some: Any) -> "MultiViewRows":
        return MultiViewRows([view.take(some) for view in self.seen])


class AutoEstimator(SemiSupervisedEstimator):
    """Subclasses differ in the target. Each rule has a `predict` that is a `Predictor`."""

    _basis: ViewBasis
    _held: MultiViewRows | None = None  # every row of the fit, if the graphs hold them all

    def __init__(self, *, embed: str | None = None, seed: int = 0) -> None:
        self.embed, self.seed = embed, seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, confidence: Any = None) -> Self:
        """Label every row of `X` from the labels `y`, in which None or NaN means none.

        Among single classes, so does −1. If `y` is columns of the frame `X`, those are no
        features. `confidence` weighs each row's label from 0 to 1.
        """
        if shared := label_columns(X, y):
            X = Source(X, ignore=shared)
        return super().fit(X, y, confidence)

    def results(self, X: Any = None) -> Results:
        """The columns that `nearwise label` writes, for new rows `X` or else for the fit's."""
        raise NotImplementedError

    def suggest(self, X: Any, count: int = 10) -> list[int]:
        """The `count` rows of `X` to label next: doubtful, typical, and unlike each other.

        `X` is the rows of the fit, or a new pool.
        """
        return self._most_telling(X, count, self._doubt)

    @property
    def encoder(self) -> TableEncoder | None:
        """How a table's columns become features. A fit on a matrix has none."""
        return self._encoder

    @cached_property
    def _encoder(self) -> TableEncoder | None:
        saved = self._basis.encoder
        return TableEncoder.read(saved) if saved else None

    def _doubt(self, rows: MultiViewRows) -> np.ndarray:
        """How much a label for each row is needed, from about 0 to 1."""
        raise NotImplementedError

    def _view_shares(self) -> np.ndarray:
        return np.full(len(self._basis.views), 1 / len(self._basis.views))

    def _most_telling(
        self, X: Any, count: int, doubt_of: Callable[[MultiViewRows], np.ndarray]
    ) -> list[int]:
        count, rng = checks.whole("count", count, most=CANDIDATES // 3), self._rng()
        rows, is_own = self._pool(X)
        size = self._size if is_own else rows.shape[0]
        labelled = self._labels.rows if is_own else np.zeros(0, int)
        candidates = np.setdiff1d(sample_of(size, CANDIDATES + len(labelled), rng), labelled)
        candidates = candidates[sample_of(len(candidates), CANDIDATES, rng)]
        if not len(candidates):
            return []
        some = sample_of(len(self._labels.rows), CANDIDATES, rng)
        offered = self._take(rows, candidates) if is_own else self._transformed(rows, candidates)
        if is_own:
            known = [one.anchored for one in self._take(rows, self._labels.rows[some]).seen]
            weights = self._labels.weights[some]
        else:
            known = self._labelled_nodes(rng)
            weights = np.ones(len(known[0].points))
        doubt, of_offered = (
            doubt_of(offered),
            self._whitened([one.anchored for one in offered.seen]),
        )
        picks = suggestions.v_optimal(of_offered, self._whitened(known), weights, doubt, count)
        return candidates[[pick for pick in picks if doubt[pick] > 0]].tolist()

    def _whitened(self, rows: list[AnchoredRows]) -> np.ndarray:
        """Each view counts as much as its models do."""
        each = zip(self._view_shares(), self._basis.views, rows, strict=True)
        return np.hstack([share**0.5 * view.basis.whitened(own) for share, view, own in each])

    def _labelled_nodes(self, rng: np.random.Generator) -> list[AnchoredRows]:
        """The labelled rows are gone when a new pool comes, so their nodes stand in for them."""
        held = self._basis.held_rows
        held = np.arange(self._size) if held is None else held
        places = np.flatnonzero(np.isin(held, self._labels.rows))
        places, found = places[sample_of(len(places), CANDIDATES, rng)], []
        for view in self._basis.views:
            graph = view.basis.graph
            links = graph.links[places[places < graph.links.shape[0]]]
            found.append(AnchoredRows(links, graph.nodes[strongest(links) if links.nnz else []]))
        return found

    def _pool(self, X: Any) -> tuple[Any, bool]:
        """The rows, and whether they are the fit's. Those of a frame may be left unread."""
        check_is_fitted(self)
        probed = evenly_spaced(self._size, CONFIG.probed_rows)
        if self._held is not None and hasattr(X, "iloc") and X.shape[0] == self._size:
            sample = self._read(X.iloc[probed], reset=False)
            if self._matches(features.take(sample, np.arange(len(probed)))):
                return X, True
        rows = self._read(X, reset=False)
        return rows, rows.shape[0] == self._size and self._matches(features.take(rows, probed))

    def _matches(self, probed: FeatureBlocks) -> bool:
        known = self._basis.probe
        return known is None or np.allclose(features.checksums(probed), known, 1e-4, 1e-3)

    def _read(self, X: Any, reset: bool) -> FeatureBlocks | Chunks:
        if not reset:
            return features.read_more(self, X, self.encoder)
        rows, self._encoder = features.read_first(self, X, self.embed)
        return rows

    def _same_rows(self, X: Any) -> Any:
        if self._held is not None and getattr(X, "shape", [0])[0] == self._size:
            return X  # unread, since nothing more is needed from it
        return super()._same_rows(X)

    def _make_basis(self, rows: FeatureBlocks | Chunks) -> ViewBasis:
        rng, labels = self._rng(), self._labels
        width = rows.width if isinstance(rows, Chunks) else sum(b.shape[1] for b in rows.columns)
        most = min(CONFIG.most_held, CONFIG.most_held_values // max(width, 1))
        some = sample_of(self._size, most, rng)
        some = np.union1d(some, labels.rows[labels.sample(CONFIG.typical_rows, rng)])
        held = features.take(rows, some)
        views, seen = fit_views(held, labels.classes, rng)
        self._held = MultiViewRows(seen) if len(some) == self._size else None
        probed = features.take(rows, evenly_spaced(self._size, CONFIG.probed_rows))
        saved = self.encoder and self.encoder.saved()
        return ViewBasis(saved, views, features.checksums(probed), None if self._held else some)

    def _schemas(self) -> dict[str, Schema]:
        return super()._schemas() | {"_held": Schema(MultiViewRows, "views", {"views": VIEW_ROWS})}

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_encoder", None)  # the basis holds its saved form
        return state

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__ = dict(self.__dict__)
        return twin

    def _take(self, rows: Any, some: np.ndarray) -> MultiViewRows:
        return self._transformed(rows, some) if self._held is None else self._held.take(some)

    def _transformed(self, rows: Any, some: np.ndarray) -> MultiViewRows:
        if not len(some):
            return self._transformed(rows, np.zeros(1, int)).take(some)
        return MultiViewRows(transform(self._basis.views, features.take(rows, some)))

    def _typical(self, rows: Any, rng: np.random.Generator) -> MultiViewRows:
        return self._take(rows, sample_of(self._size, CONFIG.typical_rows, rng))

    def _some_labels(self, rng: np.random.Generator) -> LabelSet:
        return self._labels.take(self._labels.sample(CONFIG.most_labels, rng))

    def _duplicate_keys(self, rows: Any, some: np.ndarray, taken: MultiViewRows) -> DuplicateKeys:
        points, first = np.hstack([seen.anchored.points for seen in taken.seen]), taken.seen[0]
        if not self._basis.views[0].is_text:
            return DuplicateKeys(points)
        # Embeddings are compared as centred points, since some models put all texts close together.
        texts = first.whole if sp.issparse(first.whole) else first.anchored.points
        return DuplicateKeys(points, texts, first.anchored.points)

    def _predicted(self, predict: Predictor, rows: Any, is_own: bool = False) -> np.ndarray:
        return np.concatenate([part for _, part in self._in_parts(predict, rows, is_own)])

    def _in_parts(
        self, predict: Predictor, rows: Any, is_own: bool
    ) -> Iterator[tuple[slice, np.ndarray]]:
        views, held = self._basis.views, self._held if is_own else None
        if held is None and isinstance(rows, Chunks):
            return rows.map(partial(_predict_chunk, predict, views, rows.names))

        def work(span: slice) -> np.ndarray:
            return predict(
                views, held.take(span).seen if held else transform(views, rows.take(span))
            )

        spans = slices(self._size if held else rows.shape[0], CONFIG.rows_at_once)
        return zip(spans, in_threads(work, spans), strict=True)


def _predict_chunk(
    predict: Predictor, views: list[View], names: Any, chunk: np.ndarray, first: int
) -> np.ndarray:
    chunk = as_floats(chunk)
    check_finite(chunk, range(first, first + len(chunk)), names)
    parts = (FeatureBlocks([chunk[some]], []) for some in slices(len(chunk), CONFIG.rows_at_once))
    return np.concatenate([predict(views, transform(views, part)) for part in parts])
