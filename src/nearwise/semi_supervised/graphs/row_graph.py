"""A graph for the rows: its nodes are their distinct points, or landmarks among them."""

import logging
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from nearwise.core.errors import InputError
from nearwise.graph.adjacency import undirected
from nearwise.graph.neighbors import affinities, distinct_rows, find_neighbors, graph_of
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.semi_supervised.graphs.space import FeatureSpace

log = logging.getLogger("nearwise")
ROWS_PER_LANDMARK = 8  # in the step that moves landmarks to the middle of their rows


class AnchoredRows(NamedTuple):
    """Some rows, as weights on nodes and as points. A row's weights add up to 1, or it has none."""

    links: sp.csr_array
    points: np.ndarray

    def take(self, some: Any) -> "AnchoredRows":
        return AnchoredRows(self.links[some], self.points[some])


class RowGraph(NamedTuple):
    space: FeatureSpace | None  # None for a precomputed graph
    nodes: np.ndarray  # their points
    weights: sp.csr_array
    links: sp.csr_array  # of the rows that it was made from
    reach: int  # links for a new row
    spacing: np.ndarray | None = None  # (nodes, 2): see `with_spacing`

    @classmethod
    def given(cls, adjacency: Any) -> "RowGraph":
        weights = undirected(adjacency)
        size = weights.shape[0]
        return cls(
            None, np.zeros((size, 0), np.float32), weights, sp.eye_array(size, format="csr"), 0
        )

    @classmethod
    def of(
        cls,
        rows: Any,
        space: FeatureSpace,
        neighbors: int,
        landmarks: int,
        rng: np.random.Generator,
    ) -> "RowGraph":
        """With `landmarks`, two of them are joined by the rows that link to both."""
        log.info("Finding neighbours among %s rows", f"{rows.shape[0]:,}")
        points, seed = space.points(rows), int(rng.integers(2**31))
        first, copy_of = distinct_rows(points)  # copies would only join each other
        if 0 < landmarks < len(first):
            nodes = _landmarks(points, first, landmarks, rng)
            reach = min(max(neighbors // 2, 2), len(nodes))
            links = _link(nodes, points, reach)
            return cls(space, nodes, undirected(links.T @ links), links, reach)
        nodes, reach = points[first], min(neighbors, len(first))
        weights = graph_of(*find_neighbors(nodes, nodes, min(neighbors + 1, len(nodes)), seed=seed))
        links = sp.eye_array(len(nodes), dtype=np.float32, format="csr")[copy_of]
        return cls(space, nodes, weights, links, reach)

    def own(self, rows: Any, some: Any) -> AnchoredRows:
        """Some of the rows that the graph was made from."""
        links = self.links[some]
        return AnchoredRows(
            links, self.space.points(rows[some]) if self.space else self.nodes[some]
        )

    def place(self, rows: Any) -> AnchoredRows:
        """New rows or, for a precomputed graph, their weights on its nodes."""
        if self.space:
            points = self.space.points(rows)
            return AnchoredRows(_link(self.nodes, points, self.reach), points)
        links = sp.csr_array(rows, dtype=np.float64)
        if links.nnz and links.data.min() < 0:
            raise InputError("a precomputed graph's weights cannot be negative")
        totals = links.sum(axis=1)
        links = sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ links
        return AnchoredRows(links, np.zeros((len(totals), 0), np.float32))

    def components(self) -> np.ndarray:
        return connected_components(self.weights, directed=False)[1]

    def label_sums(self, labels: LabelSet) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the weight of its labels and their weighted targets."""
        spread = self.links[labels.rows].T
        return spread @ labels.weights, spread @ (labels.weights[:, None] * labels.targets())

    def component_means(self, labels: LabelSet) -> tuple[np.ndarray, np.ndarray]:
        """For each node, whether its component has labels, and their mean or else the prior."""
        component, (mass, sums) = self.components(), self.label_sums(labels)
        members = sp.eye_array(component.max() + 1, format="csr")[component].T
        mass, sums = (members @ mass)[:, None], members @ sums
        means = np.where(mass > 0, sums / mass.clip(1e-300), labels.mean())
        return mass[component, 0] > 0, means[component]


def _landmarks(
    points: np.ndarray, distinct: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Random rows after one step of k-means, which gains about a point of accuracy."""
    sample = points[distinct[sample_of(len(distinct), ROWS_PER_LANDMARK * count, rng)]]
    closest = find_neighbors(sample[sample_of(len(sample), count, rng)], sample, 1)[1][:, 0].clip(0)
    members = sp.eye_array(count, dtype=np.float32, format="csr")[closest].T
    sizes = members.sum(axis=1)
    return (members @ sample)[sizes > 0] / sizes[sizes > 0, None]


def _link(nodes: np.ndarray, points: np.ndarray, reach: int) -> sp.csr_array:
    squares, closest = find_neighbors(nodes, points, reach)
    weights = affinities(squares) * (closest >= 0)
    gaps = np.square(points - nodes[closest[:, 0]]).sum(axis=1)
    weights[gaps <= 1e-10, 1:] = 0  # a row that is a node takes that node's value
    weights /= weights.sum(axis=1, keepdims=True).clip(1e-30)
    starts = np.arange(0, weights.size + 1, reach)
    links = sp.csr_array(
        (weights.ravel(), closest.clip(0).ravel(), starts), (len(points), len(nodes))
    )
    links.sum_duplicates()
    return links
