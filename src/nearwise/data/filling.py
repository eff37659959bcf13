"""Blanks filled in rows that need not fit in memory, as `Scale` fills a loaded column."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nearwise.data.chunks import Chunks


def filled(chunks: Chunks) -> tuple[Chunks, np.ndarray]:
    """The rows with each column's mean for NaN and flags for those, and the blanks per column."""
    blanks, totals = np.sum([found for _, found in chunks.map(_blanks_and_totals)], axis=0)
    blanks = blanks.astype(np.int64)
    if not blanks.any():
        return chunks, blanks
    means = totals / np.maximum(chunks.shape[0] - blanks, 1)
    flagged = np.flatnonzero(blanks)
    parts = [partial(_fill, load, means, flagged) for load in chunks.parts]
    names = chunks.names and np.repeat(chunks.names, 1 + (blanks > 0)).tolist()
    return Chunks(parts, chunks.spans, chunks.width + len(flagged), names), blanks


def _blanks_and_totals(chunk: np.ndarray, _: int) -> np.ndarray:
    totals = chunk.sum(axis=0, dtype=np.float64, where=np.isfinite(chunk))
    return np.stack([np.isnan(chunk).sum(axis=0), totals])


def _fill(load: Callable[[], np.ndarray], means: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    chunk = load()
    is_blank = np.isnan(chunk)
    chunk = np.where(is_blank, means.astype(chunk.dtype), chunk)
    return np.insert(chunk, flagged + 1, is_blank[:, flagged], axis=1)
