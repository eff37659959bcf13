"""The estimator for tables, texts and images as they are."""

import logging
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from nearwise.core.compiling import in_threads, slices
from nearwise.core.errors import InputError
from nearwise.data.chunks import Chunks, as_floats, check_finite
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.io.source import Source
from nearwise.semi_supervised.auto.schemas import AUTO_BASIS, ENSEMBLE, VIEW_ROWS, ViewBasis
from nearwise.semi_supervised.base.duplicates import DuplicateKeys
from nearwise.semi_supervised.base.estimator import SemiSupervisedClassifier
from nearwise.semi_supervised.base.labels import LabelSet, read_classes
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.semi_supervised.base.saving import Schema
from nearwise.semi_supervised.ensemble.stacking import Accuracy, Ensemble, fit_ensemble
from nearwise.semi_supervised.views import features
from nearwise.semi_supervised.views.features import FeatureBlocks
from nearwise.semi_supervised.views.views import View, ViewRows, fit_views, transform

log = logging.getLogger("nearwise")


class AutoConfig(NamedTuple):
    most_held: int = 100_000  # rows that the graphs are made from
    most_held_values: int = 10**8  # so a wide table has fewer of them
    most_labels: int = 100_000  # that are learnt from
    most_kept_chances: int = 2 * 10**8  # rows × classes of `label_distributions_`
    rows_at_once: int = 8_192
    typical_rows: int = 1_000  # a sample that shows how large scores usually are
    suspect: float = 3  # times as likely as the given label


CONFIG = AutoConfig()


class Doubt(NamedTuple):
    row: int
    given: Any
    likelier: Any
    chance: float


class MultiViewRows(NamedTuple):
    seen: list[ViewRows]

    def take(self, some: Any) -> "MultiViewRows":
        return MultiViewRows([view.take(some) for view in self.seen])


class AutoClassifier(SemiSupervisedClassifier):
    """LabelSet a table, texts or images as they are. Start with this one.

    It blends the spectral method with a forest, logistic regressions and kernel regressions, each
    as far as cross-validation on the given labels bears it out. `X` is a frame, a file, a
    `nearwise.Source`, a folder of images or a matrix. It fits with no labels too, so that `suggest`
    can choose the first ones.

    `embed` names a pretrained model for texts or images, on the Hugging Face hub or in a folder.
    Without it, texts are read by TF-IDF. `seed` makes the fit repeatable.

    >>> X = {"town": ["Oslo", "Oslo", "Oslo", "Rome", "Rome", "Rome"], "C": [2, 4, 3, 19, 22, 20]}
    >>> AutoClassifier().fit(X, ["coat", None, None, None, None, "hat"]).transduction_.tolist()
    ['coat', 'coat', 'coat', 'hat', 'hat', 'hat']
    """

    _SCHEMAS = AUTO_BASIS, ENSEMBLE
    _basis: ViewBasis
    _rule: Ensemble | None  # None until there are two classes
    label_distributions_: np.ndarray | None
    _held: MultiViewRows | None = (
        None  # every row of the fit, if the graphs were made from them all
    )

    def __init__(self, *, embed: str | None = None, seed: int = 0) -> None:
        self.embed, self.seed = embed, seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, confidence: Any = None) -> Self:
        """Label every row of `X` from the labels `y`, in which −1, None or NaN means none.

        If `y` is a column of the frame `X`, that column is no feature. `confidence` weighs each
        row's label from 0 to 1.
        """
        name = getattr(y, "name", None)
        if isinstance(name, str) and name in getattr(X, "columns", ()):
            X = Source(X, ignore=name)
        return super().fit(X, y, confidence)

    @property
    def accuracy_(self) -> Accuracy:
        """Cross-validated: the `model`'s, with its `error`, the `commonest` class's, and that of a
        `supervised` model, which sees the labelled rows alone."""
        return (self._rule and self._rule.accuracy) or Accuracy()

    def cross_validate(self, X: Any, folds: int = 5) -> float:
        """`accuracy_.model`, which the fit has measured, so `X` and `folds` change nothing."""
        check_is_fitted(self)
        return self.accuracy_.model

    def doubts(self) -> list[Doubt]:
        """Given labels that the others contradict, worst first.

        Each has its `row`, the `given` class, a `likelier` one and that one's `chance`.
        """
        check_is_fitted(self)
        if self._rule is None:
            return []
        rows, given, chances, likeliest = self._rule.held_out
        suspects = np.flatnonzero(
            (chances[:, 1] > CONFIG.suspect * chances[:, 0]) & (chances[:, 1] > 0.5)
        )
        names = self.classes_.tolist()
        return [
            Doubt(int(rows[at]), names[given[at]], names[likeliest[at]], float(chances[at, 1]))
            for at in suspects[np.argsort(chances[suspects, 0] - chances[suspects, 1])]
        ]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each class, for new rows `X` with the columns of the fit."""
        check_is_fitted(self)
        if not len(self.classes_):
            raise InputError("no row has a label")
        rows = self._read(X, reset=False)
        chances = np.concatenate([part for _, part in self._in_parts(rows, None)], dtype=float)
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row of `X`."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def _read(self, X: Any, reset: bool) -> FeatureBlocks | Chunks:
        if not reset:
            return features.read_more(self, X, self._encoder)
        rows, self._encoder = features.read_first(self, X, self.embed)
        return rows

    def _same_rows(self, X: Any) -> Any:
        if self._held is not None and getattr(X, "shape", [0])[0] == self._size:
            return X  # unread, since nothing more is needed from it
        return super()._same_rows(X)

    def _read_labels(self, y: Any, confidence: Any) -> LabelSet:
        labels, self.classes_ = read_classes(y, confidence, self._size, need_classes=False)
        return labels

    def _make_basis(self, rows: FeatureBlocks | Chunks) -> ViewBasis:
        rng, labels = self._rng(), self._labels
        width = rows.width if isinstance(rows, Chunks) else sum(b.shape[1] for b in rows.columns)
        some = sample_of(
            self._size, min(CONFIG.most_held, CONFIG.most_held_values // max(width, 1)), rng
        )
        some = np.union1d(some, labels.rows[_some_labels(labels, CONFIG.typical_rows, rng)])
        views, seen = fit_views(features.take(rows, some), labels.classes, rng)
        self._held = MultiViewRows(seen) if len(some) == self._size else None
        return ViewBasis(self._encoder and self._encoder.saved(), views)

    def _schemas(self) -> dict[str, Schema]:
        return super()._schemas() | {"_held": Schema(MultiViewRows, "views", {"views": VIEW_ROWS})}

    @cached_property
    def _encoder(self) -> TableEncoder | None:
        saved = self._basis.encoder
        return TableEncoder.read(saved) if saved else None

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_encoder", None)  # the basis holds its saved form
        return state

    def _take(self, rows: Any, some: np.ndarray) -> MultiViewRows:
        if self._held is not None:
            return self._held.take(some)
        if not len(some):
            return self._take(rows, np.zeros(1, int)).take(some)
        return MultiViewRows(transform(self._basis.views, features.take(rows, some)))

    def _duplicate_keys(self, rows: Any, some: np.ndarray, taken: MultiViewRows) -> DuplicateKeys:
        points, first = np.hstack([seen.anchored.points for seen in taken.seen]), taken.seen[0]
        if self._basis.views[0].quantiles is not None:
            return DuplicateKeys(points)
        # Embeddings are compared as centred points, since some models put all texts close together.
        texts = first.whole if sp.issparse(first.whole) else first.anchored.points
        return DuplicateKeys(points, texts, first.anchored.points)

    def _learn_and_label(self, rows: Any) -> Any:
        rng, self._rule = self._rng(), None
        if self._labels.classes > 1:
            labels = self._labels.take(_some_labels(self._labels, CONFIG.most_labels, rng))
            typical = self._take(rows, sample_of(self._size, CONFIG.typical_rows, rng)).seen
            (taken, labels), seed = self._labelled(rows, labels), int(rng.integers(2**31))
            self._rule = fit_ensemble(self._basis.views, taken.seen, labels, typical, seed)
        self._label_all(rows)
        return self

    def _results(self, taken: MultiViewRows, rule: Ensemble | None) -> np.ndarray:
        return _chances(self._basis.views, rule, taken.seen)

    def _coordinates(self, *taken: MultiViewRows) -> list[np.ndarray]:
        """Each view counts as much as its models do."""
        views = self._basis.views
        shares = (
            self._rule.weights.sum(axis=1) if self._rule else np.full(len(views), 1 / len(views))
        )
        return [
            np.hstack(
                [
                    share**0.5 * view.basis.whitened(seen.anchored)
                    for share, view, seen in zip(shares, views, rows.seen, strict=True)
                ]
            )
            for rows in taken
        ]

    def _label_all(self, rows: Any) -> None:
        size, classes = self._size, self._labels.classes
        if not classes:
            self.label_distributions_ = np.zeros((size, 0), np.float32)
            self.transduction_, self.certainty_ = np.full(size, None), np.zeros(size, np.float32)
            return
        log.info("Labelling %s rows", f"{size:,}")
        keeps = size * classes <= CONFIG.most_kept_chances
        chances = np.empty((size if keeps else 0, classes), np.float32)
        codes, certainty = np.empty(size, np.min_scalar_type(classes)), np.empty(size, np.float32)
        for span, part in self._in_parts(rows, self._held):
            codes[span], certainty[span] = part.argmax(axis=1), part.max(axis=1)
            if keeps:
                chances[span] = part
        if keeps:
            sure = self._labels.take(self._labels.weights == 1)
            chances[sure.rows] = sure.targets()
        self.label_distributions_ = chances if keeps else None
        self._publish(codes, certainty)

    def _in_parts(
        self, rows: Any, held: MultiViewRows | None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        views, rule = self._basis.views, self._rule
        if held is None and isinstance(rows, Chunks):
            return rows.map(partial(_chances_of_chunk, views, rule, rows.names))

        def work(span: slice) -> np.ndarray:
            seen = held.take(span).seen if held else transform(views, rows.take(span))
            return _chances(views, rule, seen)

        spans = slices(self._size if held else rows.shape[0], CONFIG.rows_at_once)
        return zip(spans, in_threads(work, spans), strict=True)


def _chances(views: list[View], rule: Ensemble | None, seen: list[ViewRows]) -> np.ndarray:
    if rule is None:
        return np.ones((len(seen[0].normalised), 1), np.float32)
    return rule.predict(views, seen).astype(np.float32)


def _chances_of_chunk(
    views: list[View], rule: Ensemble | None, names: Any, chunk: np.ndarray, first: int
) -> np.ndarray:
    chunk = as_floats(chunk)
    check_finite(chunk, range(first, first + len(chunk)), names)
    parts = (FeatureBlocks([chunk[some]], []) for some in slices(len(chunk), CONFIG.rows_at_once))
    return np.concatenate([_chances(views, rule, transform(views, part)) for part in parts])


def _some_labels(labels: LabelSet, most: int, rng: np.random.Generator) -> np.ndarray:
    """About `most` of them, with every class."""
    firsts = np.unique(labels.values, return_index=True)[1]
    return np.union1d(sample_of(len(labels.rows), most, rng), firsts)
