"""What to believe of an item that was described after the build, whatever is known of it."""

import logging
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.catalog import records
from nearwise.catalog.data import CatalogData
from nearwise.catalog.records import ItemRecord
from nearwise.core.errors import InputError
from nearwise.core.vectors import overwritten, squared_lengths, unit_rows
from nearwise.data.features import column_kinds as kinds
from nearwise.data.features.item_features import vectors_like
from nearwise.data.io.times import TimeError, from_texts
from nearwise.models.cold_start import CONFIG, FeatureMap, by_edges, neighbor_means
from nearwise.models.edges import Edges
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import Prior
from nearwise.ranking.parameters import ModelParameters

log = logging.getLogger("nearwise")


class FoldedIn(NamedTuple):
    prior: Prior
    popularity: np.ndarray
    embeddings: np.ndarray
    links: sp.coo_array  # (new items, the base's items), to those most like each


class FoldIn:
    """An item's place depends on it and the base alone, so every process finds the same."""

    def __init__(self, base: CatalogData) -> None:
        self._base = base
        table = base.cold_start.encoder.table if base.cold_start else None
        has_images = table and any(getattr(one, "medium", "") == "image" for one in table.columns)
        self.columns = table.columns if table and not has_images else []

    def place(self, described: Sequence[ItemRecord], vectors: Any = None) -> FoldedIn:
        """`vectors` are their encoded features, if those have been read already."""
        base, count = self._base, len(described)
        rows, vectors = self._vectors(described) if vectors is None else (np.arange(count), vectors)
        links = sp.coo_array((count, len(base.prior.mean)), dtype=np.float32)
        guesses = [average.take(np.zeros(count, int)) for average in self._averages]
        if len(rows):
            near = neighbor_means(vectors, self._maps[0].anchors, leave_out=False)
            for guess, fitted in zip(guesses, self._maps, strict=True):
                for mine, found in zip(guess.arrays, fitted.at(vectors, near).arrays, strict=True):
                    mine[rows] = found
            own, other = near.nonzero()
            ends = rows[own], self._anchors[other]
            links = sp.coo_array((np.ones(len(own), np.float32), ends), links.shape)
        prior, chosen = guesses
        prior = replace(prior, factors=drawn_in(prior.factors, base.index.centre, self._reach))
        if base.model.has_history:
            # Until it is tried, it may be as popular as one deviation above the guess.
            popularity = (chosen.mean + self._popularity_deviation).clip(
                max=self._layers[1].mean.max()
            )
            unread = np.setdiff1d(np.arange(count), rows)
            sketches = sketch([described[row] for row in unread], chosen.factors.shape[1])
            chosen.factors[unread] += sketches * np.sqrt(chosen.own_variance[unread])[:, None]
            return FoldedIn(prior, popularity, _at_most_unit(chosen.factors), links)
        return FoldedIn(
            self._with_own_factors(prior, described), chosen.mean, chosen.factors, links
        )

    def _with_own_factors(self, prior: Prior, described: Sequence[ItemRecord]) -> Prior:
        """A guess has shorter factors than real items have, so it would be explored last."""
        lacking = (self._spread - squared_lengths(prior.factors)).clip(0, prior.own_variance)
        own = sketch(described, prior.factors.shape[1])
        if prior.factors.shape[1] > 1:
            along = unit_rows(prior.factors)
            own = unit_rows(own - along * np.einsum("ij,ij->i", own, along)[:, None])
        factors = prior.factors + own * np.sqrt(lacking)[:, None]
        return Prior(prior.mean, factors, prior.own_variance - lacking)

    def _vectors(self, described: Sequence[ItemRecord]) -> tuple[np.ndarray, np.ndarray]:
        """Which of them have anything that the base's encoder reads, and their vectors."""
        cells = {column.name: _cells(column, described) for column in self.columns}
        filled = [one != "" if one.dtype == object else ~np.isnan(one) for one in cells.values()]
        rows = np.flatnonzero(np.any(filled, axis=0))
        if len(rows) and self._base.cold_start:
            try:
                table = records.table_of({name: one[rows] for name, one in cells.items()})
                return rows, vectors_like(table, self._base.cold_start.encoder)
            except InputError as error:  # such as a model that is no longer there
                log.warning("placing %d items without their features: %s", len(rows), error)
        return rows[:0], np.zeros(0)

    @cached_property
    def _layers(self) -> tuple[Prior, Prior]:
        return _layers_of(self._base.model)

    @cached_property
    def _averages(self) -> list[Prior]:
        alone = sp.csr_array((1, 1)), np.array([-1])
        return [by_edges(*alone, layer) for layer in self._layers]

    @cached_property
    def _anchors(self) -> np.ndarray:
        cold_start: Any = self._base.cold_start
        return self._base.items.source_order[cold_start.anchor_rows]

    @cached_property
    def _maps(self) -> list[FeatureMap]:
        cold_start: Any = self._base.cold_start
        known = [layer.take(self._anchors) for layer in self._layers]
        return [FeatureMap.fit(cold_start.anchor_vectors, one) for one in known]

    @cached_property
    def _spread(self) -> np.float32:
        return self._base.index.factor_index.squared_lengths.mean()

    @cached_property
    def _reach(self) -> np.float32:
        """A regression on a mistyped price would put an item far beyond all others."""
        return np.sqrt(squared_lengths(self._base.prior.factors - self._base.index.centre).max())

    @cached_property
    def _popularity_deviation(self) -> np.float32:
        return self._layers[1].mean.std()


def placed_by_edges(model: ModelParameters, weights: sp.csr_array, rows: np.ndarray) -> FoldedIn:
    """The nodes whose entry in `rows` is −1. For the others it is their place in the model."""
    prior, chosen = (by_edges(weights, rows, layer) for layer in _layers_of(model))
    links = sp.coo_array((len(prior.mean), len(model)), dtype=np.float32)
    return FoldedIn(prior, chosen.mean, _at_most_unit(chosen.factors), links)


def with_folded_in(
    model: ModelParameters, size: int, rows: np.ndarray, placed: FoldedIn
) -> ModelParameters:
    """Grown to `size`, with these items at `rows`. No other code adds items to a model."""
    pairs = zip(model.prior.arrays, placed.prior.arrays, strict=True)
    prior = Prior(*(overwritten(old, size, rows, new) for old, new in pairs))
    index, implicit = model.index, model.implicit
    starts = np.pad(implicit.edges.starts, (0, size - len(implicit.popularity)), "edge")
    edges = implicit.edges._replace(starts=starts)
    implicit = ImplicitModel(
        overwritten(implicit.popularity, size, rows, placed.popularity),
        overwritten(implicit.embeddings, size, rows, placed.embeddings),
        edges if model.has_history else _relinked(edges, rows, placed.links),
    )
    chosen = implicit.popularity, implicit.embeddings
    index = index._replace(
        factor_index=index.factor_index.amended(prior.mean, prior.factors, rows),
        embedding_index=index.embedding_index and index.embedding_index.amended(*chosen, rows),
    )
    return replace(model, prior=prior, implicit=implicit, stored_index=index)


def _relinked(edges: Edges, rows: np.ndarray, links: sp.coo_array) -> Edges:
    """Without a history, edges join the items that are alike, and these have new neighbours."""
    size, own, other = len(edges.starts) - 1, rows[links.row], links.col
    stays = np.ones(size, bool)
    stays[rows] = False
    kept = stays.take(edges.targets, mode="clip") & np.repeat(stays, np.diff(edges.starts))
    own, other = own[own != other], other[own != other]
    ends = np.r_[own, other].astype(np.int32), np.r_[other, own].astype(np.int32)
    new = sp.csr_array((np.ones(len(ends[0]), np.float32), ends), (size, size))
    return Edges.of(edges._replace(weights=edges.weights * kept).matrix() + new.sign())


def _layers_of(model: ModelParameters) -> tuple[Prior, Prior]:
    """Rewards and choices, which are guessed in the same way."""
    prior, implicit = model.prior, model.implicit
    return prior, Prior(implicit.popularity, implicit.embeddings, np.zeros_like(prior.mean))


def _at_most_unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(squared_lengths(rows)).clip(1)[:, None]


def drawn_in(factors: np.ndarray, centre: np.ndarray, reach: Any) -> np.ndarray:
    """No further than `reach` from the centre."""
    distances = np.sqrt(squared_lengths(factors - centre)).clip(1e-20)
    return centre + (factors - centre) * (reach / distances).clip(max=1)[:, None]


def sketch(described: Sequence[ItemRecord], width: int) -> np.ndarray:
    """Random unit rows, which are close for items that share words or categories."""
    rows = np.zeros((len(described), width), np.float32)
    for row, one in zip(rows, described, strict=True):
        values = [value for value in one.features.values() if not records.is_number(value)]
        words = re.findall(r"\w+", (records.as_text([one.title, *values]) or "").casefold())
        for word in (f"#{one.item}", *sorted({*words[: CONFIG.most_words]})):
            row += _direction(word, width)
    return unit_rows(rows)


@lru_cache(2**15)
def _direction(word: str, width: int) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(width, np.float32)


def _cells(column: kinds.Column, described: Sequence[ItemRecord]) -> np.ndarray:
    """In the column's own type, and blank where a value does not fit it."""
    values = [one.features.get(column.name) for one in described]
    if isinstance(column, kinds.Quantities):
        return records.numbers(values)
    if isinstance(column, kinds.Dates):
        return records.texts(_date(records.as_text(value), column.example) for value in values)
    if isinstance(column, kinds.Words | kinds.Embedded):  # its text may have been the titles
        values = [value or one.title for value, one in zip(values, described, strict=True)]
    return records.texts(values, column.separator if isinstance(column, kinds.OneHot) else "|")


def _date(text: str | None, example: str | None) -> str | None:
    try:
        return text if text and len(from_texts([text, *filter(None, [example])])) else None
    except TimeError:
        return None
