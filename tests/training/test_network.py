import numpy as np
from scipy.special import expit, logsumexp

from nearwise.ranking.network import HIDDEN, Network
from nearwise.training import network, ranker
from nearwise.training.network import FEATURE_UNIT, Groups, layers_of


def literal(features, values):
    weights, biases, output, skip = layers_of(values)
    return np.maximum(features @ weights + biases, 0) @ output + features @ skip


def test_log_odds_are_the_dense_formula_on_clipped_features():
    rng = np.random.default_rng(0)
    values, rows = (
        rng.normal(size=7 * HIDDEN + 5).astype("f4"),
        rng.normal(size=(9, 5)).astype("f4"),
    )
    scaling = np.tile(np.float32([[-1], [1], [0.2], [3]]), 5)
    found = Network(scaling, *layers_of(values)).log_odds(rows)
    np.testing.assert_allclose(found, literal((rows.clip(-1, 1) - 0.2) * 3, values), rtol=1e-4)


def test_slopes_are_those_of_the_loss():
    rng, anchor = np.random.default_rng(0), 0.05
    rows, values = rng.integers(-3, 4, (8, 3), "i2"), 0.1 * rng.normal(size=5 * HIDDEN + 3)
    gains, is_had = np.float32([0, 0.5, 0, 0, 0.25, 0, 0, 0]), np.arange(8) < 2

    def loss(at):
        scores, total = literal(rows, at), 0
        for some in np.s_[:], ~is_had:
            total -= (
                gains[some] @ (scores[some] - logsumexp(scores[some])) / gains[some].sum() ** 0.5
            )
        return total + anchor * logsumexp(scores) ** 2

    slope, scaling = np.zeros(len(values), "f4"), np.tile(np.float32([[0], [0], [0], [1]]), 3)
    layers = layers_of(values.astype("f4")), layers_of(slope)
    network.add_slopes(
        (rows, gains, is_had, np.array([0, 8])), np.array([0]), scaling, *layers, anchor
    )
    steps = 1e-6 * np.eye(len(values))
    expected = [(loss(values + step) - loss(values - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(slope, expected, atol=1e-4)


def test_it_learns_what_no_linear_ranker_can():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2_000, 10, 2)).astype("f4")
    best = rows.prod(axis=2).argmax(axis=1)
    stored, gains = (rows.reshape(-1, 2) / FEATURE_UNIT).astype("i2"), np.eye(10, dtype="f4")[best]
    groups = Groups(stored, gains.ravel(), np.zeros(20_000, bool), np.arange(0, 20_001, 10))
    scores = network.fit_network(groups, np.arange(1_500), 0.03, 0).log_odds(rows.reshape(-1, 2))
    assert np.mean((scores.reshape(-1, 10).argmax(axis=1) == best)[1_500:]) > 0.75


def test_calibration_recovers_a_logistic_law():
    rng, truth = np.random.default_rng(0), np.array([0.8, -3, 0.5])
    scores, terms = rng.normal(0, 2, (500, 100)), np.c_[np.ones(500), rng.normal(size=500)]
    chosen = rng.random(scores.shape) < expit(truth[0] * scores + (terms @ truth[1:])[:, None])
    groups = [
        ranker.Candidates(0, None, own, None, None, None, at)
        for own, at in zip(chosen, terms, strict=True)
    ]
    np.testing.assert_allclose(ranker._calibration(groups, [*scores]), truth, atol=0.1)  # 4 errors
