"""The labelled rows, apart from the many without a label."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from nearwise.core.errors import InputError
from nearwise.data.io.literals import mean_words
from nearwise.data.label_lists import split
from nearwise.semi_supervised.base.matrices import dense, sample_of

_BLANK = "", "nan", "<NA>", "NaT"
_NO_LABEL = "-1", "-1.0", *_BLANK
_LISTS = list, tuple, set, frozenset, np.ndarray
MOST_LABEL_NAMES = 1_000
GLANCE = 200  # rows


class LabelSet(NamedTuple):
    rows: np.ndarray  # ascending
    values: np.ndarray  # indices of classes, real targets, or (rows, labels) of 0 and 1
    weights: np.ndarray  # above 0, and 1 for a sure label
    classes: int  # 0 unless the values are indices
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

    def sample(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Positions of about `most` labels, with every class."""
        firsts = np.unique(self.values, return_index=True)[1] if self.classes else np.zeros(0, int)
        return np.union1d(sample_of(len(self.rows), most, rng), firsts)

    def targets(self) -> np.ndarray:
        """(labels, classes) indicators, or (labels, outputs) values."""
        if self.classes:
            return (self.values[:, None] == np.arange(self.classes)).astype(np.float32)
        return self.values if self.values.ndim > 1 else self.values[:, None]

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
            "continuous and no class; AutoRegressor takes real targets"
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
    if (y := _column(y, size)).dtype.kind in "mM":
        raise InputError("the targets must be numbers; turn times or durations into seconds first")
    try:
        y = (np.where(_is_blank(y), np.nan, y) if y.dtype.kind == "O" else y).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the targets must be numbers: {error}") from error
    if np.isinf(y).any():
        raise InputError(f"the target in row {np.isinf(y).argmax()} is infinite")
    rows, weights = _given(~np.isnan(y), confidence)
    return LabelSet(rows, y[rows], weights, 0)


def read_label_lists(y: Any, confidence: Any, size: int) -> tuple[LabelSet, np.ndarray]:
    """Several labels a row, and their sorted names. None, NaN and empty text mean "unknown"."""
    is_matrix = len(getattr(y, "shape", ())) == 2
    if (count := y.shape[0] if is_matrix else len(y)) != size:
        raise InputError(f"the features have {size:,} rows, and the labels {count:,}")
    if is_matrix:
        return _read_indicators(y, confidence)
    cells = _cells(y)
    rows, weights = _given(~_is_blank(cells), confidence, needed=False)
    lists = [{*(cell if isinstance(cell, _LISTS) else split(str(cell)))} for cell in cells[rows]]
    try:
        names = sorted(set().union(*lists))
    except TypeError as error:
        raise InputError(f"labels must be all numbers or all text: {error}") from error
    if len(names) > MOST_LABEL_NAMES:
        raise InputError(
            f"{len(names):,} different labels are more than the limit of {MOST_LABEL_NAMES:,}"
        )
    values, places = (
        np.zeros((len(rows), len(names)), np.int8),
        {n: at for at, n in enumerate(names)},
    )
    for row, own in zip(values, lists, strict=True):
        row[[places[name] for name in own]] = 1
    return LabelSet(rows, values, weights, 0), np.array(names, object)


def label_columns(X: Any, y: Any) -> list[str]:
    """The columns of a frame that hold the labels, so that a model must not see them.

    A column of the same name does too, unless `y` was only worked out from its sentences.
    """
    own = [name for name in _names(X) if isinstance(name, str)]
    if len(getattr(y, "shape", ())) == 2:
        return [name for name in _names(y) if name in own]
    if not own or not hasattr(y, "__len__") or hasattr(X, "__dask_graph__"):
        return []
    labels, found = _cells(y), []
    first_labels = _keys(labels[:GLANCE])
    for name in own:
        try:
            first = _cells(X[name][:GLANCE])
        except (TypeError, ValueError, KeyError):  # no plain column, which the reader will explain
            continue
        is_same = _keys(first) == first_labels and _keys(_cells(X[name])) == _keys(labels)
        if is_same or (name == getattr(y, "name", None) and not _is_text_for(first, labels)):
            found.append(name)
    return found if len(found) < len(own) else []


def _names(table: Any) -> list[Any]:
    names = getattr(table, "column_names", None) or getattr(table, "columns", ())
    return [*(table if type(table) is dict else names)]


def _cells(column: Any) -> np.ndarray:
    """Arrow's and Polars' own scalars would be read as text."""
    as_list = getattr(column, "to_pylist", None) or getattr(column, "to_list", None)
    return np.fromiter(as_list() if as_list else column, object, len(column))


def _keys(cells: np.ndarray) -> list[str]:
    texts = (str(one).removesuffix(".0") for one in cells.tolist())
    return ["" if text in ("None", *_NO_LABEL) else text for text in texts]


def _is_text_for(cells: np.ndarray, labels: np.ndarray) -> bool:
    """Class names may have several words too, but they repeat."""
    texts, given = [one for one in cells if isinstance(one, str)], filter(None, _keys(labels))
    is_longer = mean_words(texts) > 1 + mean_words([*islice(given, GLANCE)])
    return is_longer and len({*texts}) > 0.8 * len(texts)


def _read_indicators(y: Any, confidence: Any) -> tuple[LabelSet, np.ndarray]:
    try:
        values = np.asarray(dense(y), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            "a table of labels must hold 0 and 1; give texts or lists as one column, not a frame"
        ) from error
    is_unknown = (np.isnan(values) | (values == -1)).all(axis=1)
    for row in np.flatnonzero(~(is_unknown | np.isin(values, (0, 1)).all(axis=1))):
        raise InputError(f"row {row} of the labels must be all 0 and 1, or all NaN or −1")
    rows, weights = _given(~is_unknown, confidence, needed=False)
    names = np.array([*getattr(y, "columns", range(values.shape[1]))], object)
    return LabelSet(rows, values[rows].astype(np.int8), weights, 0), names


def _is_blank(cells: np.ndarray, marks: tuple[str, ...] = _BLANK) -> np.ndarray:
    return np.array([one is None or str(one).strip() in marks for one in cells.tolist()], bool)


def _column(y: Any, size: int) -> np.ndarray:
    if y is None:
        raise InputError("this estimator requires y to be passed, but the target y is None")
    if getattr(getattr(y, "dtype", None), "kind", "") == "O" or isinstance(y, list):
        array = np.asarray(y, object)  # keeps −1 and NaN among text as they are
        if array.shape[1:] > (1,) or any(isinstance(one, _LISTS) for one in array.flat):
            raise InputError("these are several labels a row, which AutoMultiLabelClassifier takes")
        y = array if any(isinstance(one, str) or one is None for one in array.flat) else y
    y = column_or_1d(y, warn=True)
    if len(y) != size:
        raise InputError(f"the features have {size:,} rows, and the labels {len(y):,}")
    return y


def _has_label(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "O":
        return ~_is_blank(y, _NO_LABEL)
    if y.dtype.kind in "US":
        return ~np.isin(np.char.strip(y.astype(str)), _NO_LABEL)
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
