"""From what users have to the parts of a catalogue."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.build import calibration
from nearwise.catalog.build.from_likes import likes_draft
from nearwise.catalog.build.from_ratings import ratings_draft
from nearwise.catalog.build.from_structure import feature_draft, graph_draft, linear_factors
from nearwise.catalog.build.history import Interactions, Range
from nearwise.catalog.interior import Parts
from nearwise.catalog.placing import Guide
from nearwise.catalog.traits import Traits, item_column, read_traits
from nearwise.core import checks
from nearwise.core.errors import InputError, did_you_mean
from nearwise.core.ids import comparable, locate
from nearwise.graph.adjacency import undirected
from nearwise.graph.neighbors import METRICS
from nearwise.tables.graphs import Edges
from nearwise.tables.reader import read_table
from nearwise.taste.prior import Draft, Tuning

log = logging.getLogger("nearwise")
MOST_RANK = 1_024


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
        self.fixed((0, 1))

    def fixed(self, reward_range: Range) -> dict[str, float]:
        """The settings that the user chose, on the prior's scale."""
        chosen = {"mix": self.mix, "width": self.width}
        fixed = {name: checks.number(name, at, 0) for name, at in chosen.items() if at is not None}
        if self.noise is not None:
            span = reward_range[1] - reward_range[0]
            fixed["noise"] = checks.positive("noise", self.noise) / span
        return fixed

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def build_from_history(
    history: Interactions, features: Any, item: str | None, recipe: Recipe
) -> Parts:
    source, vectors, described = "ratings" if history.has_ratings else "likes", None, None
    if features is not None:
        described = _read_traits(features, item, recipe)
        history, vectors = _join(history, described)
        source += " and features"
    model = ratings_draft if history.has_ratings else likes_draft

    def draft_from(matrix: sp.csr_array) -> Draft:
        return model(matrix, vectors, recipe.rank, recipe.rng())

    multiples, held_out = Tuning(1.0, 1.0, 1.0), 0
    if recipe.calibrate:
        fixed = recipe.fixed(history.reward_range)
        multiples, held_out = calibration.calibrate(
            history, draft_from, recipe.rank, fixed, recipe.rng()
        )
    log.info("Fitting on all %s users", f"{history.matrix.shape[0]:,}")
    facts = {
        "source": source,
        "users": history.matrix.shape[0],
        "reactions": int(history.matrix.nnz),
        "calibrated_on": held_out,
    }
    draft = draft_from(history.matrix)
    return _finish(history.ids, draft, history.reward_range, recipe, facts, described, multiples)


def build_from_features(features: Any, item: str | None, span: Range, recipe: Recipe) -> Parts:
    traits = _read_traits(features, item, recipe)
    log.info("Finding neighbours and eigenvectors of %s items", f"{len(traits.ids):,}")
    draft = feature_draft(traits, recipe.rank, recipe.neighbors, recipe.basis, recipe.seed)
    return _finish(traits.ids, draft, span, recipe, {"source": "features"}, traits)


def build_from_graph(edges: Edges, span: Range, recipe: Recipe) -> Parts:
    weights = undirected(edges.weights, edges.ids)
    log.info("Finding eigenvectors of %s nodes", f"{len(edges.ids):,}")
    draft = graph_draft(weights, recipe.rank, recipe.seed)
    return _finish(edges.ids, draft, span, recipe, {"source": "graph", "edges": weights.nnz // 2})


def _read_traits(features: Any, item: str | None, recipe: Recipe) -> Traits:
    log.info("Reading features")
    title = recipe.title if recipe.titles is None else None
    return read_traits(features, item, title, recipe.metric, recipe.rng())


def _join(history: Interactions, traits: Traits) -> tuple[Interactions, np.ndarray]:
    """Add the items that have only features. Those that have only history get average traits."""
    known, described = comparable(history.ids, traits.ids)
    is_new = locate(described, known) < 0
    if is_new.all():
        raise InputError(
            f"the features describe none of the history's items: their ids look like "
            f"{described[:1].tolist()[0]!r} and {known[:1].tolist()[0]!r}"
        )
    ids = np.concatenate([known, described[is_new]])
    rows = locate(ids, described)
    old = history.matrix
    matrix = sp.csr_array((old.data, old.indices, old.indptr), (old.shape[0], len(ids)))
    vectors = linear_factors(traits)[rows] * (rows >= 0)[:, None]
    return history._replace(ids=ids, matrix=matrix), vectors


def _finish(
    ids: np.ndarray,
    draft: Draft,
    reward_range: Range,
    recipe: Recipe,
    facts: dict[str, Any],
    traits: Traits | None = None,
    multiples: Tuning = Tuning(1.0, 1.0, 1.0),  # noqa: B008 (a tuple cannot change)
) -> Parts:
    tuning = calibration.apply(draft.defaults, multiples, recipe.fixed(reward_range))
    prior, titles = draft.prior(tuning.mix, recipe.rank), find_titles(ids, recipe, traits)
    if draft.tentative is None:
        tuning = tuning._replace(mix=None)
    guide = None if traits is None else Guide.of(traits, ids, recipe.rng())
    return Parts(ids, titles, prior, tuning, reward_range, facts, guide)


def find_titles(ids: np.ndarray, recipe: Recipe, traits: Traits | None) -> list[str | None] | None:
    if isinstance(recipe.titles, Mapping):
        found = map(recipe.titles.get, ids.tolist())
        return [None if title is None else str(title) for title in found]
    if recipe.titles is not None:
        table = read_table(recipe.titles, recipe.title)
        key = item_column(table, None)
        column = table.require(item=table.columns[key], title=recipe.title)[1]
        keys, titles = table.unique_ids(key), table.texts(column)
    elif traits is not None and traits.titles is not None:
        keys, titles = traits.ids, traits.titles
    else:
        return None
    return [titles[row] if row >= 0 else None for row in locate(ids, keys)]
