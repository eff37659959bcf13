"""The linear and spectral policies against literal, dense versions of their pseudocode."""

import networkx as nx
import numpy as np
import pytest
from numpy import log, sqrt

from nearwise.graph import eigenbasis
from nearwise.policies import LinearTS, LinUCB, SpectralEliminator, SpectralTS, SpectralUCB

T, R, C, DELTA, LAMBDA = 100, 0.05, 0.3, 0.01, 0.1
THEORY = {"horizon": T, "noise": R, "norm": C, "risk": DELTA, "regularization": LAMBDA}


def weighted_basis(nodes, count=None, seed=0):
    upper = np.triu(nx.to_numpy_array(nx.barabasi_albert_graph(nodes, 3, seed=seed)))
    weights = upper * np.random.default_rng(seed).random(upper.shape)
    return eigenbasis(weights + weights.T, count, normalized=False)


def dimension(penalties):
    budget = T / log(1 + T / LAMBDA)
    return max(d for d in range(1, len(penalties) + 1) if (d - 1) * penalties[d - 1] <= budget)


def fit(x, penalties, arms, rewards):
    inverse = np.linalg.inv(np.diag(penalties) + x[arms].T @ x[arms])
    return x @ inverse @ x[arms].T @ rewards, sqrt(np.diag(x @ inverse @ x.T)), inverse


def pulls(x, seed=1):
    rng = np.random.default_rng(seed)
    means = x[:, :5] @ rng.normal(size=5)
    return lambda arm: means[arm] + R * rng.normal()


@pytest.fixture(params=["full", "reduced", "linear"])
def problem(request):
    """Penalties, features, and a function that builds the matching kind of policy."""
    values, x = weighted_basis(40, 12 if request.param == "reduced" else None)
    if request.param == "linear":
        x = np.random.default_rng(0).normal(size=(40, 8)) / 3
        return np.full(8, LAMBDA), x, lambda _, linear, **more: linear(x, **THEORY, **more)
    return values + LAMBDA, x, lambda spectral, _, **more: spectral((values, x), **THEORY, **more)


@pytest.mark.parametrize("width", [None, 0.2])
def test_ucb_makes_the_literal_picks(problem, width):
    penalties, x, build = problem
    policy, pull, arms, rewards = build(SpectralUCB, LinUCB, width=width), pulls(x), [], []
    for t in range(1, T + 1):
        c = 2 * R * sqrt(dimension(penalties) * log(1 + t / LAMBDA) + 2 * log(1 / DELTA)) + C
        means, widths, _ = fit(x, penalties, arms, rewards)
        arms.append(int(np.argmax(means + (width or c) * widths)))
        rewards.append(pull(arms[-1]))
        assert policy.select() == arms[-1]
        policy.update(arms[-1], rewards[-1])


def test_thompson_makes_the_literal_picks(problem):
    """A draw fixes no square root of V⁻¹, so check the policy's root, then draw with it."""
    penalties, x, build = problem
    policy, pull, arms, rewards = build(SpectralTS, LinearTS, seed=5), pulls(x), [], []
    v = R * sqrt(6 * dimension(penalties) * log((LAMBDA + T) / (DELTA * LAMBDA))) + C
    rng = np.random.default_rng(5)
    for _ in range(T):
        means, _, inverse = fit(x, penalties, arms, rewards)
        root = policy._posterior.root / sqrt(penalties)[:, None]
        np.testing.assert_allclose(root @ root.T, inverse, atol=1e-10)
        arms.append(int(np.argmax(means + v * x @ root @ rng.standard_normal(len(root)))))
        rewards.append(pull(arms[-1]))
        assert policy.select() == arms[-1]
        policy.update(arms[-1], rewards[-1])


@pytest.mark.parametrize("count", [None, 12])
def test_the_eliminator_makes_the_literal_picks(count):
    values, x = weighted_basis(40, count)
    policy, pull = SpectralEliminator((values, x), smoothing=0.5, **THEORY), pulls(x)
    beta = R * sqrt(2 * log(2 * 40 * (1 + np.log2(T)) / DELTA)) + C
    alive, penalties = np.ones(40, bool), 0.5 * values + LAMBDA
    for phase in range(7):
        arms, rewards = [], []
        for _ in range(2**phase):
            arms.append(int(np.argmax(fit(x, penalties, arms, rewards)[1] * alive)))
            rewards.append(pull(arms[-1]))
            assert policy.select() == arms[-1]
            policy.update(arms[-1], rewards[-1])
        means, widths, _ = fit(x, penalties, arms, rewards)
        alive &= means + beta * widths >= (means - beta * widths)[alive].max()
    assert policy.surviving == np.flatnonzero(alive).tolist()
    assert not alive.all()


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [(SpectralUCB, LinUCB), (SpectralTS, LinearTS)])
def test_it_stays_accurate_after_100_000_updates(problem, kinds):
    penalties, x, build = problem
    policy, rng = build(*kinds), np.random.default_rng(0)
    arms, rewards = rng.zipf(1.5, 100_000) % 40, rng.normal(size=100_000)
    for arm, reward in zip(arms.tolist(), rewards.tolist(), strict=True):
        policy.update(arm, reward)
    means, widths, _ = fit(x, penalties, arms, rewards)
    np.testing.assert_allclose(policy.means, means, atol=1e-9)
    np.testing.assert_allclose(sqrt(policy._variances), widths, rtol=1e-6)


def test_the_eliminator_stays_accurate_after_100_000_updates():
    values, x = weighted_basis(40)
    policy, rng = SpectralEliminator((values, x), **THEORY), np.random.default_rng(0)
    arms, rewards = rng.integers(40, size=100_000), rng.normal(size=100_000)
    for arm, reward in zip(arms.tolist(), rewards.tolist(), strict=True):
        policy.update(arm, reward)
    phase = slice(2**16 - 1, None)
    means = fit(x, values + LAMBDA, arms[phase], rewards[phase])[0]
    np.testing.assert_allclose(policy.means, means, atol=1e-9)


def test_regret_bounds_follow_the_papers():
    basis = weighted_basis(40)
    d, ell = dimension(basis[0] + LAMBDA), log(1 + T / LAMBDA)
    ucb = (8 * R * sqrt(d * ell + 2 * log(1 / DELTA)) + 4 * C + 4) * sqrt(d * T * ell)
    assert SpectralUCB(basis, **THEORY).regret_bound() == pytest.approx(ucb)
    v = R * sqrt(6 * d * log((LAMBDA + T) / (DELTA * LAMBDA))) + C
    g = (
        v * sqrt(4 * log(T * 40))
        + R * sqrt(2 * d * log((LAMBDA + T) * T**2 / (DELTA * LAMBDA)))
        + C
    )
    p = 1 / (4 * np.e * sqrt(np.pi))
    thompson = 11 * g / p * sqrt((4 + 4 * LAMBDA) * d * T * ell / LAMBDA) + 1 / T
    thompson += g / p * (11 / sqrt(LAMBDA) + 2) * sqrt(2 * T * log(2 / DELTA))
    assert SpectralTS(basis, **THEORY).regret_bound() == pytest.approx(thompson)


@pytest.mark.parametrize("kinds", [(SpectralUCB, LinUCB), (SpectralTS, LinearTS)])
def test_spectral_beats_linear_on_a_smooth_function(kinds):
    gaps = []
    for seed in range(8):
        basis = weighted_basis(250, seed=seed)
        means = basis[1][:, :5] @ np.random.default_rng(seed).normal(size=5)
        more = {"horizon": T, "width": 0.3} | ({"seed": seed} if kinds[0] is SpectralTS else {})
        totals = []
        for policy in kinds[0](basis, **more), kinds[1](basis[1], **more):
            pull, total = pulls(basis[1], seed), 0
            for _ in range(T):
                arm = policy.select()
                policy.update(arm, pull(arm))
                total += means[arm]
            totals.append(total)
        gaps.append(totals[0] - totals[1])
    assert np.mean(gaps) > 2 * np.std(gaps, ddof=1) / sqrt(len(gaps))
