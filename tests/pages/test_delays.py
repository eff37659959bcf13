import numpy as np
import pytest

from nearwise.pages.delays import Delays, recency, with_delays


@pytest.mark.parametrize("wait", [1, 300, 86_400])
@pytest.mark.parametrize("mean", [5, 4_000])
def test_a_young_log_gives_the_true_rate_whatever_the_first_guess(mean, wait):
    rng = np.random.default_rng(0)
    ages, delays = rng.uniform(0, 4 * mean, 40_000), rng.exponential(mean, 40_000)
    has_come = (rng.random(40_000) < 0.05) & (delays < ages)
    pending = recency(ages).mean(axis=0)
    fitted = Delays.fit(with_delays(None, delays[has_come]), pending, wait)
    assert has_come.mean() < 0.04
    assert has_come.mean() / fitted.known(pending) == pytest.approx(0.05, rel=0.15)
    assert 1.5 * mean < fitted.horizon() < 5 * mean


def test_the_wait_is_the_first_guess():
    assert 150 < Delays.fit(None, recency(0.0), 300).horizon() <= 300
