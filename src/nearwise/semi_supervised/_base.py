"""What the estimators share: a basis made once from the rows, and labels fitted on it."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.semi_supervised import _saving, _suggestions
from nearwise.semi_supervised._labels import Labels, read_classes
from nearwise.semi_supervised._space import sample_of
from nearwise.storage.atomic import PathLike

CANDIDATES = 3_000


class Labeller(BaseEstimator):
    """Subclasses say how to read rows, make a basis, learn a rule on it, and apply that."""

    seed: int
    _basis: Any
    _rule: Any
    _labels: Labels
    _size: int

    def fit(self, X: Any, y: Any, confidence: Any = None) -> Self:
        """Label every row. `confidence` weighs each row's label from 0 to 1."""
        fitted = copy.copy(self)  # so that a failure leaves this one as it was
        rows = fitted._read(X, reset=True)
        fitted._size = rows.shape[0]
        fitted._labels = fitted._read_labels(y, confidence)
        fitted._basis = fitted._make_basis(rows)
        return self._adopt(fitted, rows)

    def relabel(self, X: Any, y: Any, confidence: Any = None) -> Self:
        """Fit other labels for the same rows, keeping the basis."""
        fitted, rows = copy.copy(self), self._same_rows(X)
        fitted._labels = fitted._read_labels(y, confidence)
        return self._adopt(fitted, rows)

    def suggest(self, X: Any, count: int = 10) -> list[int]:
        """The rows to label next: doubtful, typical of many, and unlike each other."""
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
            _suggestions.most_telling(of_offered, of_known, known.weights, doubt, count)
        ].tolist()

    def save(self, path: PathLike) -> None:
        """Write the model, whole or not at all, without `transduction_` and `certainty_`."""
        check_is_fitted(self)
        _saving.save(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return _saving.load(cls, path)

    def _adopt(self, fitted: Self, rows: Any) -> Self:
        fitted._rule = fitted._learn(fitted._take(rows, fitted._labels.rows), fitted._labels)
        fitted._label_all(rows)
        self.__dict__ = fitted.__dict__
        return self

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

    def _read_labels(self, y: Any, confidence: Any) -> Labels:
        raise NotImplementedError

    def _make_basis(self, rows: Any) -> Any:
        raise NotImplementedError

    def _take(self, rows: Any, some: np.ndarray) -> Any:
        """Some of the fit's rows, in the form that the methods below work on."""
        raise NotImplementedError

    def _learn(self, labelled: Any, labels: Labels) -> Any:
        raise NotImplementedError

    def _results(self, taken: Any, rule: Any) -> np.ndarray:
        """(rows, classes) chances, or (rows, 1) values."""
        raise NotImplementedError

    def _coordinates(self, *taken: Any) -> list[np.ndarray]:
        """Rows whose inner products say how much one row's label tells about another's."""
        raise NotImplementedError

    def _label_all(self, rows: Any) -> None:
        raise NotImplementedError


class Classifier(ClassifierMixin, Labeller):
    def cross_validate(self, X: Any, folds: int = 5) -> float:
        """The share of given labels that the others recover. NaN unless a class has two."""
        rows, labels = self._same_rows(X), self._labels
        folds, labelled = checks.whole("folds", folds, least=2), self._take(rows, labels.rows)
        order = np.lexsort((self._rng().random(len(labels.rows)), labels.values))
        fold_of = np.argsort(order) % folds
        fold_of[np.bincount(labels.values)[labels.values] < 2] = -1
        hits = []
        for fold in np.unique(fold_of[fold_of >= 0]):
            kept, left = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            rule = self._learn(labelled.take(kept), labels.take(kept))
            hits += [self._results(labelled.take(left), rule).argmax(axis=1) == labels.values[left]]
        return float(np.concatenate(hits).mean()) if hits else np.nan

    def _read_labels(self, y: Any, confidence: Any) -> Labels:
        labels, self.classes_ = read_classes(y, confidence, self._size)
        return labels

    def _publish(self, codes: np.ndarray, certainty: np.ndarray) -> None:
        """A label given with full confidence stays as it is."""
        sure = self._labels.take(self._labels.weights == 1)
        codes[sure.rows], certainty[sure.rows] = sure.values, 1
        self.transduction_, self.certainty_ = self.classes_[codes], certainty
