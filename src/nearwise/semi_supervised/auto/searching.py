"""What both automatic classifiers add: the search for the rows of one class."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError, did_you_mean
from nearwise.semi_supervised.auto.estimator import AutoEstimator
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.semi_supervised.jobs import finding
from nearwise.semi_supervised.jobs.stopping import unread_wanted

STAND_INS = 100  # unlabelled rows, for the unwanted ones while none has been read


class Doubt(NamedTuple):
    row: int
    given: Any
    likelier: Any
    chance: float


class SearchProgress(NamedTuple):
    rows: list[int]  # to read next, likeliest first
    found: int
    left: float  # expected among the unlabelled rows; NaN until the labels can tell
    may_stop: bool  # 95% of the wanted rows are probably found


class SearchingEstimator(AutoEstimator):
    classes_: np.ndarray

    def suggest(self, X: Any, count: int = 10, *, find: Any = None) -> list[int]:
        """The `count` rows of `X` to label next: doubtful, typical, and unlike each other.

        `X` is the rows of the fit, or a new pool. With `find`, they are the unlabelled rows
        likeliest to have that label.
        """
        return super().suggest(X, count) if find is None else self.search(X, find, count).rows

    def search(self, X: Any, find: Any, count: int = 10) -> SearchProgress:
        """The `count` unlabelled `rows` of `X` likeliest to have the label `find`, with how many
        are `found`, how many are probably `left`, and whether one `may_stop` with 95% found."""
        (rows, is_own), count = self._pool(X), checks.whole("count", count)
        names = self.classes_.tolist()
        if find not in names:
            hint = did_you_mean(str(find), [*map(str, names)]) if names else "label one first"
            raise InputError(f"no row is labelled {find!r}; {hint}")
        if not is_own:
            chances = self._chances(rows)[:, names.index(find)]
            return SearchProgress(_highest(chances, count).tolist(), 0, float(chances.sum()), False)
        is_wanted = self._has_label(names.index(find))
        unread, found = np.setdiff1d(np.arange(self._size), self._labels.rows), int(is_wanted.sum())
        if not len(unread):
            return SearchProgress([], found, 0.0, True)
        rng = self._rng()
        labels, counts = self._examples(is_wanted, unread, rng)
        taken, labels = self._labelled(rows, labels)
        typical = self._typical(rows, rng).seen
        finder, held_out = finding.fit_finder(
            self._basis.views, taken.seen, labels, typical, self.seed
        )
        scores = self._predicted(finder.predict, rows, is_own=True)[unread]
        left, may_stop = math.nan, False
        if 1 < found < len(is_wanted) - 1:
            left, may_stop = unread_wanted(held_out, labels.values == 1, counts, scores)
        return SearchProgress(unread[_highest(scores, count)].tolist(), found, left, may_stop)

    def _examples(
        self, is_wanted: np.ndarray, unread: np.ndarray, rng: np.random.Generator
    ) -> tuple[LabelSet, np.ndarray]:
        """Labels of 1 for wanted and 0 for not, and how many read rows each stands for."""
        rows, weights = self._labels.rows, self._labels.weights
        if is_wanted.all():
            others = unread[sample_of(len(unread), STAND_INS, rng)]
            rows, weights = np.r_[rows, others], np.r_[weights, np.full(len(others), 0.5)]
            is_wanted = np.arange(len(rows)) < len(is_wanted)
        wanted, others = np.flatnonzero(is_wanted), np.flatnonzero(~is_wanted)
        kept = wanted[sample_of(len(wanted), finding.CONFIG.most_labels // 2, rng)]
        rest = others[sample_of(len(others), finding.CONFIG.most_labels - len(kept), rng)]
        some = np.r_[kept, rest][np.argsort(rows[np.r_[kept, rest]])]
        counts = np.where(is_wanted[some], len(wanted) / len(kept), len(others) / len(rest))
        return LabelSet(rows[some], is_wanted[some].astype(int), weights[some], 2), counts

    def _has_label(self, code: int) -> np.ndarray:
        """For each labelled row."""
        raise NotImplementedError

    def _chances(self, rows: Any) -> np.ndarray:
        """(rows, classes), for new rows that have been read."""
        raise NotImplementedError


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:count]
