"""A number for each row of a table, texts or images."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.core.errors import InputError
from nearwise.data.io.scale import absurd
from nearwise.semi_supervised.auto.estimator import AutoEstimator, MultiViewRows, Results
from nearwise.semi_supervised.auto.schemas import AUTO_BASIS, REGRESSION
from nearwise.semi_supervised.base.labels import LabelSet, read_values
from nearwise.semi_supervised.jobs.regression import MeanErrors, Regression, fit_regression

FEWEST_LABELS = 3


class AutoRegressor(RegressorMixin, AutoEstimator):
    """Gives each row of a table, texts or images a number, with a 90% interval.

    `X`, `embed` and `seed` are as for `AutoClassifier`. NaN or None marks a row without a number.
    After a fit, `transduction_` has each row's number and `intervals_` its low and high end.

    >>> X = {"rooms": [1, 2, 3, 4, 5, 6, 7]}
    >>> model = AutoRegressor().fit(X, [100, 200, 300, None, 500, 600, 700])
    >>> model.transduction_[3].round(-2).item()
    400.0
    """

    _SCHEMAS = AUTO_BASIS, REGRESSION
    _rule: Regression

    @property
    def errors_(self) -> MeanErrors:
        """Cross-validated mean absolute errors: the `model`'s, and the `median`'s as a guess."""
        return self._rule.errors

    def predict(self, X: Any) -> np.ndarray:
        """The number of each row of `X`."""
        return self.results(X)["label"]

    def predict_interval(self, X: Any) -> np.ndarray:
        """For each row of `X`, a low and a high end that hold its number nine times in ten."""
        results = self.results(X)
        return np.c_[results["low"], results["high"]]

    def results(self, X: Any = None) -> Results:
        """Each number as `label`, with its `low` and `high` end, for new rows `X` or the fit's."""
        check_is_fitted(self)
        if X is None:
            found = np.c_[self.transduction_, self.intervals_]
        else:
            found = self._predicted(self._rule.predict, self._read(X, reset=False))
        return dict(zip(("label", "low", "high"), found.T, strict=True))

    def _read_labels(self, y: Any, confidence: Any) -> LabelSet:
        return read_values(y, confidence, self._size)

    def _learn_and_label(self, rows: Any) -> Self:
        rng = self._rng()
        some = self._some_labels(rng)
        if (is_absurd := absurd(some.values)).any():
            listed = ", ".join(f"{value:.15g}" for value in np.unique(some.values[is_absurd])[:5])
            warnings.warn(f"nothing is learnt from {listed}, far from all others", stacklevel=2)
        taken, labels = self._labelled(rows, some.take(~is_absurd))
        if (count := len(labels.groups()[0])) < FEWEST_LABELS:
            raise InputError(
                f"numbers are needed for {FEWEST_LABELS} different rows, and there is only "
                f"{count} sample{'s' * (count > 1)}"
            )
        self._rule = fit_regression(self._basis.views, taken.seen, labels, int(rng.integers(2**31)))
        found = self._predicted(self._rule.predict, rows, is_own=True)
        sure = self._labels.take(self._labels.weights == 1)
        found[sure.rows] = sure.targets()
        self.transduction_, self.intervals_ = found[:, 0], found[:, 1:]
        return self

    def _doubt(self, rows: MultiViewRows) -> np.ndarray:
        variances = self._rule.regressors.predict(self._basis.views, rows.seen)[1]
        return variances + self._rule.usual_variance
