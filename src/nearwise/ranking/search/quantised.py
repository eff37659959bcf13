"""One-byte copies of the factors, in blocks, from which a scan bounds the items' scores."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import part_of_kernel, slices
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.core.vectors import dot, overwritten, squared_lengths

BLOCK = 4 * LANES
LEVELS = 127


class QuantisedIndex(NamedTuple):
    """A coarse copy of means and factors: factors ≈ centre + step · code, to within half a step."""

    codes: np.ndarray  # (blocks, rank, BLOCK) int8
    centres: np.ndarray  # (blocks, rank)
    steps: np.ndarray  # (blocks, rank)
    top_means: np.ndarray  # (blocks,)
    top_lengths: np.ndarray  # (blocks,)
    variances: np.ndarray  # (items,) of factors · θ under the prior

    @classmethod
    def of(cls, means: np.ndarray, factors: np.ndarray) -> "QuantisedIndex":
        size, rank = factors.shape
        starts = np.arange(0, size, BLOCK)
        codes = np.zeros((len(starts), rank, BLOCK), np.int8)
        centres, steps = np.empty((2, len(starts), rank), np.float32)
        for block, rows in enumerate(slices(size, BLOCK)):
            part = factors[rows]
            low, high = part.min(axis=0), part.max(axis=0)
            centres[block], steps[block] = (low + high) / 2, (high - low) / (2 * LEVELS) + 1e-30
            levels = np.rint((part - centres[block]) / steps[block]).clip(-LEVELS, LEVELS)
            codes[block, :, : len(part)] = levels.T
        variances = squared_lengths(factors)
        top_lengths = np.sqrt(np.maximum.reduceat(variances, starts))
        top_means = np.maximum.reduceat(means, starts)
        return cls(codes, centres, steps, top_means, top_lengths, variances)

    def amended(self, means: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> "QuantisedIndex":
        """The screen of these arrays, in which only `rows` are new or changed."""
        blocks = np.unique(rows // BLOCK)
        rows = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
        rows, count = rows[rows < len(means)], -(-len(means) // BLOCK)
        *parts, variances = QuantisedIndex.of(means[rows], factors[rows])
        pairs = zip(self[:-1], parts, strict=True)
        arrays = [overwritten(old, count, blocks, new) for old, new in pairs]
        arrays.append(overwritten(self.variances, len(means), rows, variances))
        return QuantisedIndex(*arrays)


def _no_layer() -> tuple:
    arrays = np.zeros(1, "f4"), np.zeros((1, 1), "f4")
    layer = tuple(array[:0] for array in (*arrays, *QuantisedIndex.of(*arrays)))
    for array in layer:
        array.flags.writeable = False
    return layer


NO_LAYER = _no_layer()


@part_of_kernel
def weigh(centre: np.ndarray, step: np.ndarray, vector: np.ndarray, weights: np.ndarray) -> tuple:
    """Fill in the weights of a block's codes. Returns the centre's score, and one step's reach."""
    reach = np.float32(0)
    for j in range(len(vector)):
        weights[j] = step[j] * vector[j]
        reach += abs(weights[j])
    return dot(centre, vector), reach


@part_of_kernel
def decode(codes: np.ndarray, weights: np.ndarray, base: Any, out: np.ndarray) -> None:
    """out ← base + weights · codes."""
    a = b = c = d = splat(np.float32(base))
    for j in range(len(weights)):
        weight, at = splat(weights[j]), j * BLOCK
        a = multiply_add(weight, load(codes, at), a)
        b = multiply_add(weight, load(codes, at + LANES), b)
        c = multiply_add(weight, load(codes, at + 2 * LANES), c)
        d = multiply_add(weight, load(codes, at + 3 * LANES), d)
    store(out, 0, a)
    store(out, LANES, b)
    store(out, 2 * LANES, c)
    store(out, 3 * LANES, d)
