"""A first catalogue, from nothing but the items' own descriptions."""

from collections.abc import Sequence

import numpy as np

from nearwise.catalog import records
from nearwise.catalog.build.building import Recipe, build_from_features
from nearwise.catalog.interior import Interior
from nearwise.catalog.newcomers import sketch
from nearwise.catalog.records import Record
from nearwise.core.errors import InputError

SKETCH_WIDTH = 32


def founded(described: Sequence[Record]) -> Interior:
    """The same records give the same catalogue, in whatever order they come."""
    described = sorted(described, key=lambda one: str(one.item))
    numbered = [one._replace(item=row) for row, one in enumerate(described)]
    try:
        table = records.features_table(numbered)
        parts = build_from_features(table, "item", (0, 1), Recipe(title="title"))
    except InputError:  # no column makes any two of them alike yet
        parts = build_from_features(sketch(described, SKETCH_WIDTH), None, (0, 1), Recipe())
    ids, size = [one.item for one in described], len(described)
    are_integers = all(isinstance(item, int) for item in ids)
    return Interior.of(
        parts._replace(
            ids=np.array(ids) if are_integers else np.array([*map(str, ids)], object),
            titles=[one.title for one in described],
            attributes=records.with_records(None, size, range(size), described, {}),
            origin={"source": "items"},
        )
    )
