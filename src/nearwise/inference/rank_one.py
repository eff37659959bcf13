"""One interface over every way to infer the rank-1 model."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.core import checks
from nearwise.core.compiling import kernel
from nearwise.core.errors import InputError
from nearwise.core.streams import beta, new_stream, uniform
from nearwise.inference import _gibbs, _mean_field, _propagation, layout
from nearwise.inference.layout import CHAIN, CLICKS, TO_ITEM, TO_SLOT, UNCLICKED, A, B, mean_of

METHODS = ("ep", "filter", "variational", "incremental", "gibbs")
EP, FILTER, VARIATIONAL, INCREMENTAL, GIBBS = range(5)
PROJECTIONS = ("moments", "kl")
SWEEPS_PER_DRAW, SUMMARY_SWEEPS = 2, 4_000
CERTAIN = 1e13  # the weight of a prior that states a known chance
HOPE, TAIL_HOPE = 0.35, 0.6  # the weights of an undrawn item's bonus
JITTER = 0.15  # the share by which that bonus varies at random
MOST_CELLS = 50_000_000


class RankOneState(NamedTuple):
    """What the kernels work on. `layout` describes the nodes and the cells."""

    method: int  # an index into METHODS
    by_kl: bool
    cursor: np.ndarray  # (1,) the cell that expectation propagation revisited last
    nodes: np.ndarray
    cells: np.ndarray
    stream: np.ndarray


class RankOnePosterior:
    """Item i attracts with chance uᵢ, slot j is examined with chance vⱼ, and a click needs both.

    Priors are flat. `method` is "ep" (expectation propagation), "filter" (its one-pass
    form), "variational" (mean field), "incremental" (its one-pass form) or "gibbs" (exact).
    `projection` is "moments" or "kl", for the first two. `examination` gives known slot chances.

    `items` and `slots` are their numbers, and `seed` makes the draws repeatable.

    >>> posterior = RankOnePosterior(items=2, slots=1)
    >>> posterior.observe(0, 0, click=1)
    >>> posterior.marginals()[0].tolist()
    [[2.0, 1.0], [1.0, 1.0]]
    """

    def __init__(
        self,
        items: int,
        slots: int,
        *,
        method: str = "ep",
        projection: str = "moments",
        examination: Any = None,
        seed: int | None = None,
    ) -> None:
        self._state = new_state(items, slots, method, projection, examination, seed)

    def observe(self, item: int, slot: int, click: int) -> None:
        """Learn from one `click` (0 or 1) on `item` in `slot`, at a cost that does not grow."""
        item = checks.whole("item", item, 0, len(self._state.cells) - 1)
        slot = checks.whole("slot", slot, 0, self._state.cells.shape[1] - 1)
        observe(self._state, item, slot, checks.binary("click", click))
        settle(self._state)

    def add_counts(self, clicks: Any, impressions: Any) -> None:
        """Add `clicks` and `impressions`, each (items, slots), then `converge`.

        The one-pass methods need `observe` instead.
        """
        if self._state.method in (FILTER, INCREMENTAL):
            raise InputError("a one-pass method depends on the order of impressions; use observe")
        clicks = checks.finite_matrix("clicks", clicks, np.float64)
        impressions = checks.finite_matrix("impressions", impressions, np.float64)
        if not clicks.shape == impressions.shape == self._state.cells.shape[:2]:
            raise InputError(f"counts must have the shape {self._state.cells.shape[:2]}")
        for item, slot in np.argwhere((clicks < 0) | (clicks > impressions)):
            raise InputError(f"item {item}, slot {slot}: clicks must be from 0 to the impressions")
        self._state.cells[..., CLICKS] += clicks
        self._state.cells[..., UNCLICKED] += impressions - clicks
        self.converge()

    def converge(self) -> None:
        """Fit afresh from the counts alone. It leaves the one-pass methods as they are."""
        converge(self._state)

    def marginals(self) -> tuple[np.ndarray, np.ndarray]:
        """Beta parameters, (items, 2) and (slots, 2). Gibbs sampling's date from `converge`."""
        return self._split(self._state.nodes[:, : B + 1].copy())

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """One draw of (u, v)."""
        return self._split(draw(self._state, 1.0, 0.0))

    def evidence_bound(self) -> float:
        """The mean-field lower bound on the log evidence, at the current marginals."""
        return _mean_field.expect(self._state.nodes, self._state.cells.copy())

    def _split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows[: len(self._state.cells)], rows[len(self._state.cells) :]


def new_state(
    items: int,
    slots: int,
    method: str = "ep",
    projection: str = "moments",
    examination: Any = None,
    seed: int | None = None,
) -> RankOneState:
    items, slots = checks.whole("items", items), checks.whole("slots", slots)
    if items * slots > MOST_CELLS:
        raise InputError(f"{items:,} items × {slots:,} slots is past the limit of {MOST_CELLS:,}")
    nodes = layout.new_nodes(items + slots)
    if examination is not None:
        known = checked_examination(examination, slots)
        nodes[items:, :CHAIN] += CERTAIN * np.c_[known, 1 - known, known, 1 - known]
        nodes[items:, CHAIN] = known
    return RankOneState(
        method=METHODS.index(checks.one_of("method", method, METHODS)),
        by_kl=checks.one_of("projection", projection, PROJECTIONS) == "kl",
        cursor=np.zeros(1, np.int64),
        nodes=nodes,
        cells=np.zeros((items, slots, layout.CELL_FIELDS)),
        stream=new_stream(seed),
    )


def converge(state: RankOneState, tolerance: float = 1e-8) -> None:
    """Expectation propagation stops when a sweep moves no mean by this share."""
    nodes, cells = state.nodes, state.cells
    if state.method in (FILTER, INCREMENTAL):
        return
    first_guess(nodes, cells)
    if state.method == VARIATIONAL:
        _mean_field.alternate(nodes, cells, 1e-9)
        return
    _propagate(nodes, cells, state.by_kl, tolerance)
    if state.method == GIBBS:
        nodes[:, CHAIN] = (nodes[:, A] / (nodes[:, A] + nodes[:, B])).clip(max=1 - 1e-16)
        _gibbs.summarize(nodes, cells, state.stream, SUMMARY_SWEEPS)


def checked_examination(examination: Any, slots: int) -> np.ndarray:
    if np.shape(examination) != (slots,):
        raise InputError(f"examination needs one chance for each of {slots} slots")
    return np.array([checks.positive("a slot's chance", one, most=1) for one in examination])


@kernel
def observe(state: RankOneState, item: int, slot: int, click: int) -> None:
    method, nodes, cells = state.method, state.nodes, state.cells
    cells[item, slot, CLICKS if click else UNCLICKED] += 1
    if click:
        nodes[item, A] += 1
        nodes[len(cells) + slot, A] += 1
    elif method in (EP, FILTER):
        _propagation.filter_miss(nodes, cells, item, slot, state.by_kl)
    elif method in (VARIATIONAL, INCREMENTAL):
        _mean_field.freeze_miss(nodes, cells, item, slot)


@kernel
def settle(state: RankOneState) -> None:
    """What a method does once a round, after the round's observations."""
    if state.method == EP:
        state.cursor[0] = _propagation.revisit_some(
            state.nodes, state.cells, state.cursor[0], _propagation.REVISITS, state.by_kl
        )
    elif state.method == VARIATIONAL:
        _mean_field.alternate(state.nodes, state.cells, _mean_field.TOLERANCE)


@kernel
def draw(state: RankOneState, exploration: float, horizon: float) -> np.ndarray:
    """A chance for every node. An item is drawn with chance `exploration`, else given a bonus.

    That keeps the posterior's tails (Jin et al. 2023), where narrower draws would starve an item
    that began badly. Slots are always drawn: a wrong order of slots is slow to correct itself.
    An undrawn item still moves a little at random, so that ties fall fairly.
    """
    nodes, cells, stream = state.nodes, state.cells, state.stream
    if state.method == GIBBS:
        for _ in range(SWEEPS_PER_DRAW):
            _gibbs.sweep(nodes, cells, stream)
    chances, a, b, bonus = np.empty(len(nodes)), 0.0, 0.0, 0.0
    for node in range(len(nodes)):
        is_drawn = node >= len(cells) or exploration >= 1 or uniform(stream) <= exploration
        if state.method == GIBBS:
            chances[node] = nodes[node, CHAIN]
            if not is_drawn:
                chances[node] = _gibbs.item_mean(nodes, cells, node) * (1 - 1e-4 * uniform(stream))
        elif is_drawn:
            chances[node] = beta(stream, nodes[node, A], nodes[node, B])
        else:
            if nodes[node, A] != a or nodes[node, B] != b:  # items never shown are all alike
                a, b = nodes[node, A], nodes[node, B]
                bonus = exploration_bonus(a, b, horizon)
            chances[node] = a / (a + b) + bonus * (1 + JITTER * (2 * uniform(stream) - 1))
    return chances


@kernel
def exploration_bonus(a: float, b: float, horizon: float) -> float:
    """What trying an item with this Beta is worth beyond its mean, with `horizon` looks to come.

    It has the shape of a Gittins index. The second term allows for the long upper tail of an item
    with few clicks.
    """
    size = a + b
    reach, mean = math.log(2 + horizon / size), a / size
    deviation = math.sqrt(mean * (1 - mean) / (size + 1))
    return deviation * (HOPE * math.sqrt(reach) + TAIL_HOPE * reach / math.sqrt(max(a, 1.0)))


def first_guess(nodes: np.ndarray, cells: np.ndarray) -> None:
    """Blame the items for every non-click, and give each slot its share of the best click rate."""
    clicks, unclicked = cells[..., CLICKS], cells[..., UNCLICKED]
    rates = (clicks.sum(axis=0) + 1) / ((clicks + unclicked).sum(axis=0) + 2)
    seen = 0.9 * rates / rates.max()
    cells[..., TO_ITEM], cells[..., TO_ITEM + 1] = 0, unclicked * seen
    cells[..., TO_SLOT], cells[..., TO_SLOT + 1] = 0, np.minimum(clicks * (1 / seen - 1), unclicked)
    layout.gather(nodes, cells)


@kernel
def _propagate(nodes: np.ndarray, cells: np.ndarray, by_kl: bool, tolerance: float) -> None:
    before, size = np.zeros(len(nodes)), cells.shape[0] * cells.shape[1]
    for _ in range(max(100, min(3_000, 20_000_000 // size))):
        _propagation.revisit_some(nodes, cells, -1, size, by_kl)
        moved = 0.0
        for node in range(len(nodes)):
            moved = max(moved, abs(1 - before[node] / mean_of(nodes, node)))
            before[node] = mean_of(nodes, node)
        if moved < tolerance:
            break
