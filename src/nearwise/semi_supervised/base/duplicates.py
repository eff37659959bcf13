"""Labelled rows that repeat each other, which count as one label and are held out together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from nearwise.core.compiling import slices
from nearwise.data.features.encoder import Matrix
from nearwise.graph.neighbors import distinct_rows, find_neighbors
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.matrices import directions, sample_of


class DuplicateConfig(NamedTuple):
    near_by_words: float = 0.8  # the least cosine; one word changed in eight leaves 0.85
    near_by_embedding: float = 0.9
    neighbors: int = 5  # that are looked at for each text
    unlabelled_sample: int = 1_000  # rows that show which ones recur by chance
    few_unlabelled: int = 30  # fewer cannot show it
    many_copies: int = 10  # a larger group is then taken to recur by chance


CONFIG = DuplicateConfig()


class DuplicateKeys(NamedTuple):
    """Some rows. Copies have equal `points`, and near copies have `texts` of like direction."""

    points: np.ndarray
    texts: Matrix | None = None
    text_points: np.ndarray | None = None  # the texts in few dimensions, for the search


def group_duplicates(
    labels: LabelSet, labelled: DuplicateKeys, unlabelled: Callable[[], DuplicateKeys]
) -> LabelSet:
    """The labels with their groups of copies, each of which weighs as much as one label.

    A row that is about as common among the `unlabelled` ones, as in a table of a few categories,
    recurs by chance. Its labels are separate evidence, and are not grouped.
    """
    size = len(labels.rows)
    if not labelled.points.size:  # a given graph has no points
        return labels
    firsts, equal = distinct_rows(labelled.points)
    near = _near_groups(labelled, labels)
    if len(firsts) == size == near.max() + 1:
        return labels
    others = unlabelled()
    matches = distinct_rows(np.r_[labelled.points, others.points])[1][size:]
    memberships = [_unless_common(equal, matches, len(matches))]
    if near.max() + 1 < size:
        found, source = _near_pairs(labelled, others, labels.values)
        matches = np.unique(np.c_[found, near[source]], axis=0)[:, 1]
        memberships.append(_unless_common(near, matches, len(others.points)))
    rows, leaders = np.tile(np.arange(size), len(memberships)), np.concatenate(memberships)
    groups = _components(rows, leaders, size)
    return labels._replace(weights=labels.weights / np.bincount(groups)[groups], copies=groups)


def unlabelled_sample(labels: LabelSet, size: int, rng: np.random.Generator) -> np.ndarray:
    some = np.setdiff1d(
        sample_of(size, CONFIG.unlabelled_sample + len(labels.rows), rng), labels.rows
    )
    return some[sample_of(len(some), CONFIG.unlabelled_sample, rng)]


def assign_folds(labels: LabelSet, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each label's fold, which its copies share, or −1 if its class could not do without it."""
    firsts, group_of = labels.groups()
    classes = labels.values[firsts]
    tested = np.flatnonzero(np.bincount(classes)[classes] > 1)
    order = np.lexsort((rng.random(len(tested)), classes[tested]))
    fold_of = np.full(len(firsts), -1)
    fold_of[tested[order]] = np.arange(len(tested)) % folds
    # Copies may disagree, and so put all of a class in one fold.
    spread = np.unique(np.c_[labels.values, fold_of[group_of]], axis=0)[:, 0]
    fold_of[group_of[np.bincount(spread)[labels.values] == 1]] = -1
    return fold_of[group_of]


def _near_groups(rows: DuplicateKeys, labels: LabelSet) -> np.ndarray:
    """Only within a class, since the word in which two texts differ may be what decides it."""
    if not labels.classes:
        return np.arange(len(labels.rows))
    left, right = _near_pairs(rows, rows, labels.values)
    agree = labels.values[left] == labels.values[right]
    return _components(left[agree], right[agree], len(labels.rows))


def _near_pairs(
    rows: DuplicateKeys, queries: DuplicateKeys, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions in `queries`, and in `rows`, of texts that are nearly the same."""
    if rows.text_points is None or queries.text_points is None or not len(queries.points):
        return np.zeros(0, int), np.zeros(0, int)
    among = distinct_rows(np.c_[rows.text_points, classes])[0]  # or copies would hide the rest
    count = min(CONFIG.neighbors, len(among))
    closest = find_neighbors(rows.text_points[among], queries.text_points, count)[1]
    left, right = np.nonzero(closest >= 0)[0], among[closest[closest >= 0]]
    asked, known = directions(queries.texts), directions(rows.texts)
    cosines = [(asked[left[at]] * known[right[at]]).sum(axis=1) for at in slices(len(left), 8_192)]
    is_near = np.concatenate(cosines) >= (
        CONFIG.near_by_words if sp.issparse(known) else CONFIG.near_by_embedding
    )
    return left[is_near], right[is_near]


def _unless_common(groups: np.ndarray, matches: np.ndarray, unlabelled: int) -> np.ndarray:
    """The first row of each row's group, or itself if enough unlabelled rows match that group."""
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    seen = np.bincount(matches, minlength=len(sizes))[: len(sizes)]
    expected = unlabelled * (sizes - 1) / len(groups)
    is_common = seen >= np.maximum(expected / 2, 2)
    if unlabelled < CONFIG.few_unlabelled:  # they cannot tell, but few records are entered so often
        is_common |= sizes > CONFIG.many_copies
    return np.where(is_common[groups], np.arange(len(groups)), firsts[groups])


def _components(left: np.ndarray, right: np.ndarray, size: int) -> np.ndarray:
    links = sp.csr_array((np.ones(len(left)), (left, right)), (size, size))
    return connected_components(links, directed=False)[1]
