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
from nearwise.data.features.item_features import ItemFeatures, item_column, read_item_features
from nearwise.data.graphs import Edges
from nearwise.data.interactions import EventLog
from nearwise.data.io.reader import read_table
from nearwise.data.io.times import duration
from nearwise.graph.adjacency import undirected
from nearwise.graph.neighbors import METRICS
from nearwise.models.cold_start import ColdStartModel
from nearwise.models.graph_factors import (
    fit_feature_prior,
    fit_graph_prior,
    implicit_from_graph,
    linear_factors,
)
from nearwise.models.sparse import LARGEST_RATING, Interactions, Range
from nearwise.training import tuning as calibration
from nearwise.training.events import fit_events
from nearwise.training.fitting import FittedModels, Fitter, Tuned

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

    def fitter(
        self,
        reward_range: Range,
        item_features: np.ndarray | None = None,
        has_ratings: bool = False,
    ) -> Fitter:
        return Fitter(self.rank, self.seed, self.fixed(reward_range), item_features, has_ratings)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def build_from_history(
    history: Interactions, features: Any, item: str | None, config: BuildConfig
) -> CatalogParts:
    ids, item_features, vectors = _with_features(history.ids, features, item, config)
    old = history.matrix
    matrix = sp.csr_array((old.data, old.indices, old.indptr), (old.shape[0], len(ids)))
    fitter = config.fitter(history.reward_range, vectors, history.has_ratings)
    history = history._replace(ids=ids, matrix=matrix)
    settings = calibration.calibrate(history, fitter) if config.calibrate else Tuned()
    log.info("Fitting on all %s users", f"{matrix.shape[0]:,}")
    source = "ratings" if history.has_ratings else "likes"
    facts = _facts(source, item_features, matrix.shape[0], matrix.nnz, settings)
    return _finish(
        ids, fitter.fit(matrix), history.reward_range, config, facts, item_features, settings
    )


def build_from_events(
    events: EventLog,
    features: Any,
    item: str | None,
    weights: Any,
    half_life: Any,
    config: BuildConfig,
) -> CatalogParts:
    half_life = None if half_life is None else duration("half_life", half_life)
    ids, item_features, vectors = _with_features(events.item_ids, features, item, config)
    fitter, events = config.fitter((0, 1), vectors), events._replace(item_ids=ids)
    fit, settings = fit_events(events, fitter, weights, half_life, config.calibrate)
    facts = _facts(
        "events", item_features, int(events.users.max()) + 1, len(events.users), settings
    )
    facts["weights"] = {kind: fit.feedback.kind_weights[kind] for kind in events.kind_names}
    return _finish(ids, fit, (0.0, 1.0), config, facts, item_features, settings)


def build_from_features(
    features: Any, item: str | None, span: Range, config: BuildConfig
) -> CatalogParts:
    item_features = _read_features(features, item, config)
    log.info("Finding neighbours and eigenvectors of %s items", f"{len(item_features.ids):,}")
    return build_from_item_features(item_features, span, config)


def build_from_item_features(
    item_features: ItemFeatures, span: Range, config: BuildConfig
) -> CatalogParts:
    prior_fit, graph = fit_feature_prior(
        item_features, config.rank, config.neighbors, config.basis, config.seed
    )
    fit = FittedModels(prior_fit, implicit_from_graph(graph))
    return _finish(
        item_features.ids, fit, span, config, {"source": "features"}, item_features, Tuned()
    )


def build_from_graph(edges: Edges, span: Range, config: BuildConfig) -> CatalogParts:
    weights = undirected(edges.weights, edges.ids)
    log.info("Finding eigenvectors of %s nodes", f"{len(edges.ids):,}")
    fit = FittedModels(
        fit_graph_prior(weights, config.rank, config.seed), implicit_from_graph(weights)
    )
    facts = {"source": "graph", "edges": weights.nnz // 2}
    return _finish(edges.ids, fit, span, config, facts, None, Tuned())


def _facts(
    source: str, item_features: ItemFeatures | None, users: int, reactions: int, settings: Tuned
) -> dict[str, Any]:
    source += " and features" * (item_features is not None)
    counts = {"users": users, "reactions": int(reactions), "calibrated_on": settings.users}
    return {"source": source} | counts


def _read_features(features: Any, item: str | None, config: BuildConfig) -> ItemFeatures:
    log.info("Reading features")
    title = config.title if config.titles is None else None
    return read_item_features(features, item, title, config.metric, config.rng())


def _with_features(
    history_ids: np.ndarray, features: Any, item: str | None, config: BuildConfig
) -> tuple[np.ndarray, ItemFeatures | None, np.ndarray | None]:
    """Add the items that have only features. Those that have only history get average traits."""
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
    fit: FittedModels,
    reward_range: Range,
    config: BuildConfig,
    facts: dict[str, Any],
    item_features: ItemFeatures | None,
    settings: Tuned,
) -> CatalogParts:
    tuning = config.fitter(reward_range).tuning(fit, settings.multiples)
    prior, titles = (
        fit.prior_fit.prior(tuning.mix, config.rank),
        find_titles(ids, config, item_features),
    )
    if fit.prior_fit.tentative is None:
        tuning = tuning._replace(mix=None)
    implicit = replace(fit.implicit, linear=settings.linear or fit.implicit.linear)
    if "users" in facts and item_features is None and not len(implicit.edges.targets):
        warnings.warn(
            "no user has two items, so picks are by popularity alone and no items are alike. "
            "Is the user column an order or row id?",
            stacklevel=2,
        )
    parts = CatalogParts(ids, titles, prior, tuning, reward_range, facts, implicit, fit.feedback)
    if item_features is not None:
        attributes = item_features.attributes and item_features.attributes.take(
            locate(ids, item_features.ids)
        )
        parts = parts._replace(
            cold_start=ColdStartModel.of(item_features, ids, config.rng()), attributes=attributes
        )
    return parts._replace(retired=config.retire)


def find_titles(
    ids: np.ndarray, config: BuildConfig, item_features: ItemFeatures | None
) -> list[str | None] | None:
    if isinstance(config.titles, Mapping):
        found = map(config.titles.get, ids.tolist())
        return [None if title is None else str(title) for title in found]
    if config.titles is not None:
        table = read_table(config.titles, config.title)
        key = item_column(table, None)
        column = table.require(item=table.columns[key], title=config.title)[1]
        keys, titles = table.unique_ids(key), table.texts(column)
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
