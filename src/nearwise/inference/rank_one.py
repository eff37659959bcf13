"""One interface over every way to infer the rank-1 model."""

from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.compiling import kernel
from nearwise.core.errors import InputError
from nearwise.core.streams import beta, new_stream, uniform
from nearwise.inference import _gibbs, _mean_field, _propagation, layout
from nearwise.inference.layout import CHAIN, CLICKS, MISSES, TO_ITEM, TO_SLOT, A, B, mean_of

METHODS = ("ep", "filter", "variational", "incremental", "gibbs")
EP, FILTER, VARIATIONAL, INCREMENTAL, GIBBS = range(5)
PROJECTIONS = ("moments", "kl")
METHOD, BY_KL, CURSOR = range(3)  # the fields of `control`
SWEEPS_PER_DRAW, SUMMARY_SWEEPS = 2, 4_000
CERTAIN = 1e13  # the weight of a prior that states a known chance
MOST_CELLS = 50_000_000


class RankOnePosterior:
    """Item i attracts with chance uᵢ, slot j is examined with chance vⱼ, and a click needs both.

    Priors are flat. `method` is "ep" (expectation propagation), "filter" (its one-pass
    form), "variational" (mean field), "incremental" (its one-pass form) or "gibbs" (exact).
    `projection` is "moments" or "kl", for the first two. `examination` gives known slot chances.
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
        items, slots = checks.whole("items", items), checks.whole("slots", slots)
        if items * slots > MOST_CELLS:
            raise InputError(
                f"{items:,} items × {slots:,} slots is past the limit of {MOST_CELLS:,}"
            )
        code = METHODS.index(checks.one_of("method", method, METHODS))
        by_kl = PROJECTIONS.index(checks.one_of("projection", projection, PROJECTIONS))
        self._control = np.array([code, by_kl, 0])
        self._nodes = layout.new_nodes(items + slots)
        self._cells = np.zeros((items, slots, layout.CELL_FIELDS))
        self._stream = new_stream(seed)
        if examination is not None:
            known = checked_examination(examination, slots)
            self._nodes[items:, :CHAIN] += CERTAIN * np.c_[known, 1 - known, known, 1 - known]
            self._nodes[items:, CHAIN] = known

    def observe(self, item: int, slot: int, click: int) -> None:
        """Learn from one impression, at a cost that does not grow with their number."""
        item = checks.whole("item", item, 0, len(self._cells) - 1)
        slot = checks.whole("slot", slot, 0, self._cells.shape[1] - 1)
        observe(self._control, self._nodes, self._cells, item, slot, checks.binary("click", click))
        settle(self._control, self._nodes, self._cells)

    def add_counts(self, clicks: Any, impressions: Any) -> None:
        """Add (items, slots) arrays, then `converge`. The one-pass methods need `observe`."""
        if self._control[METHOD] in (FILTER, INCREMENTAL):
            raise InputError("a one-pass method depends on the order of impressions; use observe")
        clicks = checks.finite_matrix("clicks", clicks, np.float64)
        impressions = checks.finite_matrix("impressions", impressions, np.float64)
        if not clicks.shape == impressions.shape == self._cells.shape[:2]:
            raise InputError(f"counts must have the shape {self._cells.shape[:2]}")
        for item, slot in np.argwhere((clicks < 0) | (clicks > impressions)):
            raise InputError(f"item {item}, slot {slot}: clicks must be from 0 to the impressions")
        self._cells[..., CLICKS] += clicks
        self._cells[..., MISSES] += impressions - clicks
        self.converge()

    def converge(self) -> None:
        """Fit afresh from the counts alone. It leaves the one-pass methods as they are."""
        method, nodes, cells = self._control[METHOD], self._nodes, self._cells
        if method in (FILTER, INCREMENTAL):
            return
        _first_guess(nodes, cells)
        if method == VARIATIONAL:
            _mean_field.alternate(nodes, cells, 1e-9)
            return
        _propagate(nodes, cells, bool(self._control[BY_KL]))
        if method == GIBBS:
            nodes[:, CHAIN] = (nodes[:, A] / (nodes[:, A] + nodes[:, B])).clip(max=1 - 1e-16)
            _gibbs.summarize(nodes, cells, self._stream, SUMMARY_SWEEPS)

    def marginals(self) -> tuple[np.ndarray, np.ndarray]:
        """Beta parameters, (items, 2) and (slots, 2). Gibbs sampling's date from `converge`."""
        return self._split(self._nodes[:, : B + 1].copy())

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """One draw of (u, v)."""
        return self._split(draw(self._control, self._nodes, self._cells, self._stream, 1.0))

    def evidence_bound(self) -> float:
        """The mean-field lower bound on the log evidence, at the current marginals."""
        return _mean_field.expect(self._nodes, self._cells.copy())

    def _split(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows[: len(self._cells)], rows[len(self._cells) :]


def checked_examination(examination: Any, slots: int) -> np.ndarray:
    if np.shape(examination) != (slots,):
        raise InputError(f"examination needs one chance for each of {slots} slots")
    return np.array([checks.positive("a slot's chance", one, most=1) for one in examination])


@kernel
def observe(
    control: np.ndarray, nodes: np.ndarray, cells: np.ndarray, item: int, slot: int, click: int
) -> None:
    method = control[METHOD]
    cells[item, slot, CLICKS if click else MISSES] += 1
    if click:
        nodes[item, A] += 1
        nodes[len(cells) + slot, A] += 1
    elif method in (EP, FILTER):
        _propagation.filter_miss(nodes, cells, item, slot, control[BY_KL] == 1)
    elif method in (VARIATIONAL, INCREMENTAL):
        _mean_field.freeze_miss(nodes, cells, item, slot)


@kernel
def settle(control: np.ndarray, nodes: np.ndarray, cells: np.ndarray) -> None:
    """What a method does once a round, after the round's observations."""
    if control[METHOD] == EP:
        control[CURSOR] = _propagation.revisit_some(
            nodes, cells, control[CURSOR], _propagation.REVISITS, control[BY_KL] == 1
        )
    elif control[METHOD] == VARIATIONAL:
        _mean_field.alternate(nodes, cells, _mean_field.TOLERANCE)


@kernel
def draw(
    control: np.ndarray,
    nodes: np.ndarray,
    cells: np.ndarray,
    stream: np.ndarray,
    exploration: float,
) -> np.ndarray:
    """A chance for every node. An item is drawn with chance `exploration`, else set to its mean.

    That keeps the posterior's tails (Jin et al. 2023), where narrower draws would starve an item
    that began badly. Slots are always drawn: a wrong order of slots is slow to correct itself.
    """
    if control[METHOD] == GIBBS:
        for _ in range(SWEEPS_PER_DRAW):
            _gibbs.sweep(nodes, cells, stream)
        return nodes[:, CHAIN].copy()
    chances = np.empty(len(nodes))
    for node in range(len(nodes)):
        if node < len(cells) and exploration < 1 and uniform(stream) > exploration:
            chances[node] = mean_of(nodes, node)
        else:
            chances[node] = beta(stream, nodes[node, A], nodes[node, B])
    return chances


def _first_guess(nodes: np.ndarray, cells: np.ndarray) -> None:
    """Blame the items for every miss, and let each slot keep its share of the best click rate."""
    clicks, misses = cells[..., CLICKS], cells[..., MISSES]
    rates = (clicks.sum(axis=0) + 1) / ((clicks + misses).sum(axis=0) + 2)
    seen = 0.9 * rates / rates.max()
    cells[..., TO_ITEM], cells[..., TO_ITEM + 1] = 0, misses * seen
    cells[..., TO_SLOT], cells[..., TO_SLOT + 1] = 0, np.minimum(clicks * (1 / seen - 1), misses)
    layout.gather(nodes, cells)


@kernel
def _propagate(nodes: np.ndarray, cells: np.ndarray, by_kl: bool) -> None:
    before, size = np.zeros(len(nodes)), cells.shape[0] * cells.shape[1]
    for _ in range(max(100, min(3_000, 20_000_000 // size))):
        _propagation.revisit_some(nodes, cells, -1, size, by_kl)
        moved = 0.0
        for node in range(len(nodes)):
            moved = max(moved, abs(1 - before[node] / mean_of(nodes, node)))
            before[node] = mean_of(nodes, node)
        if moved < 1e-8:
            break
