"""scikit-learn's random forest as plain arrays, which can be saved without pickle."""

from typing import NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel
from nearwise.core.errors import InputError
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.views.views import ViewRows


class ForestConfig(NamedTuple):
    trees: int = 100
    most_leaves: int = 20_000  # of a tree, so that many labels make leaves larger


CONFIG = ForestConfig()
LEAF = -1


class Forest(NamedTuple):
    roots: np.ndarray
    columns: np.ndarray  # for each node, the one that it splits on, or LEAF
    thresholds: np.ndarray
    branches: np.ndarray  # (nodes, 2) where lower and higher values go; at a leaf, its class
    classes: int

    def predict(self, rows: ViewRows) -> np.ndarray:
        if self.columns.max() >= rows.normalised.shape[1]:
            raise InputError("the model is damaged: its forest needs a column that it lacks")
        votes = np.zeros((len(rows.normalised), self.classes), np.float32)
        _vote(*self[:4], np.ascontiguousarray(rows.normalised, np.float32), votes)
        return votes / len(self.roots)

    def is_sound(self) -> bool:
        """Whether every walk stays inside the arrays, and ends."""
        roots, columns, thresholds, branches, classes = self
        size, shapes = columns.size, (columns.shape, thresholds.shape, branches.shape)
        if roots.ndim != 1 or not len(roots) or shapes != ((size,), (size,), (size, 2)):
            return False
        is_leaf = (columns == LEAF)[:, None]
        least = np.where(is_leaf, 0, np.arange(size)[:, None] + 1)
        leads_on = (branches >= least) & (branches < np.where(is_leaf, classes, size))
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
    trees = [one.tree_ for one in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    branches = [
        np.where(
            tree.feature[:, None] < 0,
            fitted.classes_[tree.value.argmax(axis=2)],
            root + np.c_[tree.children_left, tree.children_right],
        )
        for root, tree in zip(roots, trees, strict=True)
    ]
    forest = Forest(
        roots.astype(np.int32),
        np.concatenate([tree.feature for tree in trees]).clip(LEAF).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate(branches).astype(np.int32),
        labels.classes,
    )
    return forest, fitted.feature_importances_


@bare_kernel
def _vote(
    roots: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    branches: np.ndarray,
    rows: np.ndarray,
    votes: np.ndarray,
) -> None:
    for root in roots:
        for row in range(len(rows)):
            node = root
            while columns[node] != LEAF:
                node = branches[node, int(rows[row, columns[node]] > thresholds[node])]
            votes[row, branches[node, 0]] += 1
