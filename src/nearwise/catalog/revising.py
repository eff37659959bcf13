"""A catalogue's parts with new items after the old, and with changed features applied."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nearwise.catalog.building import BuildConfig, find_titles
from nearwise.catalog.data import CatalogData, CatalogParts
from nearwise.core.errors import InputError
from nearwise.core.ids import locate
from nearwise.core.vectors import squared_lengths
from nearwise.data.features.item_features import ItemFeatures, read_item_features_like
from nearwise.data.graphs import read_graph
from nearwise.graph.adjacency import undirected
from nearwise.models import cold_start as placing
from nearwise.models.cold_start import ColdStartModel
from nearwise.models.edges import Edges
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import Prior


def revised(
    old: CatalogData, features: Any, edges: Any, item: str | None, config: BuildConfig
) -> CatalogParts:
    """Features place an item if it has them, and edges otherwise."""
    parts, item_features = _in_source_order(old), None
    if features is not None:
        if old.cold_start is None:
            raise InputError("this catalogue was built without features; add items by their edges")
        title = config.title if config.titles is None else None
        item_features = read_item_features_like(features, item, title, old.cold_start.encoder)
        if old.cold_start.encoder.table is None:
            item_features = item_features._replace(ids=item_features.ids + _next_number(parts.ids))
        parts = _with_features(parts, old.cold_start, item_features)
    if edges is not None:
        graph = read_graph(edges)
        rows = locate(graph.ids, parts.ids)
        if rows.max() < 0:
            raise InputError(
                f"no edge reaches the catalogue, whose ids look like {parts.ids.tolist()[0]!r}"
            )
        guess = partial(placing.by_edges, undirected(graph.weights, graph.ids), rows)
        parts = _placed(parts, graph.ids[rows < 0], rows[rows < 0], guess)
    titles = find_titles(parts.ids, config, item_features)
    if old.items.titles:
        titles = titles or [None] * len(parts.ids)
        for row, position in enumerate(old.items.source_order.tolist()):
            titles[row] = titles[row] or old.items.titles[position]
    return parts._replace(titles=titles)


def _in_source_order(old: CatalogData) -> CatalogParts:
    order, model = old.items.source_order, old.model
    return CatalogParts(
        ids=np.array(old.items.listed, object if old.items.ids.are_text else np.int64),
        titles=None,
        model=model.take(order),
        reward_range=old.reward_range,
        origin=old.origin,
        cold_start=old.cold_start,
        attributes=old.attributes and old.attributes.take(order),
    )


def _with_features(
    parts: CatalogParts, cold_start: ColdStartModel, item_features: ItemFeatures
) -> CatalogParts:
    """An item whose features changed is placed anew, unless users' choices have placed it."""
    rows = locate(item_features.ids, parts.ids)
    is_new, is_changed = rows < 0, _changed(parts, cold_start, item_features, rows)
    moves = is_new | (is_changed & ~_has_history(parts, rows))
    others = cold_start.without(rows[is_changed])
    guess = partial(placing.by_features, item_features.vectors[moves], others)
    parts = _placed(parts, item_features.ids[moves], rows[moves], guess)._replace(cold_start=others)
    if parts.attributes is None or item_features.attributes is None:
        return parts
    rows = locate(item_features.ids, parts.ids)
    return parts._replace(attributes=parts.attributes.overwritten(rows, item_features.attributes))


def _changed(
    parts: CatalogParts, cold_start: ColdStartModel, item_features: ItemFeatures, rows: np.ndarray
) -> np.ndarray:
    """Without attributes, only the anchors are known to be as they were."""
    if (
        parts.attributes is not None
        and item_features.attributes is not None
        and cold_start.encoder.table
    ):
        names = [column.name for column in cold_start.encoder.table.columns]
        return (rows >= 0) & parts.attributes.differs(rows.clip(0), item_features.attributes, names)
    anchors = locate(rows, cold_start.anchor_rows)
    is_same = np.isclose(cold_start.anchor_vectors[anchors], item_features.vectors, atol=1e-3).all(
        axis=1
    )
    return (rows >= 0) & ~(is_same & (anchors >= 0))


def _has_history(parts: CatalogParts, rows: np.ndarray) -> np.ndarray:
    if "users" not in parts.origin or not parts.model.has_history:
        return np.full(len(rows), "users" in parts.origin)
    return np.diff(parts.model.implicit.edges.starts)[rows] > 0


def _placed(
    parts: CatalogParts, ids: np.ndarray, rows: np.ndarray, guess: Callable[[Prior], Prior]
) -> CatalogParts:
    """Put what `guess` makes of these items at their rows, or at the end where the row is −1."""
    if not len(ids):
        return parts
    size, is_new = len(parts.ids), rows < 0
    everyone = _joined(parts.ids, ids[is_new])
    rows = np.where(is_new, size + np.cumsum(is_new) - 1, rows)
    order = np.arange(len(everyone))
    order[rows] = size + np.arange(len(rows))

    def extended(old: Prior) -> Prior:
        return _stacked(old, guess(old)).take(order)

    implicit = parts.model.implicit
    chosen = extended(Prior(implicit.popularity, implicit.embeddings, np.zeros(size, np.float32)))
    embeddings = chosen.factors / np.sqrt(squared_lengths(chosen.factors)).clip(1)[:, None]
    links = implicit.edges.matrix().copy()
    links.resize((len(everyone),) * 2)
    stays = (order < size).astype(np.float32)  # an item that moved has other neighbours now
    links = (links * stays[:, None] * stays).tocsr()
    links.eliminate_zeros()
    implicit = ImplicitModel(chosen.mean, embeddings, Edges.of(links))
    model = replace(parts.model, prior=extended(parts.model.prior), implicit=implicit)
    kept = np.r_[np.arange(size), np.full(len(everyone) - size, -1)]
    attributes = parts.attributes and parts.attributes.take(kept)
    return parts._replace(ids=everyone, model=model, attributes=attributes)


def _next_number(ids: np.ndarray) -> int:
    """An array has no ids, so its rows are numbered on from the highest."""
    if ids.dtype == object:
        raise InputError("an array's rows get numbers as ids, but this catalogue's ids are text")
    return int(ids.max()) + 1


def _joined(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The old ids keep their type, since people's reactions name them."""
    if old.dtype == object:
        return np.concatenate([old, np.array([*map(str, new.tolist())], object)])
    for text in new.tolist() if new.dtype == object else ():
        if not re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
            raise InputError(f"this catalogue's ids are integers, and {text!r} is not one")
    return np.concatenate([old, new.astype(np.int64)])


def _stacked(old: Prior, new: Prior) -> Prior:
    return Prior(*map(np.concatenate, zip(vars(old).values(), vars(new).values(), strict=True)))
