"""scikit-learn's forests as plain arrays, which can be saved without pickle."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel
from nearwise.core.errors import InputError
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.views.views import ViewRows


class ForestConfig(NamedTuple):
    trees: int = 100
    extra_trees: int = 50  # for numbers, where they weigh less
    most_leaves: int = 20_000  # of a tree, so that many labels make leaves larger


CONFIG = ForestConfig()
LEAF = -1


class Forest(NamedTuple):
    roots: np.ndarray
    columns: np.ndarray  # for each node, the one that it splits on, or LEAF
    thresholds: np.ndarray  # at a leaf of a regression, its number
    branches: np.ndarray  # (nodes, 2) where lower and higher values go; at a leaf, its class
    classes: int  # 0 for a regression

    def predict(self, rows: ViewRows) -> np.ndarray:
        return self._means(rows.normalised, self.classes)

    def moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of the trees' numbers."""
        means, squares = self._means(rows, 2).T
        return means, (squares - np.square(means)).clip(0)

    def _means(self, rows: np.ndarray, width: int) -> np.ndarray:
        if self.columns.max() >= rows.shape[1]:
            raise InputError("the model is damaged: its forest needs a column that it lacks")
        sums = np.zeros((len(rows), width), np.float32)
        _vote(*self[:4], self.classes > 0, np.ascontiguousarray(rows, np.float32), sums)
        return sums / len(self.roots)

    def is_sound(self) -> bool:
        """Whether every walk stays inside the arrays, and ends."""
        roots, columns, thresholds, branches, classes = self
        size, shapes = columns.size, (columns.shape, thresholds.shape, branches.shape)
        if roots.ndim != 1 or not len(roots) or shapes != ((size,), (size,), (size, 2)):
            return False
        is_leaf = (columns == LEAF)[:, None]
        least = np.where(is_leaf, 0, np.arange(size)[:, None] + 1)
        leads_on = (branches >= least) & (branches < np.where(is_leaf, classes or 1, size))
        return bool(
            leads_on.all() and columns.min() >= LEAF and 0 <= roots.min() <= roots.max() < size
        )


def grow(rows: np.ndarray, labels: LabelSet, seed: int) -> tuple[Forest, np.ndarray]:
    """The forest, and how much each column mattered to it."""
    from sklearn.ensemble import RandomForestClassifier

    width = rows.shape[1]
    # Most columns of a real table are noise, so a split sees more than the usual √width.
    tried = max(1, round(min(0.4 * width, 2 * width**0.5)))
    fitted = RandomForestClassifier(
        CONFIG.trees,
        max_features=tried,
        min_samples_leaf=1 + len(rows) // CONFIG.most_leaves,
        random_state=seed,
    ).fit(rows, labels.values, None if np.all(labels.weights == 1) else labels.weights)
    return _as_arrays(fitted, labels.classes), fitted.feature_importances_


def grow_extra_trees(rows: np.ndarray, labels: LabelSet, seed: int) -> tuple[Forest, np.ndarray]:
    """As `grow`, for numbers. Random thresholds give smoother predictions than the best ones."""
    from sklearn.ensemble import ExtraTreesRegressor

    leaf = 1 + len(rows) // CONFIG.most_leaves
    fitted = ExtraTreesRegressor(
        CONFIG.extra_trees, max_features=0.5, min_samples_leaf=leaf, random_state=seed
    )
    fitted.fit(rows, labels.values, labels.weights)
    return _as_arrays(fitted, 0), fitted.feature_importances_


def _as_arrays(fitted: Any, classes: int) -> Forest:
    trees = [one.tree_ for one in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    branches = [
        np.where(
            tree.feature[:, None] < 0,
            fitted.classes_[tree.value.argmax(axis=2)] if classes else 0,
            root + np.c_[tree.children_left, tree.children_right],
        )
        for root, tree in zip(roots, trees, strict=True)
    ]
    thresholds = [np.where(tree.feature < 0, tree.value[:, 0, 0], tree.threshold) for tree in trees]
    return Forest(
        roots.astype(np.int32),
        np.concatenate([tree.feature for tree in trees]).clip(LEAF).astype(np.int32),
        np.concatenate(thresholds),
        np.concatenate(branches).astype(np.int32),
        classes,
    )


@bare_kernel
def _vote(
    roots: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    branches: np.ndarray,
    has_classes: bool,
    rows: np.ndarray,
    votes: np.ndarray,
) -> None:
    for root in roots:
        for row in range(len(rows)):
            node = root
            while columns[node] != LEAF:
                node = branches[node, int(rows[row, columns[node]] > thresholds[node])]
            if has_classes:
                votes[row, branches[node, 0]] += 1
            else:
                votes[row, 0] += thresholds[node]
                votes[row, 1] += thresholds[node] ** 2
