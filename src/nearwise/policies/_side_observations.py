"""Bandits in which playing an arm also reveals the rewards of its out-neighbours.

Rewards run from 0 to 1. `update` takes the played arm's reward, or a mapping from every arm seen to
its reward.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from nearwise.core import checks
from nearwise.core.errors import InputError

Seen = float | Mapping[int, float]


class UCBN:
    """UCB1 that learns from every arm it sees (Caron, Kveton, Lelarge and Bhagat 2012).

    `arms` is their number.

    >>> policy = UCBN(arms=3)
    >>> policy.update(0, {0: 0.2, 1: 0.9})
    >>> policy.select()
    2
    """

    def __init__(self, arms: int) -> None:
        self._counts, self._sums = np.zeros((2, checks.whole("arms", arms)))
        self._rounds = 0

    def select(self) -> int:
        if not self._counts.all():
            return int(self._counts.argmin())
        bonus = np.sqrt(2 * math.log(self._rounds) / self._counts)
        return int(np.argmax(self._sums / self._counts + bonus))

    def update(self, arm: int, reward: Seen) -> None:
        """Learn from playing `arm`. `reward`, from 0 to 1, is its own or maps each seen arm to
        one.
        """
        arms, rewards = _checked(arm, reward, len(self._counts))
        self._counts[arms] += 1
        self._sums[arms] += rewards
        self._rounds += 1


class UCB1(UCBN):
    """UCB-N on the empty graph: it ignores the other arms that it is shown.

    `arms` is their number.

    >>> policy = UCB1(arms=3)
    >>> policy.update(0, 0.2)
    >>> policy.select()
    1
    """

    def update(self, arm: int, reward: Seen) -> None:
        super().update(arm, _own(arm, reward, len(self._counts)))


class Exp3IX:
    """Exponential weights with implicit exploration (Kocák, Neu, Valko and Munos 2014).

    Playing i reveals j where `graph[i, j]` is not 0, and always i itself. A round may bring its own
    graph, which is needed only after playing.

    `seed` makes the draws repeatable.

    >>> policy = Exp3IX([[0, 1], [0, 0]], seed=0)
    >>> policy.update(0, {0: 0.2, 1: 0.9})
    """

    def __init__(self, graph: Any, *, seed: int | None = None) -> None:
        self._revealed_by = _reversed(graph)
        self._losses = np.zeros(self._revealed_by.shape[0])
        self._spent = float(len(self._losses))  # N + the sum of past Q
        self._rng = np.random.default_rng(seed)

    def select(self) -> int:
        ends = np.cumsum(self._chances())
        return int(np.searchsorted(ends, self._rng.random() * ends[-1]))

    def update(self, arm: int, reward: Seen, *, graph: Any = None) -> None:
        """Learn from playing `arm`. `reward`, from 0 to 1, is its own or maps each seen arm to
        one.

        `graph` replaces the usual one for this round.
        """
        size = len(self._losses)
        arms, rewards = _checked(arm, reward, size)
        revealed_by = self._revealed_by if graph is None else _reversed(graph)
        if revealed_by.shape[0] != size:
            raise InputError(f"the graph has {revealed_by.shape[0]} nodes for {size} arms")
        revealed = revealed_by.indices[revealed_by.indptr[arm] : revealed_by.indptr[arm + 1]]
        if set(arms) != set(revealed.tolist()):
            raise InputError(f"arm {arm} reveals arms {revealed.tolist()}; give each one's reward")
        chances = self._chances()
        seen = revealed_by @ chances + self._rate()
        self._losses[arms] += (1 - rewards) / seen[arms]
        self._spent += np.sum(chances / seen)

    def regret_bound(self) -> float:
        """4 √((N + ΣQ) ln N) for the rounds so far. Its mean bounds the expected regret."""
        return 4 * math.sqrt(self._spent * math.log(len(self._losses)))

    def _rate(self) -> float:
        return math.sqrt(math.log(len(self._losses)) / self._spent)

    def _chances(self) -> np.ndarray:
        weights = np.exp(self._rate() * (self._losses.min() - self._losses))
        return weights / weights.sum()


class Exp3(Exp3IX):
    """Exp3-IX on the empty graph: it ignores the other arms that it is shown.

    `arms` is their number. `seed` makes the draws repeatable.

    >>> policy = Exp3(arms=3, seed=0)
    >>> policy.update(policy.select(), 0.2)
    """

    def __init__(self, arms: int, *, seed: int | None = None) -> None:
        super().__init__(sp.eye_array(checks.whole("arms", arms)), seed=seed)

    def update(self, arm: int, reward: Seen, *, graph: Any = None) -> None:
        super().update(arm, _own(arm, reward, len(self._losses)))


def _reversed(graph: Any) -> sp.csc_array:
    """Column i holds a 1 for each arm that i reveals."""
    try:
        edges = sp.csr_array(graph) != 0
        return sp.csc_array((edges + sp.eye_array(edges.shape[0], dtype=bool)).T, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the graph must be a square matrix: {error}") from error


def _checked(arm: Any, reward: Seen, size: int) -> tuple[list[int], np.ndarray]:
    arm = checks.whole("arm", arm, 0, size - 1)
    seen = reward if isinstance(reward, Mapping) else {arm: reward}
    if arm not in seen:
        raise InputError(f"the rewards leave out arm {arm}, which was played")
    arms = [checks.whole("a seen arm", one, 0, size - 1) for one in seen]
    return arms, np.array([checks.number("reward", one, 0, 1) for one in seen.values()])


def _own(arm: Any, reward: Seen, size: int) -> float:
    arms, rewards = _checked(arm, reward, size)
    return rewards[arms.index(arm)]
