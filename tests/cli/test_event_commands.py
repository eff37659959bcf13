import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, Recommender
from nearwise.people import mailing


@pytest.fixture(scope="module")
def events(likes):
    rng, size = np.random.default_rng(0), len(likes)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, size), "D")
    return likes.assign(time=times, event=rng.choice(["view", "purchase"], size))


@pytest.fixture(scope="module")
def built(events):
    items = np.arange(100, 190)
    features = pd.DataFrame({"item": items, "shelf": [*"abc"] * 30, "price": items - 100})
    return Catalog.from_events(events, features=features, rank=8, calibrate=False)


@pytest.fixture
def shop(cli, built):
    built.save("shop")
    return built


def items_of(output, key="picks"):
    return [pick["item"] for pick in json.loads(output)[key]]


def test_build_from_events_with_weights_and_what_was_retired(cli, shop, events):
    shop.revise(retire=[100]).save("shop")
    events.to_csv("log.csv", index=False, date_format="%Y|%j")
    flags = ["--events", "log.csv", "--no-calibration", "--rank", 4, "--out", "shop"]
    assert "--time-format" in cli("build", *flags, fails=True)
    flags += ["--time-format", "%Y|%j", "--half-life", "2 weeks", "--retired-from", "shop"]
    assert "view -0.25" in cli("build", *flags, "--weights", "view=-0.25", "purchase=1")
    rebuilt = Catalog.load("shop")
    assert (rebuilt.retired, rebuilt.info()["half_life_days"]) == ((100,), 14)


def test_recommend_from_events_gives_the_librarys_picks(cli, shop, events):
    mine = events[events["user"] == 1].drop(columns="user")
    mine.to_csv("mine.csv", index=False)
    events[events["user"] < 3].to_csv("all.csv", index=False)
    person = Recommender(shop, popularity=0.5)
    person.add_events(mine)
    where = {"shelf": ["a", "b"], "price": (None, 60)}
    picks = person.recommend(4, repeat=True, where=where, now="2020-06-01")
    flags = ["-n", 4, "--repeat", "--popularity", 0.5, "--now", "2020-06-01", "--json"]
    flags += ["--where", "shelf=a|b", "--where", "price=..60"]
    assert items_of(cli("recommend", "shop", "--events", "mine.csv", *flags)) == picks
    rows = json.loads(cli("recommend", "shop", "--events", "all.csv", *flags))["picks"]
    assert [row["item"] for row in rows if row["user"] == 1] == picks


def test_events_and_a_basket_go_on_top_of_a_stored_person(cli, shop):
    stored = Recommender(shop, popularity=0.5).with_events({"item": [100], "time": ["2020-01-05"]})
    Path("ann.json").write_text(stored.to_json())
    Path("cart.csv").write_text("item,time,event\n104,2020-03-01,view\n")
    person = stored.with_events("cart.csv").with_events([107])
    command = "recommend", "shop", "--state", "ann.json", "--events", "cart.csv", "--like", 107
    picks = json.loads(cli(*command, "--json"))["picks"]
    assert [(one["item"], one["score"]) for one in picks] == person.recommend(10, scores=True)
    assert f"{picks[0]['score']:.3g}" in cli(*command, "--scores").splitlines()[2]
    listed = [102, "gone", 100, 110]
    assert items_of(cli(*command, "--rerank", *listed, "--json"), "items") == person.rerank(listed)
    assert "gone" in cli(*command, "--rerank", *listed)


@pytest.mark.parametrize("rating", [{}, {"rating": 0.75}])
def test_reactions_in_a_file_keep_their_times(cli, shop, events, rating):
    rows = events.loc[events["user"] == 1, ["user", "item", "time"]].assign(**rating)
    rows.to_csv("people.csv", index=False)
    person = Recommender(shop)
    for item, time in zip(rows["item"], rows["time"], strict=True):
        person.update(item, rating.get("rating", 1), time=time)
    picks = json.loads(cli("recommend", "shop", "--people", "people.csv", "--scores", "--json"))
    scores = [pick.score for pick in person.recommend(10, scores=True)]
    assert [pick["score"] for pick in picks["picks"]] == pytest.approx(scores, abs=1e-5)


def test_a_mailing_is_the_same_in_any_batches_and_on_a_cluster(
    cli, shop, events, cluster, monkeypatch
):
    events[events["user"] < 30].sample(frac=1, random_state=0).to_csv("all.csv", index=False)
    command = "recommend", "shop", "--events", "all.csv", "--where", "shelf=a", "--scores"
    whole = cli(*command)
    assert whole.count("\n") == 301
    monkeypatch.setattr(mailing, "PEOPLE_AT_ONCE", 4)
    assert cli(*command) == whole
    command += "--scheduler", cluster.scheduler_address
    assert cli(*command) == whole
    assert "unknown item 7" in cli(*command, "--exclude", 7, fails=True)


@pytest.mark.parametrize("flag", ["--events", "--people"])
def test_unknown_items_can_be_ignored(cli, shop, flag):
    Path("in.csv").write_text("user,item,time\n1,100,2020-03-01\n1,gone,2020-03-01\n")
    assert "row 2" in cli("recommend", "shop", flag, "in.csv", fails=True)
    flags = "--unknown", "ignore", "--among", 101, "gone", "--json"
    assert items_of(cli("recommend", "shop", flag, "in.csv", *flags)) == [101]


def test_similar(cli, shop):
    output = cli("similar", "shop", 100, "-n", 3, "--where", "price=10..", "--json")
    assert items_of(output, "similar") == shop.similar(100, 3, where={"price": (10, None)})
    output = cli("similar", "shop", 100, "--bought-together", "--json")
    assert items_of(output, "similar") == shop.bought_together(100) != shop.similar(100)
    assert "103" in cli("similar", "shop", 100, "--among", 103, 7, "--unknown", "ignore")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("similar shop 7", "unknown item 7"),
        ("similar shop 100 --where prize=1", "did you mean 'price'"),
        ("recommend shop --where price", "COLUMN=VALUE"),
        ("recommend shop --where price=1 --where price=2", "twice"),
        ("recommend shop --rerank 100 --exclude 100", "keeps the whole list"),
        ("recommend shop --events log.csv --rerank 100", "for one person"),
        ("recommend shop --state log.csv", "not a state"),
        ("recommend shop --now soon", "now must be"),
        ("build --events log.csv --weights view", "KIND=NUMBER"),
        ("build --events log.csv --weights view=nan", "finite"),
        ("build --events log.csv --half-life 0", "above 0"),
        ("build --likes log.csv --half-life 3", "goes with --events"),
    ],
)
def test_bad_flags_are_explained(cli, shop, events, command, message):
    events.to_csv("log.csv", index=False)
    assert message in cli(*command.split(), fails=True)
