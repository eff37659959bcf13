import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.sparse import csgraph

from nearwise import InputError
from nearwise.graph import effective_dimension, laplacian, smoothness


def random_weights(seed, size=12):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((size, size)) * (rng.random((size, size)) < 0.15), 1)
    return upper + upper.T


@given(st.integers(0, 999), st.booleans())
def test_laplacians_equal_scipys(seed, normalized):
    weights = random_weights(seed)
    ours = laplacian(weights, normalized=normalized).toarray()
    np.testing.assert_allclose(ours, csgraph.laplacian(weights, normed=normalized), atol=1e-12)


@given(st.integers(0, 999))
def test_smoothness_sums_squared_differences_over_edges(seed):
    weights, values = random_weights(seed), np.random.default_rng(seed).normal(size=12)
    expected = (weights * np.subtract.outer(values, values) ** 2).sum() / 2
    assert smoothness(weights, values) == pytest.approx(expected)


def test_repeats_add_loops_vanish_and_the_stronger_direction_counts():
    edges = sp.coo_array(([1, 2, 1, 9, 5], ([0, 0, 1, 2, 2], [1, 1, 0, 2, 1])), shape=(4, 4))
    expected = [[3, -3, 0, 0], [-3, 8, -5, 0], [0, -5, 5, 0], [0, 0, 0, 0]]
    np.testing.assert_array_equal(laplacian(edges).toarray(), expected)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_bad_weight_is_named(weight):
    with pytest.raises(InputError, match="from 0 to 1"):
        laplacian([[0, weight], [1, 0]])


def test_an_adjacency_must_be_square():
    with pytest.raises(InputError, match="square"):
        laplacian(np.ones((2, 3)))


@given(st.integers(0, 999), st.integers(1, 500), st.sampled_from([0.01, 1.0]))
def test_effective_dimensions_follow_their_definitions(seed, horizon, penalty):
    values = np.r_[0, 0, np.sort(np.random.default_rng(seed).uniform(0.1, 30, 60))]
    spectrum, budget = values + penalty, horizon / np.log(1 + horizon / penalty)
    largest = max(d for d in range(1, 63) if (d - 1) * spectrum[d - 1] <= budget)
    assert effective_dimension(values, horizon, regularization=penalty) == largest

    level = brentq(lambda h: np.maximum(h - spectrum, 0).sum() - horizon, 0, 1e4)
    gain = np.log(1 + np.maximum(level - spectrum, 0) / spectrum).sum()
    expected = np.ceil(gain / np.log(1 + horizon / (2 * penalty)) - 1e-7)
    found = effective_dimension(values, horizon, regularization=penalty, form="water-filling")
    assert found == expected


def test_a_truncated_spectrum_is_called_a_lower_bound():
    with pytest.warns(UserWarning, match="lower bound"):
        assert effective_dimension([0, 0.1, 0.2], 1_000, nodes=50) == 3
