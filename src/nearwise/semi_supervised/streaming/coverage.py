"""The places that the labels reach, in a form that the eigenfunction estimator can stream."""

import numpy as np

from nearwise.graph.balls import Balls
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.graphs.remoteness import strongest, trust
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows, RowGraph

MOST_BALLS = 16  # of each kind, since each costs every row a little time
FAR_ROW = -1  # in place of a component


def components_of(
    graph: RowGraph, sample: AnchoredRows, labelled: AnchoredRows
) -> tuple[np.ndarray, np.ndarray]:
    """The component of each of the graph's own rows, or FAR_ROW, and of each labelled row."""
    component, known = graph.components(), strongest(labelled.links)
    groups, reached = component[strongest(sample.links)], component[known]
    groups[np.isin(groups, reached) & (trust(graph, sample, known) < 1)] = FAR_ROW
    return groups, reached


def balls_around(
    rows: np.ndarray, groups: np.ndarray, reached: np.ndarray, scale: np.ndarray
) -> Balls:
    """A ball for each group of the centred `rows`. Those in `reached` groups are trusted."""
    is_reached = np.isin(groups, reached)
    stranded = ~is_reached & (groups != FAR_ROW)
    trusted = _largest_first(rows[is_reached], groups[is_reached])
    if len(trusted) > MOST_BALLS:
        trusted[MOST_BALLS - 1 :] = [np.concatenate(trusted[MOST_BALLS - 1 :])]
    unlabelled = _largest_first(rows[stranded], groups[stranded])[:MOST_BALLS]
    return Balls.around(trusted, unlabelled, scale)


def with_outposts(
    balls: Balls, rows: np.ndarray, labels: LabelSet, prior: np.ndarray
) -> tuple[Balls, np.ndarray]:
    """Adds balls around labelled `rows` that lie far past the tables' ends.

    Also returns the chances outside every ball, and then within each that is not trusted.
    """
    chances = [prior] * (1 + len(balls.centres) - balls.trusted)
    for _ in range(MOST_BALLS):
        if not len(rows):
            break
        balls = balls.claiming(rows[0])
        inside = np.linalg.norm((rows - rows[0]) * balls.scales[-1], axis=1) <= 1
        counts = np.bincount(labels.values[inside], labels.weights[inside], labels.classes)
        chances.append((counts + prior) / (counts.sum() + 1))
        rows, labels = rows[~inside], labels.take(~inside)
    return balls, np.array(chances)


def _largest_first(rows: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    names, sizes = np.unique(groups, return_counts=True)
    return [rows[groups == name] for name in names[np.argsort(-sizes, kind="stable")]]
