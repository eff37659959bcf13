"""Events that are sent along, scores, reranking, what is bought together, and the pause."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from nearwise import Catalog, Recommender
from nearwise.service.people import cache
from nearwise.service.refit.history_file import HistoryFile
from nearwise.service.refit.refitting import refit

ANN, ITEMS, START = "/v1/people/ann", 60, 1_700_000_000


@pytest.fixture(scope="module")
def log():
    """Seven times in ten, an item is followed by the next one round a ring."""
    rng, shape = np.random.default_rng(0), (200, 8)
    moves = np.where(rng.random(shape) < 0.7, 1, rng.integers(ITEMS, size=shape))
    items = (rng.integers(ITEMS, size=(shape[0], 1)) + moves.cumsum(axis=1)).ravel() % ITEMS
    user, step = np.divmod(np.arange(items.size), shape[1])
    return {"user": user, "item": items, "time": START + 3_600 * user + 60 * step}


@pytest.fixture(scope="module")
def ring(log):
    return Catalog.from_events(log, rank=4, half_life=3_650)


@pytest.fixture
def shop(start, ring, tmp_path):
    ring.save(tmp_path / "ring")
    return start(catalog=tmp_path / "ring")


def scored(answer, key="picks"):
    assert answer.status_code == 200, answer.text
    return [(pick["item"], pytest.approx(pick["score"], abs=1e-5)) for pick in answer.json()[key]]


def regular(shop, ring):
    times = [START + 86_400 * day for day in range(8)]
    events = [{"item": item, "time": at} for item, at in enumerate(times)]
    shop.post(f"{ANN}/events/bulk", json={"events": events})
    return Recommender(ring).with_events({"item": [*range(8)], "time": times})


def test_a_cart_changes_a_regular_customers_picks_whether_sent_along_or_posted(shop, ring):
    usual = regular(shop, ring).recommend(5, scores=True)
    cart = [{"item": item, "event": "cart", "session": "s"} for item in (30, "40", "gone")]
    assert scored(shop.get(f"{ANN}/picks?count=5")) == usual
    sent_along = scored(shop.post(f"{ANN}/picks", json={"count": 5, "events": cart}))
    assert {31, 41} <= {item for item, _ in sent_along} - {item for item, _ in usual}
    assert scored(shop.post(f"{ANN}/picks", json={"count": 5})) == usual
    assert len(shop.get(f"{ANN}/events").json()["events"]) == 8
    shop.post(f"{ANN}/events/bulk", json={"events": cart})
    posted = shop.get(f"{ANN}/picks?count=5").json()["picks"]
    assert [(pick["item"], pick["score"]) for pick in posted] == sent_along


def test_a_basket_gives_the_librarys_picks_alone_or_on_top_of_a_person(shop, ring):
    for path, person in ("/v1", Recommender(ring)), (ANN, regular(shop, ring)):
        expected = person.with_events([30, 40]).recommend(10, scores=True)
        assert scored(shop.get(f"{path}/picks?basket=30&basket=40")) == expected
        assert scored(shop.post(f"{path}/picks", json={"basket": [30, 40, "gone"]})) == expected
        assert scored(shop.get(f"{path}/picks")) == person.recommend(10, scores=True)
    asked = {"events": [{"item": 30, "event": "cart"}], "count": 1, "reasons": 1}
    (pick,) = shop.post("/v1/picks", json=asked).json()["picks"]
    assert [(why["item"], why["event"]) for why in pick["reasons"]] == [(30, "cart")]
    for bad in {"events": [{"item": 1, "time": 0}]}, {"reactions": [{"item": 1, "reward": 9}]}:
        assert shop.post("/v1/picks", json=bad).status_code == 422


def test_reranking_returns_the_whole_list(shop, ring, start, tmp_path):
    asked = {"items": [50, "gone", 3, "31", 8, 50], "basket": [30]}
    for path, person in ("/v1", Recommender(ring)), (ANN, regular(shop, ring)):
        ranked = scored(shop.post(f"{path}/rerank", json=asked), "items")
        assert ranked == person.with_events([30]).rerank(asked["items"], scores=True)
        assert [item for item, _ in ranked[:2]] == ["31", "gone"]
    assert scored(shop.post("/v1/rerank", json={"items": []}), "items") == []
    empty = start(f"{tmp_path}/empty", catalog=None).post("/v1/rerank", json=asked)
    assert scored(empty, "items") == [(item, None) for item in asked["items"]]


def test_bought_together(shop, ring, start, tmp_path):
    def together(client, item, **query):
        answer = client.get(f"/v1/items/{item}/bought-together", params=query)
        return [one["item"] for one in answer.json()["items"]]

    assert together(shop, 30, count=3) == ring.bought_together(30, 3)
    shop.delete("/v1/items/31")
    assert together(shop, 30, exclude=29) == ring.bought_together(30, exclude=[29, 31])
    assert shop.post("/v1/items/gone/bought-together", json={}).status_code == 404
    for client in shop, start(f"{tmp_path}/empty", catalog=None):
        client.put("/v1/items/mug", json={"title": "Mug"})
        assert together(client, "mug") == []


def test_a_refit_learns_what_comes_next(start, log, monkeypatch):
    monkeypatch.undo()
    client = start(catalog=None)
    assert (
        refit(client.service.database.engine, None, HistoryFile(log), force=True).outcome == "live"
    )
    client.upkeep()
    assert client.get("/v1/catalog").json()["ranker"] == "learned"
    for item in 10, 30:
        client.post(f"{ANN}/events", json={"item": item})
        assert client.get(f"{ANN}/picks?count=1").json()["picks"][0]["item"] == item + 1


def test_the_pause_since_a_visit_counts_and_ends_a_kept_answer(shop, ring, monkeypatch):
    def after(seconds, **body):
        monkeypatch.setattr(cache, "time", SimpleNamespace(time=lambda: began + seconds))
        return scored(shop.post(f"{ANN}/picks", json=body))

    began = int(time.time())
    shop.post(f"{ANN}/events", json={"item": 30, "time": began})
    person = Recommender(ring).with_events({"item": [30], "time": [began]})
    at_once, later = (person.recommend(10, now=began + at, scores=True) for at in (0, 7_200))
    assert after(60) == at_once
    assert after(8_000) == later != at_once
    assert after(8_000, basket=[5]) == person.with_events([5]).recommend(10, scores=True)
    shop.delete(ANN)
    replayed = regular(shop, ring).recommend(10, scores=True)
    assert after(10**7) == replayed
