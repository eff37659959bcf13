"""The least-squares steps that priors from history are made of."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import in_threads, kernel, slices
from nearwise.core.subspace import ROWS, inner
from nearwise.core.vectors import dot
from nearwise.graph.products import times


def gram_operator(matrix: sp.csr_array) -> Callable[[np.ndarray], np.ndarray]:
    """block ↦ matrixᵀ matrix block."""
    transposed = matrix.T.tocsr()
    return lambda block: times(transposed, times(matrix, block))


def ridge(design: np.ndarray, weights: np.ndarray, penalty: float = 5.0) -> Callable:
    """A function from targets, (rows,) or (rows, k), to their weighted ridge predictions."""
    weighted = design * weights.astype(np.float32)[:, None]
    system = inner(weighted, design) + penalty * np.eye(design.shape[1])

    def predict(targets: np.ndarray) -> np.ndarray:
        level = np.average(targets, axis=0, weights=weights)
        centred = (targets - level).astype(np.float32).reshape(len(design), -1)
        slopes = np.linalg.solve(system, inner(weighted, centred)).astype(np.float32)
        return (level + (design @ slopes).reshape(targets.shape)).astype(np.float32)

    return predict


def centred(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return rows - (weights / weights.sum()).astype(np.float32) @ rows


def ridge_by_row(matrix: sp.csr_array, design: np.ndarray, penalty: float) -> np.ndarray:
    """For each row, the ridge regression of its entries on their columns' rows of `design`."""
    slopes = np.zeros((matrix.shape[0], design.shape[1]), np.float32)

    def solve(rows: slice) -> None:
        starts = matrix.indptr[rows.start : rows.stop + 1]
        _ridge_by_row(starts, matrix.indices, matrix.data, design, float(penalty), slopes[rows])

    in_threads(solve, slices(len(slopes), ROWS // 16))
    return slopes


@kernel
def _ridge_by_row(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    design: np.ndarray,
    penalty: float,
    slopes: np.ndarray,
) -> None:
    """Conjugate gradients: a row with few entries needs few steps, and no matrix is formed."""
    width = design.shape[1]
    for row, slope in enumerate(slopes):
        entries = range(starts[row], starts[row + 1])
        residual = np.zeros(width, np.float32)
        for at in entries:
            _add_multiple(residual, values[at], design[columns[at]])
        direction, size = residual.copy(), dot(residual, residual)
        enough = 1e-6 * size
        for _ in range(width):
            if size <= enough:
                break
            image = np.float32(penalty) * direction
            for at in entries:
                _add_multiple(image, dot(design[columns[at]], direction), design[columns[at]])
            step = size / dot(direction, image)
            _add_multiple(slope, step, direction)
            _add_multiple(residual, -step, image)
            size, before = dot(residual, residual), size
            direction = residual + size / before * direction


@kernel
def _add_multiple(total: np.ndarray, multiple: float, vector: np.ndarray) -> None:
    for j in range(len(total)):
        total[j] += multiple * vector[j]


@kernel
def entry_products(
    starts: np.ndarray, columns: np.ndarray, by_row: np.ndarray, by_column: np.ndarray
) -> np.ndarray:
    """by_row · by_columnᵀ, at a CSR matrix's entries only."""
    products = np.empty(len(columns), np.float32)
    for row in range(len(by_row)):
        for at in range(starts[row], starts[row + 1]):
            products[at] = dot(by_row[row], by_column[columns[at]])
    return products
