import pandas as pd
import pytest

from nearwise import Catalog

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
