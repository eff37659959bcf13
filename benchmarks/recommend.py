"""Picks, eigenvectors, builds and start-up, beside their peers.

python benchmarks/recommend.py [rounds] [peers] [eigenvectors] [memory] [start]
"""

import subprocess
import sys
from functools import cache

import numpy as np
import scipy.sparse as sp
from measure import fashion_mnist, in_fresh_process, median_seconds, report, run_named, timed
from scipy.sparse.linalg import eigsh

import nearwise

ITEMS, RANK, PICKS = 200_000, 32, 40


@cache
def synthetic() -> tuple[np.ndarray, nearwise.Catalog]:
    """Gaussian features: no popularity and no clusters, so no block of items can be skipped."""
    features = np.random.default_rng(0).standard_normal((ITEMS, RANK), dtype=np.float32)
    return features, nearwise.Catalog.from_features(features, rank=RANK)


def rewards_for(features: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng([1, seed])
    taste = features @ rng.normal(size=RANK) / RANK**0.5
    return (taste + rng.normal(size=len(features)) > 1).astype(float)


def our_round(strategy: str = "ucb") -> float:
    """Seconds per round, over whole newcomers: their creation and first picks count."""
    features, catalog = synthetic()

    def newcomer(seed: int) -> float:
        rewards = rewards_for(features, seed)

        def play() -> None:
            person = nearwise.Recommender(catalog, strategy=strategy, seed=seed)
            for _ in range(PICKS):
                (item,) = person.recommend()
                person.update(item, rewards[item])

        return timed(play)[0] / PICKS

    return float(np.median([newcomer(seed) for seed in range(21)]))


def rounds() -> None:
    factors = synthetic()[0]
    one_pass = median_seconds(lambda: (factors @ factors[0]).argmax(), 500)
    report("matrix-vector product and argmax", one_pass * 1e3, "ms")
    for strategy in ("ucb", "thompson"):
        ours = our_round(strategy)
        report(
            f"recommend + update, {strategy}", ours * 1e3, "ms", f"{ours / one_pass:.2f}× a pass"
        )


def peers() -> None:
    features, ours = synthetic()[0], our_round()
    report("nearwise", ours * 1e3, "ms")
    for peer in (contextualbandits_shared, contextualbandits_per_arm, mabwiser, vowpal_wabbit):
        theirs = median_seconds(peer(features, rewards_for(features, 0)), 3)
        report(peer.__doc__, theirs * 1e3, "ms", f"{theirs / ours:,.0f}× ours")


def contextualbandits_shared(features, rewards):
    """contextualbandits, one UCB regression on item features"""
    from contextualbandits.linreg import LinearRegression

    model = LinearRegression(method="sm", use_float=True).fit(features[:2], rewards[:2])

    def play():
        item = [model.predict_ucb(features).argmax()]
        model.partial_fit(features[item], rewards[item])

    return play


def contextualbandits_per_arm(features, rewards):
    """contextualbandits, LinUCB with an arm per item"""
    from contextualbandits.online import LinUCB

    context = np.ones((1, 1))
    model = LinUCB(len(features), njobs=1).fit(context, np.array([0]), rewards[:1])

    def play():
        item = model.predict(context)
        model.partial_fit(context, item, rewards[item])

    return play


def mabwiser(features, rewards):
    """MABWiser, UCB1 with an arm per item"""
    from mabwiser.mab import MAB, LearningPolicy

    model = MAB(list(range(len(features))), LearningPolicy.UCB1())
    model.fit([0], rewards[:1])

    def play():
        item = model.predict()
        model.partial_fit([item], rewards[[item]])

    return play


def vowpal_wabbit(features, rewards):
    """Vowpal Wabbit, --cb_explore_adf on examples parsed once"""
    from vowpalwabbit import Workspace

    model = Workspace("--cb_explore_adf --quiet")
    lines = [
        "|a " + " ".join(f"{j}:{x:.3f}" for j, x in enumerate(row)) for row in features.tolist()
    ]
    examples = model.parse(lines)

    def play():
        chances = model.predict(examples)
        item = int(np.argmax(chances))
        model.learn([f"0:{-rewards[item]}:{chances[item]} {lines[item]}"])

    return play


def eigenvectors() -> None:
    graph = nearwise.graph.neighbor_graph(fashion_mnist()[0], 10)
    scale = sp.diags_array(graph.sum(axis=1, dtype=float) ** -0.5)
    normalized = (scale @ graph @ scale).tocsr()
    nearwise.graph.eigenbasis(graph, 8)  # compiles
    ours = median_seconds(lambda: nearwise.graph.eigenbasis(graph, 128), 3)
    theirs, _ = timed(lambda: eigsh(normalized, 128, which="LA", tol=1e-3))
    tight = np.sort(1 - eigsh(normalized, 128, which="LA", tol=1e-8, return_eigenvectors=False))
    values = nearwise.graph.eigenbasis(graph, 128)[0]
    error = np.abs(values / tight - 1)[tight > 1e-9].max()
    report("eigsh(tol=1e-3)", theirs, "s")
    report(
        "eigenbasis", ours, "s", f"{theirs / ours:.1f}× faster; worst eigenvalue {error:.2%} off"
    )


def memory() -> None:
    seconds, peak = in_fresh_process(
        "import nearwise, numpy\n"
        "features = numpy.random.default_rng(0).standard_normal((200_000, 64), dtype='f4')\n"
        "nearwise.Catalog.from_features(features)"
    )
    report("build from 200,000 × 64 features, peak memory", peak, "GB", f"in {seconds:.0f} s")


def start() -> None:
    def seconds(*arguments: str) -> float:
        return median_seconds(lambda: subprocess.check_output([sys.executable, *arguments]), 21)

    ours, theirs = seconds("-m", "nearwise", "--help"), seconds("-c", "import numpy, scipy.sparse")
    report("import numpy, scipy.sparse", theirs * 1e3, "ms")
    report("nearwise --help", ours * 1e3, "ms", f"{ours / theirs:.2f}× that")


if __name__ == "__main__":
    run_named({work.__name__: work for work in (rounds, peers, eigenvectors, memory, start)})
