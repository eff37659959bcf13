"""A catalogue's file. The names written out here are the format, and must stay.

Version 1 has no checksums, edges, embeddings, attributes or topics. It opens as a model with no
edges, whose ranker weighs the reward alone. Version 2 has no transitions and no learned ranker.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.catalog import saved_ranker
from nearwise.catalog.data import CatalogData
from nearwise.catalog.items import CatalogItems
from nearwise.core.ids import Ids
from nearwise.core.packing import pack_json, unpack_json
from nearwise.data.features.attributes import Attributes
from nearwise.data.features.column_kinds import Column, Embedded, Quantities, Words
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.features.item_features import FeatureEncoder
from nearwise.data.features.topics import Topics
from nearwise.models.cold_start import ColdStartModel
from nearwise.models.edges import Edges
from nearwise.models.feedback import FeedbackConfig
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import Prior, Tuning
from nearwise.ranking.linear import KNOTS, REWARDS_ALONE, LinearRanker, LinearWeights
from nearwise.ranking.parameters import ModelParameters, SearchIndex
from nearwise.ranking.search.quantised import BLOCK, QuantisedIndex
from nearwise.storage import archive
from nearwise.storage.archive import checked, require, require_within
from nearwise.storage.atomic import PathLike

KIND, FORMAT_VERSION = "catalogue", 3
ORIGIN = (
    "source",
    "users",
    "reactions",
    "calibrated_on",
    "ranker",
    "edges",
    "weights",
    "reward_step",
)
LINEAR_TABLES = {
    "volunteered": "blend_brought",
    "repeating": "blend_again",
    "answering": "blend_asked",
}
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
    arrays |= _implicit_arrays(model.implicit, model.index.embedding_index)
    arrays |= {name: getattr(model.linear, table) for table, name in LINEAR_TABLES.items()}
    arrays |= saved_ranker.arrays_of(model)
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
        implicit, feedback = _read_implicit(arrays, len(prior.mean)), _read_feedback(facts)
        model = ModelParameters(
            prior,
            implicit,
            tuning,
            _read_linear(arrays),
            feedback,
            is_rated=origin.get("source", "").startswith("ratings"),
            transitions=saved_ranker.read_transitions(arrays, len(prior.mean)),
            ordered=saved_ranker.read_ranker(arrays, "ordered"),
            unordered=saved_ranker.read_ranker(arrays, "unordered"),
            stored_index=_read_index(arrays, prior, implicit),
        )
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


def _read_feedback(every_fact: dict[str, Any]) -> FeedbackConfig:
    if (facts := every_fact.get("reading")) is None:
        return FeedbackConfig()
    present = -math.inf if facts["present"] is None else facts["present"]
    half_life = facts["half_life"] or math.inf
    return FeedbackConfig(facts["worth"], half_life, present, facts["neutral"], facts["full"])


def _implicit_arrays(implicit: ImplicitModel, index: QuantisedIndex | None) -> Arrays:
    starts, targets, weights = implicit.edges
    arrays = {"edge_starts": starts, "edge_targets": targets, "edge_weights": weights}
    if index is None:
        return arrays
    arrays |= {"popularity": implicit.popularity, "directions": implicit.embeddings}
    return arrays | _index_arrays("choice_", index)


def _read_implicit(arrays: Arrays, size: int) -> ImplicitModel:
    """The edges' targets are too many to read now, so the kernels check them."""
    if "edge_starts" not in arrays:
        return ImplicitModel.without_history(Edges.none(size))
    starts = checked(arrays, "edge_starts", np.int64, size + 1)
    require(starts[0] == 0 and np.all(starts[1:] >= starts[:-1]), "its edges are out of order")
    targets = checked(arrays, "edge_targets", np.int32, int(starts[-1]))
    edges = Edges(starts, targets, checked(arrays, "edge_weights", np.float32, len(targets)))
    if "directions" not in arrays:
        return ImplicitModel.without_history(edges)
    embeddings = checked(arrays, "directions", np.float32, size, None)
    return ImplicitModel(checked(arrays, "popularity", np.float32, size), embeddings, edges)


def _read_linear(arrays: Arrays) -> LinearRanker:
    if "edge_starts" not in arrays:
        return REWARDS_ALONE
    shape, names = (len(KNOTS), len(LinearWeights._fields)), LINEAR_TABLES.values()
    return LinearRanker(*(checked(arrays, name, np.float64, *shape) for name in names))


def _index_arrays(prefix: str, index: QuantisedIndex) -> dict[str, np.ndarray]:
    return {
        f"{prefix}codes": index.codes,
        f"{prefix}centres": index.centres,
        f"{prefix}steps": index.steps,
        f"{prefix}top_means": index.top_biases,
        f"{prefix}top_lengths": index.top_lengths,
        f"{prefix}variances": index.squared_lengths,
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


def _read_index(arrays: Arrays, prior: Prior, implicit: ImplicitModel) -> SearchIndex:
    shape = implicit.embeddings.shape
    return SearchIndex(
        checked(arrays, "centre", np.float32, prior.factors.shape[1]),
        _read_quantised(arrays, "", *prior.factors.shape),
        _read_quantised(arrays, "choice_", *shape) if implicit.embeddings.size else None,
    )


def _read_quantised(arrays: Arrays, prefix: str, size: int, rank: int) -> QuantisedIndex:
    blocks = -(-size // BLOCK)
    return QuantisedIndex(
        codes=checked(arrays, f"{prefix}codes", np.int8, blocks, rank, BLOCK),
        centres=checked(arrays, f"{prefix}centres", np.float32, blocks, rank),
        steps=checked(arrays, f"{prefix}steps", np.float32, blocks, rank),
        top_biases=checked(arrays, f"{prefix}top_means", np.float32, blocks),
        top_lengths=checked(arrays, f"{prefix}top_lengths", np.float32, blocks),
        squared_lengths=checked(arrays, f"{prefix}variances", np.float32, size),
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
    numbers = [column for column in columns if isinstance(column, Quantities)]
    return [
        column._replace(scale=column.scale._replace(fill=column.scale.lowest + mean))
        for column, mean in zip(numbers, centre[: len(numbers)].tolist(), strict=True)
    ] + [column for column in columns if not isinstance(column, Quantities)]
