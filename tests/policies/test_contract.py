"""What holds for every policy."""

import networkx as nx
import numpy as np
import pytest

from nearwise import InputError, policies
from nearwise.graph import eigenbasis

ROUNDS = 4_000
BASIS = eigenbasis(nx.to_scipy_sparse_array(nx.path_graph(6)), normalized=False)
CHANCES = np.outer([0.2, 1], [0.1, 0.3, 0.9])  # arms are its cells, or their flat positions
DIAGRAM = policies.Diagram.rank_one(2, 3)
LINEAR = {"horizon": ROUNDS, "width": 1.0}

MAKERS = {
    "SpectralUCB": lambda seed: policies.SpectralUCB(BASIS, **LINEAR),
    "SpectralTS": lambda seed: policies.SpectralTS(BASIS, **LINEAR, seed=seed),
    "SpectralEliminator": lambda seed: policies.SpectralEliminator(BASIS, **LINEAR),
    "LinUCB": lambda seed: policies.LinUCB(np.eye(6), **LINEAR),
    "LinearTS": lambda seed: policies.LinearTS(np.eye(6), **LINEAR, seed=seed),
    "Exp3": lambda seed: policies.Exp3(6, seed=seed),
    "Exp3IX": lambda seed: policies.Exp3IX(np.zeros((6, 6)), seed=seed),
    "UCB1": lambda seed: policies.UCB1(6),
    "UCBN": lambda seed: policies.UCBN(6),
    "UTS": lambda seed: policies.UTS(2, 3, seed=seed),
    "Rank1Elim": lambda seed: policies.Rank1Elim(2, 3, horizon=20, seed=seed),
    "CellTS": lambda seed: policies.CellTS(2, 3, seed=seed),
    "CellKLUCB": lambda seed: policies.CellKLUCB(2, 3),
    "IdTSvi": lambda seed: policies.IdTSvi(DIAGRAM, seed=seed),
    "IdTSinc": lambda seed: policies.IdTSinc(DIAGRAM, seed=seed),
} | {
    f"RankOneTS {method}": lambda seed, method=method: policies.RankOneTS(
        2, 3, method=method, seed=seed
    )
    for method in ("ep", "filter", "variational", "incremental", "gibbs")
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def play(policy, rounds):
    rng, arms = np.random.default_rng(1), []
    for _ in range(rounds):
        arm = policy.select()
        arms.append(arm if type(arm) is int else 3 * arm[0] + arm[1])
        policy.update(arm, int(rng.random() < CHANCES.flat[arms[-1]]))
    return arms


def test_the_suite_covers_every_policy():
    exported = {getattr(policies, name) for name in policies.__all__}
    expected = {kind for kind in exported if hasattr(kind, "select")} - {policies.Policy}
    assert {type(make(0)) for make in MAKERS.values()} == expected


def test_arms_are_plain_integers_in_range(make):
    assert isinstance(make(0), policies.Policy)
    assert all(type(arm) is int and 0 <= arm < 6 for arm in play(make(0), 50))


def test_the_seed_decides_and_global_random_state_is_untouched(make):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert play(make(3), 100) == play(make(3), 100)
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_it_ends_up_on_the_best_arm(make):
    assert np.mean(np.array(play(make(0), ROUNDS)[-200:]) == 5) > 0.7


@pytest.mark.parametrize(
    ("arm", "reward"), [(6, 1), ((0, -1), 1), (0.5, 1), (None, np.nan), (None, "1")]
)
def test_a_bad_update_changes_nothing(make, arm, reward):
    policy = make(0)
    with pytest.raises(InputError):
        policy.update(make(0).select() if arm is None else arm, reward)
    assert play(policy, 30) == play(make(0), 30)
