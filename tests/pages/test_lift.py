import numpy as np
import pytest
from scipy import stats

from nearwise.pages.lift import Lift, Totals, lift, totals_of, value_totals


def single_rows(impressions, clicks):
    return Totals(impressions, *[impressions, clicks] * 3, clicks, clicks)


def test_the_ends_are_where_the_likelihood_ratio_reaches_20():
    found = lift(single_rows(9_000, 500), single_rows(1_000, 30))
    mixture = stats.betabinom.pmf(500, 530, 40, 40 / 9)
    assert found.estimate == pytest.approx(500 / 9 / 30 - 1)
    for end in (found.low, found.high):
        odds = 9 * (1 + end)
        assert mixture / stats.binom.pmf(500, 530, odds / (1 + odds)) == pytest.approx(20)


@pytest.mark.parametrize("rate", [0.0005, 0.05])
def test_equal_groups_seldom_differ_in_100_looks(rate):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        clicks = rng.binomial([900, 100], rate, (100, 2)).cumsum(axis=0).tolist()
        alarms += any(
            lift(single_rows(900 * look, ours), single_rows(100 * look, theirs)).verdict
            != "no conclusion"
            for look, (ours, theirs) in enumerate(clicks, 1)
        )
    assert alarms <= 5


def test_a_page_that_is_42_percent_worse_is_found_with_a_tenth_of_the_traffic():
    rng = np.random.default_rng(0)
    for ours, theirs in rng.binomial([81_000, 9_000], [0.06, 0.06 * 0.58], (12, 2)):
        found = lift(single_rows(81_000, ours), single_rows(9_000, theirs))
        assert 0 < found.low < 1 / 0.58 - 1 < found.high


def test_heavy_clickers_fool_rows_but_not_people():
    rng, by_person, by_row = np.random.default_rng(0), 0, 0
    for _ in range(100):
        shown = rng.geometric(0.02, 1_000)
        clicks = rng.binomial(shown, rng.beta(0.3, 3, 1_000))
        groups = [(shown[some], clicks[some]) for some in (slice(100, None), slice(100))]
        by_person += lift(*(totals_of(*one) for one in groups)).verdict != "no conclusion"
        by_row += lift(*(single_rows(*np.sum(one, 1)) for one in groups)).verdict != "no conclusion"
    assert by_person <= 5 < 30 < by_row


@pytest.mark.parametrize("clicked", [0, 1_000])
def test_one_person_counts_once(clicked):
    treated = totals_of(np.ones(900), np.arange(900) % 10 < 3)
    control = totals_of(np.r_[np.ones(100), 1_000], np.r_[np.arange(100) % 10 < 3, clicked])
    found = lift(treated, control)
    assert found.estimate == pytest.approx(0.3 * 101 / (30 + clicked / 1_000) - 1)
    assert found.verdict == "no conclusion"


def test_the_interval_holds_at_every_look_while_people_return():
    rng, misses = np.random.default_rng(0), 0
    for _ in range(100):
        pace = rng.lognormal(-2, 1.5, 1_000)
        chances = rng.beta(1, 9, 1_000) * np.where(np.arange(1_000) < 200, 1, 1.2)
        shown = rng.poisson(pace, (30, 1_000))
        clicks = rng.binomial(shown, chances.clip(max=1))
        looks = (
            lift(totals_of(pages[200:], won[200:]), totals_of(pages[:200], won[:200]))
            for pages, won in zip(shown.cumsum(axis=0), clicks.cumsum(axis=0), strict=True)
        )
        misses += any(not one.low < 0.2 < (one.high or np.inf) for one in looks)
    assert misses <= 5


def test_groups_without_clicks_or_traffic():
    assert lift(single_rows(100, 0), single_rows(100, 0)) == Lift(None, -1, None)
    assert lift(single_rows(100, 5), single_rows(0, 0)) == Lift(None, -1, None)
    assert lift(single_rows(20, 20), single_rows(20, 1)).verdict == "no conclusion"
    assert lift(single_rows(1_000, 100), single_rows(1_000, 0)).verdict == "better"
    assert lift(single_rows(1_000, 0), single_rows(1_000, 100)).verdict == "worse"


@pytest.mark.parametrize(("buying", "held"), [(0.03, 0.1), (1, 0.1), (0.1, 0.5)])
def test_the_lift_in_value_holds_at_every_look_on_heavy_tails(buying, held):
    rng, misses, found = np.random.default_rng(0), 0, 0
    for _ in range(60):
        sums = []
        for size, gain in (round(2_000 * (1 - held)), 1.6), (round(2_000 * held), 1):
            values = gain * rng.lognormal(3, 1.5, (15, size)) * (rng.random((15, size)) < buying)
            sums.append(np.cumsum([[size, row.sum(), row @ row] for row in values], axis=0))
        looks = [lift(value_totals(*a), value_totals(*b)) for a, b in zip(*sums, strict=True)]
        misses += any(not one.low < 0.6 < (one.high or np.inf) for one in looks)
        found += looks[-1].verdict == "better"
    assert misses <= 4
    assert found > 30 or buying < 0.1
