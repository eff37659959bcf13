"""The read-only catalogue that every person shares."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np

from nearwise.core.ids import Id, Ids
from nearwise.core.packing import pack_json, unpack_json
from nearwise.storage import archive
from nearwise.storage.atomic import PathLike
from nearwise.taste.prior import Prior
from nearwise.taste.scan import Screen

FORMAT_VERSION = 1


class Options(TypedDict, total=False):
    """What every `from_*` takes. docs/reference.md gives the defaults."""

    rank: int | None  # the most factors per item
    noise: float | None  # the deviation of a reaction, on the rewards' scale
    width: float | None  # posterior deviations to explore with
    mix: float | None  # the weight of the less certain factors in a prior from history
    neighbors: int | None
    metric: str | None
    basis: str | None  # for features alone: "graph" or "eigenfunctions"
    calibrate: bool
    titles: Any  # a mapping from id to title, or a table
    title: str | None  # the column of titles
    seed: int


class Catalog:
    """Items, and what is believed about them before a person has reacted.

    Make one with a `from_*` method or `load`. A table is a path, or a pandas, Polars or Arrow
    frame; arguments such as `user=` name its columns if they are called something unusual.
    """

    def __init__(self, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self._facts, self._arrays = facts, arrays
        for array in arrays.values():
            array.flags.writeable = False  # also gives built and loaded arrays one Numba type
        self._ids = Ids(arrays["ids"])
        self._prior = Prior(arrays["mean"], arrays["factors"], arrays["own_variance"])
        self._screen = Screen(*(arrays[name] for name in Screen._fields))
        self._retired = arrays["retired"]
        self._offered = self._prior  # for scans, in which a retired item must never win
        if len(self._retired):
            self._offered = replace(self._prior, mean=self._prior.mean.copy())
            self._offered.mean[self._retired] = -np.inf
            self._offered.mean.flags.writeable = False

    @classmethod
    def from_likes(
        cls,
        table: Any,
        *,
        features: Any = None,
        user: str | None = None,
        item: str | None = None,
        **options: Unpack[Options],
    ) -> "Catalog":
        """From (user, item) rows, where an absent pair means "not liked". Rewards are 0 to 1."""
        from nearwise.catalog.build import building, history

        recipe = building.Recipe.of(options)
        likes = history.read_likes(table, user, item)
        return cls._assemble(*building.build_from_history(likes, features, item, recipe))

    @classmethod
    def from_ratings(
        cls,
        table: Any,
        *,
        features: Any = None,
        user: str | None = None,
        item: str | None = None,
        rating: str | None = None,
        reward_range: tuple[float, float] | None = None,
        **options: Unpack[Options],
    ) -> "Catalog":
        """From (user, item, rating) rows, where an absent pair means "unknown"."""
        from nearwise.catalog.build import building, history

        recipe = building.Recipe.of(options)
        ratings = history.read_ratings(table, user, item, rating, reward_range)
        return cls._assemble(*building.build_from_history(ratings, features, item, recipe))

    @classmethod
    def from_features(
        cls,
        features: Any,
        *,
        item: str | None = None,
        reward_range: tuple[float, float] = (0, 1),
        **options: Unpack[Options],
    ) -> "Catalog":
        """From an array, whose ids are row numbers, or a table of numbers, categories and lists."""
        from nearwise.catalog.build import building, history

        recipe, span = building.Recipe.of(options), history.checked_range(reward_range)
        return cls._assemble(*building.build_from_features(features, item, span, recipe))

    @classmethod
    def from_graph(
        cls,
        adjacency: Any,
        *,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        reward_range: tuple[float, float] = (0, 1),
        **options: Unpack[Options],
    ) -> "Catalog":
        """From a SciPy matrix, a NetworkX graph, a table of edges, MatrixMarket or GraphML."""
        from nearwise.catalog.build import building, history
        from nearwise.tables.graphs import read_graph

        recipe, span = building.Recipe.of(options), history.checked_range(reward_range)
        edges = read_graph(adjacency, source, target, weight)
        return cls._assemble(*building.build_from_graph(edges, span, recipe))

    def revise(
        self,
        *,
        features: Any = None,
        edges: Any = None,
        titles: Any = None,
        retire: Iterable[Id] = (),
        restore: Iterable[Id] = (),
        item: str | None = None,
        title: str | None = None,
    ) -> "Catalog":
        """A copy with other items on offer, without a rebuild. Every reaction stays valid.

        Ids in `features` or `edges` that the catalogue lacks are added, like the items that they
        resemble or link to. Retired items are never picked, and reactions to them still teach.
        """
        from nearwise.catalog import revising
        from nearwise.catalog.build import building

        recipe = building.Recipe(titles=titles, title=title)
        parts = revising.with_new_items(self, features, edges, item, recipe)
        revised = self._assemble(*parts)
        position = revised._ids.positions
        retired = np.union1d(position(self.retired, "retired"), position(retire, "retire"))
        retired = np.setdiff1d(retired, position(restore, "restore"))
        return type(self)(revised._facts, revised._arrays | {"retired": retired})

    @classmethod
    def load(cls, path: PathLike) -> "Catalog":
        """Map a saved catalogue into memory; processes that load one file share its pages."""
        with archive.opened(path, "catalogue", FORMAT_VERSION) as stored:
            return cls(stored.facts, stored.arrays)

    def save(self, path: PathLike) -> None:
        """Write one file, whole or not at all."""
        archive.save(path, "catalogue", FORMAT_VERSION, self._facts, self._arrays)

    @property
    def ids(self) -> tuple[Id, ...]:
        """Item ids in their source's order."""
        return self._listed

    @property
    def retired(self) -> tuple[Id, ...]:
        """Those of `ids` that are no longer picked."""
        return tuple(map(self._ids.at, self._retired.tolist()))

    @property
    def rank(self) -> int:
        return self._prior.factors.shape[1]

    @property
    def reward_range(self) -> tuple[float, float]:
        low, high = self._facts["reward_range"]
        return low, high

    def title(self, item: Id) -> str | None:
        position = self._ids.position(item)
        return self._titles[position] if self._titles else None

    def info(self) -> dict[str, Any]:
        """Its size, its source and the settings in force, ready for JSON."""
        sizes = {"items": len(self), "retired": len(self._retired), "rank": self.rank}
        return sizes | copy.deepcopy(self._facts)

    def __len__(self) -> int:
        return len(self._prior.mean)

    def __contains__(self, item: object) -> bool:
        return item in self._ids.index

    def __repr__(self) -> str:
        return f"<Catalog of {len(self):,} items from {self._facts['source']}, rank {self.rank}>"

    @classmethod
    def _assemble(
        cls,
        ids: np.ndarray,
        titles: list[str | None] | None,
        prior: Prior,
        facts: dict[str, Any],
        guide: dict[str, np.ndarray],
    ) -> "Catalog":
        """Store items by falling prior mean, so that a scan meets the likely winners first."""
        order = np.argsort(-prior.mean, kind="stable")
        if np.any(np.diff(order) < 0):
            prior = prior.take(order)
        arrays = {
            "ids": Ids(ids[order]).stored,
            "source_rows": order.astype(np.int32),
            "centre": prior.factors.mean(axis=0, dtype=np.float64).astype(np.float32),
            "retired": np.empty(0, np.int64),
            **guide,
            **vars(prior),
            **Screen.of(prior)._asdict(),
        }
        if titles is not None:
            arrays["titles"] = pack_json([titles[row] for row in order])
        return cls(facts, arrays)

    @cached_property
    def _listed(self) -> tuple[Id, ...]:
        return tuple(map(self._ids.all.__getitem__, np.argsort(self._arrays["source_rows"])))

    @cached_property
    def _titles(self) -> list[str | None]:
        return unpack_json(self._arrays["titles"]) if "titles" in self._arrays else []
