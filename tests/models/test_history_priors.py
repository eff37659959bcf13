"""The steps that priors from history are made of, against dense formulas."""

import numpy as np
import pytest
import scipy.sparse as sp

from nearwise.data.interaction_tables import read_interactions
from nearwise.evaluation.splits import all_but, held_out_users
from nearwise.models.like_factors import CONFIG, fit_like_prior
from nearwise.models.rating_factors import _taste_root
from nearwise.models.regression import ridge_by_row
from nearwise.training.matrices import reward_matrix


@pytest.mark.parametrize("rank", [2, 40])
def test_like_factors_are_the_leading_part_of_the_weighted_covariance(likes, rank):
    matrix = reward_matrix(read_interactions(likes, "likes"))
    dense = matrix.toarray()
    weights = dense.sum(axis=1) ** -0.5
    covariance = np.cov(dense.T, aweights=weights, bias=True)
    values, vectors = np.linalg.eigh(covariance - CONFIG.own_share * np.diag(np.diag(covariance)))
    expected = vectors[:, -rank:] * values[-rank:].clip(0) @ vectors[:, -rank:].T
    expected *= dense.sum(axis=1).mean() / np.average(dense.sum(axis=1), weights=weights)
    factors = fit_like_prior(matrix, None, rank, np.random.default_rng(0)).factors
    np.testing.assert_allclose(factors @ factors.T, expected, atol=1e-3)


def test_ridge_by_row_solves_each_rows_normal_equations():
    rng = np.random.default_rng(0)
    matrix = sp.random_array((30, 50), density=0.1, format="csr", dtype=np.float32, rng=rng)
    design = rng.standard_normal((50, 6), dtype=np.float32)
    for row, slopes in zip(matrix.toarray(), ridge_by_row(matrix, design, 2.0), strict=True):
        x = design[row > 0]
        expected = np.linalg.solve(x.T @ x + 2 * np.eye(6), x.T @ row[row > 0])
        np.testing.assert_allclose(slopes, expected, atol=2e-3)


def test_the_covariance_of_tastes_is_recovered():
    rng, truth = np.random.default_rng(0), np.array([[1.0, 0.6], [0.6, 0.5]])
    design = rng.normal(size=(40, 2))
    ratings = rng.multivariate_normal([0, 0], truth, 2_000) @ design.T + rng.normal(
        size=(2_000, 40)
    )
    root = _taste_root(sp.csr_array(ratings), design, np.ones(2), 1.0, rng)
    np.testing.assert_allclose(root @ root.T, truth, atol=3 * (2 / 2_000) ** 0.5)


@pytest.mark.parametrize("users", [2, 7, 100, 500])
def test_held_out_users_are_never_in_the_rest(users):
    history, seen = sp.eye_array(users, format="csr"), []
    for group in held_out_users(np.diff(history.indptr), 1, 20, np.random.default_rng(0)):
        rest, held_out = history[all_but(group, users)], history[group]
        assert sorted([*rest.indices, *held_out.indices]) == list(range(users))
        assert held_out.shape[0] <= max(1, -(-users // 5))
        seen.extend(held_out.indices)
    assert len(set(seen)) == len(seen) == min(users, 20)
