"""Fit the `TransitionModel` to a history, without forming any items × items matrix."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

from nearwise.core.compiling import in_threads, kernel, part_of_kernel, slices
from nearwise.core.subspace import ROWS, leading_factors
from nearwise.core.vectors import squared_lengths, unit_rows
from nearwise.data.interactions import Interactions
from nearwise.graph.products import times
from nearwise.models.edges import keep_highest
from nearwise.models.regression import gram_operator
from nearwise.models.sequence import scrambled
from nearwise.models.sparse import per_entry, with_values
from nearwise.models.transitions import (
    AFTER,
    BEFORE,
    CHANNELS,
    EMBEDDING_UNIT,
    NEAR,
    NEXT,
    ROOT_UNIT,
    SOURCE,
    TARGET,
    TOGETHER,
    TransitionModel,
)

DAY = 86_400


class TransitionConfig(NamedTuple):
    edges_per_item: int = 128
    most_edges: int = 16_000_000  # past this, rarely chosen items get fewer
    steps: int = 10  # how far apart two moments may be, for an edge between their items
    rows: int = 24  # and how many of the rows in those moments are read
    step_power: float = -0.7  # an edge weighs the steps between its ends to this power
    across_days: float = 0.3  # and this much if they are over a day apart
    basket_rows: int = 100  # of a larger basket, a sample stands for all
    repeats: float = -0.5  # a row weighs its user's rows of that item to this power
    source_power: float = -0.6  # an edge is scaled by its source's rows to this power
    target_power: float = -0.15  # and by its target's
    rank: int = 64
    levelling: float = -0.35  # the spectra are of edges scaled by both degrees to this power
    stage_ridge: float = 0.05
    stage_steps: int = 30  # of conjugate gradients
    trends: tuple[float, float] = (0.1, 0.01)  # half-lives of popularity, as shares of the log


CONFIG = TransitionConfig()


class Timeline(NamedTuple):
    """Rows by user and time. A moment is one user's rows of one time."""

    items: np.ndarray
    weights: np.ndarray
    times: np.ndarray
    users: np.ndarray
    moments: np.ndarray  # each row's, numbered in order
    moment_starts: np.ndarray
    baskets: np.ndarray  # each row's
    basket_starts: np.ndarray  # among `basket_rows`
    basket_rows: np.ndarray


def fit_transitions(
    history: Interactions, strengths: np.ndarray, span: float, rng: np.random.Generator
) -> TransitionModel:
    """`history` is in order, and lasts `span` seconds. `strengths` are its rows in likes."""
    size = len(history.item_ids)
    line, repeats = _timeline(history, strengths)
    counts = np.bincount(line.items, line.weights, size)
    starts, targets, weights = _strongest_edges(line, counts)
    statistics = np.c_[_statistics(line, repeats, size, span), _stages(starts, targets, weights)]
    del line, repeats
    embeddings = _embeddings(starts, targets, weights, rng)
    weights *= np.repeat((counts + 2) ** CONFIG.source_power, np.diff(starts))[:, None]
    weights *= ((counts + 1) ** CONFIG.target_power)[targets][:, None]
    roots = np.ceil(ROOT_UNIT * np.sqrt(weights, out=weights)).clip(max=2**16 - 1).astype("u2")
    return TransitionModel(starts, targets, roots, embeddings, statistics)


def _timeline(history: Interactions, strengths: np.ndarray) -> tuple[Timeline, np.ndarray]:
    """With each item once in a moment. Also, the number of moments in which its user had it."""
    kept = np.flatnonzero(strengths > 0)
    users, items = history.users[kept], history.items[kept]
    seconds = np.nan_to_num(history.times[kept])
    moments = _runs(users, seconds)
    order = np.lexsort(
        (-strengths[kept], (moments.astype(np.int64) << 32) + _shuffled(items, users))
    )
    order = order[np.diff(_runs(moments[order], items[order]), prepend=-1) > 0]
    kept, users, items, seconds, moments = (
        at[order] for at in (kept, users, items, seconds, moments)
    )
    pairs = users * np.int64(len(history.item_ids)) + items
    _, pair_of, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    repeats = counts.astype(np.float32)[pair_of]
    weights = np.sqrt(strengths[kept].clip(max=1), dtype=np.float32) * repeats**CONFIG.repeats
    baskets, rows, sessions = moments, np.arange(len(kept), dtype=np.int32), history.sessions[kept]
    if sessions.max(initial=-1) >= 0:
        keys = np.where(sessions >= 0, (users.astype(np.int64) << 32) + sessions, -1 - moments)
        baskets = np.unique(keys, return_inverse=True)[1].astype(np.int32)
        rows = np.argsort(baskets, kind="stable").astype(np.int32)
    groups = moments, _starts(moments), baskets, _starts(baskets), rows
    return Timeline(items, weights, seconds, users, *groups), repeats


def _shuffled(items: np.ndarray, users: np.ndarray) -> np.ndarray:
    return scrambled(items.astype(np.int64) ^ (scrambled(users.astype(np.int64)) >> 4))


def _runs(*columns: np.ndarray) -> np.ndarray:
    """Numbers that go up by one wherever any column changes."""
    changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.r_[0, changes.cumsum()][: len(columns[0])].astype(np.int32)


def _starts(groups: np.ndarray, size: int = 0) -> np.ndarray:
    return np.r_[0, np.bincount(groups, minlength=size).cumsum()]


def _strongest_edges(line: Timeline, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    size, roots = len(counts), np.sqrt(counts)
    scale = min(CONFIG.most_edges / (roots.sum() or 1), CONFIG.edges_per_item)
    most = np.ceil(scale * roots).clip(max=CONFIG.edges_per_item).astype(np.int64)
    by_item = _starts(line.items, size), np.argsort(line.items, kind="stable").astype(np.int32)
    discount = ((counts + 1) ** (2 * CONFIG.target_power)).astype(np.float32)
    step_weights = (np.arange(1, CONFIG.steps + 1) ** CONFIG.step_power).astype(np.float32)
    reach = step_weights, CONFIG.rows, CONFIG.across_days, CONFIG.basket_rows
    parts = in_threads(
        lambda some: _edges_of(some.start, most[some], line, by_item, discount, reach),
        slices(size, size // 64 + 1),
    )
    kept, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    return np.r_[0, kept.cumsum()], targets, weights


@kernel
def _edges_of(
    first: int, most: np.ndarray, line: Timeline, by_item: Any, discount: np.ndarray, reach: Any
) -> tuple:
    """For the items from `first` on: the number of each one's edges, their targets and weights."""
    (item_starts, rows), size, room = by_item, len(discount), most.sum()
    sums, met = np.zeros((size, CHANNELS), np.float32), np.empty(size + 1, np.uint32)
    scores, kept, is_met = np.empty(size, "f4"), np.empty(size + 1, "u4"), np.zeros(size, np.bool_)
    targets, weights = np.empty(room, np.int32), np.empty((room, CHANNELS), np.float32)
    counts, filled, tally = np.zeros(len(most), np.int64), 0, (sums, met, is_met)
    for item in range(first, first + len(most)):
        found, is_met[item] = 0, True  # so that it never meets itself
        for row in rows[item_starts[item] : item_starts[item + 1]]:
            found = _add_neighbours(line, row, 1, reach, tally, found)
            found = _add_neighbours(line, row, -1, reach, tally, found)
            found = _add_basket(line, row, reach[3], tally, found)
        for at, other in enumerate(met[:found]):
            scores[at] = _total(sums[other]) * discount[other]
        count = keep_highest(met[:found], scores[:found].view(np.int32), most[item - first], kept)
        for at, other in enumerate(kept[:count]):
            scores[at] = _total(sums[other]) * discount[other]
        for at, other in enumerate(kept[:count]):  # so few are sorted soonest by counting
            place = filled
            for rival in range(count):
                place += (scores[rival] > scores[at]) | (
                    (scores[rival] == scores[at]) & (rival < at)
                )
            targets[place] = other
            for channel in range(CHANNELS):
                weights[place, channel] = sums[other, channel]
        filled += count
        counts[item - first], met[found] = count, item
        for other in met[: found + 1]:
            is_met[other] = False
            for channel in range(CHANNELS):
                sums[other, channel] = 0
    return counts, targets[:filled], weights[:filled]


@part_of_kernel
def _total(weights: np.ndarray) -> Any:
    return weights[NEXT] + weights[AFTER] + weights[BEFORE] + weights[TOGETHER]


@part_of_kernel
def _add_neighbours(line: Timeline, row: int, way: int, reach: Any, tally: Any, found: int) -> int:
    """The rows of the user's later moments or, going the other `way`, of their earlier ones."""
    (step_weights, most_rows, across_days, _), (sums, met, is_met) = reach, tally
    starts, moment = line.moment_starts, line.moments[row]
    weight = line.weights[row] / np.sqrt(starts[moment + 1] - starts[moment])
    other = starts[moment + 1] if way > 0 else starts[moment] - 1
    for _ in range(most_rows):
        if not 0 <= other < len(line.items) or line.users[other] != line.users[row]:
            break
        theirs, item = line.moments[other], line.items[other]
        steps = abs(theirs - moment)
        if steps > len(step_weights):
            break
        share = weight * line.weights[other] / np.sqrt(starts[theirs + 1] - starts[theirs])
        if steps == 1 and way > 0:
            sums[item, NEXT] += share
        share *= across_days if abs(line.times[other] - line.times[row]) > DAY else 1
        sums[item, AFTER if way > 0 else BEFORE] += share * step_weights[steps - 1]
        met[found] = item
        found += not is_met[item]
        is_met[item] = True
        other += way
    return found


@part_of_kernel
def _add_basket(line: Timeline, row: int, most_rows: int, tally: Any, found: int) -> int:
    sums, met, is_met = tally
    start, end = line.basket_starts[line.baskets[row]], line.basket_starts[line.baskets[row] + 1]
    size, read = end - start, min(end - start, most_rows)
    weight, at = line.weights[row] * np.sqrt(size) / read, start + row % size
    for _ in range(read):
        other, at = line.basket_rows[at], at + 1 if at + 1 < end else start
        item = met[found] = line.items[other]
        sums[item, TOGETHER] += weight * line.weights[other]
        found += not is_met[item]
        is_met[item] = True
    return found


def _embeddings(starts: Any, targets: Any, weights: Any, rng: np.random.Generator) -> np.ndarray:
    """Spectra reach the pairs of items that no edge joins."""
    size, rank = len(starts) - 1, CONFIG.rank
    embeddings = np.zeros((size, 3, rank), np.int8)

    def levelled(values: np.ndarray) -> sp.csr_array:
        matrix = sp.csr_array((values, targets, starts.astype(np.int32)), (size, size))
        rows, columns = ((matrix.sum(axis=at) + 3) ** CONFIG.levelling for at in (1, 0))
        return with_values(matrix, values * per_entry(matrix, rows) * columns[targets])

    def store(which: int, factors: np.ndarray) -> None:
        factors[np.diff(starts) == 0] = 0
        for rows in slices(size, ROWS):
            unit = np.rint(EMBEDDING_UNIT * unit_rows(factors[rows]))
            embeddings[rows, which, : factors.shape[1]] = unit

    if not len(targets):
        return embeddings
    near = levelled(weights[:, AFTER] + weights[:, BEFORE] + weights[:, TOGETHER])
    near = (near + near.T).tocsr()
    store(NEAR, leading_factors(lambda block: times(near, block), size, rank, rng, steps=4))
    if weights[:, AFTER].any():
        flow = levelled(weights[:, AFTER] + weights[:, TOGETHER] / 2)
        right = leading_factors(gram_operator(flow), size, rank, rng, steps=3)
        values = np.sqrt(squared_lengths(right.T))
        right /= np.sqrt(values)
        store(SOURCE, times(flow, right) / values)
        store(TARGET, right)
    return embeddings


def _stages(starts: Any, targets: Any, weights: np.ndarray) -> np.ndarray:
    """The least-squares order in which each item comes one step after its predecessors.

    This is HodgeRank (Jiang, Lim, Yao and Ye 2011). It tells the way through a series or a funnel,
    also between items that no edge joins.
    """
    size = len(starts) - 1
    after, before = (
        sp.csr_array((weights[:, at].copy(), targets, starts.astype(np.int32)), (size, size))
        for at in (AFTER, BEFORE)
    )
    forward = after + before.T  # either end may have kept the edge
    inflow, outflow = forward.sum(axis=0), forward.sum(axis=1)
    degrees = inflow + outflow + CONFIG.stage_ridge
    laplacian = sp.diags_array(degrees) - forward - forward.T
    scale = sp.diags_array(1 / degrees)
    stages = cg(laplacian, inflow - outflow, M=scale, maxiter=CONFIG.stage_steps)[0]
    return (stages / (stages.std() or 1)).astype(np.float32)


def _statistics(line: Timeline, repeats: np.ndarray, size: int, span: float) -> np.ndarray:
    ages = (line.times.max(initial=0) - line.times) / (span or 1)
    rows, oldest = np.bincount(line.items, minlength=size), np.zeros(size)
    np.maximum.at(oldest, line.items, ages)
    columns = []
    for half_life in np.inf, *CONFIG.trends:
        counts = np.bincount(line.items, line.weights * 0.5 ** (ages / half_life), size) + 0.3
        columns.append(np.log(counts / counts.mean()))
    again = (rows - np.bincount(line.items, 1 / repeats, size)) / (rows + 5)
    return (
        np.stack([*columns, np.log1p(100 * oldest), again], axis=1, dtype="f4")
        * (rows > 0)[:, None]
    )
