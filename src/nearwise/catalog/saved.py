"""A catalogue's file. The names written out here are the format, and must stay.

Version 1 has no checksums.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.catalog.interior import Interior
from nearwise.catalog.items import Items
from nearwise.catalog.placing import Guide
from nearwise.catalog.traits import FeatureEncoder
from nearwise.core.ids import Ids
from nearwise.core.packing import pack_json, unpack_json
from nearwise.storage import archive
from nearwise.storage.archive import checked, require, require_within
from nearwise.storage.atomic import PathLike
from nearwise.tables.encoder import Categories, Column, Numbers, TableEncoder
from nearwise.taste.index import SearchIndex
from nearwise.taste.prior import Prior, Tuning
from nearwise.taste.scan import BLOCK, Screen

KIND, FORMAT_VERSION = "catalogue", 2
ORIGIN = ("source", "users", "reactions", "calibrated_on", "edges")
LARGEST = float(np.finfo(np.float32).max)
Arrays = Mapping[str, np.ndarray]


def save(interior: Interior, path: PathLike) -> None:
    items, prior, screen = interior.items, interior.prior, interior.index.screen
    arrays = {
        "ids": items.ids.stored,
        "source_rows": items.source_rows,
        "retired": items.retired,
        "mean": prior.mean,
        "factors": prior.factors,
        "own_variance": prior.own_variance,
        "centre": interior.index.centre,
        "codes": screen.codes,
        "centres": screen.centres,
        "steps": screen.steps,
        "top_means": screen.top_means,
        "top_lengths": screen.top_lengths,
        "variances": screen.variances,
    }
    if items.packed_titles is not None:
        arrays["titles"] = items.packed_titles
    if interior.guide is not None:
        arrays |= _guide_arrays(interior.guide)
    archive.save(path, KIND, FORMAT_VERSION, facts_of(interior), arrays)


def facts_of(interior: Interior) -> dict[str, Any]:
    (low, high), tuning = interior.reward_range, interior.tuning
    facts = {
        "reward_range": [low, high],
        "noise": tuning.noise * (high - low),
        "width": tuning.width,
    }
    return interior.origin | facts | ({} if tuning.mix is None else {"mix": tuning.mix})


def load(path: PathLike, verify: bool = False) -> Interior:
    with archive.opened(path, KIND, FORMAT_VERSION, verify) as stored:
        facts, arrays = stored.facts, stored.arrays
        prior = _read_prior(arrays)
        items, (low, high) = _read_items(arrays, len(prior.mean)), facts["reward_range"]
        tuning = Tuning(facts.get("mix"), facts["noise"] / (high - low), facts["width"])
        guide = (
            _read_guide(arrays, stored.version, len(prior.mean)) if "encoding" in arrays else None
        )
        if stored.needs_inspection:
            _check_values(items, arrays)
        origin = {name: facts[name] for name in facts if name in ORIGIN}
        index = _read_index(arrays, prior).without(items.retired)
        return Interior(items, prior, index, tuning, (low, high), origin, guide)


def _read_prior(arrays: Arrays) -> Prior:
    factors = checked(arrays, "factors", np.float32, None, None)
    require(factors.size, "it has no items")
    mean, own = (
        checked(arrays, name, np.float32, len(factors)) for name in ("mean", "own_variance")
    )
    return Prior(mean, factors, own)


def _read_items(arrays: Arrays, size: int) -> Items:
    ids, retired = Ids(arrays["ids"]), checked(arrays, "retired", np.int64, None)
    require(ids.are_text or ids.stored.shape == (size,), "it has too few or too many ids")
    require_within("retired", retired, 0, size - 1)
    return Items(ids, checked(arrays, "source_rows", np.int32, size), arrays.get("titles"), retired)


def _read_index(arrays: Arrays, prior: Prior) -> SearchIndex:
    size, rank = prior.factors.shape
    blocks = -(-size // BLOCK)
    screen = Screen(
        codes=checked(arrays, "codes", np.int8, blocks, rank, BLOCK),
        centres=checked(arrays, "centres", np.float32, blocks, rank),
        steps=checked(arrays, "steps", np.float32, blocks, rank),
        top_means=checked(arrays, "top_means", np.float32, blocks),
        top_lengths=checked(arrays, "top_lengths", np.float32, blocks),
        variances=checked(arrays, "variances", np.float32, size),
    )
    return SearchIndex(prior, screen, checked(arrays, "centre", np.float32, rank))


def _check_values(items: Items, arrays: Arrays) -> None:
    """Without checksums, only damage that leaves an impossible value can be found."""
    size = len(items.source_rows)
    require(len(items.ids.index) == len(items.ids.all) == size, "its ids repeat or are missing")
    require(len(items.titles) in (0, size), "its titles do not match its ids")
    require(np.array_equal(np.sort(items.source_rows), np.arange(size)), "its order is broken")
    for name, array in arrays.items():
        if array.dtype.kind == "f":
            require_within(name, array, -LARGEST, LARGEST)


def _guide_arrays(guide: Guide) -> dict[str, np.ndarray]:
    encoder = guide.encoder
    columns = [*map(_column_facts, encoder.table.columns)] if encoder.table else []
    return {
        "encoding": pack_json([columns, encoder.cosine]),
        "trait_centre": encoder.centre,
        "trait_projection": encoder.projection,
        "anchor_vectors": guide.anchor_vectors,
        "anchor_rows": guide.anchor_rows,
    }


def _read_guide(arrays: Arrays, version: int, size: int) -> Guide:
    described, cosine = unpack_json(arrays["encoding"])
    columns = [*map(_read_column, described)]
    if version == 1:  # it encoded numbers before categories
        columns.sort(key=lambda column: isinstance(column, Categories))
    projection = checked(arrays, "trait_projection", np.floating, None, None)
    centre = checked(arrays, "trait_centre", np.floating, len(projection))
    rows = checked(arrays, "anchor_rows", np.integer, None)
    require_within("anchor_rows", rows, 0, size - 1)
    vectors = checked(arrays, "anchor_vectors", np.float32, len(rows), projection.shape[1])
    table = TableEncoder(columns) if columns else None
    return Guide(FeatureEncoder(table, cosine, centre, projection), vectors, rows)


def _column_facts(column: Column) -> dict[str, Any]:
    if isinstance(column, Numbers):
        return {"name": column.name, "offset": column.lowest}
    return {"name": column.name, "categories": column.categories}


def _read_column(facts: dict[str, Any]) -> Column:
    if "offset" in facts:
        return Numbers(facts["name"], facts["offset"])
    return Categories(facts["name"], facts["categories"])
