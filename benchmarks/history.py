"""People who bring a history, and builds, beside implicit's ALS.

python benchmarks/history.py [newcomer] [events] [reasons] [build] [build_events]

The likes are synthetic: long-tailed, and mostly from two of 100 genres for each user. As events,
they have times within one year. `build_events` compares with the `src` folder that RELEASE names.
"""

import os
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from measure import in_fresh_process, median_seconds, medians_in_turn, report, run_named
from threadpoolctl import threadpool_limits

from nearwise import Catalog, Recommender
from nearwise.core.compiling import thread_count

ITEMS, USERS, LIKES, GENRES = 40_000, 25_000, 10**6, 100
FACTORS, PEOPLE, TOP = 64, 100, 10


def draw_items(users: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    items = (ITEMS * rng.random(len(users)) ** 3).astype(int)
    genres = np.where(rng.random(len(users)) < 0.6, users, users // GENRES) % GENRES
    return np.where(rng.random(len(users)) < 0.7, items - items % GENRES + genres, items)


@cache
def likes() -> sp.csr_matrix:
    """Exactly LIKES distinct pairs, with every item among them."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 0.8, USERS)
    users = rng.choice(USERS, 2 * LIKES, p=activity / activity.sum())
    items = np.r_[np.arange(ITEMS), draw_items(users[ITEMS:], rng)]
    kept = np.sort(np.unique(users * ITEMS + items, return_index=True)[1])[:LIKES]
    return sp.csr_matrix((np.ones(LIKES, "f4"), (users[kept], items[kept])), (USERS, ITEMS))


def build_ours(matrix: sp.csr_matrix) -> Catalog:
    pairs = matrix.tocoo()
    return Catalog.from_likes({"user": pairs.row, "item": pairs.col}, rank=FACTORS)


def dated(items: np.ndarray) -> dict[str, np.ndarray]:
    return {"item": items, "time": 1.6e9 + np.random.default_rng(0).uniform(0, 3e7, len(items))}


def log() -> dict[str, np.ndarray]:
    pairs = likes().tocoo()
    return {"user": pairs.row} | dated(pairs.col)


def fit_theirs(matrix: sp.csr_matrix) -> AlternatingLeastSquares:
    with threadpool_limits(1, "blas"):  # as implicit asks, since it runs threads of its own
        model = AlternatingLeastSquares(FACTORS, num_threads=thread_count(), random_state=0)
        model.fit(matrix, show_progress=False)
    return model


@cache
def catalog() -> Catalog:
    return build_ours(likes())


def liked_by(user: int, count: int) -> list[int]:
    drawn = draw_items(np.full(20 * count, user), np.random.default_rng(user))
    return [*dict.fromkeys(drawn.tolist())][:count]


def newcomer(are_dated: bool = False) -> None:
    """Each library gets the likes in its own form, made before the clock starts."""
    built, model = Catalog.from_events(log()) if are_dated else catalog(), fit_theirs(likes())

    def ours(everyone: list[dict]) -> None:
        for reactions in everyone:
            person = Recommender(built)
            (person.add_events if are_dated else person.update_many)(reactions)
            person.recommend(TOP)

    def theirs(rows: list[sp.csr_matrix]) -> None:
        for row in rows:
            model.recommend(0, row, N=TOP, recalculate_user=True)

    for count in 50, 1_000:
        lists = [liked_by(user, count) for user in range(0, USERS, USERS // PEOPLE)]
        everyone = [
            dated(np.array(items)) if are_dated else dict.fromkeys(items, 1) for items in lists
        ]
        rows = [
            sp.csr_matrix((np.ones(count, "f4"), sorted(items), [0, count]), (1, ITEMS))
            for items in lists
        ]
        ours(everyone)  # compiles
        with threadpool_limits(1, "blas"):
            seconds = medians_in_turn(partial(ours, everyone), partial(theirs, rows), turns=15)
        taken, rival = (each / len(lists) for each in seconds)
        note = f"{taken / rival:.2f}× implicit's {rival * 1e3:.3g} ms"
        report(f"a new person with {count:,} rows, top {TOP}", taken * 1e3, "ms", note)


def events() -> None:
    newcomer(are_dated=True)


def reasons() -> None:
    """Items are drawn evenly, so that the longer history also holds more distinct ones."""
    built, rng, seconds = catalog(), np.random.default_rng(0), []

    def explain(reactions: list[tuple[int, float]]) -> None:
        person = Recommender(built)
        person.update_many(reactions)
        for item in person.recommend(TOP):
            person.reasons(item, 10)

    for count in 10_000, 100_000:
        items, rewards = rng.integers(ITEMS, size=count), 1.0 * (rng.random(count) < 0.5)
        work = partial(explain, [*zip(items.tolist(), rewards.tolist(), strict=True)])
        work()  # compiles
        seconds.append(median_seconds(work))
        report(f"{count:,} reactions, top {TOP} with 10 reasons each", seconds[-1] * 1e3, "ms")
    report("ten times the reactions", seconds[1] / seconds[0], "×")


def build() -> None:
    catalog()  # compiles every kernel that a build of this size takes
    fit_theirs(likes()[: USERS // 10])
    ours, theirs = medians_in_turn(partial(build_ours, likes()), partial(fit_theirs, likes()))
    note = f"{ours / theirs:.2f}× implicit's {theirs:.3g} s, on {thread_count()} threads"
    report(f"build from {LIKES:,} likes of {ITEMS:,} items", ours, "s", note)


def build_events() -> None:
    with TemporaryDirectory() as folder:
        rows, saved = Path(folder, "log.npz"), Path(folder, "catalog")
        for source in str(Path(__file__).parents[1] / "src"), os.environ["RELEASE"]:
            for size in LIKES // 20, LIKES:  # the first only compiles
                np.savez(rows, **{name: column[:size] for name, column in log().items()})
                seconds, _ = in_fresh_process(
                    f"import sys; sys.path.insert(0, {source!r}); import nearwise, numpy\n"
                    f"nearwise.Catalog.from_events(dict(numpy.load({str(rows)!r})))"
                    f".save({str(saved)!r})"
                )
            note = f"{saved.stat().st_size / 1e6:.0f} MB"
            report(f"build from {LIKES:,} events, {source}", seconds, "s", note)


if __name__ == "__main__":
    run_named({work.__name__: work for work in (newcomer, events, reasons, build, build_events)})
