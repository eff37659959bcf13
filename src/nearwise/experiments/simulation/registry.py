"""The environments and policies that a TOML file can name, with the settings that each takes."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearwise import policies
from nearwise.core import checks
from nearwise.experiments.simulation.click_environments import (
    Cliques,
    PageEnvironment,
    PagePolicy,
    RankOne,
)
from nearwise.experiments.simulation.graph_worlds import Movies, RandomGraph, RecommenderPolicy
from nearwise.experiments.simulation.visitor_environment import VisitorPolicy, Visitors

ENVIRONMENTS: dict[str, Any] = {
    "graph": RandomGraph,
    "movies": Movies,
    "rank1": RankOne,
    "pages": PageEnvironment,
    "visitors": Visitors,
    "cliques": Cliques,
}


class PolicyEntry(NamedTuple):
    kind: Any
    environments: tuple[str, ...]
    arguments: Callable[..., tuple]  # the policy's leading ones, from the environment


def _basis(environment: Any, *, eigenvectors: int | None = None) -> tuple:
    values, vectors = environment.arena.basis
    count = eigenvectors and checks.whole("eigenvectors", eigenvectors)
    return ((values[:count], vectors[:, :count]),)


def _features(environment: Any, *, features: str = "nodes") -> tuple:
    if checks.one_of("features", features, ("nodes", "factors")) == "factors":
        return (environment.arena.factors,)
    return (np.eye(len(environment.arena.factors)),)


def _entries(names: str, environments: tuple[str, ...], arguments: Any) -> dict[str, PolicyEntry]:
    return {
        name: PolicyEntry(getattr(policies, name), environments, arguments)
        for name in names.split()
    }


_SMOOTH = ("graph", "movies")
POLICIES = {
    **_entries("SpectralUCB SpectralTS SpectralEliminator", _SMOOTH, _basis),
    **_entries("LinUCB LinearTS", _SMOOTH, _features),
    "Recommender": PolicyEntry(
        RecommenderPolicy, _SMOOTH, lambda environment: (environment.arena.catalog,)
    ),
    **_entries(
        "RankOneTS UTS Rank1Elim CellTS CellKLUCB",
        ("rank1",),
        lambda environment: environment.shape,
    ),
    **_entries("IdTSvi IdTSinc", ("rank1", "pages"), lambda environment: (environment.diagram(),)),
    "PageBandit": PolicyEntry(PagePolicy, ("pages",), lambda environment: environment.shape),
    "VisitorPages": PolicyEntry(VisitorPolicy, ("visitors",), lambda environment: (environment,)),
    **_entries("Exp3IX", ("cliques",), lambda environment: (environment.graph,)),
    **_entries("Exp3 UCBN UCB1", ("cliques",), lambda environment: (environment.arms,)),
}


def keywords(function: Any) -> dict[str, bool]:
    """Its keyword-only settings, and whether each is required."""
    parameters = inspect.signature(function).parameters.values()
    return {
        one.name: one.default is one.empty for one in parameters if one.kind is one.KEYWORD_ONLY
    }


def policy_settings(name: str) -> list[str]:
    entry = POLICIES[name]
    return [
        key
        for key in keywords(entry.kind) | keywords(entry.arguments)
        if key not in ("horizon", "seed")
    ]


def make_policy(name: str, environment: Any, rounds: int, seed: int, /, **settings: Any) -> Any:
    kind, _, arguments = POLICIES[name]
    settings |= {"horizon": max(rounds, 2), "seed": seed}

    def taken_by(function: Any) -> dict[str, Any]:
        return {key: settings[key] for key in keywords(function) if key in settings}

    return kind(*arguments(environment, **taken_by(arguments)), **taken_by(kind))
