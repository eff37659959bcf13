"""Exploration grows with the evidence so far."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq

from nearwise import PageBandit
from nearwise.inference.rank_one import exploration_bonus


@pytest.mark.parametrize(("a", "b"), [(1, 200), (1.5, 35), (10, 200)])
@pytest.mark.parametrize("ratio", [30, 300])
def test_the_bonus_is_near_the_price_of_one_trial(a, b, ratio):
    """At that price, a trial as long as the evidence pays if it reveals the true chance."""
    belief = stats.beta(a, b)

    def gain(index):
        above = belief.mean() * stats.beta(a + 1, b).sf(index) - index * belief.sf(index)
        return ratio * above - (index - belief.mean())

    price = brentq(gain, belief.mean(), 1) - belief.mean()
    assert 0.75 < exploration_bonus(a, b, ratio * (a + b)) / price < 1.6


def share_of_unseen(impressions, **settings):
    """Five items are known to be good, 45 to be poor, and 250 have never been shown."""
    rates = np.r_[np.full(5, 0.15), np.linspace(0.005, 0.06, 45)]
    shown = np.where(rates > 0.1, impressions, 200)
    log = {"item": range(50), "slot": 0, "impressions": shown, "clicks": np.round(rates * shown)}
    bandit = PageBandit(range(300), 1, seed=0, **settings)
    bandit.add_log(pd.DataFrame(log))
    return np.mean([bandit.recommend()[0] >= 50 for _ in range(200)])


def test_a_page_that_has_lasted_goes_on_to_its_unseen_items():
    assert share_of_unseen(20_000) > 0.9
    assert share_of_unseen(20_000, exploration=0.4) < 0.5


def test_with_a_context_an_item_that_began_badly_is_tried_again():
    bandit, rng, context = PageBandit(range(3), 1, seed=0), np.random.default_rng(0), {"a": "b"}
    for _ in range(15):
        bandit.update([0], [0], context=context)
    for _ in range(1_500):
        page = bandit.recommend(context=context)
        bandit.update(page, [rng.random() < [0.4, 0.2, 0.05][page[0]]], context=context)
    assert bandit.best_page(context=context) == [0]
