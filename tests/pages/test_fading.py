import numpy as np
import pandas as pd
import pytest

from nearwise import PageBandit


def history(pages):
    rng = np.random.default_rng(0)
    return [(rng.permutation(4)[:2].tolist(), rng.random(2) < 0.3) for _ in range(pages)]


def as_log(reports):
    rows = [
        (item, slot, int(clicks[slot]))
        for page, clicks in reports
        for slot, item in enumerate(page)
    ]
    return pd.DataFrame(rows, columns=["item", "slot", "click"])


def counts_of(bandit):
    return np.array(sorted((*cell, *count) for cell, count in bandit.counts().items()))


@pytest.mark.parametrize("half_life", [7.5, 130, 1_000])
def test_a_log_fades_as_its_pages_do_one_by_one(half_life):
    reports = history(500)
    singly, in_bulk = (PageBandit(range(4), 2, half_life=half_life) for _ in range(2))
    singly.update_many(reports)
    in_bulk.update_many(reports[:101])
    in_bulk.add_log(as_log(reports[101:333]))
    in_bulk.add_log(as_log(reports[333:]))
    np.testing.assert_allclose(counts_of(in_bulk), counts_of(singly), atol=1e-9)
    literal = 2 * np.sum(0.5 ** (np.arange(500) / half_life))
    assert counts_of(singly)[:, 3].sum() == pytest.approx(literal, rel=0.014)  # one step


def test_counts_are_spread_evenly_over_their_pages():
    bandit = PageBandit(range(2), 1, half_life=100)
    bandit.add_log({"item": [0, 1], "slot": [0, 0], "click": [30, 0], "impressions": [300, 100]})
    weight = np.mean(0.5 ** (np.arange(400) / 100))
    assert bandit.counts()[0, 0] == pytest.approx((30 * weight, 300 * weight), rel=0.01)


def test_gibbs_sampling_explores_less_when_asked():
    def share_of_the_worse(**options):
        bandit = PageBandit(range(2), 1, method="gibbs", examination=[1], seed=0, **options)
        bandit.add_log({"item": [0, 1], "slot": [0, 0], "click": [6, 4], "impressions": [20, 20]})
        return bandit.pool(2_000).chances().get(1, [0])[0]

    # Beta(5, 17) beats Beta(7, 15) with chance 0.24; the standard error is 0.01.
    assert share_of_the_worse() == pytest.approx(0.24, abs=0.04)
    assert share_of_the_worse(exploration=0.05) < 0.04
