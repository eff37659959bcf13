"""What the estimators share: a basis made once from the rows, and labels fitted on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.semi_supervised.base import saving, suggestions
from nearwise.semi_supervised.base.duplicates import (
    DuplicateKeys,
    assign_folds,
    group_duplicates,
    unlabelled_sample,
)
from nearwise.semi_supervised.base.labels import LabelSet, read_classes
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.storage import archive
from nearwise.storage.atomic import PathLike

CANDIDATES = 3_000


def _check_labels(labels: LabelSet, columns: int) -> None:
    if labels.classes:
        archive.require_within("values", labels.values, 0, labels.classes - 1)


LABELS = saving.Schema(LabelSet, "rows values weights classes", check=_check_labels)


class SemiSupervisedEstimator(saving.Storable):
    """Subclasses say how to read rows, make a basis, learn a rule on it, and apply that."""

    _SCHEMAS: ClassVar[tuple[saving.Schema, saving.Schema]]  # how its basis and rule are saved
    seed: int
    _basis: Any
    _rule: Any
    _labels: LabelSet
    _size: int

    def fit(self, X: Any, y: Any, confidence: Any = None) -> Self:
        """Label every row of `X` from the labels `y`, in which −1, None or NaN means none.

        For real targets only NaN does. `confidence` weighs each row's label from 0 to 1.
        """
        with self._undone_on_failure():
            self.__dict__.pop("_reading", None)  # of the file that `nearwise label` fitted it on
            rows = self._read(X, reset=True)
            self._size = rows.shape[0]
            self._labels = self._read_labels(y, confidence)
            self._basis = self._make_basis(rows)
            return self._learn_and_label(rows)

    def relabel(self, X: Any, y: Any, confidence: Any = None) -> Self:
        """Fit other labels `y`, with their `confidence`, for the same `X`, keeping the basis."""
        with self._undone_on_failure():
            rows = self._same_rows(X)
            self._labels = self._read_labels(y, confidence)
            return self._learn_and_label(rows)

    def suggest(self, X: Any, count: int = 10) -> list[int]:
        """The `count` rows of `X` to label next: doubtful, typical, and unlike each other."""
        rows, labels, rng = self._same_rows(X), self._labels, self._rng()
        count = checks.whole("count", count, most=CANDIDATES // 3)
        candidates = np.setdiff1d(
            sample_of(self._size, CANDIDATES + len(labels.rows), rng), labels.rows
        )
        if not len(candidates):
            return []
        candidates = candidates[sample_of(len(candidates), CANDIDATES, rng)]
        known = labels.take(sample_of(len(labels.rows), CANDIDATES, rng))
        offered = self._take(rows, candidates)
        of_offered, of_known = self._coordinates(offered, self._take(rows, known.rows))
        results = self._results(offered, self._rule)
        doubt = 1.05 - results.max(axis=1) if labels.classes else np.ones(len(results))
        return candidates[
            suggestions.v_optimal(of_offered, of_known, known.weights, doubt, count)
        ].tolist()

    def save(self, path: PathLike) -> None:
        """Write the model at `path`, whole or not at all. The per-row results are left out."""
        check_is_fitted(self)
        saving.save(self, path, self._saved_schemas())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the model that `save` wrote at `path`."""
        return saving.load(cls, path, cls._saved_schemas())

    @classmethod
    def _saved_schemas(cls) -> dict[str, saving.Schema]:
        return dict(zip(("_basis", "_rule", "_labels"), (*cls._SCHEMAS, LABELS), strict=True))

    def _schemas(self) -> dict[str, saving.Schema]:
        return self._saved_schemas()

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _learn_and_label(self, rows: Any) -> Self:
        self._rule = self._learn(*self._labelled(rows, self._labels))
        self._label_all(rows)
        return self

    def _labelled(self, rows: Any, labels: LabelSet) -> tuple[Any, LabelSet]:
        """The rows of these labels, and the labels with their copies grouped."""
        taken = self._take(rows, labels.rows)
        compared = self._duplicate_keys(rows, labels.rows, taken)
        return taken, group_duplicates(labels, compared, lambda: self._unlabelled(rows))

    def _unlabelled(self, rows: Any) -> DuplicateKeys:
        some = unlabelled_sample(self._labels, self._size, self._rng())
        return self._duplicate_keys(rows, some, self._take(rows, some))

    def _same_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        rows = self._read(X, reset=False)
        if rows.shape[0] != self._size:
            raise InputError(f"give the {self._size:,} rows of the fit, not {rows.shape[0]:,}")
        return rows

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(checks.whole("seed", self.seed, least=0))

    def _read(self, X: Any, reset: bool) -> Any:
        raise NotImplementedError

    def _read_labels(self, y: Any, confidence: Any) -> LabelSet:
        raise NotImplementedError

    def _make_basis(self, rows: Any) -> Any:
        raise NotImplementedError

    def _take(self, rows: Any, some: np.ndarray) -> Any:
        """Some of the fit's rows, in the form that the methods below work on."""
        raise NotImplementedError

    def _duplicate_keys(self, rows: Any, some: np.ndarray, taken: Any) -> DuplicateKeys:
        """`some` of the rows, which are also `taken`, in the form that shows copies."""
        raise NotImplementedError

    def _learn(self, labelled: Any, labels: LabelSet) -> Any:
        raise NotImplementedError

    def _results(self, taken: Any, rule: Any) -> np.ndarray:
        """(rows, classes) chances, or (rows, 1) values."""
        raise NotImplementedError

    def _coordinates(self, *taken: Any) -> list[np.ndarray]:
        """Rows whose inner products say how much one row's label tells about another's."""
        raise NotImplementedError

    def _label_all(self, rows: Any) -> None:
        raise NotImplementedError


class SemiSupervisedClassifier(ClassifierMixin, SemiSupervisedEstimator):
    def cross_validate(self, X: Any, folds: int = 5) -> float:
        """The share of given labels that the others recover. NaN unless a class has two.

        `X` is the rows of the fit, whose labels are split into so many `folds`. Copies of a
        row share a fold, and count as one label.
        """
        labelled, labels = self._labelled(self._same_rows(X), self._labels)
        fold_of = assign_folds(labels, checks.whole("folds", folds, least=2), self._rng())
        hits, shares = np.zeros(len(fold_of)), labels.shares() * (fold_of >= 0)
        for fold in np.unique(fold_of[fold_of >= 0]):
            kept, left = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            results = self._results(
                labelled.take(left), self._learn(labelled.take(kept), labels.take(kept))
            )
            hits[left] = results.argmax(axis=1) == labels.values[left]
        return float(np.average(hits, weights=shares)) if shares.any() else np.nan

    def _read_labels(self, y: Any, confidence: Any) -> LabelSet:
        labels, self.classes_ = read_classes(y, confidence, self._size)
        return labels

    def _publish(self, codes: np.ndarray, certainty: np.ndarray) -> None:
        """A label given with full confidence stays as it is."""
        sure = self._labels.take(self._labels.weights == 1)
        codes[sure.rows], certainty[sure.rows] = sure.values, 1
        self.transduction_, self.certainty_ = self.classes_[codes], certainty
