"""Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago and Chelikowsky 2006).

A polynomial in the matrix damps the unwanted part of the spectrum, and a Rayleigh–Ritz step sorts
what is left. A whole block moves at once, so repeated eigenvalues need no special care.
"""

import math
import warnings

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from nearwise.core.compiling import in_threads, slices
from nearwise.core.lanes import LANES
from nearwise.core.subspace import ROWS, inner, rotate, whitening
from nearwise.graph.products import empty_panel, multiply_subtract, panel, times

MOST_SWEEPS = 40
MOST_DEGREE = 20_000
GAIN = math.acosh(3_000)  # one sweep lifts the lowest direction at most this far: float32 holds it
MOST_GAIN = 60.0  # and any direction this far, should `lowest` be too high; float32 ends at 88
FLOAT32_REACH = 1e-4  # below this share of the ceiling, eigenvalues drown in float32's rounding


def smallest_eigenpairs(
    matrix: sp.csr_array,
    count: int,
    ceiling: float,
    known: np.ndarray,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """For a symmetric matrix with its spectrum in [0, ceiling]. `known` vectors seed the block."""
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)  # neighbours close in memory
    given, matrix = matrix, (matrix / ceiling).astype(np.float32)[order][:, order]
    width = LANES * math.ceil((count + max(8, count // 4)) / LANES)
    block = rng.random((len(order), width), dtype=np.float32)
    block -= 0.5
    block[:, : known.shape[1]] = known[order]
    lowest, cut = 0.0, float(matrix.diagonal().mean()) / 4
    for _ in range(MOST_SWEEPS):
        _filter(matrix, block, lowest, cut)
        values, residuals = _rayleigh_ritz(matrix, block)
        lowest, last = max(values[0], 0), values[count - 1]
        # Where the wanted values bunch together, telling them apart takes smaller residuals.
        scale = math.sqrt(abs(last) * max(last - values[known.shape[1]], 0.01 * abs(last)))
        if last < FLOAT32_REACH and block.dtype == np.float32:
            matrix, block = (given / ceiling)[order][:, order], block.astype(np.float64)
        elif residuals[:count].max() <= max(tolerance * scale, 20 * np.finfo(block.dtype).eps):
            break
        # Keep a margin above the last wanted value, or a tie across the cut would never separate.
        cut = min(max(values[-1], last + 0.1 * (last - lowest), 1.001 * last, 1e-14), 0.999)
    else:
        worst = residuals[:count].max() / last
        warnings.warn(f"the eigenbasis stopped at a relative residual of {worst:.2g}", stacklevel=3)
    return values[:count] * ceiling, block[np.argsort(order), :count]


def _filter(matrix: sp.csr_array, block: np.ndarray, lowest: float, cut: float) -> None:
    """Multiply the block in place by a polynomial that is small on [cut, 1]."""
    centre, radius = (1 + cut) / 2, (1 - cut) / 2
    growth = math.acosh(max((centre - lowest) / radius, 1 + 1e-15))
    safe = MOST_GAIN / math.acosh(max(centre / radius, 1 + 1e-15))
    degree = max(min(math.ceil(GAIN / growth), int(safe), MOST_DEGREE), 2)
    step = float(centre) * sp.eye_array(len(block), dtype=block.dtype, format="csr") - matrix
    step.data *= 2 / radius

    def filter_panel(columns: slice) -> None:
        current, previous = panel(block, columns), empty_panel(len(block), block.dtype)
        for power in range(degree):
            multiply_subtract(step.indptr, step.indices, step.data, current, previous)
            if power == 0:
                previous /= 2
            current, previous = previous, current
        block[:, columns] = current

    in_threads(filter_panel, slices(block.shape[1], LANES))


def _rayleigh_ritz(matrix: sp.csr_array, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotate the block in place into orthonormal Ritz vectors. Returns values and residuals."""
    whiten, condition = whitening(block)
    if condition > 100:  # only early sweeps need the extra pass
        rotate(block, whiten)
        whiten, _ = whitening(block)
    image = times(matrix, block)
    values, axes = np.linalg.eigh(whiten.T @ inner(block, image) @ whiten)
    rotation, squares = (whiten @ axes).astype(block.dtype), np.zeros(len(values))
    for rows in slices(len(block), ROWS):
        block[rows] = block[rows] @ rotation
        error = image[rows] @ rotation - block[rows] * values.astype(block.dtype)
        squares += np.einsum("ij,ij->j", error, error)
    return values, np.sqrt(squares)
