"""One class for each row of a table, texts or images."""

import logging
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nearwise.core.errors import InputError
from nearwise.semi_supervised.auto.estimator import MultiViewRows, Results
from nearwise.semi_supervised.auto.schemas import AUTO_BASIS, ENSEMBLE
from nearwise.semi_supervised.auto.searching import Doubt, SearchingEstimator
from nearwise.semi_supervised.base.duplicates import unlabelled_sample
from nearwise.semi_supervised.base.estimator import SemiSupervisedClassifier
from nearwise.semi_supervised.base.labels import LabelSet, read_classes
from nearwise.semi_supervised.ensemble.stacking import Accuracy, Ensemble, fit_ensemble, folds_of
from nearwise.semi_supervised.ensemble.strays import StrayModel, fit_strays
from nearwise.semi_supervised.views.views import View, ViewRows

log = logging.getLogger("nearwise")


class ClassifierConfig(NamedTuple):
    most_kept_chances: int = 2 * 10**8  # rows × classes of `label_distributions_`
    suspect: float = 3  # how much likelier another class is, and how much likelier its own usually
    stray: float = 0.5  # the least chance of being one, for a row that is shown as a stray


CONFIG = ClassifierConfig()


class AutoClassifier(SearchingEstimator, SemiSupervisedClassifier):
    """Labels a table, texts or images as they are. Start with this one.

    It blends the spectral method with a forest, logistic regressions and kernel regressions, each
    as far as cross-validation on the given labels bears it out. `X` is a frame, a list of texts, a
    file, a `nearwise.Source`, a folder of images or a matrix. It fits with no labels too, so that
    `suggest` can choose the first ones.

    `embed` names a pretrained model for texts or images, on the Hugging Face hub or in a folder.
    Without it, texts are read by TF-IDF. With `open_set`, rows unlike the labelled ones may belong
    to no known class, and get low scores. `seed` makes the fit repeatable.

    >>> X = {"town": ["Oslo", "Oslo", "Oslo", "Rome", "Rome", "Rome"], "C": [2, 4, 3, 19, 22, 20]}
    >>> AutoClassifier().fit(X, ["coat", None, None, None, None, "hat"]).transduction_.tolist()
    ['coat', 'coat', 'coat', 'hat', 'hat', 'hat']
    """

    _SCHEMAS = AUTO_BASIS, ENSEMBLE
    _rule: Ensemble | None  # None until there are two classes
    label_distributions_: np.ndarray | None
    open_set = True  # for pickles from before it was a setting

    def __init__(self, *, embed: str | None = None, open_set: bool = True, seed: int = 0) -> None:
        self.embed, self.open_set, self.seed = embed, open_set, seed

    @property
    def accuracy_(self) -> Accuracy:
        """Cross-validated: the `model`'s, with its `error`, the `commonest` class's, and that of a
        `supervised` model, which sees the labelled rows alone."""
        return (self._rule and self._rule.accuracy) or Accuracy()

    @property
    def recall_(self) -> np.ndarray:
        """For each of `classes_`, the share of its labels that the others recover, or NaN."""
        recalls = np.full(len(self.classes_), np.nan)
        if self._rule:
            _, given, _, likeliest = self._rule.held_out
            tested = np.bincount(given, minlength=len(recalls))
            hits = np.bincount(given, given == likeliest, len(recalls))
            np.divide(hits, tested, out=recalls, where=tested > 0)
        return recalls

    @property
    def stray_share_(self) -> float:
        """About what share of the unlabelled rows belong to no known class, or NaN."""
        return self._rule.strays.share if self._rule and self._rule.strays else np.nan

    def cross_validate(self, X: Any, folds: int = 5) -> float:
        """`accuracy_.model`, which the fit has measured, so `X` and `folds` change nothing."""
        check_is_fitted(self)
        return self.accuracy_.model

    def doubts(self) -> list[Doubt]:
        """Given labels that the others contradict far more than is usual in their class.

        The worst comes first. Each has its `row`, the `given` class, a `likelier` one and that
        one's `chance`.
        """
        check_is_fitted(self)
        if self._rule is None:
            return []
        rows, given, chances, likeliest = self._rule.held_out
        (own, best), usual = chances.T, np.zeros(len(self.classes_))
        for code in np.unique(given):
            usual[code] = np.median(own[given == code])
        # A rare class's chances are all low, so each is also taken over its class's share.
        shares = self._labels.mean()
        rival = best * np.minimum(shares[given] / shares[likeliest], 1)
        is_suspect = (np.minimum(rival, usual[given]) > CONFIG.suspect * own) & (best > 0.5)
        suspects, names = np.flatnonzero(is_suspect), self.classes_.tolist()
        return [
            Doubt(int(rows[at]), names[given[at]], names[likeliest[at]], float(best[at]))
            for at in suspects[np.argsort((own - best)[suspects])]
        ]

    def strays(self, X: Any, count: int = 10) -> list[int]:
        """Up to `count` typical and varied rows of `X` that seem to be of no known class."""

        def doubt_of(rows: MultiViewRows) -> np.ndarray:
            chances = 1 - _predict(self._rule, self._basis.views, rows.seen)[:, -1]
            return chances * (chances > CONFIG.stray)

        return self._most_telling(X, count, doubt_of)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each class, for new rows `X` with the columns of the fit.

        A row's chance of belonging to no known class is spread evenly over the classes.
        """
        check_is_fitted(self)
        return self._chances(self._read(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row of `X`."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def results(self, X: Any = None) -> Results:
        """Each `label`, and the chance that it is right as its `score`, for new rows `X` or else
        for the fit's."""
        check_is_fitted(self)
        if X is None:
            return {"label": self.transduction_, "score": self.certainty_}
        predicted = self._predict_new(self._read(X, reset=False))
        return {
            "label": self.classes_[predicted[:, :-1].argmax(axis=1)],
            "score": _scores(predicted),
        }

    def _predict_new(self, rows: Any) -> np.ndarray:
        if not len(self.classes_):
            raise InputError("no row has a label")
        return self._predicted(partial(_predict, self._rule), rows)

    def _chances(self, rows: Any) -> np.ndarray:
        chances = _spread(self._predict_new(rows)).astype(np.float64)
        return chances / chances.sum(axis=1, keepdims=True)

    def _has_label(self, code: int) -> np.ndarray:
        return self._labels.values == code

    def _read_labels(self, y: Any, confidence: Any) -> LabelSet:
        labels, self.classes_ = read_classes(y, confidence, self._size, need_classes=False)
        return labels

    def _learn_and_label(self, rows: Any) -> Self:
        rng, self._rule = self._rng(), None
        if self._labels.classes > 1:
            labels, typical = self._some_labels(rng), self._typical(rows, rng).seen
            (taken, labels), seed = self._labelled(rows, labels), int(rng.integers(2**31))
            rule = fit_ensemble(self._basis.views, taken.seen, labels, typical, seed)
            strays = self._fit_strays(rows, rule, taken, labels) if self.open_set else None
            self._rule = rule._replace(strays=strays)
        self._label_all(rows)
        return self

    def _fit_strays(
        self, rows: Any, rule: Ensemble, taken: MultiViewRows, labels: LabelSet
    ) -> StrayModel | None:
        """In the view that says most about the classes."""
        rng, views, at = self._rng(), self._basis.views, int(rule.weights.sum(axis=1).argmax())
        if not len(some := unlabelled_sample(self._labels, self._size, rng)):
            return None
        unlabelled = self._take(rows, some).seen
        counts = np.bincount(rule.predict(views, unlabelled).argmax(axis=1), None, labels.classes)
        shares = (counts + 1) / (counts + 1).sum()
        labelled, others = taken.seen[at].anchored, unlabelled[at].anchored
        return fit_strays(at, views[at], labelled, labels, folds_of(labels, rng), others, shares)

    def _doubt(self, rows: MultiViewRows) -> np.ndarray:
        if not self._labels.classes:
            return np.ones(len(rows.seen[0].normalised))
        return 1.05 - _scores(_predict(self._rule, self._basis.views, rows.seen))

    def _view_shares(self) -> np.ndarray:
        return self._rule.weights.sum(axis=1) if self._rule else super()._view_shares()

    def _label_all(self, rows: Any) -> None:
        size, classes = self._size, self._labels.classes
        self.stray_chances_ = np.zeros(size, np.float16)
        if not classes:
            self.label_distributions_ = np.zeros((size, 0), np.float32)
            self.transduction_, self.certainty_ = np.full(size, None), np.zeros(size, np.float32)
            return
        log.info("Labelling %s rows", f"{size:,}")
        keeps = size * classes <= CONFIG.most_kept_chances
        chances = np.empty((size if keeps else 0, classes), np.float32)
        codes, certainty = np.empty(size, np.min_scalar_type(classes)), np.empty(size, np.float32)
        for span, part in self._in_parts(partial(_predict, self._rule), rows, is_own=True):
            codes[span], certainty[span] = part[:, :-1].argmax(axis=1), _scores(part)
            self.stray_chances_[span] = 1 - part[:, -1]
            if keeps:
                chances[span] = _spread(part)
        sure = self._labels.take(self._labels.weights == 1)
        self.stray_chances_[sure.rows] = 0
        if keeps:
            chances[sure.rows] = sure.targets()
        self.label_distributions_ = chances if keeps else None
        self._publish(codes, certainty)


def _predict(rule: Ensemble | None, views: list[View], rows: list[ViewRows]) -> np.ndarray:
    """Each class's chance if the row is of a known class, and then the chance that it is."""
    known = np.ones(len(rows[0].normalised))
    if rule is None:
        return np.c_[known, known].astype(np.float32)
    if rule.strays:
        known = rule.strays.predict(rows[rule.strays.view].anchored)
    return np.c_[rule.predict(views, rows), known].astype(np.float32)


def _scores(predicted: np.ndarray) -> np.ndarray:
    return predicted[:, :-1].max(axis=1) * predicted[:, -1]


def _spread(predicted: np.ndarray) -> np.ndarray:
    chances, known = predicted[:, :-1], predicted[:, -1:]
    return known * chances + (1 - known) / chances.shape[1]
