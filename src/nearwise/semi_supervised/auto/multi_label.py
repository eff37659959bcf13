"""Any number of labels for each row of a table, texts or images."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.core.errors import InputError
from nearwise.data.label_lists import joined
from nearwise.semi_supervised.auto.estimator import MultiViewRows, Results
from nearwise.semi_supervised.auto.schemas import AUTO_BASIS, TAGGER
from nearwise.semi_supervised.auto.searching import Doubt, SearchingEstimator
from nearwise.semi_supervised.base.labels import LabelSet, read_label_lists
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.semi_supervised.ensemble.stacking import Accuracy
from nearwise.semi_supervised.jobs import tagging
from nearwise.semi_supervised.views import features
from nearwise.semi_supervised.views.views import transform

# A label looks missing above this chance, and wrong below this share of its usual chance.
MISSING, WRONG = 0.98, 0.003


class AutoMultiLabelClassifier(ClassifierMixin, SearchingEstimator):
    """Gives each row of a table, texts or images all the labels that apply to it.

    `X`, `embed` and `seed` are as for `AutoClassifier`. A row's labels are a list or set, or a text
    such as "late|refund". None or NaN marks a row that is not labelled, and an empty list a row to
    which no label applies. A matrix of 0 and 1, with a column for each label, works too.

    After a fit, `transduction_` is such a matrix, whose columns are `classes_`, and
    `label_distributions_` has each label's chance.

    >>> X = ["late parcel", "a refund", "late parcel and a refund", "hello there", "so late"]
    >>> model = AutoMultiLabelClassifier().fit(X, [["late"], ["refund"], "late|refund", [], None])
    >>> model.results()["label"].tolist()
    ['late', 'refund', 'late|refund', '[]', 'late']
    """

    _SCHEMAS = AUTO_BASIS, TAGGER
    _rule: tagging.Tagger | None  # None until two different rows are labelled

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    @property
    def accuracy_(self) -> Accuracy:
        """Micro-F1 on the given labels, each row predicted without its own: the `model`'s, with its
        `error`, and that of always guessing the `commonest` label."""
        if self._rule is None:
            return Accuracy()
        given, guessed = self._held_out()
        model, commonest = tagging.f1(given, guessed), np.zeros_like(given)
        commonest[:, given.sum(axis=0).argmax()] = True
        likely = (model * len(given) + 2) / (len(given) + 4)
        error = math.sqrt(likely * (1 - likely) / (len(given) + 4))
        return Accuracy(model, tagging.f1(given, commonest), math.nan, error)

    @property
    def recall_(self) -> np.ndarray:
        """For each of `classes_`, the share of its rows that the others recover, or NaN."""
        if self._rule is None:
            return np.full(len(self.classes_), np.nan)
        given, guessed = self._held_out()
        counts = given.sum(axis=0)
        return (given & guessed).sum(axis=0) / np.where(counts > 1, counts, np.nan)

    @property
    def threshold_(self) -> float:
        """A label is given where its chance is above this, which makes the F1 highest."""
        return self._rule.threshold if self._rule else 0.5

    def doubts(self) -> list[Doubt]:
        """Rows whose labels the others contradict, worst first.

        Each has its `row`, the `given` labels, `likelier` ones and the `chance` of that change.
        """
        check_is_fitted(self)
        if self._rule is None:
            return []
        given, chances = self._held_out()[0], self._rule.held_out
        usual = np.ma.median(np.ma.array(chances, mask=~given), axis=0).filled(0)
        is_wrong = np.where(given, chances < WRONG * usual, chances > MISSING)
        against = np.max(is_wrong * np.where(given, 1 - chances, chances), axis=1)
        order = np.argsort(-against, kind="stable")[: np.count_nonzero(against)]
        rows = self._labels.rows[self._rule.tested[order]].tolist()
        before, after = (joined(one[order], self.classes_) for one in (given, given ^ is_wrong))
        return [*map(Doubt, rows, before, after, against[order].tolist())]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each label, for new rows `X`. They need not add up to 1."""
        check_is_fitted(self)
        return self._chances(self._read(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """For each row of `X` and each of `classes_`, 1 if the label applies, and otherwise 0."""
        return self._chosen(self.predict_proba(X))

    def results(self, X: Any = None) -> Results:
        """For new rows `X` or else the fit's: the labels joined by | as `label`, the chance that
        all of that is right as `score`, and each label's chance as `score_` and its name."""
        check_is_fitted(self)
        chances = self.label_distributions_ if X is None else self.predict_proba(X)
        chosen = self._chosen(chances)
        each = {
            f"score_{name}": column for name, column in zip(self.classes_, chances.T, strict=True)
        }
        score = np.where(chosen, chances, 1 - chances).prod(axis=1)
        return {"label": joined(chosen, self.classes_), "score": score} | each

    def _chosen(self, chances: np.ndarray) -> np.ndarray:
        return (chances > self.threshold_).astype(np.int8)

    def _held_out(self) -> tuple[np.ndarray, np.ndarray]:
        rule: Any = self._rule
        return self._labels.values[rule.tested] > 0, rule.held_out > rule.threshold

    def _chances(self, rows: Any) -> np.ndarray:
        if self._rule is None:
            raise InputError("two different rows must be labelled first")
        return self._predicted(self._rule.predict, rows)

    def _has_label(self, code: int) -> np.ndarray:
        return self._labels.values[:, code] > 0

    def _read_labels(self, y: Any, confidence: Any) -> LabelSet:
        labels, self.classes_ = read_label_lists(y, confidence, self._size)
        return labels

    def _learn_and_label(self, rows: Any) -> Self:
        self._rule = self._fit_tagger(rows) if len(self.classes_) else None
        chances = np.zeros((self._size, len(self.classes_)), np.float32)
        if self._rule:
            for span, part in self._in_parts(self._rule.predict, rows, is_own=True):
                chances[span] = part
        sure = self._labels.take(self._labels.weights == 1)
        chances[sure.rows] = sure.values
        self.label_distributions_, self.transduction_ = chances, self._chosen(chances)
        return self

    def _fit_tagger(self, rows: Any) -> tagging.Tagger | None:
        """A row's first copy speaks for the rest, or they would give away its labels."""
        rng, views = self._rng(), self._basis.views
        some = sample_of(len(self._labels.rows), tagging.CONFIG.most_labels, rng)
        taken, labels = self._labelled(rows, self._labels.take(some))
        if len(firsts := np.sort(labels.groups()[0])) < 2:
            return None
        texts = features.as_texts(self.encoder, [str(name) for name in self.classes_])
        names = transform(views[:1], texts)[0] if texts else None
        labels, typical = self._labels.take(some[firsts]), self._typical(rows, rng).seen[0]
        return tagging.fit_tagger(
            views, taken.take(firsts).seen, labels, some[firsts], names, typical
        )

    def _doubt(self, rows: MultiViewRows) -> np.ndarray:
        if self._rule is None:
            return np.ones(len(rows.seen[0].normalised))
        chances = self._rule.predict(self._basis.views, rows.seen)
        return 1.05 - np.maximum(chances, 1 - chances).prod(axis=1)
