"""Rows of no known class (open-set recognition).

A random walk from the labels shows how near each row is to its nearest class. Held-out labels show
how near the rows of known classes lie: if there are no strays, they rank evenly among the
unlabelled rows. So where the lowest ranks hold no labels, they hold strays.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax
from scipy.stats import rankdata

from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.matrices import evenly_spaced, squared_distances
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows, RowGraph
from nearwise.semi_supervised.views.views import View


class StrayConfig(NamedTuple):
    steps: int = 30  # of the walk
    onward: float = 0.97  # the chance that it takes another
    smoothing_steps: int = 10  # strays come in groups, so a row is judged with its neighbours
    most_classes: int = 128  # that walk apart; more share their walks
    fewest_rows: int = 20  # labelled, and unlabelled; fewer show nothing
    most_counted: int = 2_000  # labels; more would make a trifling difference look certain
    # The prior: no strays, or any of these shares, with an edge of any of these widths.
    none: float = 0.8
    shares: tuple[float, ...] = tuple(np.geomspace(0.02, 0.7, 24))
    edges: tuple[float, ...] = (0.12, 0.25, 0.4)
    close: tuple[float, float] = (0.4, 0.6)  # to a label, in units of the gap between classes
    most_centres: int = 1_000  # labelled rows, from which distances are measured
    far_quantiles: tuple[float, float] = (0.8, 0.99)  # of held-out texts' distances


CONFIG = StrayConfig()
RANKS = np.linspace(0, 1, 101)


class StrayModel(NamedTuple):
    view: int
    share: float  # of the unlabelled rows
    known: np.ndarray  # (nodes,) the chance of belonging to a known class
    centres: np.ndarray | None  # a lone text has no group to be judged with, only its distance
    fading: np.ndarray  # the distances at which its chance starts to fall, and reaches 0

    def predict(self, rows: AnchoredRows) -> np.ndarray:
        """Each row's chance of belonging to a known class."""
        known = rows.links @ self.known
        if self.centres is not None:
            gaps = np.sqrt(squared_distances(rows.points, self.centres).min(axis=1))
            known = known * np.interp(gaps, self.fading, (1, 0))
        return known.clip(1e-3, 1)  # above 0, so that the classes keep their order


def fit_strays(
    place: int,
    view: View,
    labelled: AnchoredRows,
    labels: LabelSet,
    fold_of: np.ndarray,
    unlabelled: AnchoredRows,
    class_shares: np.ndarray,
) -> StrayModel | None:
    """`class_shares` are the classes' shares of all rows, which their labels' may differ from."""
    graph, tested = view.basis.graph, np.flatnonzero(fold_of >= 0)
    if min(labels.shares()[tested].sum(), len(unlabelled.points)) < CONFIG.fewest_rows:
        return None
    ranks = np.zeros(len(fold_of))
    for fold in np.unique(fold_of[tested]):
        kept, left = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        near = nearness(graph, labelled.links[kept], labels.take(kept))
        ranks[left] = _ranks(labelled.links[left] @ near, unlabelled.links @ near)
    weights = (labels.weights * (class_shares / labels.mean())[labels.values])[tested]
    known = known_by_rank(ranks[tested], weights)
    at_nodes, share = np.ones(len(graph.nodes), np.float32), 0.0
    if known.min() < 1:
        near = nearness(graph, labelled.links, labels)
        at_nodes = np.interp(_ranks(near, unlabelled.links @ near), RANKS, known).astype(np.float32)
        doubted = np.flatnonzero(at_nodes < 0.99)
        at_nodes[doubted] = np.maximum(
            at_nodes[doubted], _closeness(graph.nodes[doubted], labelled.points, labels)
        )
        share = 1 - float(np.mean(unlabelled.links @ at_nodes))
        share *= share >= min(CONFIG.shares)
    centres, fading = _far_texts(labelled.points, labels) if view.is_text else (None, np.zeros(2))
    return StrayModel(place, share, at_nodes, centres, fading)


def nearness(graph: RowGraph, links: sp.csr_array, labels: LabelSet) -> np.ndarray:
    """For each node, the logarithm of how often the walks from its nearest class visit it."""
    degrees = graph.weights.sum(axis=1).clip(1e-9)
    step = sp.csr_array(sp.diags_array(1 / degrees) @ graph.weights, dtype=np.float32)
    sizes = np.bincount(labels.values, labels.weights)[labels.values]
    places = np.arange(len(sizes)), labels.values % CONFIG.most_classes
    starts = (links.T @ sp.csr_array((labels.weights / sizes, places))).toarray()
    visits = starts = (starts * (degrees.mean() / degrees)[:, None]).astype(np.float32)
    for _ in range(CONFIG.steps):
        visits = CONFIG.onward * (step @ visits) + starts
    near = own = np.log(visits.max(axis=1) + 1e-6)
    for _ in range(CONFIG.smoothing_steps):
        near = 0.9 * (step @ near) + 0.1 * own
    return near


def known_by_rank(ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The posterior chance of a known class at each of RANKS, given the held-out labels' ranks.

    It is 1 throughout unless strays are likelier than not.
    """
    shares, edges = (axis.reshape(-1, 1) for axis in np.meshgrid(CONFIG.shares, CONFIG.edges))
    curves = 0.02 + 0.98 * expit((RANKS - shares) / (edges * shares))
    counted = min(weights.sum() ** 2 / (weights @ weights), CONFIG.most_counted)
    counts = np.bincount(np.round(100 * ranks).astype(int), weights, len(RANKS)) / weights.sum()
    densities = curves / np.trapezoid(curves, RANKS)[:, None]
    fits = counted * np.log(densities) @ counts + np.log((1 - CONFIG.none) / len(curves))
    posterior = softmax(np.r_[np.log(CONFIG.none), fits])
    if posterior[0] > 0.5:
        return np.ones(len(RANKS))
    known = posterior[0] + posterior[1:] @ curves
    return known / known[-1]


def _ranks(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """From 0 to 1. Ties, as in a table of a few categories, share the middle of their span."""
    levels, first = np.unique(among, return_index=True)
    return np.interp(values, levels, (rankdata(among)[first] - 0.5) / len(among), 0, 1)


def _closeness(nodes: np.ndarray, points: np.ndarray, labels: LabelSet) -> np.ndarray:
    """1 for a node far closer to a label than classes are to each other, whatever the walks say."""
    some = labels.sample(CONFIG.most_centres, np.random.default_rng(0))
    centres, classes = points[some], labels.values[some]
    squares = np.where(classes[:, None] == classes, np.inf, squared_distances(centres, centres))
    between = np.sqrt(np.median(squares.min(axis=1))) + 1e-9
    gaps = np.sqrt(squared_distances(nodes, centres).min(axis=1))
    return np.interp(gaps / between, CONFIG.close, (1, 0))


def _far_texts(points: np.ndarray, labels: LabelSet) -> tuple[np.ndarray, np.ndarray]:
    firsts = labels.groups()[0]
    centres = points[firsts[evenly_spaced(len(firsts), CONFIG.most_centres)]]
    squares = squared_distances(centres, centres)
    np.fill_diagonal(squares, np.inf)
    gaps = np.sqrt(squares.min(axis=1))
    usual, far = np.quantile(gaps, CONFIG.far_quantiles, method="higher")
    return centres, np.array([far, far + max(far - usual, 0.05)])
