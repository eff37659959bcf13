"""A catalogue's parts with new items after the old, and with changed features applied."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.building import BuildConfig, find_titles, or_descriptions
from nearwise.catalog.data import CatalogData, CatalogParts
from nearwise.catalog.fold_in import FoldedIn, FoldIn, placed_by_edges, with_folded_in
from nearwise.catalog.records import ItemRecord, features_at
from nearwise.core.errors import InputError
from nearwise.core.ids import locate
from nearwise.data.features.item_features import (
    ItemFeatures,
    is_feature_table,
    read_item_features_like,
)
from nearwise.data.graphs import read_graph
from nearwise.data.io.reader import read_table
from nearwise.data.item_tables import earlier_item_column
from nearwise.graph.adjacency import undirected
from nearwise.models.cold_start import ColdStartModel


def revised(
    old: CatalogData, features: Any, edges: Any, item: str | None, config: BuildConfig
) -> CatalogParts:
    """Features place an item if it has them, and edges otherwise."""
    parts, item_features = _in_source_order(old), None
    if features is not None:
        if old.cold_start is None:
            raise InputError("this catalogue was built without features; add items by their edges")
        title = config.title if config.titles is None else None
        if item is None and old.attributes is not None and is_feature_table(features):
            features = read_table(features, title, *old.attributes.names)
            item = earlier_item_column(features, old.attributes.names, parts.ids)
        item_features = read_item_features_like(features, item, title, old.cold_start.encoder)
        if old.cold_start.encoder.table is None:
            item_features = item_features._replace(ids=item_features.ids + _next_number(parts.ids))
        parts = _with_features(parts, old, old.cold_start, item_features)
    if edges is not None:
        graph = read_graph(edges)
        rows = locate(graph.ids, parts.ids)
        if rows.max() < 0:
            raise InputError(
                f"no edge reaches the catalogue, whose ids look like {parts.ids.tolist()[0]!r}"
            )
        weights = undirected(graph.weights, graph.ids)
        if rows.min() < 0:
            placed = placed_by_edges(parts.model, weights, rows)
            parts = _placed(parts, graph.ids[rows < 0], rows[rows < 0], placed)
    titles = find_titles(parts.ids, config, item_features)
    if old.items.titles:
        titles = titles or [None] * len(parts.ids)
        for row, position in enumerate(old.items.source_order.tolist()):
            titles[row] = titles[row] or old.items.titles[position]
    return parts._replace(titles=or_descriptions(titles, parts.ids, item_features))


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
    parts: CatalogParts, old: CatalogData, cold_start: ColdStartModel, item_features: ItemFeatures
) -> CatalogParts:
    """An item whose features changed is placed anew, unless users' choices have placed it."""
    rows = locate(item_features.ids, parts.ids)
    is_new, is_changed = rows < 0, _changed(parts, cold_start, item_features, rows)
    moves = is_new | (is_changed & ~_has_history(parts, rows))
    parts = parts._replace(cold_start=cold_start.without(rows[is_changed]))
    if moves.any():
        fold_in = FoldIn(replace(old, cold_start=parts.cold_start))
        placed = fold_in.place(_records(item_features, moves), item_features.vectors[moves])
        links = placed.links  # to positions, where `parts` has the source's order
        links = sp.coo_array(
            (links.data, (links.row, old.items.source_rows[links.col])), links.shape
        )
        parts = _placed(parts, item_features.ids[moves], rows[moves], placed._replace(links=links))
    if parts.attributes is None or item_features.attributes is None:
        return parts
    rows = locate(item_features.ids, parts.ids)
    return parts._replace(attributes=parts.attributes.overwritten(rows, item_features.attributes))


def _records(item_features: ItemFeatures, chosen: np.ndarray) -> list[ItemRecord]:
    ids, titles, attributes = item_features.ids, item_features.titles, item_features.attributes
    return [
        ItemRecord(ids.item(row), titles[row] if titles else None, features_at(attributes, row))
        for row in np.flatnonzero(chosen).tolist()
    ]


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
    parts: CatalogParts, ids: np.ndarray, rows: np.ndarray, placed: FoldedIn
) -> CatalogParts:
    """Put these items at their rows, or at the end where the row is −1."""
    size, is_new = len(parts.ids), rows < 0
    everyone = _joined(parts.ids, ids[is_new])
    rows = np.where(is_new, size + np.cumsum(is_new) - 1, rows)
    model = with_folded_in(parts.model, len(everyone), rows, placed)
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
