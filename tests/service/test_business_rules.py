from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest

from nearwise import Catalog
from nearwise.catalog.rules import applying

ITEMS = pd.DataFrame(
    {
        "item": range(24),
        "kind": [f"k{item // 6}" for item in range(24)],
        "price": [item + 1.5 for item in range(24)],
        "ends": ["2001-01-01", "2999-01-01", "2999-01-01"] * 8,
    }
)


@pytest.fixture(scope="module")
def catalog():
    return Catalog.from_features(ITEMS, rank=4)


@pytest.fixture
def client(start):
    return start()


def items_of(response):
    assert response.status_code == 200, response.text
    rows = response.json().get("picks") or response.json()["items"]
    return [row["item"] for row in rows]


@pytest.mark.parametrize("path", ["/v1/people/ann/picks", "/v1/items/1/similar"])
def test_an_address_and_a_body_take_the_same_rules(client, path):
    client.get(path)  # a kept answer must not stand in for one with rules
    typed = {"where": "kind!=k1", "boost": "1e6:price=18..", "at_most": "kind=1", "expires": "ends"}
    body = {"where": {"kind": {"not": "k1"}}, "at_most": {"kind": 1}, "expires": "ends"}
    body["boost"] = [{"where": {"price": {"min": 18}}, "by": 1e6}]
    items = items_of(client.get(path, params=typed))
    assert items == items_of(client.post(path, json=body))
    assert sorted(item // 6 for item in items) == [0, 2, 3]
    assert 17 in items[:2]
    assert all(item % 3 for item in items)
    assert "did you mean 'kind'" in client.get(path, params={"at_most": "kinds=1"}).text


def test_reranking_takes_a_boost_and_a_cap(client):
    rules = {"boost": {"column": "price", "power": 10}, "at_most": {"kind": 1}}
    ranked = items_of(client.post("/v1/rerank", json={"items": [0, 1, 2, 9]} | rules))
    assert ranked == [9, 2, 1, 0]


RULES = {"at_most": {"kind": 1}, "expires": "ends"}


def served(client, **visit):
    response = client.post("/v1/pages/home/served", json=visit)
    assert response.status_code in (200, 201), response.text
    return response.json()


@pytest.mark.parametrize("items", [None, [*range(23, 0, -1)]], ids=["catalogue", "list"])
@pytest.mark.parametrize("visit", [{}, {"person": "ann"}, {"context": {"a": "b"}}], ids=str)
def test_a_page_follows_its_rules_and_the_visits(client, items, visit):
    client.put("/v1/pages/home", json={"slots": 3, "items": items, "rules": RULES})
    client.put("/v1/pages/home", json={"slots": 3, "items": items})
    assert client.get("/v1/pages/home").json()["rules"] == RULES
    page = served(client, **visit)["items"]
    assert len({item // 6 for item in page}) == 3
    assert all(item % 3 for item in page)
    short = served(client, where={"kind": ["k0", "k3"]}, **visit)
    assert sorted(item // 6 for item in short["items"]) == [0, 3]
    assert served(client, where={"kind": "none"}, **visit)["items"] == []
    boost = {"where": {"price": 15.5}, "by": 1e6}
    assert all(14 in served(client, boost=boost, **visit)["items"] for _ in range(10))
    client.put("/v1/pages/home", json={"rules": None})
    assert len(served(client, where={"kind": "k0"}, **visit)["items"]) == 3


@pytest.mark.parametrize("visit", [{}, {"where": {"price": {"not": {"min": 10}}}}], ids=str)
def test_propensities_are_exact_under_rules_and_a_control(client, visit):
    """Then the mean of 1 / propensity, over the visits that showed an item in a slot, is 1."""
    control = {"items": [0, 1, 2, "own"], "share": 0.3}
    page = {"slots": 2, "items": [0, 1, 2, 7, 8, 13], "rules": RULES, "control": control}
    assert client.put("/v1/pages/home", json=page).status_code == 200
    visits, sums, squares = 200, Counter(), Counter()
    for answer in (served(client, **visit) for _ in range(visits)):
        assert answer["group"] == "learned" or answer["items"] == [1, "own"]
        for cell, chance in zip(enumerate(answer["items"]), answer["propensities"], strict=True):
            sums[cell] += 1 / chance / visits
            squares[cell] += 1 / chance**2 / visits**2
    assert (0, 0) not in sums
    for cell in (0, 1), (1, "own"):
        assert abs(sums[cell] - 1) < 5 * squares[cell] ** 0.5


def test_an_item_leaves_a_page_when_its_time_comes(client, monkeypatch):
    client.put("/v1/pages/home", json={"slots": 2, "items": [1, 7], "rules": RULES})
    changed = client.put("/v1/items/7", json={"ends": "2900-01-01T12:00"})
    assert changed.is_success, changed.text
    assert client.get("/v1/items/7").json()["features"]["ends"] == "2900-01-01T12:00"
    assert sorted(served(client)["items"]) == [1, 7]
    monkeypatch.setattr(applying, "time", SimpleNamespace(time=lambda: 3e10))
    assert served(client)["items"] == [1]


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ({"slots": 2, "rules": {"expires": "end"}}, "did you mean 'ends'"),
        ({"slots": 2, "rules": {"boost": {"by": 2}}}, "a boost is like"),
        ({"slots": 1, "items": [1], "in_catalog": False, "rules": RULES}, "uses no catalogue"),
        ({"parts": {"a": [1, 2]}, "rules": RULES}, "test of variants"),
    ],
)
def test_a_page_with_bad_rules_is_not_stored(client, page, message):
    assert message in client.put("/v1/pages/home", json=page).text
    assert client.get("/v1/pages/home").status_code == 404


def test_a_pages_rules_outlast_any_change_of_items(start):
    client = start(catalog=None)
    items = [{"item": name, "title": f"thing {name}", "brand": "Acme"} for name in "abcd"]
    items[0] |= {"ends": "2001-01-01", "promo": 2}
    client.post("/v1/items/bulk", json={"items": items}).raise_for_status()
    rules = {"expires": "ends", "boost": {"column": "promo"}}
    client.put("/v1/pages/home", json={"slots": 4, "rules": rules}).raise_for_status()
    for changes, shown in [
        ({"b": {"ends": "TBD"}, "c": {"ends": "never"}}, "bcd"),
        ({"a": {"ends": "soon", "promo": None}}, "abcd"),
        ({name: {"ends": None} for name in "abc"}, "abcd"),
    ]:
        for item, change in changes.items():
            client.put(f"/v1/items/{item}", json=change).raise_for_status()
        client.upkeep()
        assert sorted(served(client)["items"]) == [*shown]
    assert client.post("/v1/pages/home/served", json={"expires": "end"}).status_code == 422
