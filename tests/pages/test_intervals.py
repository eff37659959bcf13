"""The learned prior, fair ties, and intervals that cover what they claim to."""

import numpy as np
import pytest

from nearwise import Catalog, PageBandit
from nearwise.experiments.simulation.click_environments import PageEnvironment, PagePolicy


def fitted(attraction, examination, shown, seed=0, items=None, **options):
    item, slot = np.indices((len(attraction), len(examination))).reshape(2, -1)
    clicks = np.random.default_rng(seed).binomial(shown, np.outer(attraction, examination).ravel())
    bandit = PageBandit(items or range(len(attraction)), len(examination), seed=0, **options)
    bandit.add_log({"item": item, "slot": slot, "click": clicks, "impressions": 0 * item + shown})
    return bandit


def covered(intervals, truth):
    _, low, high = np.array([intervals[at] for at in range(len(truth))]).T
    return (low <= truth) & (truth <= high)


def assert_honest(shares):
    assert np.mean(shares) > 0.95 - 2.5 * np.std(shares) / len(shares) ** 0.5


@pytest.mark.parametrize("items", [None, Catalog.from_features(np.eye(12))])
def test_intervals_cover_when_slots_are_equally_examined(items):
    attraction, examination = np.linspace(0.1, 0.02, 12), np.ones(10)
    found = [fitted(attraction, examination, 500, seed, items).estimates() for seed in range(10)]
    assert_honest([covered(one.items, attraction).mean() for one in found])
    assert_honest([covered(one.slots, examination).mean() for one in found])


def test_intervals_cover_the_best_items_on_the_bandits_own_traffic():
    attraction, shares = np.linspace(0.1, 0.01, 10).tolist(), []
    for seed in range(20):
        rng, bandit = np.random.default_rng(seed), PagePolicy(10, 3, seed=seed)
        site = PageEnvironment(rng, attraction=attraction, examination=[1, 0.6, 0.35])
        site.compiled_loop(bandit)(np.array([10_000]))
        truth = site._world.attraction
        shares.append(covered(bandit.estimates().items, truth)[np.argsort(truth)[-3:]].mean())
    assert_honest(shares)


@pytest.mark.parametrize("method", ["ep", "variational", "gibbs"])
def test_one_lucky_click_does_not_take_the_top_slot(method):
    bandit = fitted(np.linspace(0.01, 0.03, 5), [1, 0.5], 10_000, method=method)
    bandit.add_items([5])
    bandit.add_log({"item": [5], "slot": [1], "click": [1], "impressions": [1]})
    assert bandit.best_page() == [4, 3]


def test_an_unseen_item_is_expected_to_be_like_the_rest():
    attraction = np.random.default_rng(0).gamma(2, 0.005, 100)
    bandit = fitted(attraction, [1, 0.5], 2_000)
    bandit.add_items(["new"])
    estimate, low, high = bandit.estimates(["new"]).items["new"]
    assert estimate == pytest.approx(attraction.mean(), rel=0.15)
    assert np.mean((low < attraction) & (attraction < high)) > 0.9


def test_the_prior_gives_way_to_an_item_unlike_the_rest():
    bandit = fitted(np.full(200, 0.01), [1], 5_000)
    bandit.add_items(["star"])
    bandit.add_log({"item": ["star"], "slot": [0], "click": [30], "impressions": [100]})
    assert bandit.estimates(["star"]).items["star"].estimate == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("method", ["ep", "variational", "gibbs"])
@pytest.mark.parametrize(("items", "slots", "clicks"), [(10, 3, None), (3, 1, 5)])
def test_identical_items_are_shown_equally_often(method, items, slots, clicks):
    bandit = PageBandit(range(items), slots, method=method, seed=0)
    if clicks:
        rows = [{"item": at, "slot": 0, "click": clicks, "impressions": 100} for at in range(items)]
        bandit.add_log({name: [row[name] for row in rows] for name in rows[0]})
    shown, share = np.ravel([bandit.recommend() for _ in range(3_000)]), slots / items
    error = (3_000 * share * (1 - share)) ** 0.5
    np.testing.assert_allclose(np.bincount(shown), 3_000 * share, atol=4 * error)


def test_a_barely_seen_slot_does_not_blur_a_well_measured_item():
    bandit = PageBandit(range(2), 2)
    counts = {"click": [9_000, 3_000, 1], "impressions": [10_000, 10_000, 5]}
    bandit.add_log({"item": [0, 1, 1], "slot": [0, 0, 1]} | counts)
    assert 0.88 < bandit.estimates().items[0].low < 0.9
