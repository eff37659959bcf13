"""People who bring their own likes, ratings and purchases."""

import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import niche_likes

from nearwise import Catalog, InputError, Recommender

START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)
OLD = Path(__file__).parent.parent / "stored" / "v1"


@pytest.fixture(scope="module")
def niches():
    items = np.r_[0:480, 1000:1005]
    features = pd.DataFrame(
        {"item": items, "price": items % 8, "shelf": np.where(items % 2, "odd", "even")}
    )
    return Catalog.from_likes(niche_likes(), features=features, rank=8)


@pytest.fixture(scope="module")
def log():
    """Item 2000 sold only at first and 2001 only of late. Views are at random."""
    rng, bought = np.random.default_rng(0), niche_likes(niches=20, users=400)
    bought = pd.concat([bought, bought.sample(frac=2, replace=True, random_state=0)])
    bought = bought.assign(event="purchase", time=START + DAY * rng.uniform(0, 200, len(bought)))
    viewed = bought.assign(event="view", item=rng.integers(160, size=len(bought)))
    fads = pd.DataFrame({"user": np.r_[0:400], "item": np.repeat([2000, 2001], [250, 150])})
    days = np.r_[rng.uniform(0, 10, 250), rng.uniform(160, 200, 150)]
    return pd.concat([bought, viewed, fads.assign(event="purchase", time=START + DAY * days)])


@pytest.fixture(scope="module")
def shop(log):
    return Catalog.from_events(log, rank=8)


def customer(shop, *rows, **options):
    person = Recommender(shop, seed=0, **options)
    events = pd.DataFrame(rows, columns=["item", "event", "time"])
    person.add_events(events.assign(time=START + DAY * events["time"]))
    return person


def liking(catalog, *items, **options):
    person = Recommender(catalog, seed=0, **options)
    person.update_many(dict.fromkeys(items, 1))
    return person


@pytest.mark.parametrize("niche", [3, 31, 59])
def test_a_niche_beyond_the_spectrum_is_found_and_explained(niches, niche):
    liked, rest = np.split(np.arange(8) + 8 * niche, [3])
    person = liking(niches, *liked)
    assert set(rest) <= set(person.recommend(10))
    assert {why.item for why in person.reasons(rest[0]) if why.effect > 0} == set(liked)
    assert person.estimate(rest[0]).mean > 5 * Recommender(niches).estimate(rest[0]).mean


def test_best_sellers_are_not_similar_to_everything(niches):
    assert sorted(niches.similar(16, 7)) == [*range(17, 24)]
    assert sorted(niches.similar(16, 2, where={"shelf": "even"}, exclude=[18])) == [20, 22]
    assert niches.similar(16, among=[1000, 17, 16, -5], unknown="ignore") == [17, 1000]
    assert 17 not in niches.revise(retire=[17]).similar(16)


def test_popularity_turns_best_sellers_up_and_down(niches):
    picks = [liking(niches, 0, 1, popularity=weight).recommend(5) for weight in (0, 8)]
    assert max(picks[0]) < 8 < min(picks[1])


def test_ratings_rank_by_choice_too_unless_popularity_is_0():
    rng, rated = np.random.default_rng(0), niche_likes(niches=20, users=400)
    rated["rating"] = np.where(rated["item"] % 8 == 7, 5, rng.integers(2, 6, len(rated)))
    films = Catalog.from_ratings(rated, rank=8, calibrate=False)
    person, plain = Recommender(films), Recommender(films, popularity=0, width=0)
    for one in person, plain:
        one.update_many({0: 5, 1: 5, 2: 5, 1000: 2})
    assert {3, 4, 5, 6, 7} <= set(person.recommend(9))
    means = [plain.estimate(item).mean for item in plain.recommend(30)]
    assert means == sorted(means, reverse=True)
    assert person.estimate(9) == plain.estimate(9)


def test_where_gives_what_among_gives(niches):
    person, where = liking(niches, 0, 1), {"price": (2, 5), "shelf": ["odd"]}
    among = [item for item in niches.ids if item % 8 in (3, 5)]
    assert person.recommend(9, where=where) == person.recommend(9, among=among)
    assert Recommender.recommend_many([person], 9, where=where) == [
        person.recommend(9, among=among)
    ]
    with pytest.raises(InputError, match="did you mean 'price'"):
        person.recommend(where={"prize": 1})


def test_forgetting_leaves_no_trace(niches):
    person, other = liking(niches, 0, 40, 41), liking(niches, 40, 41)
    person.recommend()
    person.forget(0)
    person.forget(0)
    assert (person.to_json(), person.recommend(9)) == (other.to_json(), other.recommend(9))


def test_unknown_items_are_kept_for_a_catalogue_that_has_them(niches):
    person = liking(niches, 0, 777, unknown="ignore")
    assert person.recommend(5, exclude=[778]) == liking(niches, 0).recommend(5)
    assert person.recommend(5, among=[778, 3]) == [3]
    wider = niches.revise(features={"item": [777], "price": [1], "shelf": ["odd"]})
    assert Recommender.from_json(wider, person.to_json()).reactions == [(0, 1), (777, 1)]
    assert Recommender.from_json(niches, liking(wider, 777).to_json(), unknown="ignore").reactions


def test_changed_features_are_applied():
    rows = pd.DataFrame({"item": range(40), "kind": ["mug", "pen"] * 20, "size": [1, 9] * 20})
    old = Catalog.from_features(rows)
    new = old.revise(features=rows.head(2).assign(kind="pen", size=9))
    assert 0 in Recommender(new).recommend(40, where={"kind": "pen"})
    assert liking(old, 3).estimate(0).mean < liking(new, 3).estimate(0).mean
    assert liking(old, 3).estimate(1) == liking(new, 3).estimate(1)


def test_a_rebuild_carries_over_what_was_retired(likes):
    assert Catalog.from_likes(likes, calibrate=False, retire=[100, 7]).retired == (100,)


def test_what_sells_now_comes_before_what_sold_once(shop):
    assert Recommender(shop).recommend(2, among=[2000, 2001]) == [2001, 2000]


def test_the_weights_of_kinds_are_calibrated_unless_given(shop, log):
    rng, bought = np.random.default_rng(0), niche_likes(niches=20, users=600)
    carts = {"user": np.repeat(range(600), 30), "item": rng.integers(160, size=18_000)}
    rows = pd.concat([bought.assign(event="purchase"), pd.DataFrame(carts).assign(event="cart")])
    days = rng.uniform(0, np.where(rows["event"] == "cart", 170, 200))
    weights = Catalog.from_events(rows.assign(time=START + DAY * days), rank=8).info()["weights"]
    assert weights["purchase"] == 1
    assert weights["cart"] <= 0.2  # usually 0.5, but these carts say nothing
    given = Catalog.from_events(log, rank=4, weights={"View": -0.5}, half_life=timedelta(hours=1))
    assert given.info()["weights"]["view"] == -0.5
    assert given.info()["half_life_days"] == pytest.approx(1 / 24)
    assert given.ids == shop.ids
    assert np.isfinite(Recommender(given).estimate(2000)).all()


def test_an_unknown_kind_is_announced(shop, log):
    with pytest.warns(UserWarning, match="'glance' have no usual meaning, and count as 0 "):
        Catalog.from_events(log.replace("view", "glance"), rank=4, calibrate=False)
    with pytest.raises(InputError, match="did you mean 'purchase'"):
        customer(shop, (0, "purchse", 1))


def test_a_view_after_a_purchase_does_not_weaken_it(shop):
    bought = (0, "purchase", 199)
    before, after = customer(shop, bought), customer(shop, bought, (0, "view", 199))
    assert after.estimate(1).mean >= before.estimate(1).mean
    assert customer(shop, bought, (0, "return", 199)).estimate(1).mean < before.estimate(1).mean


def test_repeat_ranks_what_will_be_bought_again(shop):
    person = customer(shop, (8, "purchase", 1), *[(0, "purchase", day) for day in (190, 195, 199)])
    assert person.recommend(2, among=range(160), repeat=True)[0] == 0
    assert not {0, 8} & set(person.recommend(50))


def test_events_fade_until_the_present(log):
    shop = Catalog.from_events(log, rank=8, half_life=20, calibrate=False)
    person = customer(shop, (8, "purchase", 20), (16, "purchase", 199))
    picks = person.recommend(4, among=range(8, 24))
    assert {item // 8 for item in picks} == {2}
    assert person.recommend(3, now="2044-01-01") == Recommender(shop).recommend(3)
    assert person.recommend(4, among=range(8, 24)) == picks


@pytest.mark.parametrize("strategy", ["ucb", "thompson"])
def test_events_and_their_catalogue_round_trip(shop, tmp_path, strategy):
    person = customer(shop, (8, "purchase", 20), (16, "cart", 300), strategy=strategy, popularity=2)
    person.recommend()
    person.update(30, 0)
    shop.save(tmp_path / "shop")
    again = Recommender.from_json(Catalog.load(tmp_path / "shop"), person.to_json())
    assert again.recommend(20, repeat=True) == person.recommend(20, repeat=True)
    assert again.to_json() == person.to_json()


def test_bad_events_change_nothing(shop, log):
    person = customer(shop, (8, "purchase", 20))
    before = person.to_json()
    for rows in {"item": [1, 2], "time": ["2024-01-01", "soon"]}, {"item": [1, -9], "time": [1, 2]}:
        with pytest.raises(InputError, match=r"soon|unknown item -9"):
            person.add_events(rows)
    assert person.to_json() == before
    with pytest.raises(InputError, match="weight of 'view' must be a finite number"):
        Catalog.from_events(log, weights={"view": np.nan})


def test_a_version_1_catalogue_answers_new_calls_or_says_to_rebuild():
    films = Catalog.load(OLD / "films.nearwise")
    person = Recommender(films, popularity=0)
    person.add_events({"item": ["01é"], "time": ["2024-01-01"]})
    assert len(person.recommend(3)) == len(films.similar("01é", 3)) == 3
    assert json.loads(person.to_json())["rows"] == [
        {"item": "01é", "kind": "like", "time": START.timestamp()}
    ]
    with pytest.raises(InputError, match="rebuild"):
        person.recommend(where={"year": 1})


def test_features_count_as_far_as_each_users_likes_agree_in_them():
    """Users keep to one colour, within a history too thin to show it. Shape is noise."""
    rng, items = np.random.default_rng(0), np.arange(3_000)
    user = np.repeat(np.arange(300), 5)
    likes = {"user": user, "item": 6 * rng.integers(500, size=len(user)) + user % 6}

    def share_alike(name, values):
        features = {"item": items, name: values.astype(str).astype(object) + "x"}
        catalog = Catalog.from_likes(likes, features=pd.DataFrame(features), rank=16)
        picks = liking(catalog, *items[values == 0][:4].tolist()).recommend(20)
        return np.mean(values[picks] == 0)

    assert share_alike("colour", items % 6) > 0.9
    assert share_alike("shape", rng.integers(6, size=len(items))) < 0.6


@pytest.mark.parametrize(("likes", "dislikes"), [(1, 1), (3, 1), (3, 2)])
def test_a_few_dislikes_leave_the_taste_that_likes_have_shown(niches, likes, dislikes):
    fan, choosy = Recommender(niches), Recommender(niches)
    for person in fan, choosy:
        person.update_many([(item, 1) for item in range(likes)])
    choosy.update_many([(400 + 8 * at, 0) for at in range(dislikes)])
    assert {*choosy.recommend(8)} == {*fan.recommend(8)}
