"""Speed of the rank-1 inferences and of PageBandit. `nearwise simulate` measures their regret.

python benchmarks/pages.py [page_round] [growth] [catalog]
"""

import numpy as np
from measure import median_seconds, report, run_named, timed
from scipy.special import ndtr

import nearwise
from nearwise import policies
from nearwise.core.streams import new_stream
from nearwise.experiments._loops import play_cells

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


if __name__ == "__main__":
    run_named({work.__name__: work for work in (page_round, growth, catalog)})
