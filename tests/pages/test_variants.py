from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from nearwise import InputError, VariantBandit
from nearwise.pages.variants import effects, search

PARTS = {"headline": ["a", "b"], "image": [1, 2, 3]}


def play(test, outcome_of, visits, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(visits):
        variant = test.recommend()
        test.update(variant, outcome_of(*variant.values(), rng=rng))
    return test


def pair_wins(headline, image, rng):
    return rng.random() < (0.3 if (headline, image) == ("b", 2) else 0.1 + 0.05 * (headline == "a"))


def test_the_posterior_is_the_dense_laplace_approximation():
    design, variants = effects.Design([2, 3]), np.argwhere(np.ones((2, 3)))
    successes, trials = np.array([3.0, 0, 9, 20, 4, 1]), np.array([50.0, 10, 60, 90, 70, 5])
    found = effects.fit(
        design, design.columns(variants), effects.conversions(successes, trials), None
    )
    dense = np.c_[np.ones(6), np.eye(2)[variants[:, 0]], np.eye(3)[variants[:, 1]], np.eye(6)]
    prior = 1 / found.variances.repeat([1, 5, 6])

    def loss(w):
        return trials @ np.logaddexp(0, dense @ w) - successes @ dense @ w + prior @ w**2 / 2

    mode = minimize(loss, np.zeros(12)).x
    bends = trials * expit(dense @ mode) * expit(-dense @ mode)
    covariance = np.linalg.inv(dense.T * bends @ dense + np.diag(prior))
    assert found.mean == pytest.approx(mode, abs=1e-3)
    assert found.root.T @ found.root == pytest.approx(covariance, abs=1e-3)


def test_climbing_finds_what_listing_does(monkeypatch):
    design, live = effects.Design([5, 4, 6]), [np.arange(5), np.array([0, 2, 3]), np.arange(6)]
    weights = np.random.default_rng(0).normal(size=(2, 100, len(design.kinds)))
    weights = tuple(weights * np.array([1, 0.3, 0.1])[design.kinds])
    listed = search.VariantSearch(design, live).best(weights, 0)
    monkeypatch.setattr(search, "CONFIG", effects.CONFIG._replace(most_listed=0))
    assert (search.VariantSearch(design, live).best(weights, 0) == listed).all(axis=1).mean() > 0.9


def test_it_finds_a_pair_that_only_works_together():
    test = play(VariantBandit(PARTS, seed=0), pair_wins, 6_000)
    found = test.estimates()
    assert test.best_variant() == {"headline": "b", "image": 2}
    assert found.best.low < 0.3 < found.best.high
    assert found.choices["image"][2] == found.best
    assert found.chances["image"][2] > 0.95


@pytest.mark.parametrize(("goal", "best"), [("value", "dear"), ("conversions", "cheap")])
def test_amounts_count_if_they_are_the_goal_and_a_freak_order_does_not(goal, best):
    def sale(price, rng):
        chance, amount = {"cheap": (0.3, 10), "dear": (0.15, 50)}[price]
        return (rng.random() < chance) * amount * rng.uniform(0.5, 1.5)

    test = play(VariantBandit({"price": ["cheap", "dear"]}, goal=goal, seed=0), sale, 1_500)
    test.update({"price": "cheap"}, 1e9)
    assert test.best_variant() == {"price": best}


@pytest.mark.parametrize("earlier", [[], [10], [10, 12]])
def test_a_freak_order_makes_no_winner_of_a_choice_that_was_hardly_shown(earlier):
    test = VariantBandit({"price": ["cheap", "dear"]}, seed=0)
    for visit in range(1_500):
        test.update({"price": "dear"}, (visit % 7 == 0) * (40 + visit % 20))
    for outcome in *earlier, 0, 0, 0, 0, 0, 1e9:
        test.update({"price": "cheap"}, outcome)
    assert test.best_variant() == {"price": "dear"}
    assert test.estimates().chances["price"]["cheap"] < 0.7


def test_a_saved_test_has_its_counts_choices_and_estimates(tmp_path):
    test = play(VariantBandit(PARTS, half_life=500, seed=0), pair_wins, 300)
    test.add_choices("headline", ["c"])
    test.retire("image", [2])
    test.add_outcome({"headline": "b", "image": 2}, 7.5)
    test.save(tmp_path / "test")
    loaded = VariantBandit.load(tmp_path / "test")
    assert loaded.parts == {"headline": ["a", "b", "c"], "image": [1, 3]}
    assert (loaded.counts(), loaded.estimates()) == (test.counts(), test.estimates())
    assert {loaded.recommend()["image"] for _ in range(200)} <= {1, 3}


def test_old_outcomes_fade():
    test = VariantBandit({"colour": ["red", "blue"]}, half_life=200, seed=0)
    for best in "red", "blue":
        play(test, lambda own, rng, best=best: rng.random() < 0.1 + 0.3 * (own == best), 1_500)
        assert test.best_variant() == {"colour": best}


def test_a_pools_propensities_are_its_frequencies():
    pool = VariantBandit(PARTS, seed=0).pool(50)
    seen = Counter((*variant.values(), p) for variant, p in (pool.serve() for _ in range(2_000)))
    assert sum(key[-1] for key in seen) == pytest.approx(1)
    assert all(abs(count - 2_000 * p) < 5 * (2_000 * p) ** 0.5 for (*_, p), count in seen.items())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda test: VariantBandit({}), "1 to 20"),
        (lambda test: VariantBandit({"a": []}), "no choices"),
        (lambda test: VariantBandit({"a": "xy"}), "collection"),
        (lambda test: VariantBandit({"a": range(501)}), "limit"),
        (lambda test: test.update({"headline": "a"}, 1), "a choice for each"),
        (lambda test: test.update({"headline": "a", "image": 9}, 1), "no choice 9"),
        (lambda test: test.update({"headline": "a", "image": 1}, np.inf), "amount"),
        (lambda test: test.retire("headline", ["a", "b"]), "must keep"),
        (lambda test: test.add_choices("size", [1]), "unknown part"),
    ],
)
def test_bad_input_changes_nothing(call, message):
    test = VariantBandit(PARTS)
    with pytest.raises(InputError, match=message):
        call(test)
    assert (test.parts, test.counts()) == (PARTS, {})
