"""Blanks filled in rows that need not fit in memory, as `Scale` fills a loaded column."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nearwise.data.chunks import Chunks
from nearwise.data.features.column_kinds import Scale


def fit_scales(chunks: Chunks) -> tuple[list[Scale], list[int]]:
    """Each column's scale, and its number of blanks."""
    blanks, totals = np.sum([found for _, found in chunks.map(_blanks_and_totals)], axis=0)
    means, counts = totals / np.maximum(chunks.shape[0] - blanks, 1), blanks.astype(int).tolist()
    scales = [Scale(0.0, float(mean), count > 0) for mean, count in zip(means, counts, strict=True)]
    return scales, counts


def filled(chunks: Chunks, scales: Sequence[Scale]) -> Chunks:
    """The rows with each column's fill for NaN, and the flags of those that have them."""
    fills, flags = np.array([one.fill for one in scales]), [one.flags_blanks for one in scales]
    parts = [partial(_fill, load, fills, np.flatnonzero(flags)) for load in chunks.parts]
    names = chunks.names and np.repeat(chunks.names, np.add(flags, 1)).tolist()
    return Chunks(parts, chunks.spans, chunks.width + sum(flags), names)


def _blanks_and_totals(chunk: np.ndarray, _: int) -> np.ndarray:
    totals = chunk.sum(axis=0, dtype=np.float64, where=np.isfinite(chunk))
    return np.stack([np.isnan(chunk).sum(axis=0), totals])


def _fill(load: Callable[[], np.ndarray], fills: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    chunk = load()
    is_blank = np.isnan(chunk)
    if is_blank.any():
        chunk = np.where(is_blank, fills.astype(chunk.dtype), chunk)
    return np.insert(chunk, flagged + 1, is_blank[:, flagged], axis=1) if len(flagged) else chunk
