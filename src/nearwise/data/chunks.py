"""Rows of numbers that need not fit in memory, read a chunk at a time here or on Dask."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import getitem
from typing import Any

import numpy as np

from nearwise.core.compiling import in_threads, slices, thread_count
from nearwise.core.errors import InputError

CHUNK_VALUES = 2**23
CHUNKS_PER_TASK = 8  # a chunk takes milliseconds, and so does Dask's bookkeeping for a task


@dataclass(frozen=True)
class Chunks:
    """Each part is a function that loads a chunk, or Dask's promise of one."""

    parts: Sequence[Any]
    spans: Sequence[slice]
    width: int
    names: Sequence[str] | None = None
    on_dask: bool = False
    in_memory: bool = False  # the parts hold their rows, so a task has to carry them

    @classmethod
    def of_array(cls, array: np.ndarray, names: Sequence[str] | None = None) -> "Chunks":
        spans = _spans(*array.shape)
        # Each part is a view, which pickles as its own rows alone.
        parts = [partial(np.asarray, np.asarray(array[span])) for span in spans]
        return cls(parts, spans, array.shape[1], names, in_memory=True)

    @classmethod
    def of_npy(cls, path: Any) -> "Chunks":
        path = os.path.abspath(path)  # noqa: PTH100 (workers need text that works from anywhere)
        array = load_npy(path)
        if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
            raise InputError(f"{path} must be a matrix of numbers, not {array.dtype}{array.shape}")
        spans = _spans(*array.shape)
        return cls([partial(load_npy, path, span) for span in spans], spans, array.shape[1])

    @classmethod
    def of_dask(cls, collection: Any) -> "Chunks":
        names = [*map(str, collection.columns)] if hasattr(collection, "columns") else None
        array = collection.to_dask_array(lengths=True) if names else collection
        if array.ndim != 2:
            raise InputError(f"features must have rows and columns, not shape {array.shape}")
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        ends = np.cumsum([0, *array.chunks[0]]).tolist()
        parts = list(array.rechunk({1: -1}).to_delayed()[:, 0])
        return cls(parts, [*map(slice, ends, ends[1:])], array.shape[1], names, on_dask=True)

    @property
    def shape(self) -> tuple[int, int]:
        return self.spans[-1].stop if self.spans else 0, self.width

    def through_dask(self) -> "Chunks":
        """The same rows, worked on by Dask's workers. They must see any files that are read."""
        return replace(self, on_dask=True)

    def map(self, work: Callable[[np.ndarray, int], Any]) -> Iterator[tuple[slice, Any]]:
        """Each chunk's rows, with work(chunk, its first row)."""
        calls = [(part, span.start) for part, span in zip(self.parts, self.spans, strict=True)]
        return zip(self.spans, (_on_dask if self.on_dask else _here)(work, calls), strict=True)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """These rows, which must be ascending, checked to be finite."""
        cuts = np.searchsorted(rows, [span.start for span in self.spans[1:]])
        wanted = zip(self.parts, self.spans, np.split(rows, cuts), strict=True)
        calls = [(part, some - span.start) for part, span, some in wanted if len(some)]
        run = _on_dask if self.on_dask and not self.in_memory else _here
        taken = as_floats(np.concatenate([*run(getitem, calls)]))
        check_finite(taken, rows, self.names)
        return taken


def _here(work: Callable[..., Any], calls: list[tuple[Any, Any]]) -> Iterator[Any]:
    return chain.from_iterable(
        in_threads(lambda call: work(call[0](), call[1]), calls[batch])
        for batch in slices(len(calls), 8 * thread_count())  # bounds the results held at once
    )


def _on_dask(work: Callable[..., Any], calls: list[tuple[Any, Any]]) -> Iterator[Any]:
    import dask

    shared = dask.delayed(work, pure=False, traverse=False)
    if any(dask.is_dask_collection(part) for part, _ in calls):
        return iter(dask.compute(*(shared(*call) for call in calls)))
    size = min(CHUNKS_PER_TASK, len(calls) // 32 + 1)  # still enough tasks to spread
    tasks = [
        dask.delayed(partial(_load_and_work, calls[batch]), pure=False)(shared)
        for batch in slices(len(calls), size)
    ]
    return chain.from_iterable(dask.compute(*tasks))


def _load_and_work(calls: list[tuple[Any, Any]], work: Callable[..., Any]) -> list[Any]:
    return [work(load(), argument) for load, argument in calls]


def load_npy(path: Any, rows: Any = Ellipsis) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(os.fspath(path), "r")[rows]
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a whole NumPy array of numbers") from error


def as_floats(chunk: np.ndarray) -> np.ndarray:
    """C-ordered, and float64 unless float32 loses nothing."""
    try:
        return np.ascontiguousarray(chunk, "f4" if np.can_cast(chunk.dtype, "f4") else "f8")
    except (TypeError, ValueError) as error:
        raise InputError(f"features must be numbers: {error}") from error


def check_finite(chunk: np.ndarray, rows: Any, names: Sequence[str] | None) -> None:
    """`rows` are the chunk's row numbers. Values past 10¹⁸ would overflow when squared."""
    if chunk.size and not max(-chunk.min(), chunk.max()) <= 1e18:
        row, column = np.argwhere(~(np.abs(chunk) <= 1e18))[0]
        raise InputError(
            f"features: row {rows[row]} (counting from 0), column "
            f"{column if names is None else repr(names[column])} is {chunk[row, column]}; "
            "NaN, infinity and values past 1e18 cannot be used"
        )


def _spans(rows: int, width: int) -> list[slice]:
    return slices(rows, max(CHUNK_VALUES // max(width, 1), 1))
