import numpy as np
import pytest
import scipy.sparse as sp

from nearwise.models import ease
from nearwise.models.implicit import EASE_SCALE
from nearwise.ranking.linear import FOR_LIKES, LOG_ODDS
from nearwise.training import linear


@pytest.mark.parametrize("most", [6, 100])
def test_edges_solve_each_items_ridge_regression_on_its_neighbours(monkeypatch, most):
    monkeypatch.setattr(ease, "CONFIG", config := ease.EaseConfig(edges_per_item=most, steps=25))
    rng = np.random.default_rng(0)
    likes = ((rng.random((200, 25)) < 0.3) * rng.uniform(0.2, 1, (200, 25))).astype("f4")
    found = ease.fit_ease(sp.csr_array(likes), likes.mean(0), rng).matrix().toarray()

    users = likes.sum(1).clip(1) ** -config.heavy_users
    gram = likes.T * users * likes.sum() / (users @ likes.sum(1)) @ likes
    fans = np.diag(gram)
    closeness = (gram - np.diag(fans)) * fans**-config.popular_targets
    assert np.array_equal(found != 0, closeness >= np.sort(closeness)[:, [-min(most, 24)]])
    for target, column in enumerate(found.T):
        near = np.flatnonzero(column)
        system = gram[np.ix_(near, near)] + np.diag(config.ridge + config.dropout * fans[near])
        scale = EASE_SCALE / np.sqrt(likes[:, target].mean())
        expected = scale * np.linalg.solve(system, gram[near, target])
        np.testing.assert_allclose(column[near], expected, atol=1e-4)


def test_the_weights_of_signals_are_recovered():
    rng, truth = np.random.default_rng(0), np.array([0.1, 0.3, 0.05, 0.2, 0, 0])
    played = []
    for signals in rng.normal(size=(3_000, 20, 6)):
        chosen = np.argmax(LOG_ODDS * signals @ truth + rng.gumbel(size=20))
        played.append(linear.QueryGroup(3, signals, np.eye(20)[chosen]))
    found = linear.fit_weights(played, FOR_LIKES.volunteered)
    np.testing.assert_allclose(found[2], truth, atol=0.03)  # five standard errors
