"""From what users have to the parts of a catalogue."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.data import Parts
from nearwise.core import checks
from nearwise.core.errors import InputError, did_you_mean
from nearwise.core.ids import as_list, comparable, locate
from nearwise.data.features.item_features import Traits, item_column, read_traits
from nearwise.data.graphs import Edges
from nearwise.data.interactions import EventLog
from nearwise.data.io.reader import read_table
from nearwise.data.io.times import duration
from nearwise.graph.adjacency import undirected
from nearwise.graph.neighbors import METRICS
from nearwise.models.cold_start import Guide
from nearwise.models.graph_factors import (
    feature_draft,
    graph_draft,
    linear_factors,
    links_choice,
)
from nearwise.models.sparse import LARGEST_RATING, Interactions, Range
from nearwise.training import tuning as calibration
from nearwise.training.events import fit_events
from nearwise.training.fitting import Fit, Fitter, Settings

log = logging.getLogger("nearwise")
MOST_RANK = 1_024
LARGEST_SETTING = 1e12  # on the prior's scale, where its square must fit a float32


@dataclass(frozen=True)
class Recipe:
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
    def of(cls, options: Mapping[str, Any]) -> "Recipe":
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
        self, reward_range: Range, traits: np.ndarray | None = None, has_ratings: bool = False
    ) -> Fitter:
        return Fitter(self.rank, self.seed, self.fixed(reward_range), traits, has_ratings)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def build_from_history(
    history: Interactions, features: Any, item: str | None, recipe: Recipe
) -> Parts:
    ids, traits, vectors = _with_features(history.ids, features, item, recipe)
    old = history.matrix
    matrix = sp.csr_array((old.data, old.indices, old.indptr), (old.shape[0], len(ids)))
    fitter = recipe.fitter(history.reward_range, vectors, history.has_ratings)
    history = history._replace(ids=ids, matrix=matrix)
    settings = calibration.calibrate(history, fitter) if recipe.calibrate else Settings()
    log.info("Fitting on all %s users", f"{matrix.shape[0]:,}")
    source = "ratings" if history.has_ratings else "likes"
    facts = _facts(source, traits, matrix.shape[0], matrix.nnz, settings)
    return _finish(ids, fitter.fit(matrix), history.reward_range, recipe, facts, traits, settings)


def build_from_events(
    events: EventLog, features: Any, item: str | None, weights: Any, half_life: Any, recipe: Recipe
) -> Parts:
    half_life = None if half_life is None else duration("half_life", half_life)
    ids, traits, vectors = _with_features(events.item_ids, features, item, recipe)
    fitter, events = recipe.fitter((0, 1), vectors), events._replace(item_ids=ids)
    fit, settings = fit_events(events, fitter, weights, half_life, recipe.calibrate)
    facts = _facts("events", traits, int(events.users.max()) + 1, len(events.users), settings)
    facts["weights"] = {kind: fit.reading.worth[kind] for kind in events.kind_names}
    return _finish(ids, fit, (0.0, 1.0), recipe, facts, traits, settings)


def build_from_features(features: Any, item: str | None, span: Range, recipe: Recipe) -> Parts:
    traits = _read_traits(features, item, recipe)
    log.info("Finding neighbours and eigenvectors of %s items", f"{len(traits.ids):,}")
    return build_from_traits(traits, span, recipe)


def build_from_traits(traits: Traits, span: Range, recipe: Recipe) -> Parts:
    draft, graph = feature_draft(traits, recipe.rank, recipe.neighbors, recipe.basis, recipe.seed)
    fit = Fit(draft, links_choice(graph))
    return _finish(traits.ids, fit, span, recipe, {"source": "features"}, traits, Settings())


def build_from_graph(edges: Edges, span: Range, recipe: Recipe) -> Parts:
    weights = undirected(edges.weights, edges.ids)
    log.info("Finding eigenvectors of %s nodes", f"{len(edges.ids):,}")
    fit = Fit(graph_draft(weights, recipe.rank, recipe.seed), links_choice(weights))
    facts = {"source": "graph", "edges": weights.nnz // 2}
    return _finish(edges.ids, fit, span, recipe, facts, None, Settings())


def _facts(
    source: str, traits: Traits | None, users: int, reactions: int, settings: Settings
) -> dict[str, Any]:
    source += " and features" * (traits is not None)
    counts = {"users": users, "reactions": int(reactions), "calibrated_on": settings.users}
    return {"source": source} | counts


def _read_traits(features: Any, item: str | None, recipe: Recipe) -> Traits:
    log.info("Reading features")
    title = recipe.title if recipe.titles is None else None
    return read_traits(features, item, title, recipe.metric, recipe.rng())


def _with_features(
    history_ids: np.ndarray, features: Any, item: str | None, recipe: Recipe
) -> tuple[np.ndarray, Traits | None, np.ndarray | None]:
    """Add the items that have only features. Those that have only history get average traits."""
    if features is None:
        return history_ids, None, None
    traits = _read_traits(features, item, recipe)
    known, described = comparable(history_ids, traits.ids)
    is_new = locate(described, known) < 0
    if is_new.all():
        raise InputError(
            f"the features describe none of the history's items: their ids look like "
            f"{described[:1].tolist()[0]!r} and {known[:1].tolist()[0]!r}"
        )
    ids = np.concatenate([known, described[is_new]])
    rows = locate(ids, described)
    return ids, traits, linear_factors(traits)[rows] * (rows >= 0)[:, None]


def _finish(
    ids: np.ndarray,
    fit: Fit,
    reward_range: Range,
    recipe: Recipe,
    facts: dict[str, Any],
    traits: Traits | None,
    settings: Settings,
) -> Parts:
    tuning = recipe.fitter(reward_range).tuning(fit, settings.multiples)
    prior, titles = fit.draft.prior(tuning.mix, recipe.rank), find_titles(ids, recipe, traits)
    if fit.draft.tentative is None:
        tuning = tuning._replace(mix=None)
    choice = replace(fit.choice, blend=settings.blend or fit.choice.blend)
    if "users" in facts and traits is None and not len(choice.edges.targets):
        warnings.warn(
            "no user has two items, so picks are by popularity alone and no items are alike. "
            "Is the user column an order or row id?",
            stacklevel=2,
        )
    parts = Parts(ids, titles, prior, tuning, reward_range, facts, choice, fit.reading)
    if traits is not None:
        attributes = traits.attributes and traits.attributes.take(locate(ids, traits.ids))
        parts = parts._replace(guide=Guide.of(traits, ids, recipe.rng()), attributes=attributes)
    return parts._replace(retired=recipe.retire)


def find_titles(ids: np.ndarray, recipe: Recipe, traits: Traits | None) -> list[str | None] | None:
    if isinstance(recipe.titles, Mapping):
        found = map(recipe.titles.get, ids.tolist())
        return [None if title is None else str(title) for title in found]
    if recipe.titles is not None:
        table = read_table(recipe.titles, recipe.title)
        key = item_column(table, None)
        column = table.require(item=table.columns[key], title=recipe.title)[1]
        keys, titles = table.unique_ids(key), table.texts(column)
        if locate(ids, keys).max() < 0:
            warnings.warn(
                f"{table.name} gives no item a title: its ids look like {keys.tolist()[0]!r}, "
                f"and the catalogue's like {ids.tolist()[0]!r}",
                stacklevel=2,
            )
    elif traits is not None and traits.titles is not None:
        keys, titles = traits.ids, traits.titles
    else:
        return None
    return [titles[row] if row >= 0 else None for row in locate(ids, keys)]
