"""No few rows and no one user move everyone's picks."""

import numpy as np
import pandas as pd
import pytest
from synthetic import niche_likes

from nearwise import Catalog, Recommender

START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def log():
    rng, bought = np.random.default_rng(0), niche_likes(niches=10, users=150)
    return bought.assign(event="purchase", time=START + DAY * rng.uniform(0, 200, len(bought)))


@pytest.fixture
def shop(log):
    return Catalog.from_events(log, rank=8)


def picks(catalog, events):
    person = Recommender(catalog, seed=0)
    person.add_events(events)
    return person.recommend(10)


def share_kept(log, before, after):
    histories = [own for _, own in log.groupby("user")][:30]
    return np.mean([len({*picks(before, own)} & {*picks(after, own)}) for own in histories]) / 10


WITH_A_RANKER = pytest.param("2099-01-01", marks=pytest.mark.ranker)


@pytest.mark.parametrize("date", ["1970-01-01", "2024-09-01", WITH_A_RANKER])
def test_a_stray_date_is_named_and_changes_nothing(log, shop, date):
    stray = log[:1].assign(time=pd.Timestamp(date))
    with pytest.warns(UserWarning, match=f"left out.*row {len(log) + 1} of user .*{date}"):
        spoilt = Catalog.from_events(pd.concat([log, stray]), rank=8)
    assert share_kept(log, shop, spoilt) == 1


def test_many_users_stray_dates_do_not_stretch_the_log(log):
    undated = log.sample(frac=0.05, random_state=0).assign(time=pd.Timestamp(0))
    with pytest.warns(UserWarning, match="moved up to the others, for lying 54 years before"):
        spoilt = Catalog.from_events(pd.concat([log, undated]), rank=8, calibrate=False)
    assert spoilt.info()["half_life_days"] == pytest.approx(100, rel=0.05)


def test_a_crawler_is_named_and_changes_nothing(log, shop):
    views = log.sample(2_000, replace=True, random_state=0)
    views = views.assign(user=9999, event="view", time=log["time"].max())
    with pytest.warns(UserWarning, match="user 9999 has 2,000 rows"):
        spoilt = Catalog.from_events(pd.concat([log, views]), rank=8)
    assert share_kept(log, shop, spoilt) == 1


@pytest.mark.filterwarnings("error")
def test_a_slow_start_and_a_holiday_are_no_outliers(log):
    days = (log["time"] - START) / DAY
    times = log["time"] - DAY * (60 * (days < 1) + 14 * (days < 15))
    assert len(Catalog.from_events(log.assign(time=times), rank=8, calibrate=False))


@pytest.mark.filterwarnings("ignore:an event of item")
@pytest.mark.parametrize("date", ["1970-01-01", "2026-01-01", WITH_A_RANKER])
def test_a_stray_date_leaves_a_persons_own_history_alone(log, shop, date):
    own = log[log["user"] == log["user"].mode()[0]]
    spoilt = pd.concat([own, own[:1].assign(time=pd.Timestamp(date))])
    assert len({*picks(shop, own)} & {*picks(shop, spoilt)}) >= 8


def test_nothing_is_alike_where_no_user_has_two_items():
    with pytest.warns(UserWarning, match="no user has two items"):
        catalog = Catalog.from_likes(
            {"user": range(78), "item": np.repeat(range(12), range(1, 13))}
        )
    assert catalog.similar(3) == []
    person = Recommender(catalog)
    person.update(3, 1)
    assert person.recommend(3) == [11, 10, 9]
