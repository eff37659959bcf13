"""From what users have to the parts of a catalogue."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.data import CatalogParts
from nearwise.core import checks
from nearwise.core.errors import InputError, did_you_mean
from nearwise.core.ids import as_list, comparable, locate
from nearwise.data.features.item_features import ItemFeatures, is_feature_table, read_item_features
from nearwise.data.graphs import IdGraph
from nearwise.data.interaction_tables import LARGEST_RATING, read_interactions
from nearwise.data.interactions import Feedback, Interactions, Range
from nearwise.data.io.reader import read_table
from nearwise.data.io.times import duration
from nearwise.data.item_tables import item_column, name_in, titles_in_log, titles_of
from nearwise.graph.adjacency import undirected
from nearwise.graph.neighbors import METRICS
from nearwise.models.cold_start import ColdStartModel
from nearwise.models.ease import strongest_edges
from nearwise.models.graph_factors import fit_feature_prior, fit_graph_prior, linear_factors
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import PriorFit
from nearwise.ranking.linear import FOR_GRAPHS
from nearwise.ranking.parameters import ModelParameters
from nearwise.training.fitting import FittedModels, Fitter, Tuned
from nearwise.training.trainer import train

log = logging.getLogger("nearwise")
MOST_RANK = 1_024
LARGEST_SETTING = 1e12  # on the prior's scale, where its square must fit a float32


@dataclass(frozen=True)
class BuildConfig:
    """The checked options of a build."""

    rank: int = 64
    noise: float | None = None
    width: float | None = None
    mix: float | None = None
    neighbors: int = 10
    metric: str = "euclidean"
    basis: str = "graph"
    calibrate: bool = True
    titles: Any = None
    title: str | None = None
    retire: Any = ()
    seed: int = 0

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "BuildConfig":
        for name in options.keys() - cls.__annotations__.keys():
            raise TypeError(f"unknown option {name!r}; {did_you_mean(name, cls.__annotations__)}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        checks.whole("rank", self.rank, most=MOST_RANK)
        checks.whole("neighbors", self.neighbors, most=1_000)
        checks.whole("seed", self.seed, least=0)
        checks.one_of("metric", self.metric, METRICS)
        checks.one_of("basis", self.basis, ("graph", "eigenfunctions"))
        for name, value in ("mix", self.mix), ("width", self.width):
            if value is not None:
                checks.number(name, checks.number(name, value, 0), 0, LARGEST_SETTING)
        if self.noise is not None:
            checks.positive("noise", self.noise, LARGEST_RATING)
        object.__setattr__(self, "retire", as_list(self.retire, "retire"))

    def fixed(self, reward_range: Range) -> dict[str, float]:
        """The settings that the user chose, on the prior's scale."""
        chosen = {"mix": self.mix, "width": self.width}
        fixed = {name: float(at) for name, at in chosen.items() if at is not None}
        if self.noise is not None:
            span = reward_range[1] - reward_range[0]
            fixed["noise"] = checks.positive("noise", self.noise, LARGEST_SETTING * span) / span
        return fixed

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def build_from_tables(
    source: Any,
    feedback: Feedback,
    columns: Mapping[str, Any],
    features: Any,
    config: BuildConfig,
    **decay: Any,
) -> CatalogParts:
    """A column that is named as the item or the title is that of whichever table has it."""
    item, title = columns["item"], config.title if config.titles is None else None
    table = read_table(source, *(name for name in columns.values() if isinstance(name, str)))
    is_table = features is not None and is_feature_table(features)
    items = read_table(features, item, title) if is_table else None
    history = read_interactions(table, feedback, **{**columns, "item": name_in(table, item, items)})
    if items is not None:
        key = item_column(items, name_in(items, item, table), history.item_ids)
        features, item = items, items.columns[key]
        config = replace(config, title=name_in(items, title, table)) if title else config
    parts = build_from_history(history, features, item, config, **decay)
    if config.titles is None and (parts.titles is None or title != config.title):
        parts = parts._replace(titles=titles_in_log(table, parts.ids.tolist(), title))
    return parts


def build_from_history(
    history: Interactions,
    features: Any,
    item: str | None,
    config: BuildConfig,
    weights: Any = None,
    half_life: Any = None,
) -> CatalogParts:
    """`item` names the features' column of ids. `weights` and `half_life` are for events."""
    half_life = None if half_life is None else duration("half_life", half_life)
    ids, described, vectors = _with_features(history.item_ids, features, item, config)
    fixed, is_rated = config.fixed(history.reward_range), history.feedback == "ratings"
    fitter = Fitter(config.rank, config.seed, fixed, vectors, is_rated)
    model, facts = train(
        replace(history, item_ids=ids), fitter, weights, half_life, config.calibrate
    )
    if described is None and not len(model.implicit.edges.targets):
        warnings.warn(
            "no user has two items, so picks are by popularity alone and no items are alike. "
            "Is the user column an order or row id?",
            stacklevel=2,
        )
    source = {"source": history.feedback + " and features" * (described is not None)}
    if is_rated:
        facts = facts | _reward_step(history.rewards)
    return _finish(ids, model, history.reward_range, config, source | facts, described)


def _reward_step(rewards: np.ndarray) -> dict[str, float]:
    """Whether people rate in whole or in half stars, if in either."""
    given = rewards[~np.isnan(rewards)]
    return next(({"reward_step": step} for step in (1.0, 0.5) if not np.any(given % step)), {})


def build_from_features(
    features: Any, item: str | None, span: Range, config: BuildConfig
) -> CatalogParts:
    described = _read_features(features, item, config)
    log.info("Finding neighbours and eigenvectors of %s items", f"{len(described.ids):,}")
    return build_from_item_features(described, span, config)


def build_from_item_features(
    described: ItemFeatures, span: Range, config: BuildConfig
) -> CatalogParts:
    fitted = fit_feature_prior(described, config.rank, config.neighbors, config.basis, config.seed)
    model = _without_history(*fitted, span, config)
    return _finish(described.ids, model, span, config, {"source": "features"}, described)


def build_from_graph(graph: IdGraph, span: Range, config: BuildConfig) -> CatalogParts:
    weights = undirected(graph.weights, graph.ids)
    log.info("Finding eigenvectors of %s nodes", f"{len(graph.ids):,}")
    model = _without_history(
        fit_graph_prior(weights, config.rank, config.seed), weights, span, config
    )
    facts = {"source": "graph", "edges": weights.nnz // 2}
    return _finish(graph.ids, model, span, config, facts, None)


def _without_history(
    prior_fit: PriorFit, graph: sp.csr_array, span: Range, config: BuildConfig
) -> ModelParameters:
    fit = FittedModels(prior_fit, ImplicitModel.without_history(strongest_edges(graph)), FOR_GRAPHS)
    return Fitter(config.rank, config.seed, config.fixed(span)).parameters(fit, Tuned())


def _read_features(features: Any, item: str | None, config: BuildConfig) -> ItemFeatures:
    log.info("Reading features")
    title = config.title if config.titles is None else None
    return read_item_features(features, item, title, config.metric, config.rng())


def _with_features(
    history_ids: np.ndarray, features: Any, item: str | None, config: BuildConfig
) -> tuple[np.ndarray, ItemFeatures | None, np.ndarray | None]:
    """Add the items that have only features. Those that have only history get average ones."""
    if features is None:
        return history_ids, None, None
    item_features = _read_features(features, item, config)
    known, described = comparable(history_ids, item_features.ids)
    is_new = locate(described, known) < 0
    if is_new.all():
        raise InputError(
            f"the features describe none of the history's items: their ids look like "
            f"{described[:1].tolist()[0]!r} and {known[:1].tolist()[0]!r}"
        )
    ids = np.concatenate([known, described[is_new]])
    rows = locate(ids, described)
    return ids, item_features, linear_factors(item_features)[rows] * (rows >= 0)[:, None]


def _finish(
    ids: np.ndarray,
    model: ModelParameters,
    reward_range: Range,
    config: BuildConfig,
    facts: dict[str, Any],
    described: ItemFeatures | None,
) -> CatalogParts:
    titles = or_descriptions(find_titles(ids, config, described), ids, described)
    parts = CatalogParts(ids, titles, model, reward_range, facts, retired=config.retire)
    if described is None:
        return parts
    attributes = described.attributes and described.attributes.take(locate(ids, described.ids))
    cold_start = ColdStartModel.of(described, ids, config.rng())
    return parts._replace(cold_start=cold_start, attributes=attributes)


def or_descriptions(
    titles: list[str | None] | None, ids: np.ndarray, item_features: ItemFeatures | None
) -> list[str | None] | None:
    if item_features is None or not (descriptions := item_features.descriptions):
        return titles
    pairs = zip(titles or [None] * len(ids), locate(ids, item_features.ids), strict=True)
    return [title or (descriptions[row] if row >= 0 else None) for title, row in pairs]


def find_titles(
    ids: np.ndarray, config: BuildConfig, item_features: ItemFeatures | None
) -> list[str | None] | None:
    if isinstance(config.titles, Mapping):
        found = map(config.titles.get, ids.tolist())
        return [None if title is None else str(title) for title in found]
    if config.titles is not None:
        table = read_table(config.titles, config.title)
        key = item_column(table, None, ids)
        keys, titles = table.unique_ids(key), titles_of(table, config.title)
        if locate(ids, keys).max() < 0:
            warnings.warn(
                f"{table.name} gives no item a title: its ids look like {keys.tolist()[0]!r}, "
                f"and the catalogue's like {ids.tolist()[0]!r}",
                stacklevel=2,
            )
    elif item_features is not None and item_features.titles is not None:
        keys, titles = item_features.ids, item_features.titles
    else:
        return None
    return [titles[row] if row >= 0 else None for row in locate(ids, keys)]
