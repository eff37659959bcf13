"""A sparse matrix times a block of columns, in panels that stay in cache, on every core."""

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import in_threads, kernel, slices
from nearwise.core.lanes import LANES, load, multiply_add, splat, store


def times(matrix: sp.csr_array, block: np.ndarray) -> np.ndarray:
    """matrix @ block, in the block's precision."""
    weights = matrix.data.astype(block.dtype, copy=False)
    result = np.empty((matrix.shape[0], block.shape[1]), block.dtype)

    def multiply(columns: slice) -> None:
        product = empty_panel(len(result), block.dtype)
        multiply_subtract(matrix.indptr, matrix.indices, weights, panel(block, columns), product)
        result[:, columns] = product[:, : columns.stop - columns.start]

    in_threads(multiply, slices(block.shape[1], LANES))
    return result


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
