"""A catalogue's file. The names written out here are the format, and must stay.

Version 1 has no checksums, edges, directions, attributes or topics.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.catalog.data import Interior, has_ratings
from nearwise.catalog.items import Items
from nearwise.core.ids import Ids
from nearwise.core.packing import pack_json, unpack_json
from nearwise.data.features.attributes import Attributes
from nearwise.data.features.column_kinds import Column, Embedded, Numbers, Words
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.features.item_features import FeatureEncoder
from nearwise.data.features.topics import Topics
from nearwise.models.cold_start import Guide
from nearwise.models.feedback import Reading
from nearwise.models.implicit import Choice, Edges
from nearwise.models.prior import Prior, Tuning
from nearwise.ranking.linear import KNOTS, Blend, Weights
from nearwise.ranking.parameters import Knowledge, SearchIndex
from nearwise.ranking.search.quantised import BLOCK, Screen
from nearwise.storage import archive
from nearwise.storage.archive import checked, require, require_within
from nearwise.storage.atomic import PathLike

KIND, FORMAT_VERSION = "catalogue", 2
ORIGIN = ("source", "users", "reactions", "calibrated_on", "edges", "weights")
DAY = 86_400
LARGEST = float(np.finfo(np.float32).max)
Arrays = Mapping[str, np.ndarray]


def save(interior: Interior, path: PathLike) -> None:
    items, prior, known = interior.items, interior.prior, interior.known
    arrays = {
        "ids": items.ids.stored,
        "source_rows": items.source_rows,
        "retired": items.retired,
        "mean": prior.mean,
        "factors": prior.factors,
        "own_variance": prior.own_variance,
        "centre": known.index.centre,
    } | _screen_arrays("", known.index.screen)
    if known.choice is not None:
        arrays |= _choice_arrays(known.choice, known.index.choice_screen)
    if interior.attributes is not None:
        arrays |= interior.attributes.arrays()
    if items.packed_titles is not None:
        arrays["titles"] = items.packed_titles
    if interior.guide is not None:
        arrays |= _guide_arrays(interior.guide)
    facts = facts_of(interior) | _model_facts(known)
    archive.save(path, KIND, FORMAT_VERSION, facts, arrays)


def facts_of(interior: Interior) -> dict[str, Any]:
    (low, high), tuning = interior.reward_range, interior.known.tuning
    facts = {
        "reward_range": [low, high],
        "noise": tuning.noise * (high - low),
        "width": tuning.width,
    }
    if "weights" in interior.origin:
        facts["half_life_days"] = _finite(interior.known.reading.half_life / DAY)
    return interior.origin | facts | ({} if tuning.mix is None else {"mix": tuning.mix})


def load(path: PathLike, verify: bool = False) -> Interior:
    with archive.opened(path, KIND, FORMAT_VERSION, verify) as stored:
        facts, arrays = stored.facts, stored.arrays
        prior = _read_prior(arrays)
        items, (low, high) = _read_items(arrays, len(prior.mean)), facts["reward_range"]
        tuning = Tuning(facts.get("mix"), facts["noise"] / (high - low), facts["width"])
        tuning = tuning._replace(
            noise_floor=facts.get("noise_floor", 1.0), noise_slope=facts.get("noise_slope", 0.0)
        )
        guide = (
            _read_guide(arrays, stored.version, len(prior.mean)) if "encoding" in arrays else None
        )
        if stored.needs_inspection:
            _check_values(items, arrays)
        origin = {name: facts[name] for name in facts if name in ORIGIN}
        choice = _read_choice(arrays, len(prior.mean)) if "edge_starts" in arrays else None
        index, reading = _read_index(arrays, prior, choice), _read_reading(facts.get("reading"))
        known = Knowledge(prior, choice, index, tuning, reading, has_ratings(origin))
        attributes = Attributes.read(arrays, len(prior.mean))
        whole = Interior(items, known, (low, high), origin, guide, attributes)
        return whole.retiring(items.retired) if len(items.retired) else whole


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _model_facts(known: Knowledge) -> dict[str, Any]:
    reading = known.reading
    return {
        "noise_floor": known.tuning.noise_floor,
        "noise_slope": known.tuning.noise_slope,
        "reading": {
            "worth": dict(reading.worth),
            "half_life": _finite(reading.half_life),
            "present": _finite(reading.present),
            "neutral": reading.neutral,
            "full": reading.full,
        },
    }


def _read_reading(facts: dict[str, Any] | None) -> Reading:
    if facts is None:
        return Reading()
    present = -math.inf if facts["present"] is None else facts["present"]
    half_life = facts["half_life"] or math.inf
    return Reading(facts["worth"], half_life, present, facts["neutral"], facts["full"])


def _choice_arrays(choice: Choice, screen: Screen | None) -> dict[str, np.ndarray]:
    return {
        "edge_starts": choice.edges.starts,
        "edge_targets": choice.edges.targets,
        "edge_weights": choice.edges.weights,
        "blend_brought": choice.blend.brought,
        "blend_again": choice.blend.again,
        "blend_asked": choice.blend.asked,
    } | (
        {"popularity": choice.popularity, "directions": choice.directions}
        | _screen_arrays("choice_", screen)
        if screen
        else {}
    )


def _read_choice(arrays: Arrays, size: int) -> Choice:
    """The edges' targets are too many to read now, so the kernels check them."""
    starts = checked(arrays, "edge_starts", np.int64, size + 1)
    require(starts[0] == 0 and np.all(starts[1:] >= starts[:-1]), "its edges are out of order")
    targets = checked(arrays, "edge_targets", np.int32, int(starts[-1]))
    edges = Edges(starts, targets, checked(arrays, "edge_weights", np.float32, len(targets)))
    shape = len(KNOTS), len(Weights._fields)
    names = "blend_brought", "blend_again", "blend_asked"
    blend = Blend(*(checked(arrays, name, np.float64, *shape) for name in names))
    if "directions" not in arrays:
        return Choice(np.zeros(size, np.float32), np.zeros((size, 0), np.float32), edges, blend)
    directions = checked(arrays, "directions", np.float32, size, None)
    return Choice(checked(arrays, "popularity", np.float32, size), directions, edges, blend)


def _screen_arrays(prefix: str, screen: Screen) -> dict[str, np.ndarray]:
    return {
        f"{prefix}codes": screen.codes,
        f"{prefix}centres": screen.centres,
        f"{prefix}steps": screen.steps,
        f"{prefix}top_means": screen.top_means,
        f"{prefix}top_lengths": screen.top_lengths,
        f"{prefix}variances": screen.variances,
    }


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


def _read_index(arrays: Arrays, prior: Prior, choice: Choice | None) -> SearchIndex:
    screen, choice_screen = _read_screen(arrays, "", *prior.factors.shape), None
    if choice is not None and choice.directions.size:
        choice_screen = _read_screen(arrays, "choice_", *choice.directions.shape)
    centre = checked(arrays, "centre", np.float32, prior.factors.shape[1])
    return SearchIndex(screen, centre, choice_screen)


def _read_screen(arrays: Arrays, prefix: str, size: int, rank: int) -> Screen:
    blocks = -(-size // BLOCK)
    return Screen(
        codes=checked(arrays, f"{prefix}codes", np.int8, blocks, rank, BLOCK),
        centres=checked(arrays, f"{prefix}centres", np.float32, blocks, rank),
        steps=checked(arrays, f"{prefix}steps", np.float32, blocks, rank),
        top_means=checked(arrays, f"{prefix}top_means", np.float32, blocks),
        top_lengths=checked(arrays, f"{prefix}top_lengths", np.float32, blocks),
        variances=checked(arrays, f"{prefix}variances", np.float32, size),
    )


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
    columns = encoder.table.saved() if encoder.table else []
    return {
        "encoding": pack_json([columns, encoder.cosine]),
        "trait_centre": encoder.centre,
        "trait_projection": encoder.projection,
        "anchor_vectors": guide.anchor_vectors,
        "anchor_rows": guide.anchor_rows,
    } | (_topic_arrays(encoder.topics) if encoder.topics else {})


def _topic_arrays(topics: Topics) -> dict[str, np.ndarray]:
    length = np.array([topics.length])
    return {"topic_centre": topics.centre, "topic_axes": topics.axes, "topic_length": length}


def _read_topics(arrays: Arrays, columns: list[Column]) -> Topics | None:
    if not (width := sum(each.width for each in columns if isinstance(each, Words | Embedded))):
        return None
    return Topics(
        checked(arrays, "topic_centre", np.float32, width),
        checked(arrays, "topic_axes", np.float16, width, None),
        float(checked(arrays, "topic_length", np.float64, 1)[0]),
    )


def _read_guide(arrays: Arrays, version: int, size: int) -> Guide:
    described, cosine = unpack_json(arrays["encoding"])
    columns = TableEncoder.read(described).columns
    projection = checked(arrays, "trait_projection", np.floating, None, None)
    centre = checked(arrays, "trait_centre", np.floating, len(projection))
    rows = checked(arrays, "anchor_rows", np.integer, None)
    require_within("anchor_rows", rows, 0, size - 1)
    topics = _read_topics(arrays, columns)
    width = projection.shape[1] + (topics.axes.shape[1] if topics else 0)
    vectors = checked(arrays, "anchor_vectors", np.float32, len(rows), width)
    if version == 1:
        columns = _as_first_released(columns, np.zeros_like(centre) if cosine else centre)
    table = TableEncoder(columns) if columns else None
    return Guide(FeatureEncoder(table, cosine, centre, projection, topics), vectors, rows)


def _as_first_released(columns: list[Column], centre: np.ndarray) -> list[Column]:
    """Numbers came before categories. They had no fill for blanks, but the centre is their mean."""
    numbers = [column for column in columns if isinstance(column, Numbers)]
    return [
        column._replace(scale=column.scale._replace(fill=column.scale.lowest + mean))
        for column, mean in zip(numbers, centre[: len(numbers)].tolist(), strict=True)
    ] + [column for column in columns if not isinstance(column, Numbers)]
