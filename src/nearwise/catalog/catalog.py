"""The read-only catalogue that every person shares."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack

import numpy as np

from nearwise.catalog import saved
from nearwise.catalog.data import UNKNOWN, CatalogData
from nearwise.catalog.rules.parsing import Boosts, Rules
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids
from nearwise.ranking.similar import most_similar, most_together
from nearwise.storage.atomic import PathLike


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
    retire: Iterable[Id]  # such as an earlier catalogue's `retired`; unknown ids are ignored
    seed: int


class Catalog:
    """Items, and what is believed about them before a person has reacted.

    Make one with a `from_*` method or `load`. A table is a path, or a pandas, Polars or Arrow
    frame; arguments such as `user=` name its columns if they are called something unusual.

    >>> catalog = Catalog.from_likes({"user": [1, 1, 2], "item": ["tea", "mug", "tea"]})
    >>> catalog.ids
    ('mug', 'tea')
    """

    def __init__(self, data: CatalogData) -> None:
        self._data = data

    @classmethod
    def from_likes(
        cls,
        table: Any,
        *,
        features: Any = None,
        user: str | None = None,
        item: str | None = None,
        time: str | None = None,
        session: str | None = None,
        time_format: str | None = None,
        **options: Unpack[Options],
    ) -> "Catalog":
        """From (user, item) rows, where an absent pair means "not liked". Rewards are 0 to 1.

        `table` has the columns `user` and `item`. It may have `time`, `session` and a
        `time_format`, as for `from_events`. `features` describes the items, as for `from_features`.
        docs/reference.md lists the `options`.
        """
        columns = {"user": user, "item": item, "time": time, "session": session}
        return cls(_from_history(table, "likes", features, options, columns, time_format))

    @classmethod
    def from_ratings(
        cls,
        table: Any,
        *,
        features: Any = None,
        user: str | None = None,
        item: str | None = None,
        rating: str | None = None,
        time: str | None = None,
        session: str | None = None,
        time_format: str | None = None,
        reward_range: tuple[float, float] | None = None,
        **options: Unpack[Options],
    ) -> "Catalog":
        """From (user, item, rating) rows, where an absent pair means "unknown".

        `table` has the columns `user`, `item` and `rating`. It may have `time`, `session` and a
        `time_format`, as for `from_events`. `reward_range` is the lowest and highest possible
        rating, by default those in the table. `features` describes the items, as for
        `from_features`. docs/reference.md lists the `options`.
        """
        columns: dict[str, Any] = {"user": user, "item": item, "time": time, "session": session}
        columns |= {"rating": rating, "reward_range": reward_range}
        return cls(_from_history(table, "ratings", features, options, columns, time_format))

    @classmethod
    def from_events(
        cls,
        table: Any,
        *,
        features: Any = None,
        user: str | None = None,
        item: str | None = None,
        time: str | None = None,
        event: str | None = None,
        quantity: str | None = None,
        session: str | None = None,
        time_format: str | None = None,
        weights: Mapping[str, float] | None = None,
        half_life: Any = None,
        **options: Unpack[Options],
    ) -> "Catalog":
        """From a dated log of what users viewed, bought or returned. Rewards are 0 to 1.

        `table` has the columns `user`, `item` and `time`, and may have the kind of each `event`
        and a `quantity`, which is negative for a return. Rows of one `session`, such as an order,
        went together; without that column, equal times do. `time_format` gives the `strptime` codes
        of ambiguous dates. `weights` says how many likes each kind is worth, and `half_life` how
        soon events fade, in days or as a `timedelta`; both are calibrated unless given. `features`
        describes the items, as for `from_features`. docs/reference.md lists the `options`.
        """
        columns = {"user": user, "item": item, "time": time, "session": session}
        columns |= {"event": event, "quantity": quantity}
        decay = {"weights": weights, "half_life": half_life}
        return cls(_from_history(table, "events", features, options, columns, time_format, **decay))

    @classmethod
    def from_features(
        cls,
        features: Any,
        *,
        item: str | None = None,
        reward_range: tuple[float, float] = (0, 1),
        **options: Unpack[Options],
    ) -> "Catalog":
        """From an array, whose ids are row numbers, or a table of numbers, categories and texts.

        `features` has a row for each item, and `item` names its column of ids. A `Source` with
        `embed` has a pretrained model read the texts, or a folder of images. `reward_range` is
        the lowest and highest reward that people will give. docs/reference.md lists the `options`.
        """
        from nearwise.catalog import building
        from nearwise.data.interaction_tables import checked_range

        config, span = building.BuildConfig.of(options), checked_range(reward_range)
        return cls(CatalogData.of(building.build_from_features(features, item, span, config)))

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
        """From a SciPy matrix, a NetworkX graph, a table of edges, MatrixMarket or GraphML.

        If `adjacency` is a table, `source`, `target` and `weight` name its columns. `reward_range`
        is the lowest and highest reward that people will give. docs/reference.md lists the
        `options`.
        """
        from nearwise.catalog import building
        from nearwise.data.graphs import read_graph
        from nearwise.data.interaction_tables import checked_range

        config, span = building.BuildConfig.of(options), checked_range(reward_range)
        edges = read_graph(adjacency, source, target, weight)
        return cls(CatalogData.of(building.build_from_graph(edges, span, config)))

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
        resemble or link to. Known items get their changed features. Retired items are never picked,
        and reactions to them still teach.

        `retire` and `restore` are ids to take off the offer and to put back. `titles` is a mapping
        or a table. `item` and `title` name the tables' columns.
        """
        from nearwise.catalog import building, revising

        config = building.BuildConfig(titles=titles, title=title)
        revised = CatalogData.of(revising.revised(self._data, features, edges, item, config))
        position = revised.items.ids.positions
        retired = np.union1d(position(self.retired, "retired"), position(retire, "retire"))
        return type(self)(revised.retiring(np.setdiff1d(retired, position(restore, "restore"))))

    def similar(
        self,
        item: Id,
        count: int = 10,
        *,
        among: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        expires: str | None = None,
        unknown: str = "error",
    ) -> list[Id]:
        """Up to `count` ids, the most like `item` first. Being popular does not make one alike.

        `among`, `exclude`, `unknown` and the rules `where`, `boost`, `at_most` and `expires` are
        as for a `Recommender`.
        """
        inner, count = self._data, checks.whole("count", count, least=0)
        rules = Rules.of(where, boost, at_most, expires)
        wanted = inner.filter(among, exclude, rules, checks.one_of("unknown", unknown, UNKNOWN))
        position = inner.items.ids.position(item)
        found = most_similar(inner.model, position, count, wanted, inner.cold_start is not None)
        return [*map(inner.items.ids.at, found.tolist())]

    def bought_together(
        self,
        item: Id,
        count: int = 10,
        *,
        among: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        boost: Boosts | None = None,
        at_most: Mapping[str, int] | None = None,
        expires: str | None = None,
        unknown: str = "error",
    ) -> list[Id]:
        """Up to `count` ids that share baskets with `item`, the most telling first.

        Being chosen soon before or after it counts a little, so a log without baskets has an
        answer too. `among`, `exclude`, `where`, `boost`, `at_most`, `expires` and `unknown` are
        as for `similar`.
        """
        inner, count = self._data, checks.whole("count", count, least=0)
        rules = Rules.of(where, boost, at_most, expires)
        wanted = inner.filter(among, exclude, rules, checks.one_of("unknown", unknown, UNKNOWN))
        if (transitions := inner.model.transitions) is None:
            raise InputError(
                "this catalogue does not know what is bought together; rebuild it from a history"
            )
        found = most_together(
            inner.model, transitions, inner.items.ids.position(item), count, wanted
        )
        return [*map(inner.items.ids.at, found.tolist())]

    @classmethod
    def load(cls, path: PathLike, *, verify: bool = False) -> "Catalog":
        """Map the file at `path` into memory; processes that load one file share its pages.

        Up to 32 MiB of it are checked for damage, and with `verify` all of it.
        """
        return cls(saved.load(path, verify))

    def save(self, path: PathLike) -> None:
        """Write one file at `path`, whole or not at all."""
        saved.save(self._data, path)

    @property
    def ids(self) -> tuple[Id, ...]:
        """Item ids in their source's order."""
        return self._data.items.listed

    @property
    def retired(self) -> tuple[Id, ...]:
        """Those of `ids` that are no longer picked."""
        items = self._data.items
        return tuple(map(items.ids.at, items.retired.tolist()))

    @property
    def rank(self) -> int:
        """The number of factors that describe an item."""
        return self._data.prior.factors.shape[1]

    @property
    def reward_range(self) -> tuple[float, float]:
        """The lowest and the highest reward."""
        return self._data.reward_range

    def title(self, item: Id) -> str | None:
        """The title of `item`, if it has one."""
        return self._data.items.title_at(self._data.items.ids.position(item))

    def info(self) -> dict[str, Any]:
        """Its size, its source and the settings in force, ready for JSON."""
        sizes = {
            "items": len(self),
            "retired": len(self._data.items.retired),
            "rank": self.rank,
        }
        return sizes | saved.facts_of(self._data)

    def __len__(self) -> int:
        return len(self._data.prior.mean)

    def __contains__(self, item: object) -> bool:
        return item in self._data.items.ids.index

    def __repr__(self) -> str:
        source = self._data.origin["source"]
        return f"<Catalog of {len(self):,} items from {source}, rank {self.rank}>"


def _from_history(
    table: Any,
    feedback: Any,
    features: Any,
    options: Options,
    columns: dict[str, Any],
    time_format: str | None,
    **decay: Any,
) -> CatalogData:
    from nearwise.catalog.building import BuildConfig, build_from_tables

    config, columns = BuildConfig.of(options), columns | {"time_format": time_format}
    return CatalogData.of(build_from_tables(table, feedback, columns, features, config, **decay))


def data_of(catalog: Catalog) -> CatalogData:
    """The door for the rest of nearwise. As a method, it would be a public name for good."""
    return catalog._data  # noqa: SLF001


def ids_of(catalog: Catalog) -> Ids:
    return data_of(catalog).items.ids
