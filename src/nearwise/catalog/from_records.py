"""A first catalogue, from nothing but the items' own descriptions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearwise.catalog import records
from nearwise.catalog.building import BuildConfig, build_from_item_features
from nearwise.catalog.data import CatalogData
from nearwise.catalog.fold_in import drawn_in, sketch
from nearwise.catalog.records import ItemRecord
from nearwise.core.errors import InputError
from nearwise.core.vectors import squared_lengths
from nearwise.data.features.item_features import read_item_features

SKETCH_WIDTH = 32


def build_from_records(described: Sequence[ItemRecord]) -> CatalogData:
    """The same records give the same catalogue, in whatever order they come."""
    described = sorted(described, key=lambda one: str(one.item))
    numbered = [one._replace(item=row) for row, one in enumerate(described)]
    config = BuildConfig()
    try:
        table = records.features_table(numbered)
        item_features = read_item_features(table, "item", "title", config.metric, config.rng())
    except InputError:  # no column makes any two of them alike yet
        vectors = sketch(described, SKETCH_WIDTH)
        item_features = read_item_features(vectors, None, None, config.metric, config.rng())
    parts = build_from_item_features(item_features, (0, 1), config)
    # Nobody has vetted these items, and the one with the oddest price would be everyone's first.
    factors, centre = parts.model.prior.factors, parts.model.prior.factors.mean(axis=0)
    usual = np.sqrt(squared_lengths(factors - centre)).mean()
    prior = replace(parts.model.prior, factors=drawn_in(factors, centre, usual))
    ids, size = [one.item for one in described], len(described)
    are_integers = all(isinstance(item, int) for item in ids)
    return CatalogData.of(
        parts._replace(
            ids=np.array(ids) if are_integers else np.array([*map(str, ids)], object),
            model=replace(parts.model, prior=prior),
            titles=[one.title for one in described],
            attributes=records.with_records(None, size, range(size), described, {}),
            origin={"source": "items"},
        )
    )
