"""A directed graph of items, with a few strong edges from each."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.compiling import bare_kernel, kernel, part_of_kernel
from nearwise.core.vectors import place_in


class Edges(NamedTuple):
    """Each item's targets, ascending. Loading does not read them, so kernels check them."""

    starts: np.ndarray  # (items + 1,) int64
    targets: np.ndarray  # int32
    weights: np.ndarray  # float32

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Edges":
        matrix.sort_indices()
        targets = matrix.indices.astype(np.int32, copy=False)
        return cls(matrix.indptr.astype(np.int64), targets, matrix.data.astype("f4", copy=False))

    @classmethod
    def none(cls, size: int) -> "Edges":
        return cls.of(sp.csr_array((size, size)))

    def matrix(self) -> sp.csr_array:
        starts = self.starts.astype(np.int32)  # or SciPy would widen the targets to match
        return sp.csr_array((self.weights, self.targets, starts), (len(starts) - 1,) * 2)

    def take(self, order: np.ndarray) -> "Edges":
        """The same graph with its items in another order."""
        rows = self.matrix()[order]
        rows.indices = np.argsort(order).astype(rows.indices.dtype)[rows.indices]
        rows.has_sorted_indices = False
        return Edges.of(rows)


@kernel
def weights_towards(target: int, items: np.ndarray, edges: Any) -> np.ndarray:
    """The weight of each item's edge to `target`, or 0."""
    starts, targets, weights = edges
    found = np.zeros(len(items), np.float32)
    for at, item in enumerate(items):
        edge = starts[item] + place_in(targets[starts[item] : starts[item + 1]], target)
        if edge < starts[item + 1] and targets[edge] == target:
            found[at] = weights[edge]
    return found


@bare_kernel
def keep_highest(items: np.ndarray, bits: np.ndarray, most: int, kept: np.ndarray) -> int:
    """Put the `most` best items in `kept`, which has a place to spare, and return their number.

    `bits` are their positive float32 scores viewed as integers, which are in the same order.
    """
    cut, count = _cut(bits, most) if len(items) > most else -1, 0
    for at in range(len(items)):  # with no branch, since the processor could not foresee it
        kept[count] = items[at]
        count += bits[at] > cut
    for at in range(len(items) if count < most else 0):
        if bits[at] == cut and count < most:
            kept[count] = items[at]
            count += 1
    return count


@part_of_kernel
def _cut(bits: np.ndarray, count: int) -> int:
    """A value that `count` of them exceed or, with ties, reach. Found by bisection."""
    low, high = 0, 2**31  # at least `count` reach `low`, and fewer `high`
    while high - low > 1:
        middle: Any = np.int32((low + high) // 2)
        reaching = np.int32(0)  # so that a register holds twice as many
        for at in range(len(bits)):
            reaching = np.int32(reaching + (bits[at] >= middle))
        if reaching == count:
            return middle - 1
        low, high = (middle, high) if reaching > count else (low, middle)
    return low
