"""Rows as coordinates on a graph's smoothest eigenvectors, and the fit of labels on those."""

import logging
import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from nearwise.core.vectors import unit_rows
from nearwise.graph import eigenbasis
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.graphs import ridge
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows, RowGraph

log = logging.getLogger("nearwise")


class SpectralConfig(NamedTuple):
    # Leave-one-out error chooses among these two, and the first of each is the default.
    ridges: tuple[float, ...] = (0.5, 0.1, 0.02, 2.0)
    linear_deviations: tuple[float, ...] = (0.4, 0.01, 1.5)  # beside the eigenvectors' 1
    constant_deviation: float = 0.3
    plain_regularization: float = 0.1  # of the textbook penalty
    full_graph_rows: int = 20_000  # more rows are joined through landmarks


CONFIG = SpectralConfig()


class SpectralWeights(NamedTuple):
    """Scores are design · coefficients. With a sharpness of 0 they are the result themselves."""

    coefficients: np.ndarray
    mean: np.ndarray
    sharpness: float

    def result(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * scores, axis=1) if self.sharpness else self.mean + scores


class SpectralBasis(NamedTuple):
    graph: RowGraph
    coordinates: np.ndarray  # (nodes, k)
    values: np.ndarray  # (k,)
    spanned: np.ndarray  # (nodes,) whether the node's component is in the basis
    plain: bool

    @classmethod
    def of(cls, graph: RowGraph, rank: int, plain: bool, seed: int) -> "SpectralBasis":
        """Small components are left out, since each would use up an eigenvector."""
        log.info("Finding %d eigenvectors of %s nodes", rank, f"{len(graph.nodes):,}")
        component = graph.components()
        sizes = np.bincount(component)
        spanned = (sizes >= min(len(component) / rank, sizes.max()))[component]
        weights = graph.weights if spanned.all() else graph.weights[spanned][:, spanned]
        values, vectors = eigenbasis(weights, rank, not plain, tolerance=0.1, seed=seed)
        if not plain:
            shift = max(values[:3].max(), values[-1] / 100, 1e-9)
            vectors = unit_rows(vectors / (values + shift).astype(vectors.dtype))
            shares = graph.links.sum(axis=0)[spanned]
            vectors -= np.average(vectors, axis=0, weights=shares)
            spread = np.average(np.square(vectors).sum(axis=1), weights=shares) ** 0.5
            vectors /= max(spread, 1e-3)
        coordinates = np.zeros((len(spanned), len(values)), np.float64 if plain else np.float32)
        coordinates[spanned] = vectors
        return cls(graph, coordinates, values, spanned, plain)

    def design(self, rows: AnchoredRows) -> np.ndarray:
        """Unless plain, the features and a constant stand beside the eigenvectors."""
        smooth = rows.links @ self.coordinates
        return smooth if self.plain else np.c_[smooth, rows.points, np.ones(len(smooth), "f4")]

    def scores(self, rows: AnchoredRows, coefficients: np.ndarray) -> np.ndarray:
        """design(rows) @ coefficients, without forming the design."""
        smooth, linear = np.split(coefficients, [len(self.values)])
        scores = rows.links @ (self.coordinates @ smooth.astype(self.coordinates.dtype))
        # In float32, BLAS would round a row differently at different places in the table.
        return scores if self.plain else scores + rows.points @ linear[:-1] + linear[-1]

    def whitened(self, rows: AnchoredRows) -> np.ndarray:
        """The design in units of the default prior's deviations."""
        penalty = self.penalties(1.0)[0]
        return self.design(rows) / np.sqrt(penalty.clip(1 / len(self.spanned)))

    def penalties(self, regularization: float | None) -> list[np.ndarray]:
        if self.plain:  # the floor keeps components without labels at the prior
            return [(regularization or CONFIG.plain_regularization) * self.values + 1e-10]
        rank, width = len(self.values), self.graph.nodes.shape[1]
        return [
            size * np.r_[np.ones(rank), np.full(width, linear**-2), CONFIG.constant_deviation**-2]
            for size in ([regularization] if regularization else CONFIG.ridges)
            for linear in CONFIG.linear_deviations[: None if width else 1]
        ]

    def fit(
        self, labelled: AnchoredRows, labels: LabelSet, regularization: float | None
    ) -> SpectralWeights:
        penalties = self.penalties(regularization)
        fit = ridge.solve(lambda some: self.design(labelled.take(some)), labels, penalties)
        if self.plain or not labels.classes:
            return SpectralWeights(fit.coefficients, labels.mean(), 0.0)
        typical = (
            self.coordinates[:: len(self.spanned) // 2_000 + 1]
            @ fit.coefficients[: len(self.values)]
        )
        typical = (
            typical if np.abs(typical).max() > 1e-3 else self.scores(labelled, fit.coefficients)
        )
        sharpness = ridge.sharpness(fit.left_out, fit.targets, typical)
        return SpectralWeights(fit.coefficients, labels.mean(), sharpness)


def default_rank(classes: int) -> int:
    return min(max(128, 4 * classes), 1_024)


def default_landmarks(size: int) -> int:
    return min(16 * math.isqrt(size), 10_000) if size > CONFIG.full_graph_rows else 0
