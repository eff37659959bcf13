"""The labelled rows, apart from the many without a label."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from nearwise.core.errors import InputError

_NO_LABEL = ("-1", "-1.0", "", "nan", "<NA>")


class LabelSet(NamedTuple):
    rows: np.ndarray  # ascending
    values: np.ndarray  # indices of classes, or real targets
    weights: np.ndarray  # above 0, and 1 for a sure label
    classes: int  # 0 for real targets
    copies: np.ndarray | None = None  # equal for copies of one row; found anew for each fit

    def take(self, some: Any) -> "LabelSet":
        copies = None if self.copies is None else self.copies[some]
        return LabelSet(
            self.rows[some], self.values[some], self.weights[some], self.classes, copies
        )

    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """The first label of each group of copies, and each label's group. Most are alone."""
        keys = np.arange(len(self.rows)) if self.copies is None else self.copies
        return np.unique(keys, return_index=True, return_inverse=True)[1:]

    def shares(self) -> np.ndarray:
        """Each label's part of its group of copies."""
        group_of = self.groups()[1]
        return 1 / np.bincount(group_of)[group_of]

    def targets(self) -> np.ndarray:
        """(labels, classes) indicators, or (labels, 1) values."""
        if self.classes:
            return (self.values[:, None] == np.arange(self.classes)).astype(np.float32)
        return self.values[:, None]

    def mean(self) -> np.ndarray:
        """The class prior, or the mean target."""
        if self.classes:
            return np.bincount(self.values, self.weights, self.classes) / self.weights.sum()
        return np.average(self.targets(), axis=0, weights=self.weights)


def read_classes(
    y: Any, confidence: Any, size: int, need_classes: bool = True
) -> tuple[LabelSet, np.ndarray]:
    """The labels and their sorted classes. −1, None, NaN and empty text mean "no label"."""
    y = _column(y, size)
    rows, weights = _given(_has_label(y), confidence, need_classes)
    given = y[rows]
    if given.dtype.kind == "f" and not np.all(
        whole := np.isfinite(given) & (given == given.round())
    ):
        raise InputError(
            f"Unknown label type: row {rows[whole.argmin()]} is {given[whole.argmin()]}, which is "
            "continuous and no class; SpectralRegressor takes real targets"
        )
    try:
        classes, codes = np.unique(given, return_inverse=True)
    except TypeError as error:
        raise InputError(f"labels must be all numbers or all text: {error}") from error
    if len(classes) == 1 and need_classes:
        raise InputError(f"the labels hold one class, {classes.tolist()[0]!r}; two are needed")
    return LabelSet(rows, codes, weights, len(classes)), classes


def read_values(y: Any, confidence: Any, size: int) -> LabelSet:
    """NaN means "no label"."""
    y = _column(y, size).astype(np.float64)
    if np.isinf(y).any():
        raise InputError(f"the target in row {np.isinf(y).argmax()} is infinite")
    rows, weights = _given(~np.isnan(y), confidence)
    return LabelSet(rows, y[rows], weights, 0)


def _column(y: Any, size: int) -> np.ndarray:
    if y is None:
        raise InputError("this estimator requires y to be passed, but the target y is None")
    if getattr(getattr(y, "dtype", None), "kind", "") == "O" or isinstance(y, list):
        array = np.asarray(y, object)  # keeps −1 and NaN among text as they are
        y = array if any(isinstance(one, str) or one is None for one in array.flat) else y
    y = column_or_1d(y, warn=True)
    if len(y) != size:
        raise InputError(f"the features have {size:,} rows, and the labels {len(y):,}")
    return y


def _has_label(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "O":
        return np.array([one is not None and str(one) not in _NO_LABEL for one in y.tolist()], bool)
    if y.dtype.kind in "US":
        return ~np.isin(y.astype(str), _NO_LABEL)
    return (y != -1) & (y == y)


def _given(
    has_label: np.ndarray, confidence: Any, needed: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(has_label)
    weights = np.ones(len(rows))
    if confidence is not None:
        if np.shape(confidence) != has_label.shape:
            raise InputError(f"confidence needs a number for each of {len(has_label):,} rows")
        weights = np.asarray(confidence)[rows].astype(np.float64)
        for at in np.flatnonzero(~((weights >= 0) & (weights <= 1))):
            raise InputError(f"the confidence in row {rows[at]} is {weights[at]}, not from 0 to 1")
    if needed and not weights.any():
        raise InputError("no row has a label")
    return rows[weights > 0], weights[weights > 0]
