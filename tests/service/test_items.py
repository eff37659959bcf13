import os
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import scipy.sparse as sp

from nearwise import Catalog
from nearwise.catalog.catalog import data_of
from nearwise.ranking.search.quantised import QuantisedIndex
from nearwise.service.items import bodies, live_catalog
from nearwise.service.items.search import search, searchable

VERSION_1 = Path(__file__).parents[1] / "stored" / "v1"
SHOP = [
    {"item": f"{kind}-{at}", "title": f"{colour} {name}", "kind": kind, "price": 3 + at}
    for kind, name in (("tea", "loose leaf tea"), ("mug", "china coffee mug"), ("bag", "tote bag"))
    for at, colour in enumerate(("red", "green", "black", "white", "blue", "pink"))
]


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def bulk(client, items=(), retire=()):
    return client.post("/v1/items/bulk", json={"items": [*items], "retire": [*retire]})


def picks(client, person="ann", **query):
    found = ok(client.get(f"/v1/people/{person}/picks", params={"count": 100} | query))
    return [one["item"] for one in found["picks"]]


def similar(client, item, **query):
    return [
        one["item"] for one in ok(client.get(f"/v1/items/{item}/similar", params=query))["items"]
    ]


def test_a_shop_starts_from_nothing_in_two_processes(start, address):
    one, other = start(address, None), start(address, None)
    assert picks(one) == []
    assert ok(one.get("/v1/items?search=tea")) == {"items": [], "total": 0}
    assert ok(one.get("/v1/catalog"))["source"] == "empty"
    assert one.get("/v1/items/7").status_code == one.get("/v1/items/7/similar").status_code == 404
    assert ok(one.delete("/v1/items/listed"))["retired"]
    ok(one.put("/v1/items/7", json={}))
    assert picks(one) == [7]
    ok(bulk(one, SHOP, ["7"]))
    ok(other.post("/v1/people/ann/reactions", json={"item": "mug-0", "reward": 1}))
    assert picks(other)[0].startswith("mug")
    assert {item[:3] for item in similar(other, "tea-2", count=3)} == {"tea"}
    assert similar(one, "tea-2", where=["kind=bag", "price=..4"], exclude="bag-0") == ["bag-1"]
    ok(one.delete("/v1/items/mug-1"))
    other.upkeep()
    assert "mug-1" not in picks(other)
    retired = ok(other.get("/v1/items?retired=true"))["items"]
    assert {str(found["item"]) for found in retired} == {"7", "mug-1", "listed"}
    assert ok(other.put("/v1/items/mug-1", json={}))["features"] == {"kind": "mug", "price": 4}
    assert picks(start(address, None)) == picks(other)


def test_items_are_placed_at_once_and_built_in_later(start, monkeypatch):
    monkeypatch.setattr(live_catalog, "FEW", 0)
    client = start(catalog=None)
    ok(bulk(client, SHOP))
    ok(client.put("/v1/items/new", json={"title": "grey china coffee mug", "kind": "mug"}))
    assert {item[:3] for item in similar(client, "new", count=3)} == {"mug"}
    assert "new" in similar(client, "mug-2", count=6)
    ok(client.put("/v1/items/tea-2", json={"title": "black tote bag", "kind": "bag"}))
    assert similar(client, "tea-2", count=1)[0].startswith("bag")
    hats = [{"item": f"hat-{at}", "title": f"woolly hat {at}", "kind": "hat"} for at in range(9)]
    ok(bulk(client, hats))
    client.upkeep()
    assert picks(client) == picks(start(catalog=None))


def test_a_wild_price_does_not_put_an_item_before_those_like_ones_likes(start, monkeypatch):
    monkeypatch.setattr(live_catalog, "FEW", 0)
    client = start(catalog=None)
    ok(bulk(client, [*SHOP, {"item": "debt", "title": "adjust bad debt", "price": 1e4}]))
    ok(client.put("/v1/items/fee", json={"title": "bank fee", "price": 1e9}))
    ok(client.post("/v1/people/ann/reactions", json={"item": "mug-0", "reward": 1}))
    assert picks(client)[0].startswith("mug")


def _bases():
    rng = np.random.default_rng(0)
    log = {"user": rng.integers(40, size=400), "item": rng.integers(60, size=400)}
    table = {"item": np.arange(60), "kind": ["tea", "mug"] * 30, "price": rng.random(60)}
    table["added"] = ["2020-01-31", "2021-05-20", "2022-07-13"] * 20
    quick = {"rank": 4, "calibrate": False}
    return {
        "likes": lambda: Catalog.from_likes(log, **quick),
        "likes and features": lambda: Catalog.from_likes(log, features=table, **quick),
        "events": lambda: Catalog.from_events(log | {"time": np.arange(400) + 1.6e9}, **quick),
        "features": lambda: Catalog.from_features(table),
        "array": lambda: Catalog.from_features(rng.random((60, 3))),
        "graph": lambda: Catalog.from_graph(sp.csr_array(np.eye(60, k=1) + np.eye(60, k=-1))),
    } | {
        f"{name}, version 1": lambda name=name: VERSION_1 / f"{name}.nearwise"
        for name in ("films", "graph")
    }


@pytest.mark.parametrize("name", _bases())
def test_any_catalogue_takes_new_items(start, name, tmp_path):
    if not isinstance(base := _bases()[name](), Path):
        base.save(tmp_path / "base")
        base = tmp_path / "base"
    client = start(catalog=base)
    new = [{"item": "a", "title": "Blue mug", "kind": "mug", "added": "soon", "glaze": ["x", "y"]}]
    ok(bulk(client, [*new, {"item": "bare"}, {"item": 9_000, "glaze": "y", "stocked": True}]))
    assert {*map(str, picks(client, where="glaze=y"))} == {"a", "9000"}
    assert [*map(str, picks(client, where="stocked=true"))] == ["9000"]
    assert picks(client, among=["bare"]) == ["bare"]
    ok(client.post("/v1/people/ann/reactions", json={"item": "a", "reward": 1}))
    assert len(picks(client, count=3, reasons=1)) == len(similar(client, "bare", count=3)) == 3
    inner = data_of(client.service.loaded.catalog)
    anew = QuantisedIndex.of(inner.prior.mean, inner.prior.factors)
    assert all(map(np.array_equal, inner.index.factor_index, anew))
    assert np.isfinite(inner.prior.factors).all()


def test_a_files_item_keeps_what_is_not_sent_also_through_a_new_file(start, tmp_path):
    _bases()["features"]().save(path := tmp_path / "base")
    client = start(catalog=path)
    before, alike = ok(client.get("/v1/items/7")), similar(client, 7)
    assert ok(client.put("/v1/items/7", json={"title": "Seven"})) == before | {"title": "Seven"}
    assert similar(client, 7) == alike
    assert "price" not in ok(client.put("/v1/items/7", json={"price": None}))["features"]
    ok(client.delete("/v1/items/8"))
    _bases()["likes"]().save(path)
    client.upkeep()
    assert ok(client.get("/v1/items/7"))["title"] == "Seven"
    assert set(picks(client)) == set(range(60)) - {8}


def test_only_an_explicit_request_brings_an_item_back(start, address, cli, tmp_path):
    table = {"item": np.arange(60), "price": np.arange(60) % 7}
    Catalog.from_features(table, retire=[1]).save(path := tmp_path / "base")
    (feed := tmp_path / "feed.csv").write_text("item,price\n1,4\n2,4\n3,4\n")
    client = start(address, path)

    def off_offer():
        client.upkeep()
        return set(range(60)) - set(picks(client))

    ok(client.delete("/v1/items/2"))
    for item in 1, 2:
        assert ok(client.put(f"/v1/items/{item}", json={"price": 5}))["retired"]
    ok(bulk(client, [{"item": 1, "title": "One"}, {"item": 2, "title": None}]))
    cli("import", "--features", feed, "--database", address)
    assert off_offer() == {1, 2}
    assert ok(client.get("/v1/items/2"))["features"] == {"price": 4}

    ok(client.put("/v1/items/1", json={}))
    ok(client.put("/v1/items/1", json={"price": 6}))
    ok(bulk(client, [{"item": 2, "price": 6, "retired": False}, {"item": 4, "retired": True}]))
    assert off_offer() == {4}
    Catalog.from_features(table, retire=[1, 3]).save(path)  # of 3, only a price was ever sent
    assert off_offer() == {3, 4}


def test_the_served_file_may_be_written_over(start, tmp_path, caplog):
    _bases()["features"]().save(path := tmp_path / "base")
    _bases()["likes"]().save(new := tmp_path / "new")
    client, before = start(catalog=path), path.stat()
    alike = similar(client, 7)
    path.write_bytes(b"")  # as `cp` begins
    client.upkeep()
    assert similar(client, 7) == alike
    assert f"keeping the old catalogue: {path}" in caplog.text
    for source, content in ("features", b"half"), ("likes", new.read_bytes()):
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` may
        client.upkeep()
        assert ok(client.get("/v1/catalog"))["source"] == source


def test_ids_may_hold_anything(start, address):
    client = start(address)
    for item in "a/b", "a/b/similar", "bulk", "杯" * 700, "007", "x?y#%":
        path = "/v1/items/" + quote(item, safe="")
        assert ok(client.put(path, json={"title": item}))["item"] == item
        assert ok(client.get(path))["title"] == item
        assert len(ok(client.get(f"{path}/similar"))["items"]) == 10
    ok(bulk(client, retire=["100"]))
    assert ok(client.get("/v1/items/100")) | {"features": 0} == {
        "item": 100, "title": "Film 100", "retired": True, "features": 0
    }  # fmt: skip


def test_one_bad_item_refuses_the_whole_request(start, monkeypatch):
    client = start()
    ok(client.put("/v1/items/a", json={"price": 3}))
    monkeypatch.setattr(bodies, "MOST_ITEMS", 3)
    for odd, cause in (
        ([{"item": "c", "price": "call us"}], "holds numbers"),
        ([{"item": "c", "size": {"eu": 4}}], "a list of categories"),
        ([{"item": "c", "size": 1e30}], "between"),
        ([{"item": "c", "text": "x" * 10_001}], "longer than"),
        ([{"item": "c"} | {f"f{at}": 1 for at in range(101)}], "over 100 features"),
        ([{"item": " "}], "blank"),
        ([{"item": "b"}], "twice"),
        ([{"item": "c"}, {"item": "d"}], "limit is 3 items"),
    ):
        response = bulk(client, [{"item": "b"}, *odd])
        assert response.status_code == 422
        assert cause in response.json()["detail"]
    assert client.get("/v1/items/b").status_code == 404


def test_an_odd_item_that_got_stored_stops_nothing():
    rows = [
        live_catalog.StoredItem(one["item"], one["title"], {"price": one["price"]}, revision=at + 1)
        for at, one in enumerate([*SHOP, {"item": "odd", "title": None, "price": "call us"}])
    ]
    served = Catalog(live_catalog.LiveCatalog.on(None, rows).data)
    assert len(served.similar("odd", 99, where={"price": (0, 99)})) == len(SHOP)


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        ("wall-e", "WALL·E (2008)"),
        ("walle", "WALL·E (2008)"),
        ("oceans eleven", "Ocean's Eleven (2001)"),
        ("Leon", "Léon: The Professional (a.k.a. The Professional) (Léon) (1994)"),
        ("Her", "Her (2013)"),
        ("the matrix", "Matrix, The (1999)"),
        ("%", "100% Wolf"),
        ("mr and mrs smith", "Mr. & Mrs. Smith (2005)"),
        ("ratatouille film", "Ratatouille"),
    ],
)
def test_search_puts_the_title_that_was_meant_first(typed, title):
    others = ["Wall Street", "Napoleon", "Godfather, The", "Her Alibi", "Matrix Reloaded, The"]
    texts = [*map(searchable, [*others, title])]
    assert search(texts, typed, range(len(texts)))[0] == len(others)


def test_search_ranks_by_the_share_of_words_and_finds_an_id_in_any_case():
    titles = ["Red mug", "Big red china mug", "Big red mug", "Lid for P062", "Teapot"]
    texts, ids = [*map(searchable, titles)], ["a", "b", "c", "d", "P062"]
    assert search(texts, "big red china mug", range(5), ids) == [1, 2]
    assert search(texts, " p062", range(5), ids) == [3, 4]
    assert search(texts, "p062", [0, 1], ids) == []


def test_search_comes_in_pages(start):
    client = start()
    whole = ok(client.get("/v1/items?search=film 18&count=99"))
    part = ok(client.get("/v1/items?search=film 18&count=3&offset=3"))
    assert part == {"items": whole["items"][3:6], "total": 11}
