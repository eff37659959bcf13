"""A catalogue's file. The names written out here are the format, and must stay.

Version 1 has no checksums, edges, directions, attributes or topics.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.catalog.data import CatalogData, has_ratings
from nearwise.catalog.items import CatalogItems
from nearwise.core.ids import Ids
from nearwise.core.packing import pack_json, unpack_json
from nearwise.data.features.attributes import Attributes
from nearwise.data.features.column_kinds import Column, Embedded, Numbers, Words
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.features.item_features import FeatureEncoder
from nearwise.data.features.topics import Topics
from nearwise.models.cold_start import ColdStartModel
from nearwise.models.feedback import FeedbackConfig
from nearwise.models.implicit import Edges, ImplicitModel
from nearwise.models.prior import Prior, Tuning
from nearwise.ranking.linear import KNOTS, LinearRanker, LinearWeights
from nearwise.ranking.parameters import ModelParameters, SearchIndex
from nearwise.ranking.search.quantised import BLOCK, QuantisedIndex
from nearwise.storage import archive
from nearwise.storage.archive import checked, require, require_within
from nearwise.storage.atomic import PathLike

KIND, FORMAT_VERSION = "catalogue", 2
ORIGIN = ("source", "users", "reactions", "calibrated_on", "edges", "weights")
DAY = 86_400
LARGEST = float(np.finfo(np.float32).max)
Arrays = Mapping[str, np.ndarray]


def save(data: CatalogData, path: PathLike) -> None:
    items, prior, model = data.items, data.prior, data.model
    arrays = {
        "ids": items.ids.stored,
        "source_rows": items.source_rows,
        "retired": items.retired,
        "mean": prior.mean,
        "factors": prior.factors,
        "own_variance": prior.own_variance,
        "centre": model.index.centre,
    } | _index_arrays("", model.index.factor_index)
    if model.implicit is not None:
        arrays |= _implicit_arrays(model.implicit, model.index.embedding_index)
    if data.attributes is not None:
        arrays |= data.attributes.arrays()
    if items.packed_titles is not None:
        arrays["titles"] = items.packed_titles
    if data.cold_start is not None:
        arrays |= _cold_start_arrays(data.cold_start)
    facts = facts_of(data) | _model_facts(model)
    archive.save(path, KIND, FORMAT_VERSION, facts, arrays)


def facts_of(data: CatalogData) -> dict[str, Any]:
    (low, high), tuning = data.reward_range, data.model.tuning
    facts = {
        "reward_range": [low, high],
        "noise": tuning.noise * (high - low),
        "width": tuning.width,
    }
    if "weights" in data.origin:
        facts["half_life_days"] = _finite(data.model.feedback.half_life / DAY)
    return data.origin | facts | ({} if tuning.mix is None else {"mix": tuning.mix})


def load(path: PathLike, verify: bool = False) -> CatalogData:
    with archive.opened(path, KIND, FORMAT_VERSION, verify) as stored:
        facts, arrays = stored.facts, stored.arrays
        prior = _read_prior(arrays)
        items, (low, high) = _read_items(arrays, len(prior.mean)), facts["reward_range"]
        tuning = Tuning(facts.get("mix"), facts["noise"] / (high - low), facts["width"])
        tuning = tuning._replace(
            noise_floor=facts.get("noise_floor", 1.0), noise_slope=facts.get("noise_slope", 0.0)
        )
        cold_start = (
            _read_cold_start(arrays, stored.version, len(prior.mean))
            if "encoding" in arrays
            else None
        )
        if stored.needs_inspection:
            _check_values(items, arrays)
        origin = {name: facts[name] for name in facts if name in ORIGIN}
        implicit = _read_implicit(arrays, len(prior.mean)) if "edge_starts" in arrays else None
        index, feedback = _read_index(arrays, prior, implicit), _read_feedback(facts.get("reading"))
        model = ModelParameters(prior, implicit, index, tuning, feedback, has_ratings(origin))
        attributes = Attributes.read(arrays, len(prior.mean))
        whole = CatalogData(items, model, (low, high), origin, cold_start, attributes)
        return whole.retiring(items.retired) if len(items.retired) else whole


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _model_facts(model: ModelParameters) -> dict[str, Any]:
    feedback = model.feedback
    return {
        "noise_floor": model.tuning.noise_floor,
        "noise_slope": model.tuning.noise_slope,
        "reading": {
            "worth": dict(feedback.kind_weights),
            "half_life": _finite(feedback.half_life),
            "present": _finite(feedback.present),
            "neutral": feedback.neutral,
            "full": feedback.full,
        },
    }


def _read_feedback(facts: dict[str, Any] | None) -> FeedbackConfig:
    if facts is None:
        return FeedbackConfig()
    present = -math.inf if facts["present"] is None else facts["present"]
    half_life = facts["half_life"] or math.inf
    return FeedbackConfig(facts["worth"], half_life, present, facts["neutral"], facts["full"])


def _implicit_arrays(
    implicit: ImplicitModel, factor_index: QuantisedIndex | None
) -> dict[str, np.ndarray]:
    return {
        "edge_starts": implicit.edges.starts,
        "edge_targets": implicit.edges.targets,
        "edge_weights": implicit.edges.weights,
        "blend_brought": implicit.linear.volunteered,
        "blend_again": implicit.linear.repeating,
        "blend_asked": implicit.linear.answering,
    } | (
        {"popularity": implicit.popularity, "directions": implicit.embeddings}
        | _index_arrays("choice_", factor_index)
        if factor_index
        else {}
    )


def _read_implicit(arrays: Arrays, size: int) -> ImplicitModel:
    """The edges' targets are too many to read now, so the kernels check them."""
    starts = checked(arrays, "edge_starts", np.int64, size + 1)
    require(starts[0] == 0 and np.all(starts[1:] >= starts[:-1]), "its edges are out of order")
    targets = checked(arrays, "edge_targets", np.int32, int(starts[-1]))
    edges = Edges(starts, targets, checked(arrays, "edge_weights", np.float32, len(targets)))
    shape = len(KNOTS), len(LinearWeights._fields)
    names = "blend_brought", "blend_again", "blend_asked"
    linear = LinearRanker(*(checked(arrays, name, np.float64, *shape) for name in names))
    if "directions" not in arrays:
        return ImplicitModel(
            np.zeros(size, np.float32), np.zeros((size, 0), np.float32), edges, linear
        )
    embeddings = checked(arrays, "directions", np.float32, size, None)
    return ImplicitModel(checked(arrays, "popularity", np.float32, size), embeddings, edges, linear)


def _index_arrays(prefix: str, factor_index: QuantisedIndex) -> dict[str, np.ndarray]:
    return {
        f"{prefix}codes": factor_index.codes,
        f"{prefix}centres": factor_index.centres,
        f"{prefix}steps": factor_index.steps,
        f"{prefix}top_means": factor_index.top_means,
        f"{prefix}top_lengths": factor_index.top_lengths,
        f"{prefix}variances": factor_index.variances,
    }


def _read_prior(arrays: Arrays) -> Prior:
    factors = checked(arrays, "factors", np.float32, None, None)
    require(factors.size, "it has no items")
    mean, own = (
        checked(arrays, name, np.float32, len(factors)) for name in ("mean", "own_variance")
    )
    return Prior(mean, factors, own)


def _read_items(arrays: Arrays, size: int) -> CatalogItems:
    ids, retired = Ids(arrays["ids"]), checked(arrays, "retired", np.int64, None)
    require(ids.are_text or ids.stored.shape == (size,), "it has too few or too many ids")
    require_within("retired", retired, 0, size - 1)
    return CatalogItems(
        ids, checked(arrays, "source_rows", np.int32, size), arrays.get("titles"), retired
    )


def _read_index(arrays: Arrays, prior: Prior, implicit: ImplicitModel | None) -> SearchIndex:
    factor_index, embedding_index = _read_quantised(arrays, "", *prior.factors.shape), None
    if implicit is not None and implicit.embeddings.size:
        embedding_index = _read_quantised(arrays, "choice_", *implicit.embeddings.shape)
    centre = checked(arrays, "centre", np.float32, prior.factors.shape[1])
    return SearchIndex(factor_index, centre, embedding_index)


def _read_quantised(arrays: Arrays, prefix: str, size: int, rank: int) -> QuantisedIndex:
    blocks = -(-size // BLOCK)
    return QuantisedIndex(
        codes=checked(arrays, f"{prefix}codes", np.int8, blocks, rank, BLOCK),
        centres=checked(arrays, f"{prefix}centres", np.float32, blocks, rank),
        steps=checked(arrays, f"{prefix}steps", np.float32, blocks, rank),
        top_means=checked(arrays, f"{prefix}top_means", np.float32, blocks),
        top_lengths=checked(arrays, f"{prefix}top_lengths", np.float32, blocks),
        variances=checked(arrays, f"{prefix}variances", np.float32, size),
    )


def _check_values(items: CatalogItems, arrays: Arrays) -> None:
    """Without checksums, only damage that leaves an impossible value can be found."""
    size = len(items.source_rows)
    require(len(items.ids.index) == len(items.ids.all) == size, "its ids repeat or are missing")
    require(len(items.titles) in (0, size), "its titles do not match its ids")
    require(np.array_equal(np.sort(items.source_rows), np.arange(size)), "its order is broken")
    for name, array in arrays.items():
        if array.dtype.kind == "f":
            require_within(name, array, -LARGEST, LARGEST)


def _cold_start_arrays(cold_start: ColdStartModel) -> dict[str, np.ndarray]:
    encoder = cold_start.encoder
    columns = encoder.table.saved() if encoder.table else []
    return {
        "encoding": pack_json([columns, encoder.cosine]),
        "trait_centre": encoder.centre,
        "trait_projection": encoder.projection,
        "anchor_vectors": cold_start.anchor_vectors,
        "anchor_rows": cold_start.anchor_rows,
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


def _read_cold_start(arrays: Arrays, version: int, size: int) -> ColdStartModel:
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
    return ColdStartModel(FeatureEncoder(table, cosine, centre, projection, topics), vectors, rows)


def _as_first_released(columns: list[Column], centre: np.ndarray) -> list[Column]:
    """Numbers came before categories. They had no fill for blanks, but the centre is their mean."""
    numbers = [column for column in columns if isinstance(column, Numbers)]
    return [
        column._replace(scale=column.scale._replace(fill=column.scale.lowest + mean))
        for column, mean in zip(numbers, centre[: len(numbers)].tolist(), strict=True)
    ] + [column for column in columns if not isinstance(column, Numbers)]
