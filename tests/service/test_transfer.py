import json
from pathlib import Path

import pytest

from nearwise import Catalog
from nearwise.cli import main
from nearwise.service.database import engines, schema
from nearwise.service.people import bodies
from nearwise.service.transfer import from_tables

ODD = ["=SUM(A1)", 'a,"b" ', "007", "雪"]
ORDERS = """CustomerID;StockCode;Quantity;InvoiceDate
17;mug;2;31/12/2020 08:26
17;mug;1;31/12/2020 08:26
18;007;-1;02/01/2021 10:00
17;007;1;01/01/2021 09:00
"""


def fill(client):
    items = [{"item": 7, "title": "Mug", "price": 6.5, "tags": ["a", "b"], "size": "42"}]
    items += [{"item": item, "title": item, "new": True, "price": None} for item in ODD]
    client.post("/v1/items/bulk", json={"items": items, "retire": [101]}).raise_for_status()
    client.delete("/v1/items/007").raise_for_status()
    for person in "ann", "=bob", "gone":
        path = f"/v1/people/{person}"
        events = [{"item": item, "event": "view", "time": 1.6e9 + 0.000123} for item in (7, *ODD)]
        client.post(f"{path}/events/bulk", json={"events": events}).raise_for_status()
        reactions = [{"item": 100 + at, "reward": 1 + at, "key": f"r{at}"} for at in range(4)]
        client.post(f"{path}/reactions/bulk", json={"reactions": reactions}).raise_for_status()
    client.delete("/v1/people/gone").raise_for_status()


def site(client):
    paths = [
        f"/v1/people/{name}/{kind}"
        for name in ("ann", "=bob", "gone")
        for kind in ("events", "reactions")
    ]
    paths += [f"/v1/items/{item}" for item in (7, 101, *ODD)] + ["/v1/items?retired=true"]
    return [client.get(path).raise_for_status().json() for path in paths]


def test_an_export_restores_people_and_items_exactly_and_only_once(start, cli, address):
    fill(old := start("old.db"))
    assert "events.jsonl: 10 rows" in cli("export", "out", "--database", "old.db")
    new = start(address)  # it is running while the import arrives
    assert "6 items and 18 events" in cli("import", "out", "--database", address)
    new.upkeep()
    assert site(new) == site(old)
    assert "18 rows that were already there" in cli("import", "out", "--database", address)
    cli("export", "again", "--database", address)
    for file in Path("out").iterdir():
        again = Path("again", file.name).read_bytes().splitlines()
        assert sorted(again) == sorted(file.read_bytes().splitlines())
    retry = new.post("/v1/people/ann/reactions", json={"item": 100, "reward": 1, "key": "r0"})
    assert retry.json() == {"added": 0}


def test_build_reads_an_export(start, cli):
    fill(start("old.db"))
    cli("export", "out", "--database", "old.db")
    cli("build", "--events", "out/events.jsonl", "--features", "out/items.jsonl")
    assert set(Catalog.load("catalog.nearwise").ids) == {"7", *ODD}
    cli("build", "--ratings", "out/reactions.jsonl")
    assert Catalog.load("catalog.nearwise").reward_range == (1, 4)


def test_a_copy_carries_pages_too_and_the_new_site_goes_on(start, cli, address, skip_ahead):
    fill(old := start("old.db"))
    old.put("/v1/pages/home", json={"slots": 2, "items": ["a", "b", "c"]}).raise_for_status()
    served = old.post("/v1/pages/home/served").json()["id"]
    old.post(f"/v1/pages/home/served/{served}/clicks", json={"slots": [1]}).raise_for_status()
    cli("import", "--from-database", "old.db", "--database", address)
    new = start(address)
    assert site(new) == site(old)
    skip_ahead(1_000)
    new.upkeep()
    assert new.get("/v1/pages/home/estimates").json()["clicks"] == 1
    assert new.post("/v1/people/ann/events", json={"item": 7}).json() == {"added": 1}
    assert new.put("/v1/pages/next", json={"slots": 1, "items": ["a"]}).is_success
    again = "import", "--from-database", "old.db", "--database", address
    assert "only into an empty database" in cli(*again, fails=True)
    cli("import", "--from-database", address, "--database", "back.db")
    assert site(start("back.db")) == site(new)


def test_a_shop_imports_its_own_files(start, cli, address):
    Path("orders.csv").write_text(ORDERS)
    Path("products.csv").write_text("sku,name,price,tags,cost\nmug,Mug,6.5,a|b,1\n007,Gun,,a,2\n")
    Path("stars.csv").write_text("user,item,stars\n17,mug,4\n")
    files = "--events", "orders.csv", "--features", "products.csv", "--ratings", "stars.csv"
    said = cli("import", *files, "--ignore", "cost", "--database", address)
    assert "Stored 2 items and 5 events and reactions" in said
    client = start(address, catalog=None)
    events = client.get("/v1/people/17/events").json()["events"]
    assert [one["item"] for one in events] == ["mug", "mug", "007"]
    assert events[0]["time"].startswith("2020-12-31T08:26")
    assert client.get("/v1/people/18/events").json()["events"][0]["event"] == "return"
    assert client.get("/v1/people/17/reactions").json()["reactions"][0]["reward"] == 4
    assert client.get("/v1/items/mug").json()["features"] == {"price": 6.5, "tags": ["a", "b"]}

    client.delete("/v1/people/18")
    Path("orders.csv").write_text(ORDERS + "19;mug;1;13/01/2021 10:00\n")
    said = cli("import", "--events", "orders.csv", "--database", address)
    assert "1 events" in said
    assert "1 rows that are of erased people" in said
    assert client.get("/v1/people/18/events").json()["events"] == []


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("17;mug;1;31/12/2099 08:26", "row 5, column 'InvoiceDate'"),
        (f"{'x' * 201};mug;1;31/12/2020 08:26", "over 200 characters"),
        ("17;m\x01g;1;31/12/2020 08:26", "control character"),
        ("17;mug;1;30/12/2020 08:26", "limit for a person"),
    ],
)
def test_one_bad_row_stops_a_file_before_anything_is_stored(cli, monkeypatch, row, cause):
    assert from_tables.MOST_RECORDS == bodies.MOST_RECORDS
    monkeypatch.setattr(from_tables, "MOST_RECORDS", 3 if "limit" in cause else 10)
    Path("orders.csv").write_text(ORDERS + row)
    assert cause in cli("import", "--events", "orders.csv", fails=True)
    assert not Path("nearwise.db").exists()


def test_a_damaged_or_conflicting_export_stores_nothing(start, cli):
    fill(start("old.db"))
    cli("export", "out", "--database", "old.db")
    new, events = start("nearwise.db"), Path("out/events.jsonl")
    new.post("/v1/people/ann/reactions", json={"item": 100, "reward": 5, "key": "r3"})
    assert "the key 'r3' already stands for" in cli("import", "out", fails=True)
    new.delete("/v1/people/ann/reactions/100")
    events.write_text(events.read_text()[:-20])
    assert "events.jsonl, line 10: Invalid JSON" in cli("import", "out", fails=True)
    assert new.get("/v1/people/=bob/reactions").json() == {"reactions": []}
    assert new.get("/v1/items/7").status_code == 404
    Path("out/export.json").write_text(json.dumps({"version": 3}))
    assert "newer nearwise" in cli("import", "out", fails=True)
    assert "is not an export" in cli("import", ".", fails=True)
    assert "there is no database" in cli("export", "out", "--database", "typo.db", fails=True)


def test_text_among_an_items_numbers_is_never_dropped_in_silence(start, cli):
    rows = "".join(f"m{at},{at}.5,0{at}\n" for at in range(20))
    Path("products.csv").write_text(f"item,price,isbn\n{rows}odd,about 15.5,12X\nnew,n/a,7\n")
    assert "row 21, column 'price'" in cli("import", "--features", "products.csv", fails=True)
    cli("import", "--features", "products.csv", "--missing", "about 15.5")
    client = start("nearwise.db", catalog=None)
    assert client.get("/v1/items/odd").json()["features"] == {"isbn": "12X"}
    assert client.get("/v1/items/m3").json()["features"] == {"price": 3.5, "isbn": "03"}


def test_a_nul_in_a_title_is_refused_and_one_that_was_stored_is_not_copied(tmp_path, capsys):
    first, second = (str(tmp_path / name) for name in ("first.db", "second.db"))
    for title, status in ("M\0ug", 1), ("Mug", 0):
        (feed := tmp_path / "items.jsonl").write_text(json.dumps({"item": 1, "title": title}))
        assert main(["import", "--features", str(feed), "--database", first]) == status
    assert "row 1, column 'title': 'M\\x00ug' holds a NUL" in capsys.readouterr().err
    with engines.opened(first) as engine, engines.transaction(engine) as connection:
        connection.execute(schema.items.update().values(title="M\0ug"))
    assert main(["import", "--from-database", first, "--database", second]) == 0
    with engines.opened(second) as engine, engines.snapshot(engine) as connection:
        assert [row.title for row in engines.all_rows(connection, schema.items)] == ["Mug"]
