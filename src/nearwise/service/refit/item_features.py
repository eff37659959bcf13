"""What a rebuild knows of the items apart from who chose them. An item's id is its position."""

from typing import Any

import numpy as np

from nearwise.catalog import records
from nearwise.catalog.data import CatalogData
from nearwise.core.errors import InputError
from nearwise.data.features.column_kinds import Column, Embedded
from nearwise.data.features.item_features import read_item_features
from nearwise.data.io.source import Source


def features_of(served: CatalogData | None, original: CatalogData | None) -> Any:
    """A table or an array, or None if nothing makes any two items alike."""
    if served is None:
        return None
    columns = _columns(original)
    models = [one for one in columns if isinstance(one, Embedded)]
    has_table = bool(columns) and all(one.medium == "text" for one in models)
    lacks_cells = original and not (has_table and original.attributes)
    if original and lacks_cells and (vectors := _vectors(served, original)) is not None:
        return vectors
    ignored: set[str] = set()
    if original and original.attributes and columns:
        ignored = original.attributes.columns.keys() - {one.name for one in columns}
    if not (described := _described(served, ignored)):
        return None
    table = records.features_table(described)
    if models:
        table.source = Source(None, embed=models[0].model)
        return table
    try:
        read_item_features(table, "item", "title", "euclidean", np.random.default_rng(0))
    except InputError:
        return None
    return table


def _columns(catalog: CatalogData | None) -> list[Column]:
    encoder = catalog.cold_start.encoder.table if catalog and catalog.cold_start else None
    return encoder.columns if encoder else []


def _described(served: CatalogData, ignored: set[str]) -> list[records.ItemRecord]:
    found = []
    for position in range(len(served.prior.mean)):
        cells, title = (
            records.features_at(served.attributes, position),
            served.items.title_at(position),
        )
        features = {name: value for name, value in cells.items() if name not in ignored}
        if title or features:
            found.append(records.ItemRecord(position, title, features))
    return found


def _vectors(served: CatalogData, original: CatalogData) -> np.ndarray | None:
    """A catalogue does not keep its graph, array or images, but it keeps what it made of them."""
    if "users" not in original.origin:
        positions, known = np.arange(len(original.prior.mean)), original.prior.factors
    elif (cold_start := original.cold_start) is not None:
        positions, known = (
            original.items.source_order[cold_start.anchor_rows],
            cold_start.anchor_vectors,
        )
    else:
        return None
    vectors = np.tile(known.mean(axis=0), (len(served.prior.mean), 1))
    for position, vector in zip(positions.tolist(), known, strict=True):
        if (found := served.items.ids.find(original.items.ids.at(position))) is not None:
            vectors[found] = vector
    return vectors
