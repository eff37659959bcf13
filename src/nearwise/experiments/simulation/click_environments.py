"""Environments with Bernoulli rewards. Each run shuffles the arms, so that no order helps."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from nearwise import policies
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.streams import new_stream, uniform
from nearwise.experiments.simulation.loops import (
    PageEnvironmentState,
    play_cells,
    play_pages,
    show_page,
)
from nearwise.pages.bandit import PageBandit, state_of
from nearwise.pages.models.item import ItemModel
from nearwise.pages.state import PageState
from nearwise.policies import rank_one
from nearwise.policies.rank_one import RankOnePolicy

Loop = Callable[[np.ndarray], np.ndarray] | None


class RankOne:
    def __init__(
        self, rng: np.random.Generator, *, rows: Sequence[float], columns: Sequence[float]
    ) -> None:
        self._rows, self._columns = _shuffled("rows", rows, rng), _shuffled("columns", columns, rng)
        self._chances, self._stream = (
            np.outer(self._rows, self._columns),
            new_stream(int(rng.integers(2**62))),
        )
        self.shape, self._best = self._chances.shape, self._chances.max()

    def play(self, arm: tuple[int, int]) -> tuple[int, float]:
        chance = self._chances[checks.indices("arm", arm, self.shape)]
        return int(uniform(self._stream) < chance), self._best - chance

    def lower_bound(self, rounds: int) -> float:
        return policies.rank_one_lower_bound(self._rows, self._columns, rounds)

    def diagram(self) -> policies.Diagram:
        return policies.Diagram.rank_one(*self.shape)

    def compiled_loop(self, policy: Any) -> Loop:
        if type(policy).__module__ != RankOnePolicy.__module__:  # a subclass may act otherwise
            return None
        state = rank_one.state_of(policy)
        if (shape := state.posterior.cells.shape[:2]) != self.shape:
            raise InputError(f"the policy has shape {shape}, and the problem {self.shape}")
        return partial(play_cells, state, self._chances, self._stream)


class PageEnvironment:
    """With `cascade`, the reader stops at the first click. `drift` shuffles tastes that often."""

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        attraction: Sequence[float],
        examination: Sequence[float],
        cascade: bool = False,
        drift: int = 0,
    ) -> None:
        u, v = _shuffled("attraction", attraction, rng), _shuffled("examination", examination, rng)
        if len(u) < len(v):
            raise InputError(f"{len(u)} items are too few to fill {len(v)} slots")
        chances = np.sort(u)[-len(v) :] * np.sort(v)
        clock = np.array([0, 1 - np.prod(1 - chances) if cascade else chances.sum()])
        drift, stream = checks.whole("drift", drift, least=0), new_stream(int(rng.integers(2**62)))
        self._world, self.shape = (
            PageEnvironmentState(u, v, bool(cascade), drift, stream, clock),
            (len(u), len(v)),
        )

    def play(self, arm: Sequence[int]) -> tuple[list[int], float]:
        items, slots = self.shape
        page, clicks = checks.indices("a page", arm, (items,) * slots), np.zeros(slots, np.int64)
        if len(set(page)) < slots:
            raise InputError(f"the page {page} repeats an item")
        regret = show_page(self._world, np.array(page), clicks)
        return clicks.tolist(), regret

    def diagram(self) -> policies.Diagram:
        kind = policies.Diagram.cascade if self._world.cascade else policies.Diagram.position_based
        return kind(*self.shape)

    def compiled_loop(self, policy: Any) -> Loop:
        if type(policy) is not PagePolicy:
            return None
        state = state_of(policy)
        assert isinstance(state.model, ItemModel)
        model, half_life = state.model, state.settings.half_life or 0.0
        settings = state.exploration, model.horizon, half_life
        return partial(play_pages, model.posterior, model.pages, *settings, self._world)


class PagePolicy(PageBandit):
    """`PageBandit` as a policy. A simulation feeds it in order, so one-pass methods are allowed."""

    select = PageBandit.recommend

    def __init__(
        self,
        items: int,
        slots: int,
        *,
        method: str = "ep",
        exploration: float | None = None,
        half_life: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(range(items), slots, exploration=exploration, half_life=half_life)
        settings = self._state.settings._replace(method=method)
        self._state = PageState(self._state.ids, self._state.slots, settings, seed)


class Cliques:
    """Playing an arm reveals its clique, so the independence number is the number of cliques."""

    def __init__(
        self, rng: np.random.Generator, *, arms: int, cliques: int, gap: float = 0.1
    ) -> None:
        self.arms, self._rng = checks.whole("arms", arms, 2, 2_000), rng
        member = np.arange(arms) % checks.whole("cliques", cliques, most=arms)
        self.graph = member[:, None] == member
        self._chances = 0.5 + checks.number("gap", gap, 0, 0.5) * (
            np.arange(arms) == rng.integers(arms)
        )

    def play(self, arm: int) -> tuple[dict[int, float], float]:
        rewards = (self._rng.random(self.arms) < self._chances).tolist()
        seen = {one: float(rewards[one]) for one in np.flatnonzero(self.graph[arm]).tolist()}
        return seen, self._chances.max() - self._chances[arm]


def _shuffled(name: str, chances: Any, rng: np.random.Generator) -> np.ndarray:
    if not isinstance(chances, Sequence) or not chances:
        raise InputError(f"{name} must be a list of chances, not {chances!r}")
    return rng.permutation([checks.number(f"each of {name}", one, 0, 1) for one in chances])
