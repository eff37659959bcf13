"""What comes next, and what goes together."""

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, InputError, Recommender

pytestmark = pytest.mark.ranker
START, MINUTE, ITEMS = pd.Timestamp("2024-01-01"), pd.Timedelta(minutes=1), 120


def walks(users, seed, steps=8):
    """Seven times in ten, an item is followed by the next one round a ring."""
    rng = np.random.default_rng(seed)
    moves = np.where(rng.random((users, steps)) < 0.7, 1, rng.integers(ITEMS, size=(users, steps)))
    items = (rng.integers(ITEMS, size=(users, 1)) + moves.cumsum(axis=1)) % ITEMS
    user, step = np.divmod(np.arange(items.size), steps)
    return pd.DataFrame(
        {"user": user, "item": items.ravel(), "time": START + MINUTE * (60 * user + step)}
    )


@pytest.fixture(scope="module")
def ring():
    shelves = pd.DataFrame({"item": range(ITEMS), "shelf": np.arange(ITEMS) // 10})
    shelves["shelf"] = "s" + shelves["shelf"].astype(str)
    return Catalog.from_events(walks(500, seed=0), features=shelves, rank=8)


def after(catalog, *items, **options):
    person = Recommender(catalog, seed=0, **options)
    times = START + MINUTE * (30_000 + np.arange(len(items)))
    person.add_events({"item": items, "time": times})
    return person


def test_the_order_of_events_decides_what_comes_next(ring):
    assert ring.info()["ranker"] == "learned"
    assert after(ring, 10, 50, 90).recommend() == [91]
    assert after(ring, 90, 50, 10).recommend() == [11]


def test_order_counts_long_after_the_log_and_an_unknown_item_does_not(ring):
    def picks(items, days):
        person = after(ring, 30, 31, 32, unknown="ignore")
        person.add_events({"item": items, "time": START + pd.to_timedelta(days, "D")})
        return person.recommend(3, scores=True)

    assert [picks(items, [80, 80.1])[0].item for items in ([10, 90], [90, 10])] == [91, 11]
    assert picks([10, "zz"], [21, 25]) == picks([10], [21])


def test_items_that_nobody_chose_come_last_in_a_rerank():
    log, size = walks(1_000, seed=0), ITEMS + 400
    shelves = {"item": range(size), "shelf": [f"s{item % 7}" for item in range(size)]}
    catalog = Catalog.from_events(log, features=shelves, rank=8)
    assert catalog.info()["ranker"] == "learned"
    for person in Recommender(catalog), after(catalog, 10, 11):
        assert max(person.rerank(range(size))[:100]) < ITEMS


def test_a_rating_with_a_time_has_an_order_and_one_without_has_none():
    films = Catalog.from_ratings(walks(300, seed=0).assign(rating=[4, 5, 5, 1] * 600), rank=4)
    for first, last in (10, 90), (90, 10):
        dated, undated = Recommender(films), Recommender(films)
        for step, item in enumerate([first, last]):
            dated.update(item, 5, time=START + MINUTE * (20_000 + step))
            undated.update(item, 5)
        assert dated.recommend() == [last + 1]
        assert Recommender.from_json(films, dated.to_json()).recommend(9) == dated.recommend(9)
        assert undated.recommend(9) == Recommender(films).with_events([10, 90]).recommend(9)


def test_rows_of_one_day_have_no_order():
    log = walks(200, seed=0).assign(time=lambda rows: rows["time"].dt.floor("D"))
    one, other = (Catalog.from_events(rows, rank=4) for rows in (log, log[::-1]))
    events = pd.DataFrame({"item": [10, 50, 90], "time": log["time"].max()})
    picks = Recommender(one).with_events(events).recommend(10)
    assert Recommender(other).with_events(events[::-1]).recommend(10) == picks


def test_events_that_are_sent_along_count_and_are_not_kept(ring):
    regular = after(ring, *range(20, 40))
    before = regular.to_json(), regular.recommend(5)
    assert (
        regular.with_events([70]).recommend()
        == Recommender(ring).with_events([70]).recommend()
        == [71]
    )
    assert (regular.to_json(), regular.recommend(5)) == before
    with pytest.raises(InputError, match="unknown item 999"):
        regular.with_events([999])


def test_orders_say_what_is_bought_together():
    """Each customer orders a pair, and something else in another order on the same day."""
    user = np.repeat(np.arange(200), 3)
    items = np.c_[np.arange(200) % 10, np.arange(200) % 10 + 10, np.arange(200) % 10 + 20].ravel()
    log = pd.DataFrame({"user": user, "item": items, "time": START + 1_440 * MINUTE * user})
    orders = log.assign(order_id=2 * user + (items >= 20))
    assert Catalog.from_events(orders, calibrate=False).bought_together(3) == [13]
    by_time = Catalog.from_events(log, calibrate=False)
    assert sorted(by_time.bought_together(3)) == [13, 23]
    assert by_time.bought_together(3, exclude=[13]) == [23]
    with pytest.raises(InputError, match="rebuild"):
        Catalog.from_features(np.eye(3)).bought_together(0)


def test_estimates_are_the_chances_of_being_next(ring):
    chances, hits = [], []
    for _, own in walks(300, seed=1, steps=4).groupby("user"):
        person = after(ring, *own["item"][:3])
        (item,) = person.recommend()
        chances.append(person.estimate(item).mean)
        hits.append(item == own["item"].iloc[3])
    assert np.mean(chances) == pytest.approx(np.mean(hits), abs=0.15)  # 3 errors of both samples
    assert sum(person.estimate(item).mean for item in range(ITEMS)) == pytest.approx(1, abs=0.35)


def test_a_reasons_effect_is_what_forgetting_it_costs(ring):
    def score(person):
        return person.rerank([91], scores=True)[0].score

    person = after(ring, 10, 88, 90)
    reasons = person.reasons(91)
    assert reasons[0].item == 90
    for why in reasons:
        without = Recommender.from_json(ring, person.to_json())
        without.forget(why.item)
        assert score(person) - score(without) == pytest.approx(why.effect, abs=1e-4)


def test_scores_order_the_picks_and_a_reranked_list(ring):
    person = after(ring, 10, 50)
    items, scores = zip(*person.recommend(8, scores=True, diverse=False), strict=True)
    assert [*scores] == sorted(scores, reverse=True)
    assert person.rerank(items[::-1]) == [*items]
    reranked = person.rerank([7, "gone", 50, 51, 7], scores=True)
    assert reranked[:2] == [(51, pytest.approx(scores[0], abs=1e-5)), ("gone", None)]
    assert sorted(pick.item for pick in reranked[2:]) == [7, 7, 50]


def test_filters_retired_and_new_items_and_exploration_keep_working(ring):
    person = after(ring, 10, 50)
    assert sorted(person.recommend(20, where={"shelf": "s9"})) == [*range(90, 100)]
    assert len(person.recommend(500)) == ITEMS - 2
    revised = ring.revise(features={"item": [500], "shelf": ["s5"]}, retire=[51])
    picks = after(revised, 10, 50).recommend(20, where={"shelf": "s5"})
    assert sorted(picks) == [*range(52, 60), 500]
    draws = [Recommender(ring, strategy="thompson", width=30, seed=seed) for seed in range(5)]
    assert len({tuple(one.with_events([50]).recommend(10)) for one in draws}) > 1
    assert Recommender.recommend_many([person, *draws], 5) == [
        one.recommend(5) for one in [person, *draws]
    ]


@pytest.mark.parametrize("most", [1, 2])
def test_a_cap_takes_the_rankers_best_that_fit(ring, most):
    person = after(ring, 10, 50, 90)
    ranked = pd.Series(person.recommend(ITEMS))
    fitting = ranked[ranked.groupby(ranked // 10).cumcount() < most]
    assert person.recommend(10, at_most={"shelf": most}) == fitting[:10].tolist()


def test_the_ranker_is_saved_with_its_catalogue(ring, tmp_path):
    ring.save(tmp_path / "ring")
    person, again = after(ring, 10, 50), after(Catalog.load(tmp_path / "ring"), 10, 50)
    assert again.recommend(9, scores=True) == person.recommend(9, scores=True)
    assert again.estimate(51) == person.estimate(51)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_small_log_whose_order_means_nothing_keeps_the_linear_weights(seed):
    rng, users = np.random.default_rng(seed), np.repeat(np.arange(300), 9)
    shelves = np.where(rng.random(len(users)) < 0.8, users, rng.integers(6, size=len(users))) % 6
    days = np.repeat(rng.integers(180, size=len(users) // 3), 3)
    log = {"user": users, "item": 20 * shelves + rng.integers(20, size=len(users))}
    catalog = Catalog.from_events(log | {"time": 1.7e9 + 86_400 * days}, rank=8)
    assert catalog.info()["ranker"] == "linear"


def test_too_little_history_or_no_calibration_keeps_the_linear_weights():
    assert Catalog.from_events(walks(8, seed=0)).info()["ranker"] == "linear"
    assert Catalog.from_events(walks(300, seed=0), calibrate=False).info()["ranker"] == "linear"
