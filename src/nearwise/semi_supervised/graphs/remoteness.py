"""How far a row lies from all others. Even the farthest has neighbours, but they say nothing."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import slices
from nearwise.graph.balls import fading
from nearwise.graph.neighbors import find_neighbors
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows, RowGraph

USUAL = 0.9  # the quantile of the nodes' gaps that counts as usual
SLACK = 1.5  # usual gaps to a radius, the unit in which trust fades


def with_spacing(graph: RowGraph) -> RowGraph:
    """Adds each node's gap, to its last neighbour, and the radius for gaps around it.

    So a group too small to make a component of its own is far from all others too.
    """
    weights, nodes = graph.weights, graph.nodes
    degrees = np.diff(weights.indptr)
    starts = np.repeat(np.arange(len(nodes)), degrees)
    lengths = _distances(nodes, starts, nodes, weights.indices)
    joined = np.flatnonzero(degrees)
    if not len(joined):
        return graph
    places = weights.indptr[joined] + np.minimum(degrees[joined], graph.reach) - 1
    edges = np.lexsort((lengths, starts))[places]
    gaps, usual = np.zeros((2, len(nodes)), np.float32)
    gaps[joined] = lengths[edges]
    usual[joined] = gaps[weights.indices[edges]]  # a thinly spread class is not far from itself
    least = max(float(np.quantile(gaps[joined], USUAL)), _typical_radius(graph), 1e-6)
    return graph._replace(spacing=np.c_[gaps, SLACK * usual.clip(least)].astype(np.float32))


def trust(graph: RowGraph, rows: AnchoredRows, labelled: np.ndarray) -> np.ndarray:
    """1 for a row among others or by a label, falling to about 0 for one far from all.

    `labelled` are the nodes closest to the labelled rows.
    """
    if graph.spacing is None:
        return np.ones(len(rows.points))
    closest = strongest(rows.links)
    gaps, usual = graph.spacing[closest].T
    gaps = np.maximum(gaps, _distances(rows.points, np.arange(len(closest)), graph.nodes, closest))
    trusts = fading(gaps / usual)
    if len(far := np.flatnonzero(trusts < 1)):
        known = graph.nodes[np.unique(labelled)]
        nearest = find_neighbors(known, rows.points[far], 1)[1][:, 0]
        to_label = _distances(rows.points, far, known, nearest)
        trusts[far] = np.maximum(trusts[far], fading(to_label / usual[far]))
    return trusts


def strongest(links: sp.csr_array) -> np.ndarray:
    """The node of each row's heaviest link. Every row must have a link."""
    heaviest = np.repeat(np.maximum.reduceat(links.data, links.indptr[:-1]), np.diff(links.indptr))
    return np.maximum.reduceat(links.indices * (links.data == heaviest), links.indptr[:-1])


def _typical_radius(graph: RowGraph) -> float:
    """Half the median distance between two nodes of one component."""
    component = graph.components()
    order = np.lexsort((np.random.default_rng(0).random(len(component)), component))
    pairs = np.c_[order[:-1], order[1:]][np.diff(component[order]) == 0]
    return float(np.median(_distances(graph.nodes, pairs[:, 0], graph.nodes, pairs[:, 1]))) / 2


def _distances(left: np.ndarray, some: Any, right: np.ndarray, others: Any) -> np.ndarray:
    squares = np.empty(len(some), np.float32)
    for part in slices(len(some), 4_096):
        gaps = left[some[part]] - right[others[part]]
        squares[part] = np.einsum("ij,ij->i", gaps, gaps)
    return np.sqrt(squares)
