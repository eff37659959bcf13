"""Policies that play one (row, column) a round, and earn 1 with chance u[row] · v[column]."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core import checks
from nearwise.core.compiling import kernel
from nearwise.core.errors import InputError
from nearwise.inference.layout import CLICKS, UNCLICKED
from nearwise.inference.rank_one import RankOneState, draw, new_state, observe, settle
from nearwise.inference.special import bernoulli_divergence
from nearwise.policies import _cell_rules, _rank_one_elim
from nearwise.policies._cell_rules import Cell

THOMPSON, UNIMODAL, ELIMINATION, CELL_THOMPSON, CELL_KL_UCB = range(5)


class PolicyState(NamedTuple):
    rule: int
    progress: np.ndarray  # one record of _rank_one_elim.PROGRESS
    posterior: RankOneState


class RankOnePolicy:
    """A thin wrapper: the simulator's compiled loop calls the same two kernels on the state."""

    def __init__(self, rule: int, rows: int, columns: int, **posterior: Any) -> None:
        progress = np.zeros(1, _rank_one_elim.PROGRESS)
        self._state = PolicyState(rule, progress, new_state(rows, columns, **posterior))
        self._shape = rows, columns

    def select(self) -> Cell:
        """The (row, column) to play next."""
        return choose(self._state)

    def update(self, arm: Cell, reward: int) -> None:
        """Learn that `arm`, a (row, column), earned a `reward` of 0 or 1."""
        row, column = checks.indices("arm", arm, self._shape)
        learn(self._state, row, column, checks.binary("reward", reward))


def state_of(policy: RankOnePolicy) -> PolicyState:
    """The door for compiled loops. As a method, it would be a public name for good."""
    return policy._state  # noqa: SLF001


class RankOneTS(RankOnePolicy):
    """Draw u and v, and play their best row and column. See `RankOnePosterior` for `method`.

    The problem has so many `rows` and `columns`. `projection` is as for `RankOnePosterior` too.
    `seed` makes the draws repeatable.

    >>> policy = RankOneTS(rows=4, columns=3)
    >>> row, column = policy.select()
    >>> policy.update((row, column), reward=1)
    """

    def __init__(
        self,
        rows: int,
        columns: int,
        *,
        method: str = "ep",
        projection: str = "moments",
        seed: int | None = None,
    ) -> None:
        super().__init__(THOMPSON, rows, columns, method=method, projection=projection, seed=seed)


class UTS(RankOnePolicy):
    """Unimodal Thompson sampling (Trinh, Kaufmann, Vernade and Combes 2020).

    After one play of each cell, play the leader every second time that it leads, and otherwise
    Thompson-sample its row and column.

    The problem has so many `rows` and `columns`. `seed` makes the draws repeatable.

    >>> policy = UTS(rows=4, columns=3)
    >>> row, column = policy.select()
    >>> policy.update((row, column), reward=1)
    """

    def __init__(self, rows: int, columns: int, *, seed: int | None = None) -> None:
        super().__init__(UNIMODAL, rows, columns, seed=seed)


class Rank1Elim(RankOnePolicy):
    """Explore rows and columns in stages, and replace the clearly worse (Katariya et al. 2017).

    The problem has so many `rows` and `columns`. `horizon` is the number of rounds. `seed` makes
    the draws repeatable.

    >>> policy = Rank1Elim(rows=4, columns=3, horizon=1_000)
    >>> row, column = policy.select()
    >>> policy.update((row, column), reward=1)
    """

    def __init__(self, rows: int, columns: int, *, horizon: int, seed: int | None = None) -> None:
        super().__init__(ELIMINATION, rows, columns, seed=seed)
        _rank_one_elim.start(
            self._state.progress[0],
            self._state.posterior.nodes,
            checks.whole("horizon", horizon, least=2),
        )


class CellTS(RankOnePolicy):
    """Thompson sampling that treats the cells as unrelated.

    The problem has so many `rows` and `columns`. `seed` makes the draws repeatable.

    >>> policy = CellTS(rows=4, columns=3)
    >>> row, column = policy.select()
    >>> policy.update((row, column), reward=1)
    """

    def __init__(self, rows: int, columns: int, *, seed: int | None = None) -> None:
        super().__init__(CELL_THOMPSON, rows, columns, seed=seed)


class CellKLUCB(RankOnePolicy):
    """KL-UCB (Garivier and Cappé 2011) that treats the cells as unrelated.

    The problem has so many `rows` and `columns`.

    >>> policy = CellKLUCB(rows=4, columns=3)
    >>> row, column = policy.select()
    >>> policy.update((row, column), reward=1)
    """

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__(CELL_KL_UCB, rows, columns, seed=0)


def rank_one_lower_bound(row_chances: Any, column_chances: Any, horizon: int) -> float:
    """The regret that no policy beats as the horizon grows. Good ones lie below it until then.

    `row_chances` is u, `column_chances` is v, and `horizon` is the number of rounds.
    """
    u, v = (
        np.array([checks.number("a chance", chance, 0, 1) for chance in chances])
        for chances in (row_chances, column_chances)
    )
    if not (len(u) and len(v)):
        raise InputError("the bound needs at least one row and one column")
    best, rivals = u.max() * v.max(), np.r_[u * v.max(), u.max() * v]
    rate = sum((best - mean) / bernoulli_divergence(mean, best) for mean in rivals[rivals < best])
    return float(rate * np.log(checks.whole("horizon", horizon)))


@kernel
def choose(state: PolicyState) -> Cell:
    rule, progress, posterior = state.rule, state.progress[0], state.posterior
    cells, stream, rows = posterior.cells, posterior.stream, len(posterior.cells)
    if rule == THOMPSON:
        chances = draw(posterior, 1.0, 0.0)
        return int(np.argmax(chances[:rows])), int(np.argmax(chances[rows:]))
    if rule == UNIMODAL:
        return _cell_rules.unimodal_cell(cells, stream)
    if rule == ELIMINATION:
        return _rank_one_elim.next_cell(progress, posterior.nodes, rows, stream)
    if rule == CELL_THOMPSON:
        return _cell_rules.thompson_cell(cells, stream, -1, -1)
    return _cell_rules.kl_ucb_cell(cells, progress["rounds"])


@kernel
def learn(state: PolicyState, row: int, column: int, reward: int) -> None:
    progress, posterior = state.progress[0], state.posterior
    progress["rounds"] += 1
    if state.rule == THOMPSON:
        observe(posterior, row, column, reward)
        settle(posterior)
    elif state.rule == ELIMINATION:
        _rank_one_elim.record(progress, posterior.nodes, len(posterior.cells), row, column, reward)
    else:
        posterior.cells[row, column, CLICKS if reward else UNCLICKED] += 1
