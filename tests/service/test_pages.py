import csv
import io
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from nearwise.experiments import evaluate_log
from nearwise.service.pages.storage import log_store

HOME = "/v1/pages/home"
DEFINITION = {"slots": ["top", "side"], "items": ["a", "b", 7, "=cmd()"], "wait": 60}


def define(client, **changes):
    return client.put(HOME, json=DEFINITION | changes)


def serve(client):
    return client.post(f"{HOME}/served").raise_for_status().json()


def report(client, served, *slots):
    return client.post(f"{HOME}/served/{served['id']}/clicks", json={"slots": slots}).status_code


def totals(client):
    client.upkeep()
    found = client.get(f"{HOME}/estimates").json()
    return found["clicks"], found["impressions"]


def log_of(client):
    return list(csv.DictReader(io.StringIO(client.get(f"{HOME}/log").text)))


def test_early_repeated_late_and_missing_reports(start, address, skip_ahead):
    client = start(address)
    define(client)
    early, repeated, late, _ = (serve(client) for _ in range(4))
    assert report(client, early, "top") == report(client, early, "side") == 204
    assert report(client, repeated, "top", "top") == report(client, repeated, "top") == 204
    assert report(client, early, "top", "nowhere") == 422
    assert report(client, {"id": "0" * 30}, "top") == report(client, {"id": "x"}, "top") == 404
    assert totals(client) == (3, 8)
    skip_ahead(20 * 86_400)
    assert report(client, late, "top") == report(client, repeated, "top") == 204
    assert report(client, repeated, "side") == 204
    assert totals(client) == totals(client) == (5, 8)
    assert [row["click"] for row in log_of(client)] == list("11111000")


def test_a_served_page_outlives_its_process(start, address, skip_ahead):
    first = start(address)
    define(first)
    served = serve(first)
    first.service.database.close()
    second = start(address)
    assert report(second, served, "side") == 204
    skip_ahead(61)
    assert totals(second) == (1, 2)


def test_processes_never_count_twice(start, address, skip_ahead, monkeypatch):
    monkeypatch.setattr(log_store, "AT_ONCE", 7)
    clients = [start(address) for _ in range(3)]
    define(clients[0])
    for at in range(90):
        report(clients[at % 2], serve(clients[at % 3]), "top")
    skip_ahead(61)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(totals, clients))
    assert {*map(totals, clients)} == {(90, 180)}
    assert len({(row["served"], row["slot"]) for row in log_of(clients[1])}) == 180
    assert sum(rate["clicks"] for rate in clients[2].get(f"{HOME}/estimates").json()["rates"]) == 90


@pytest.mark.slow
def test_it_learns_and_its_log_can_be_evaluated(start, skip_ahead, tmp_path, monkeypatch):
    monkeypatch.setattr("nearwise.service.pages.live.REST", 0)
    client, rng, pages = start(), random.Random(0), []
    define(client)
    for _ in range(6):
        pages = [serve(client) for _ in range(100)]
        for served in pages:
            luck = zip(served["slots"], served["items"], (0.4, 1), strict=True)
            chances = {
                slot: seen * {"a": 0.5, 7: 0.95}.get(item, 0.02) for slot, item, seen in luck
            }
            report(client, served, *(slot for slot in chances if rng.random() < chances[slot]))
        skip_ahead(61)
        client.upkeep()
    found = client.get(f"{HOME}/estimates").json()
    assert (set(found["best_page"]), found["too_few_clicks"]) == ({"a", 7}, False)
    assert found["best_page_confidence"] > 0.9
    assert sum(set(served["items"]) == {"a", 7} for served in pages) > 80
    (tmp_path / "log.csv").write_text(client.get(f"{HOME}/log").text)
    assert {row["item"] for row in log_of(client)} == {"a", "b", "7", "'=cmd()"}
    result = evaluate_log(tmp_path / "log.csv", ["7", "a"])
    assert result["impressions"] == 1_200
    assert "doubly robust" in {one["estimator"] for one in result["estimates"]}


def test_propensities_are_the_frequencies(start):
    client = start()
    define(client)
    seen = Counter((one["items"][0], one["propensities"][0]) for one in map(serve, [client] * 400))
    assert sum(chance for _, chance in seen) == pytest.approx(1)
    for (_, chance), count in seen.items():
        assert abs(count - 400 * chance) < 5 * (400 * chance * (1 - chance)) ** 0.5


def test_changing_fading_expiring_and_deleting(start, address, skip_ahead):
    client, other = start(address, retention_days=1), start(address)
    define(client, half_life=10)
    for _ in range(2):
        for _ in range(10):
            serve(client)
        skip_ahead(61)
        client.upkeep()
    faded = sum(2 * 0.5 ** (age / 10) for age in range(20))
    assert totals(client) == pytest.approx((0, faded))

    serve(other)
    assert define(client, slots=3).status_code == 409
    assert define(client, items=["new", "b"]).status_code == 200
    other.upkeep()
    assert set(serve(client)["items"]) == set(serve(other)["items"]) == {"new", "b"}

    skip_ahead(86_401 + 60)
    client.service.page_upkeep.next_expiry = 0
    assert totals(client) == pytest.approx((0, faded + 6))  # the change dropped the half-life
    assert log_of(client) == []

    assert client.delete(HOME).status_code == 204
    assert client.post(f"{HOME}/served").status_code == 404
    define(client, slots=3)
    assert totals(client) == (0, 0)


def test_a_page_on_the_catalogue(start, skip_ahead):
    client = start()
    assert client.put(HOME, json={"slots": 3}).json()["slots"] == [0, 1, 2]
    served = serve(client)
    assert served["titles"] == [f"Film {item}" for item in served["items"]]
    assert report(client, served, 2) == 204
    skip_ahead(301)
    assert totals(client) == (1, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"items": ["a"]}, "too few"),
        ({"items": ["a", "b", "a"]}, "'a' 2 times"),
        ({"slots": [1, "1"]}, "repeat a label"),
        ({"examination": [1]}, "each of 2 slots"),
        ({"wait": 0}, "wait"),
        ({"wiat": 5}, "wiat"),
        ({"slots": 50, "items": [*range(2_000)]}, "limit"),
    ],
)
def test_a_bad_definition_creates_nothing(start, changes, message):
    client = start()
    answer = define(client, **changes)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]
    assert client.get("/v1/pages").json() == {"pages": []}
