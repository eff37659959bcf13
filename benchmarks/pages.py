"""Regret and speed of the rank-1 inferences and of PageBandit.

python benchmarks/pages.py [inferences] [cells] [page_round] [growth] [catalog]
"""

import numpy as np
from measure import median_seconds, report, run_named, timed
from scipy.special import ndtr

import nearwise
from nearwise import policies
from nearwise._compiled import in_threads
from nearwise.experiments._loops import play_cells, play_pages
from nearwise.inference import RankOnePosterior
from nearwise.inference._random import new_stream

U = np.array([0.99, 0.95, 0.9, 0.85, 0.8, 0.75, 0.75, 0.75, 0.75, 0.75])
V = np.array([1, 0.75, 0.6, 0.3, 0.1])


def inferences(rounds: int = 20_000, runs: int = 200) -> None:
    def regret(seed: int, rounds: int, **options) -> float:
        at, rng = RankOnePosterior(10, 5, seed=seed, **options), np.random.default_rng(seed)
        state, world = (at._control, at._nodes, at._cells, at._stream), new_stream(runs + seed)
        return play_pages(
            state, 1.0, rng.permutation(U), rng.permutation(V), world, np.array([rounds])
        )[0]

    regret(0, 1)
    methods = [{"method": name} for name in ("ep", "filter", "variational", "incremental", "gibbs")]
    for options in [*methods, {"projection": "kl"}]:
        results = in_threads(
            lambda seed, given=options: timed(lambda: regret(seed, rounds, **given)), range(runs)
        )
        seconds, regrets = np.array(results).T
        tail = (
            f"± {regrets.std() / runs**0.5:.0f}; 95th percentile {np.quantile(regrets, 0.95):.0f}"
        )
        report(
            f"{options}: mean regret",
            regrets.mean(),
            "",
            f"{tail}; {seconds.mean() / rounds * 1e6:.1f} µs a round",
        )


def cells(rounds: int = 300_000, runs: int = 40) -> None:
    def regret(kind: type, seed: int) -> float:
        rng, chances = np.random.default_rng(seed), np.r_[0.75, [0.25] * 15]
        means = np.outer(rng.permutation(chances), rng.permutation(chances))
        return play_cells(
            kind(16, 16, seed=seed)._state, means, new_stream(runs + seed), np.array([rounds])
        )[0]

    ep, uts = (
        np.mean(in_threads(lambda seed, kind=kind: regret(kind, seed), range(runs)))
        for kind in (policies.RankOneTS, policies.UTS)
    )
    report("16 × 16, UTS", uts)
    report("16 × 16, EP", ep, "", f"{ep / uts:.2f}× UTS")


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
    for (row, column, missed), count in np.ndenumerate(ep._state[2][..., :2]):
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


if __name__ == "__main__":
    run_named({work.__name__: work for work in (inferences, cells, page_round, growth, catalog)})
