"""A hash table for kernels, whose keys are positions. Its memory follows its use."""

from typing import Any

import numpy as np

from nearwise.core.compiling import kernel, part_of_kernel

EMPTY = -1


@kernel
def new_slots(most_keys: int, positions: int) -> np.ndarray:
    """Room for `most_keys` keys below `positions`. With a slot for each position, none collide."""
    size = 2
    while size < min(2 * most_keys, positions):
        size *= 2
    return np.full(size, EMPTY, np.int32)


@part_of_kernel
def slot_of(slots: np.ndarray, key: Any) -> Any:
    """Where the key is, or the empty slot where it belongs."""
    mask = np.uint64(len(slots) - 1)
    at, stride = np.uint64(key) & mask, np.uint64(key) * np.uint64(2654435761) >> np.uint64(15)
    while slots[at] != key and slots[at] != EMPTY:
        at = (at + (stride | np.uint64(1))) & mask
    return at
