"""Pages while items, catalogues, processes and formats change around them."""

import random
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

from nearwise.service.database import schema
from nearwise.service.pages import fitted
from nearwise.service.pages.storage import counting

STORED = Path(__file__).parents[1] / "stored" / "v1"


pytestmark = pytest.mark.usefixtures("no_rest")


def define(client, page="home", **definition):
    client.put(f"/v1/pages/{page}", json=definition).raise_for_status()


def serve(client, page="home", clicked=(), **visit):
    served = client.post(f"/v1/pages/{page}/served", json=visit).raise_for_status().json()
    if clicked:
        address = f"/v1/pages/{page}/served/{served['id']}/clicks"
        client.post(address, json={"slots": clicked}).raise_for_status()
    return served["items"]


def estimates(client, page="home"):
    return client.get(f"/v1/pages/{page}/estimates").raise_for_status().json()


def rows_in(client, table):
    with client.service.database.engine.connect() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_the_longest_ids_are_counted(start, address, skip_ahead):
    client, luck = start(address), random.Random(0)
    ids = ["".join(chr(luck.randint(0x4E00, 0x9FFF)) for _ in range(n)) for n in (700, 2_000, 200)]
    define(client, ids[2], slots=2, items=ids[:2], control={"items": ids[:2]})
    serve(client, ids[2], [0], person=ids[2], context={"word": ids[2]})
    skip_ahead(301)
    client.upkeep()
    assert estimates(client, ids[2])["lifetime"] == {"pages": 1, "impressions": 2, "clicks": 1}
    assert client.service.health.troubles == {}


def test_one_pages_trouble_stops_no_other(start, address, skip_ahead, monkeypatch):
    client, cells = start(address), counting._rates
    for page in "abc":
        define(client, page, slots=1, items=["x", "y"])
        serve(client, page, [0])
    skip_ahead(301)
    with monkeypatch.context() as patch:
        patch.setattr(
            counting, "_rates", lambda page, *rest: 1 / (page.name != "b") and cells(page, *rest)
        )
        client.upkeep()
    assert [estimates(client, page)["clicks"] for page in "abc"] == [1, 0, 1]
    assert client.get("/readyz").json() == {"status": "degraded"}
    assert [*client.get("/v1/troubles").json()["troubles"]] == ["counting page 'b'"]
    client.upkeep()
    assert [estimates(client, page)["clicks"] for page in "abc"] == [1, 1, 1]
    assert client.get("/readyz").json() == {"status": "ok"}


def test_an_ids_type_does_not_matter(start, address, skip_ahead):
    client = start(address)
    for items in [7, 8], ["7", "8"], [7, "7", 8]:
        define(client, slots=1, items=items)
        for _ in range(10):
            serve(client, clicked=[0], among=[7])
            serve(client, among=["8"])
        skip_ahead(301)
        client.upkeep()
        found = estimates(client)
        assert [str(one["item"]) for one in found["items"]] == ["7", "8"]
        assert found["items"][0]["low"] > found["items"][1]["high"]
    assert (found["clicks"], rows_in(client, schema.counts)) == (30, 2)
    assert client.put("/v1/pages/two", json={"slots": 2, "items": [7, "7"]}).status_code == 422


def test_a_retired_item_leaves_every_kind_of_page(start, address):
    client, other = start(address), start(address)
    define(client, "listed", slots=2, items=[100, 101, 102])
    define(client, "own", slots=2, items=["100", "a", "b"])
    define(client, "whole", slots=2)
    define(client, "held", slots=2, control={"items": [100, 101, 102], "share": 0.9})
    define(client, "banners", slots=2, items=[100, 101], in_catalog=False)
    visits = {}, {"person": "ann"}, {"context": {"a": 1}}, {"pinned": {"0": 100}}

    def shown(process, page):
        pages = [serve(process, page, **visit) for visit in visits * 3]
        assert {*map(len, pages)} == {2}
        return {str(item) for items in pages for item in items}

    pages = "listed", "own", "whole", "held"
    assert all("100" in shown(process, page) for process in (client, other) for page in pages)
    client.delete("/v1/items/100").raise_for_status()
    other.upkeep()
    assert not any("100" in shown(process, page) for process in (client, other) for page in pages)
    assert shown(client, "banners") == {"100", "101"}
    client.delete("/v1/items/101").raise_for_status()
    assert serve(client, "listed") == [102]
    assert [one["item"] for one in estimates(client, "listed")["best_slots"]] == [102]
    client.put("/v1/items/100", json={}).raise_for_status()
    assert sorted(serve(client, "listed")) == [100, 102]


def test_no_process_writes_rows_for_a_deleted_page(start, address):
    client, other = start(address), start(address)
    define(client, slots=1, items=["old"])
    serve(other)
    client.delete("/v1/pages/home")
    assert other.post("/v1/pages/home/served").status_code == 404
    assert rows_in(client, schema.served) == 0
    define(client, slots=1, items=["old"])
    serve(other)
    client.delete("/v1/pages/home")
    define(client, slots=1, items=["new"])
    assert serve(other) == ["new"]
    assert rows_in(client, schema.served) == 1


def test_few_former_items_stay_in_the_model(start, skip_ahead):
    client = start()
    for day in range(12):
        define(client, slots=5, items=[f"{day}-{at}" for at in range(5)])
        serve(client)
    skip_ahead(301)
    client.upkeep()
    define(client, slots=5, items=[*"abcde"])
    fit = client.portal.call(client.service.pages.fitted, "home")
    assert len(fit.state.ids.all) == 5 + fitted.MOST_FORMER < 60
    assert estimates(client)["impressions"] == 60


@pytest.mark.parametrize("items", [None, [100, 101, 102]])
def test_a_fit_that_takes_the_news_has_all_the_counts(start, skip_ahead, items):
    client = start()
    define(client, slots=2, items=items, half_life=5)
    for _ in range(3):
        for _ in range(6):
            serve(client, clicked=[0])
        skip_ahead(301)
        client.upkeep()
    counts = client.portal.call(client.service.pages.fitted, "home").state.model.counts()[1]
    found = estimates(client)
    assert (counts[..., 0].sum(), counts.sum()) == pytest.approx(
        (found["clicks"], found["impressions"]), rel=0.01
    )
    assert found["clicks"] < found["lifetime"]["clicks"] == 18


@pytest.mark.parametrize(
    ("definition", "titles"),
    [
        ({}, "catalog"),
        ({"items": [100, 101, 102]}, "guessed"),
        ({"items": [100, 101, "banner"]}, "none"),
        ({"items": [100, 101, 102], "in_catalog": True}, "catalog"),
        ({"items": [100, 101, 102], "in_catalog": False}, "none"),
    ],
)
def test_what_an_owner_reads(start, skip_ahead, definition, titles):
    client = start()
    define(client, slots=["top", "side"], **definition)
    for top, side in (100, 101), (101, 100):
        serve(client, clicked=["top"], pinned={"top": top, "side": side})
    found = estimates(client)
    assert (found["waiting"], found["too_few_clicks"]) == (2, True)
    skip_ahead(301)
    client.upkeep()
    found = estimates(client)
    assert (found["waiting"], found["titles"]) == (0, titles)
    assert found["follows_people"] == (titles != "none")
    assert found["best_slots"] == [
        {"slot": slot, "item": item, "title": None if titles == "none" else f"Film {item}"}
        | {"pinned": True}  # as in every visit so far
        for slot, item in zip(["top", "side"], found["best_page"], strict=True)
    ]


def test_a_version_1_page_keeps_its_counts_and_goes_on(start, address, request, tmp_path):
    if address.startswith("sqlite"):
        shutil.copy(STORED / "sqlite.db", tmp_path / "db")
    else:
        dump = (STORED / "postgresql.sql").read_bytes()
        request.getfixturevalue("postgres").run("psql", address, given=dump)
    client = start(address, retention_days=36_500)
    found = estimates(client)
    assert (found["clicks"], found["impressions"], found["waiting"]) == (12, 24, 1)
    assert found["lifetime"] == {"pages": 12, "impressions": 24, "clicks": 12}
    cells = rows_in(client, schema.counts)
    client.upkeep()
    assert estimates(client)["lifetime"] == {"pages": 13, "impressions": 26, "clicks": 12}
    assert cells <= rows_in(client, schema.counts) <= 6
    define(client, control={"items": [1, "c"]})
    assert len(serve(client, person="zoë", context={"a": 1})) == 2
