"""Events, the options of picks, and changing one's mind."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, Recommender

ANN = "/v1/people/ann"
DONE = [
    {"item": 100, "event": "purchase", "time": "2011-01-05T10:00:00"},
    {"item": 100, "event": "view", "time": "2011-01-06T10:00:00"},
    {"item": 103, "event": "view", "time": "2011-03-01T00:00:00"},
    {"item": 101, "event": "return", "time": "2011-03-02T00:00:00"},
]


@pytest.fixture(scope="module")
def shop(likes):
    days = np.random.default_rng(0).integers(0, 60, len(likes))
    log = likes.assign(time=pd.Timestamp("2011-01-01") + pd.to_timedelta(days, "D"))
    ids = np.arange(100, 190)
    features = pd.DataFrame({"item": ids, "price": ids % 10 + 0.5, "colour": ["red", "blue"] * 45})
    return Catalog.from_events(log, features=features, rank=8, half_life="30d")


@pytest.fixture
def start_shop(start, shop, catalog_file):
    shop.save(catalog_file)
    return start


def picks(client, **query):
    return [pick["item"] for pick in client.get(f"{ANN}/picks", params=query).json()["picks"]]


def listed(client, name, field):
    return [(one["item"], one[field]) for one in client.get(f"{ANN}/{name}").json()[name]]


def test_events_count_once_and_are_listed_in_pages(start, address):
    client, event = start(address), {"item": 100, "event": " View", "key": "a"}
    assert client.post(f"{ANN}/events", json=event).json() == {"added": 1}
    assert client.post(f"{ANN}/events", json=event | {"item": "100"}).json() == {"added": 0}
    for change in {"item": 101}, {"event": "cart"}, {"time": "2011-01-01"}:
        assert client.post(f"{ANN}/events", json=event | change).status_code == 409
    times = ["2011-01-01T01:00+01:00", 1_293_840_000, 1_293_840_000_000.0]
    more = [{"item": "new/thing", "time": time, "key": str(time)} for time in times]
    for added in 3, 0:
        assert client.post(f"{ANN}/events/bulk", json={"events": more}).json() == {"added": added}

    first = client.get(f"{ANN}/events?count=3").json()
    rest = client.get(f"{ANN}/events", params={"count": 3, "after": first["next"]}).json()
    viewed, *others = first["events"] + rest["events"]
    assert "next" not in rest
    assert (viewed["event"], viewed["title"]) == ("view", "Film 100")
    assert datetime.now(UTC) - datetime.fromisoformat(viewed["time"]) < timedelta(minutes=5)
    same = {"item": "new/thing", "event": "like", "time": "2011-01-01T00:00:00.000+00:00"}
    assert others == [same | {"key": one["key"], "title": None} for one in more]
    assert client.delete(f"{ANN}/reactions/new/thing").json() == {"erased": 3}


def test_a_bad_event_stores_nothing(start):
    client = start()
    for bad, cause in [
        ({"time": "2999-01-01"}, "a day from now"),
        ({"time": -5}, "between 1980"),
        ({"time": 0}, "between 1980"),
        ({"time": 86_400.5}, "between 1980"),
        ({"time": "1970-01-01T01:00"}, "between 1980"),
        ({"time": "yesterday"}, "ISO text"),
        ({"time": 10**400}, "ISO text"),
        ({"time": True}, "time"),
        ({"event": " "}, "blank"),
        ({"item": ""}, "blank"),
    ]:
        events = [{"item": 100}, {"item": 101} | bad]
        answer = client.post(f"{ANN}/events/bulk", json={"events": events})
        assert answer.status_code == 422
        assert cause in answer.json()["detail"]
    assert listed(client, "events", "event") == []


def test_the_route_for_reactions_takes_events_and_times_too(start):
    client = start()
    sent = [{"item": 100, "reward": 4, "time": "2011-01-01"}, {"item": 101, "event": "view"}]
    assert client.post(f"{ANN}/reactions/bulk", json={"reactions": sent}).json() == {"added": 2}
    assert listed(client, "reactions", "time") == [(100, "2011-01-01T00:00:00.000+00:00")]
    assert listed(client, "events", "event") == [(101, "view")]
    for bad in {"item": 100}, {"item": 100, "reward": 4, "event": "view"}:
        assert client.post(f"{ANN}/reactions", json=bad).status_code == 422


def test_picks_are_the_librarys_with_every_option(start_shop, address, shop):
    client, seen = start_shop(address), set()
    for event in [*DONE, {"item": 7, "time": "2011-01-01"}]:
        client.post(f"{ANN}/events", json=event).raise_for_status()
        picks(client)
    for query, options in [
        ({}, {}),
        ({"repeat": True, "diverse": False}, {"repeat": True, "diverse": False}),
        ({"now": "2012-06-01"}, {"now": "2012-06-01"}),
        ({"where": ["colour=red", "price=..5"]}, {"where": {"colour": "red", "price": (None, 5)}}),
        ({"popularity": 50}, {}),
        ({}, {}),
    ]:
        person = Recommender(shop, popularity=query.get("popularity"))
        person.add_events(pd.DataFrame(DONE))
        assert picks(client, **query) == person.recommend(10, **options)
        seen.add(tuple(picks(client, **query)))
    assert len(seen) == 5
    posted = client.post(f"{ANN}/picks", json={"where": {"price": {"min": 9}}}).json()["picks"]
    assert {pick["item"] for pick in posted} == {*range(109, 190, 10)}
    for bad in "where=size=3", "where=colour", "now=soon", "popularity=nan":
        assert client.get(f"{ANN}/picks?{bad}").status_code == 422

    client.post(f"{ANN}/events", json={"item": 150, "event": "sniff", "time": "2011-01-01"})
    assert len(picks(client)) == 10


def test_reasons_say_what_the_person_did(start_shop):
    client = start_shop()
    client.post(f"{ANN}/events/bulk", json={"events": DONE})
    client.put(f"{ANN}/reactions/104", json={"reward": 0})
    answer = client.get(f"{ANN}/picks?count=30&reasons=10").json()["picks"]
    said = {(why["item"], why["event"], why["liked"]) for one in answer for why in one["reasons"]}
    assert said == {
        (100, "purchase", True),
        (103, "view", True),
        (101, "return", False),
        (104, None, False),
    }


def test_a_rating_is_replaced_or_taken_back_in_every_process(start, address, catalog):
    one, other, person = start(address), start(address), Recommender(catalog)
    sent = [{"item": 100, "reward": 5}, {"item": 100, "reward": 4}, {"item": 104, "reward": 4}]
    one.post(f"{ANN}/reactions/bulk", json={"reactions": sent})
    before = picks(other)
    assert one.put(f"{ANN}/reactions/100", json={"reward": 9}).status_code == 422
    assert one.put(f"{ANN}/reactions/100", json={"reward": 1}).json() == {"replaced": 2}
    assert one.put(f"{ANN}/reactions/102", json={"reward": 2}).json() == {"replaced": 0}
    assert listed(other, "reactions", "reward") == [(104, 4), (100, 1), (102, 2)]
    person.update_many({104: 4, 100: 1, 102: 2})
    assert before != picks(other) == person.recommend(10)

    one.post(f"{ANN}/events", json={"item": 104})
    for erased in 2, 0:
        assert one.delete(f"{ANN}/reactions/104").json() == {"erased": erased}
    person.forget(104)
    assert picks(other) == person.recommend(10)


def test_ids_that_a_rebuild_makes_text_are_the_same_items(start, address, catalog_file):
    client, reaction = start(address), {"item": 100, "reward": 1, "key": "k"}
    sent = {"reactions": reaction, "events": {"item": 100, "key": "k"}}
    for route, body in sent.items():
        assert client.post(f"{ANN}/{route}", json=body).json() == {"added": 1}
    features = pd.DataFrame({"item": ["100", "101", "other"], "size": [0.5, 0.1, 1.5]})
    Catalog.from_features(features).save(catalog_file)
    client.upkeep()
    assert sorted(picks(client)) == ["101", "other"]
    for route, body in sent.items():
        assert client.post(f"{ANN}/{route}", json=body).json() == {"added": 0}
    assert client.put(f"{ANN}/reactions/100", json={"reward": 1}).json() == {"replaced": 1}
    assert client.delete(f"{ANN}/reactions/100").json() == {"erased": 2}


def test_events_are_stored_before_there_is_a_catalogue(start, address, catalog):
    client = start(address, catalog=None)
    assert client.post(f"{ANN}/events", json=DONE[0] | {"item": "100"}).json() == {"added": 1}
    assert client.post(f"{ANN}/reactions", json={"item": 100, "reward": 1}).status_code == 422
    assert client.get(f"{ANN}/picks").json() == {"picks": []}
    assert listed(client, "events", "title") == [("100", None)]
    person = Recommender(catalog)
    person.add_events(pd.DataFrame(DONE[:1]))
    assert picks(start(address)) == person.recommend(10)
