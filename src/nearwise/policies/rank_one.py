"""Policies that play one (row, column) a round, and earn 1 with chance u[row] · v[column]."""

from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.compiling import kernel
from nearwise.core.errors import InputError
from nearwise.inference import RankOnePosterior
from nearwise.inference.layout import CLICKS, MISSES
from nearwise.inference.rank_one import draw, observe, settle
from nearwise.inference.special import bernoulli_divergence
from nearwise.policies import _cell_rules, _rank_one_elim
from nearwise.policies._cell_rules import Cell

RULE, ROUNDS = 3, 4  # fields of `control`, after the posterior's own and before Rank1Elim's
THOMPSON, UNIMODAL, ELIMINATION, CELL_THOMPSON, CELL_KL_UCB = range(5)


class RankOnePolicy:
    """A thin wrapper: the simulator's compiled loop calls the same two kernels on `_state`."""

    def __init__(self, rule: int, rows: int, columns: int, **posterior: Any) -> None:
        start = RankOnePosterior(rows, columns, **posterior)
        control = np.r_[start._control, rule, np.zeros(6, np.int64)]
        self._state = control, start._nodes, start._cells, start._stream
        self._shape = rows, columns

    def select(self) -> Cell:
        return choose(*self._state)

    def update(self, arm: Cell, reward: int) -> None:
        row, column = checks.indices("arm", arm, self._shape)
        learn(*self._state[:3], row, column, checks.binary("reward", reward))


class RankOneTS(RankOnePolicy):
    """Draw u and v, and play their best row and column. See `RankOnePosterior` for `method`."""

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
    """

    def __init__(self, rows: int, columns: int, *, seed: int | None = None) -> None:
        super().__init__(UNIMODAL, rows, columns, seed=seed)


class Rank1Elim(RankOnePolicy):
    """Explore rows and columns in stages, and replace the clearly worse (Katariya et al. 2017)."""

    def __init__(self, rows: int, columns: int, *, horizon: int, seed: int | None = None) -> None:
        super().__init__(ELIMINATION, rows, columns, seed=seed)
        _rank_one_elim.start(*self._state[:2], checks.whole("horizon", horizon, least=2))


class CellTS(RankOnePolicy):
    """Thompson sampling that treats the cells as unrelated."""

    def __init__(self, rows: int, columns: int, *, seed: int | None = None) -> None:
        super().__init__(CELL_THOMPSON, rows, columns, seed=seed)


class CellKLUCB(RankOnePolicy):
    """KL-UCB (Garivier and Cappé 2011) that treats the cells as unrelated."""

    def __init__(self, rows: int, columns: int) -> None:
        super().__init__(CELL_KL_UCB, rows, columns, seed=0)


def rank_one_lower_bound(row_chances: Any, column_chances: Any, horizon: int) -> float:
    """The regret that no policy beats as the horizon grows. Good ones lie below it until then."""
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
def choose(control: np.ndarray, nodes: np.ndarray, cells: np.ndarray, stream: np.ndarray) -> Cell:
    rule, rows = control[RULE], len(cells)
    if rule == THOMPSON:
        chances = draw(control, nodes, cells, stream, 1.0)
        return int(np.argmax(chances[:rows])), int(np.argmax(chances[rows:]))
    if rule == UNIMODAL:
        return _cell_rules.unimodal_cell(cells, stream)
    if rule == ELIMINATION:
        return _rank_one_elim.next_cell(control, nodes, rows, stream)
    if rule == CELL_THOMPSON:
        return _cell_rules.thompson_cell(cells, stream, -1, -1)
    return _cell_rules.kl_ucb_cell(cells, control[ROUNDS])


@kernel
def learn(
    control: np.ndarray, nodes: np.ndarray, cells: np.ndarray, row: int, column: int, reward: int
) -> None:
    control[ROUNDS] += 1
    if control[RULE] == THOMPSON:
        observe(control, nodes, cells, row, column, reward)
        settle(control, nodes, cells)
    elif control[RULE] == ELIMINATION:
        _rank_one_elim.record(control, nodes, len(cells), row, column, reward)
    else:
        cells[row, column, CLICKS if reward else MISSES] += 1
