"""One-byte copies of items' vectors, in blocks, from which a scan bounds the items' scores."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import part_of_kernel, slices
from nearwise.core.lanes import LANES, load, multiply_add, splat, store
from nearwise.core.vectors import dot, overwritten, squared_lengths

BLOCK = 4 * LANES
LEVELS = 127


class QuantisedIndex(NamedTuple):
    """A coarse copy of some vectors: vector ≈ centre + step · code, to within half a step."""

    codes: np.ndarray  # (blocks, rank, BLOCK) int8
    centres: np.ndarray  # (blocks, rank)
    steps: np.ndarray  # (blocks, rank)
    top_biases: np.ndarray  # (blocks,)
    top_lengths: np.ndarray  # (blocks,)
    squared_lengths: np.ndarray  # (items,); for factors, the variances under the prior

    @classmethod
    def of(cls, biases: np.ndarray, vectors: np.ndarray) -> "QuantisedIndex":
        size, rank = vectors.shape
        starts = np.arange(0, size, BLOCK)
        codes = np.zeros((len(starts), rank, BLOCK), np.int8)
        centres, steps = np.empty((2, len(starts), rank), np.float32)
        for block, rows in enumerate(slices(size, BLOCK)):
            part = vectors[rows]
            low, high = part.min(axis=0), part.max(axis=0)
            centres[block], steps[block] = (low + high) / 2, (high - low) / (2 * LEVELS) + 1e-30
            levels = np.rint((part - centres[block]) / steps[block]).clip(-LEVELS, LEVELS)
            codes[block, :, : len(part)] = levels.T
        squares = squared_lengths(vectors)
        top_lengths = np.sqrt(np.maximum.reduceat(squares, starts))
        return cls(codes, centres, steps, np.maximum.reduceat(biases, starts), top_lengths, squares)

    def amended(self, biases: np.ndarray, vectors: Any, rows: np.ndarray) -> "QuantisedIndex":
        """The index of these arrays, in which only `rows` are new or changed."""
        blocks = np.unique(rows // BLOCK)
        rows = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
        rows, count = rows[rows < len(biases)], -(-len(biases) // BLOCK)
        *parts, squares = QuantisedIndex.of(biases[rows], vectors[rows])
        pairs = zip(self[:-1], parts, strict=True)
        arrays = [overwritten(old, count, blocks, new) for old, new in pairs]
        arrays.append(overwritten(self.squared_lengths, len(biases), rows, squares))
        return QuantisedIndex(*arrays)


class Layer(NamedTuple):
    """One term of a score, bias + vector · query, with its `QuantisedIndex`."""

    biases: np.ndarray
    vectors: np.ndarray
    codes: np.ndarray
    centres: np.ndarray
    steps: np.ndarray
    top_biases: np.ndarray
    top_lengths: np.ndarray
    squared_lengths: np.ndarray


def layer_of(biases: np.ndarray, vectors: np.ndarray, index: QuantisedIndex) -> Layer:
    for array in (biases, vectors, *index):
        array.flags.writeable = False  # so that every layer has one Numba type
    return Layer(biases, vectors, *index)


_ONE_ITEM = np.zeros(1, "f4"), np.zeros((1, 1), "f4")
NO_LAYER = Layer(*(array[:0] for array in layer_of(*_ONE_ITEM, QuantisedIndex.of(*_ONE_ITEM))))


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
