"""Dense steps on tall blocks of vectors, done in row chunks so that no block is copied whole."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearwise.core.compiling import slices

ROWS = 4_096
POWER_STEPS = 5
SPARE = 16


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """leftᵀ right, with the chunks summed in float64."""
    total = np.zeros((left.shape[1], right.shape[1]))
    for rows in slices(len(left), ROWS):
        total += left[rows].T @ right[rows]
    return total


def rotate(block: np.ndarray, rotation: np.ndarray) -> None:
    rotation = rotation.astype(block.dtype)
    for rows in slices(len(block), ROWS):
        block[rows] = block[rows] @ rotation


def whitening(block: np.ndarray) -> tuple[np.ndarray, float]:
    """The rotation that makes the columns orthonormal, and their Gram matrix's condition.

    That is the square of the block's, so the Gram matrix is formed in float64.
    """
    gram = np.zeros((block.shape[1],) * 2)
    for rows in slices(len(block), ROWS):
        chunk = block[rows].astype(np.float64)
        gram += chunk.T @ chunk
    scale = np.diag(gram).clip(1e-300) ** -0.5
    sizes, axes = np.linalg.eigh(gram * scale * scale[:, None])
    sizes = sizes.clip(1e-13)
    return scale[:, None] * axes / np.sqrt(sizes), sizes[-1] / sizes[0]


def leading_factors(
    apply: Callable[[np.ndarray], np.ndarray],
    size: int,
    rank: int,
    rng: np.random.Generator,
    steps: int = POWER_STEPS,
) -> np.ndarray:
    """X, (size, ≤ rank), such that XXᵀ is about the leading positive part of a symmetric operator.

    Randomised subspace iteration (Halko, Martinsson and Tropp 2011). Longest columns come first.
    """
    if size <= 2 * (rank + SPARE):
        basis = np.eye(size, dtype=np.float32)
    else:
        basis = rng.standard_normal((size, rank + SPARE), dtype=np.float32)
        for _ in range(steps):
            image = apply(basis)
            # A trace of the old basis keeps the block independent if the operator's rank is low.
            basis *= 1e-4 * max(image.max(), 1e-20) / basis.max()
            basis += image
            del image
            rotate(basis, whitening(basis)[0])
    values, rotation = np.linalg.eigh(inner(basis, apply(basis)))
    kept = np.flatnonzero(values > 1e-6 * np.abs(values).max())[::-1][:rank]
    return basis @ (rotation[:, kept] * np.sqrt(values[kept])).astype(np.float32)


def principal_axes(
    rows: Any, centre: np.ndarray, scale: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Unit columns along which (rows − centre) · scale varies most. Sparse rows stay sparse."""

    def covariance(axes: np.ndarray) -> np.ndarray:
        axes = axes * scale[:, None]
        return (scale[:, None] * (rows.T @ (rows @ axes - centre @ axes))).astype(np.float32)

    axes = leading_factors(covariance, rows.shape[1], count, rng)
    return axes / np.linalg.norm(axes, axis=0) if axes.size else np.eye(len(centre), 1)
