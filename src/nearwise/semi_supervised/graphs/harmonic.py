"""The soft harmonic solution (Zhu, Ghahramani and Lafferty 2003) and Poisson learning (Calder,
Cook, Thorpe and Slepčev 2020)."""

import logging
import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from nearwise.core import checks
from nearwise.graph.adjacency import laplacian_of
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.saving import Schema
from nearwise.semi_supervised.graphs.estimator import GraphClassifier, by_links
from nearwise.semi_supervised.graphs.ridge import SHARPNESS
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows, RowGraph
from nearwise.semi_supervised.graphs.schemas import GRAPH
from nearwise.semi_supervised.graphs.spectral_basis import SpectralBasis

log = logging.getLogger("nearwise")
METHODS = ("harmonic", "poisson")


class SolverConfig(NamedTuple):
    tolerance: float = 1e-8  # of the residual, as a share of the first
    most_steps: int = 20_000


CONFIG = SolverConfig()


class HarmonicBasis(NamedTuple):
    graph: RowGraph


class HarmonicSolution(NamedTuple):
    chances: np.ndarray  # (nodes, classes)
    prior: np.ndarray


class HarmonicClassifier(GraphClassifier):
    """Minimises (f − y)ᵀC(f − y) + regularization · fᵀLf exactly, on a graph of all rows.

    That flattens out with very few labels, where `method="poisson"` does not. Each row is joined
    to its nearest `neighbors`. `metric` is "euclidean", "cosine", "auto" (cosine for sparse rows),
    or "precomputed" for an adjacency matrix. `scale` evens out the spread of dense columns.

    A larger `regularization` smooths more. `seed` makes the fit repeatable.

    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> HarmonicClassifier(neighbors=2).fit(X, [0, -1, -1, -1, -1, 1]).transduction_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    _SCHEMAS = (
        Schema(HarmonicBasis, "graph", {"graph": GRAPH}),
        Schema(HarmonicSolution, "chances prior"),
    )
    _basis: HarmonicBasis
    _rule: HarmonicSolution

    def __init__(
        self,
        *,
        method: str = "harmonic",
        neighbors: int = 10,
        metric: str = "auto",
        scale: bool = True,
        regularization: float = 0.1,
        seed: int = 0,
    ) -> None:
        self.method, self.regularization, self.seed = method, regularization, seed
        self.neighbors, self.metric, self.scale = neighbors, metric, scale

    def _make_basis(self, rows: Any) -> HarmonicBasis:
        checks.one_of("method", self.method, METHODS)
        return HarmonicBasis(self._make_graph(rows))

    def _bytes_per_row(self, size: int, classes: int) -> int:
        return 1_000 + 80 * classes

    def _learn(self, labelled: AnchoredRows, labels: LabelSet) -> HarmonicSolution:
        log.info("Solving for %d classes", labels.classes)
        graph, smoothing = self._graph, checks.positive("regularization", self.regularization)
        (mass, sums), means = graph.label_sums(labels), graph.component_means(labels)[1]
        # Around its mean label each component's sources add up to 0, so even L alone is solvable.
        laplacian, sources = laplacian_of(graph.weights, False, 0), sums - mass[:, None] * means
        if self.method == "harmonic":
            system = smoothing * laplacian + sp.diags_array(mass)
            return HarmonicSolution(means + conjugate_gradients(system, sources), labels.mean())
        # Jacobi's preconditioner keeps the degree-weighted mean at 0, as Poisson learning asks.
        potentials = conjugate_gradients(laplacian, sources)
        potentials /= max(np.sqrt(np.square(potentials).sum(axis=1).mean()), 1e-12)
        chances = softmax(SHARPNESS * potentials + np.log(means.clip(1e-300)), axis=1)
        return HarmonicSolution(chances, labels.mean())

    def _results(self, taken: AnchoredRows, rule: HarmonicSolution) -> np.ndarray:
        return by_links(taken, *rule)

    def _coordinates(self, *taken: AnchoredRows) -> list[np.ndarray]:
        return [*map(SpectralBasis.of(self._graph, 64, False, self.seed).whitened, taken)]


def conjugate_gradients(matrix: sp.csr_array, targets: np.ndarray) -> np.ndarray:
    """Solve for all columns at once, preconditioned by the diagonal."""

    def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", left, right)

    diagonal = matrix.diagonal()
    scale = np.where(diagonal > 0, diagonal, 1) ** -0.5
    matrix = sp.csr_array(sp.diags_array(scale) @ matrix @ sp.diags_array(scale))
    solution, residual = np.zeros_like(targets), targets * scale[:, None]
    direction, size = residual.copy(), dots(residual, residual)
    enough = max(CONFIG.tolerance**2 * size.max(), 1e-24)
    for _ in range(CONFIG.most_steps):
        if not (active := size > enough).any():
            break
        image = matrix @ direction
        step = active * size / dots(direction, image).clip(1e-300)
        solution += step * direction
        residual -= step * image
        size, before = dots(residual, residual), size
        direction *= active * size / before.clip(1e-300)
        direction += residual
    else:
        warnings.warn(
            f"the solver stopped unconverged after {CONFIG.most_steps:,} steps", stacklevel=2
        )
    return solution * scale[:, None]
