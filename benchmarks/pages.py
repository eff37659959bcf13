"""Speed of the rank-1 inferences and of PageBandit. `nearwise simulate` measures their regret.

python benchmarks/pages.py [page_round] [growth] [catalog] [context_round] [context_clicks] [person]
    [variant_round] [variant_conversions] [delays] [value_lift]
"""

import json
import time
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from measure import median_seconds, report, run_named, timed
from scipy.special import expit, logit, ndtr

import nearwise
from nearwise import policies
from nearwise.core.streams import new_stream
from nearwise.experiments.simulation.loops import play_cells

U = np.array([0.99, 0.95, 0.9, 0.85, 0.8, 0.75, 0.75, 0.75, 0.75, 0.75])
V = np.array([1, 0.75, 0.6, 0.3, 0.1])


def seconds_per_page(bandit: nearwise.PageBandit, attraction: np.ndarray, rounds: int) -> float:
    draws = (np.random.default_rng(0).random((rounds, 5)) / V).tolist()
    chances = attraction.tolist()

    def serve() -> None:
        for draw in draws:
            page = bandit.recommend()
            bandit.update(
                page, [luck < chances[item] for item, luck in zip(page, draw, strict=True)]
            )

    return timed(serve)[0] / rounds


def page_round() -> None:
    from vowpalwabbit import Workspace

    model, rng = Workspace("--ccb_explore_adf --quiet"), np.random.default_rng(0)
    actions = ["ccb shared |s page"] + [f"ccb action |a item{item}" for item in range(10)]

    def their_round() -> None:
        chosen = [slot[0] for slot in model.predict(actions + ["ccb slot |"] * 5)]
        costs = -1 * (rng.random(5) < U[[item for item, _ in chosen]] * V)
        labels = [
            f"ccb slot {item}:{cost}:{chance} |"
            for (item, chance), cost in zip(chosen, costs, strict=True)
        ]
        model.learn(actions + labels)

    bandit = nearwise.PageBandit(range(10), 5, seed=0)
    ours = np.median([seconds_per_page(bandit, U, 2_000) for _ in range(7)])
    theirs = median_seconds(their_round, 2_000)
    report("Vowpal Wabbit --ccb_explore_adf", theirs * 1e6, "µs")
    report("PageBandit", ours * 1e6, "µs", f"{theirs / ours:.1f}× faster")


def growth() -> None:
    chances, rng = np.outer(*[np.r_[0.75, [0.25] * 7]] * 2), np.random.default_rng(0)

    def seconds_per_round(policy: policies.Policy, repeats: int) -> float:
        def play() -> None:
            cell = policy.select()
            policy.update(cell, int(rng.random() < chances[cell]))

        return median_seconds(play, repeats)

    def ep_after(rounds: int) -> policies.RankOneTS:
        policy = policies.RankOneTS(8, 8, seed=0)
        play_cells(policy._state, chances, new_stream(1), np.array([rounds]))
        return policy

    # idTSvi takes over EP's 10,000 rounds: playing them itself would take far too long.
    printed, ep = (
        policies.IdTSvi(policies.Diagram.rank_one(8, 8), grouped=False, restart=True),
        ep_after(10_000),
    )
    for (row, column, missed), count in np.ndenumerate(ep._state.posterior.cells[..., :2]):
        printed._rounds[8 * row + column, 1 - missed] = int(count)
    theirs, ours = seconds_per_round(printed, 5), seconds_per_round(ep, 500)
    report("idTSvi as printed, t = 10,000", theirs * 1e6, "µs")
    report("EP, t = 10,000", ours * 1e6, "µs", f"{theirs / ours:,.0f}× faster")
    pair = ep_after(10**3), ep_after(10**6)
    early, late = np.median(
        [[seconds_per_round(one, 50) for one in pair] for _ in range(9)], axis=0
    )
    report("EP, t = 10⁶", late * 1e6, "µs", f"{late / early:.2f}× its time at t = 10³")


def catalog() -> None:
    features = np.random.default_rng(0).standard_normal((100_000, 64), dtype=np.float32)
    attraction = ndtr(-1.6 + 0.5 * features[:, :16].sum(axis=1) / 4)
    bandit = nearwise.PageBandit(nearwise.Catalog.from_features(features), 5, seed=0)
    seconds_per_page(bandit, attraction, 10_000)
    ours = seconds_per_page(bandit, attraction, 1_000)
    one_pass = median_seconds(lambda: (features @ features[0]).argmax(), 500)
    report("one pass over 100,000 × 64 factors", one_pass * 1e3, "ms")
    report("a page round after 10,000 pages", ours * 1e3, "ms", f"{ours / one_pass:.2f}× a pass")


Round = Callable[[dict[str, Any], Callable[[list[int]], np.ndarray]], None]
THREE_SLOTS = np.array([0.6, 0.3, 1])
THEIR_SETTINGS = (
    "--epsilon 0.05",
    "--epsilon 0.05 -l 0.05",
    "--epsilon 0.1 -l 0.005",
    "--squarecb -l 0.05",
)


def our_round(items: int, seed: int = 0) -> Round:
    bandit = nearwise.PageBandit(range(items), 3, seed=seed)

    def play(context: dict[str, Any], clicks_on: Callable[[list[int]], np.ndarray]) -> None:
        page = bandit.recommend(context=context)
        bandit.update(page, clicks_on(page), context=context)

    return play


def rival_round(items: int, settings: str, seed: int = 0) -> Round:
    """Vowpal Wabbit fills its slots in order, so it is given them most examined first."""
    from vowpalwabbit import Workspace

    model = Workspace(f"--ccb_explore_adf -q sa --quiet --random_seed {seed} {settings}")
    actions = [f"ccb action |a item{item}" for item in range(items)]
    order = np.argsort(-THREE_SLOTS).tolist()
    turns = np.argsort(order).tolist()

    def play(context: dict[str, Any], clicks_on: Callable[[list[int]], np.ndarray]) -> None:
        fields = [
            f"{name}={value.replace(' ', '_')}" if isinstance(value, str) else f"{name}:{value}"
            for name, value in context.items()
        ]
        lines = ["ccb shared |s " + " ".join(fields), *actions]
        chosen = [slot[0] for slot in model.predict(lines + ["ccb slot |"] * 3)]
        clicks = clicks_on([chosen[turn][0] for turn in turns])
        labels = [
            f"ccb slot {item}:{-int(clicks[slot])}:{chance} |"
            for (item, chance), slot in zip(chosen, order, strict=True)
        ]
        model.learn(lines + labels)

    return play


def context_round() -> None:
    rng = np.random.default_rng(0)
    contexts = [
        {f"word{at}": f"value{rng.integers(5)}" for at in range(4)}
        | {f"number{at}": round(rng.normal(), 3) for at in range(4)}
        for _ in range(500)
    ]
    clicks = cycle((rng.random((499, 3)) < 0.1).tolist())

    def seconds(play: Round) -> float:
        return timed(lambda: [play(one, lambda page: next(clicks)) for one in contexts])[0] / 500

    pair = our_round(20), rival_round(20, THEIR_SETTINGS[0])
    ours, theirs = np.median([[*map(seconds, pair)] for _ in range(7)], axis=0)
    report("Vowpal Wabbit --ccb_explore_adf -q sa, 8 fields", theirs * 1e6, "µs")
    report("PageBandit with context", ours * 1e6, "µs", f"{theirs / ours:.1f}× faster")


def clicks_won(play: Round, contexts: list[Any], attraction: np.ndarray, seed: int = 0) -> float:
    """Expected clicks over 6,000 visits. Each context has a row of `attraction`."""
    rng, won = np.random.default_rng([1, seed]), []
    for row in rng.integers(len(contexts), size=6_000):

        def clicks_on(page: list[int], row: int = row) -> np.ndarray:
            chances = attraction[row, page] * THREE_SLOTS
            won.append(chances.sum())
            return rng.random(3) < chances

        play(contexts[row], clicks_on)
    return sum(won)


def context_clicks() -> None:
    rng = np.random.default_rng(0)
    words, numbers = rng.integers(5, size=5_000), rng.normal(size=5_000)
    contexts = [
        {"word": f"value{word}", "number": number, "noise": rng.normal()}
        for word, number in zip(words, numbers.tolist(), strict=True)
    ]
    effects = rng.normal(size=(5, 20))[words] + np.outer(numbers, rng.normal(size=20))
    levels = rng.normal(-1.6, 0.25, 20)
    for name, strength in {"strong": 0.5, "weak": 0.12, "useless": 0}.items():
        environment = contexts, ndtr(levels + strength * effects)
        ours = clicks_won(our_round(20), *environment)
        theirs = max(clicks_won(rival_round(20, one), *environment) for one in THEIR_SETTINGS)
        report(f"clicks, {name} context", ours, "", f"{ours / theirs:.2f}× Vowpal Wabbit's best")


def person() -> None:
    rng = np.random.default_rng(0)
    items = nearwise.Catalog.from_features(rng.standard_normal((100_000, 64), dtype=np.float32))
    bandit, clicks = nearwise.PageBandit(items, 5, seed=0), (rng.random((10, 5)) < 0.2).tolist()

    def on_pages() -> None:
        visitor = nearwise.Recommender(items, seed=0)
        for clicked in clicks:
            bandit.update(bandit.recommend(person=visitor), clicked, person=visitor)

    def alone() -> None:
        visitor = nearwise.Recommender(items, seed=0)
        for clicked in clicks:
            for item, click in zip(visitor.recommend(5), clicked, strict=True):
                visitor.update(item, float(click))

    ours, base = np.median([[timed(on_pages)[0], timed(alone)[0]] for _ in range(21)], axis=0) / 10
    report("recommend(5) and five updates, 100,000 items", base * 1e3, "ms")
    report("a person's page round", ours * 1e3, "ms", f"{ours / base:.2f}× their time")


SIZES = 4, 4, 3
VariantRound = Callable[[Callable[[tuple[int, ...]], int]], None]


def our_variants(seed: int = 0) -> VariantRound:
    test = nearwise.VariantBandit({str(at): range(n) for at, n in enumerate(SIZES)}, seed=seed)

    def play(outcome_of: Callable[[tuple[int, ...]], int]) -> None:
        variant = test.recommend()
        test.update(variant, outcome_of(tuple(variant.values())))

    return play


def rival_variants(settings: str, seed: int = 0) -> VariantRound:
    from vowpalwabbit import Workspace

    model = Workspace(f"--slates --quiet --random_seed {seed} {settings}")
    actions = [
        f"slates action {at} |a p{at}c{one}" for at, n in enumerate(SIZES) for one in range(n)
    ]

    def play(outcome_of: Callable[[tuple[int, ...]], int]) -> None:
        slots = ["slates slot |"] * len(SIZES)
        chosen = [slot[0] for slot in model.predict(["slates shared |", *actions, *slots])]
        cost = -outcome_of(tuple(choice for choice, _ in chosen))
        slots = [f"slates slot {choice}:{chance} |" for choice, chance in chosen]
        model.learn([f"slates shared {cost} |", *actions, *slots])

    return play


def conversions_won(play: VariantRound, seed: int, visits: int) -> float:
    rng, won = np.random.default_rng(seed), []
    odds = sum(rng.normal(0, 0.25, n)[own] for n, own in zip(SIZES, np.indices(SIZES), strict=True))
    rates, luck = expit(logit(0.03) + odds), iter(rng.random(visits).tolist())

    def outcome_of(variant: tuple[int, ...]) -> int:
        won.append(rates.item(variant))
        return int(next(luck) < won[-1])

    for _ in range(visits):
        play(outcome_of)
    return sum(won)


def variant_round() -> None:
    """In processor time, over a test's first 20,000 visits."""
    conversions_won(our_variants(), 0, 100)
    seconds = []
    for play, visits in (our_variants(), 20_000), (rival_variants("--epsilon 0.1"), 4_000):
        began = time.process_time()
        conversions_won(play, 0, visits)
        seconds.append((time.process_time() - began) / visits)
    report("Vowpal Wabbit --slates", seconds[1] * 1e6, "µs")
    report("VariantBandit", seconds[0] * 1e6, "µs", f"{seconds[1] / seconds[0]:.1f}× faster")


def variant_conversions() -> None:
    def won(make: Callable[[int], VariantRound]) -> float:
        return sum(conversions_won(make(seed), seed, 10_000) for seed in range(4))

    ours = won(our_variants)
    theirs = max(won(partial(rival_variants, one)) for one in THEIR_SETTINGS[:3])
    report("conversions", ours, "", f"{ours / theirs:.2f}× Vowpal Wabbit's best")


def regret_with_delays(mean: float, seed: int) -> float:
    """The service's learner on six variants. A visit comes each second, and a fit each 200."""
    from nearwise.pages.delays import recency, with_delays
    from nearwise.service.pages import variants
    from nearwise.service.pages.storage import cell_store, page_store

    cell = namedtuple("cell", "item slot clicks impressions recency recency_at")
    rng, rates = np.random.default_rng(seed), np.linspace(0.03, 0.06, 6)
    luck, lateness = rng.random(20_000), rng.exponential(mean, 20_000)
    keys = [json.dumps({"part": choice}) for choice in range(6)]
    page = page_store.Page._make([None] * len(page_store.Page._fields))
    page = page._replace(definition={"parts": {"part": [*range(6)]}, "wait": 300})
    shown, pending, fresh = np.zeros(0, int), np.zeros((6, 1)), recency(np.arange(200.0, 0, -1))
    for now in range(0, 20_000, 200):
        has_come = (luck[:now] < rates[shown]) & (np.arange(now) + lateness[:now] <= now)
        visits, wins = np.bincount(shown, minlength=6), np.bincount(shown, has_come, 6)
        stored = (pending / visits.clip(1)[:, None]).astype(cell_store.RECENCY)
        cells = [
            cell(json.dumps(keys[at]), 0, wins[at], visits[at], stored[at].tobytes(), 0)
            for at in np.flatnonzero(visits)
        ]
        if has_come.any():
            page = page._replace(delays={"clicks": with_delays(None, lateness[:now][has_come])})
        fitted = variants.FittedVariants(page_store.Learned(page, cells, (), None, 0), None)
        batch = [keys.index(fitted.draw(None)[0]) for _ in range(200)]
        shown, pending = np.r_[shown, batch], pending * fresh[0] + np.eye(6)[batch].T @ fresh
    return float(np.sum(rates.max() - rates[shown]))


def delays() -> None:
    late, prompt = ([regret_with_delays(mean, seed) for seed in range(20)] for mean in (4_000, 0))
    note = f"{np.mean(late) / np.mean(prompt):.2f}× the {np.mean(prompt):.0f} with none"
    report("regret with delays of 4,000 visits", np.mean(late), "", note)


def value_lift() -> None:
    """The share of trials whose interval holds the true lift at each of 20 looks."""
    from nearwise.pages.lift import lift, value_totals

    rng = np.random.default_rng(0)
    for buying, sizes in (0.03, (900, 100)), (1, (270, 30)), (0.1, (500, 500)):
        held = 0
        for _ in range(300):
            sums = []
            for size, gain in zip(sizes, (1.2, 1), strict=True):
                values = (
                    gain * rng.lognormal(3, 1.5, (20, size)) * (rng.random((20, size)) < buying)
                )
                sums.append(np.cumsum([[size, row.sum(), row @ row] for row in values], axis=0))
            looks = (lift(value_totals(*a), value_totals(*b)) for a, b in zip(*sums, strict=True))
            held += all(one.low < 0.2 < (np.inf if one.high is None else one.high) for one in looks)
        report(f"coverage, {buying:.0%} buy, groups grow by {sizes}", held / 3, "%")


if __name__ == "__main__":
    works = page_round, growth, catalog, context_round, context_clicks, person
    works += variant_round, variant_conversions, delays, value_lift
    run_named({work.__name__: work for work in works})
