"""A sparse matrix times a block of columns: whole, or in panels that stay in cache."""

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import in_threads, kernel, slices, thread_count
from nearwise.core.lanes import LANES, load, multiply_add, splat, store

PARTS_PER_THREAD = 8  # since some rows are far longer than others


def times(matrix: sp.csr_array, block: np.ndarray) -> np.ndarray:
    """matrix @ block, in the block's precision, on every core."""
    weights, width = matrix.data.astype(block.dtype, copy=False), block.shape[1]
    block = np.ascontiguousarray(block) if width >= LANES else panel(block, slice(0, width))
    result = np.empty((matrix.shape[0], block.shape[1]), block.dtype)

    def multiply(rows: slice) -> None:
        starts = matrix.indptr[rows.start : rows.stop + 1]
        _multiply(starts, matrix.indices, weights, block, result[rows])

    in_threads(
        multiply, slices(len(result), len(result) // (PARTS_PER_THREAD * thread_count()) + 1)
    )
    return np.ascontiguousarray(result[:, :width])


def empty_panel(rows: int, dtype: np.dtype) -> np.ndarray:
    """Zeros, (rows, LANES), starting on a cache line so that no row straddles an extra one."""
    memory = np.zeros((rows + 1) * LANES, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + rows * LANES].reshape(rows, LANES)


def panel(block: np.ndarray, columns: slice) -> np.ndarray:
    copy = empty_panel(len(block), block.dtype)
    copy[:, : columns.stop - columns.start] = block[:, columns]
    return copy


@kernel
def _multiply(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    width = block.shape[1]
    for row in range(len(out)):
        for first in range(0, width, LANES):
            j, total = min(first, width - LANES), splat(block.dtype.type(0))  # the last overlaps
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total = multiply_add(
                    splat(weights[at]), load(block, columns[at] * width + j), total
                )
            store(out, row * width + j, total)


@kernel
def multiply_subtract(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, panel: np.ndarray, out: np.ndarray
) -> None:
    """out ← matrix · panel − out, for a matrix given as CSR arrays."""
    zero, minus = splat(panel.dtype.type(0)), splat(panel.dtype.type(-1))
    for row in range(len(out)):
        total = multiply_add(minus, load(out, row * LANES), zero)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total = multiply_add(splat(weights[at]), load(panel, columns[at] * LANES), total)
        store(out, row * LANES, total)
