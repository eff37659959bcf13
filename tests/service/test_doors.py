"""A file, an import and the routes lead to the same catalogue, and agree on what is stored."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from nearwise import Catalog, Recommender
from nearwise.catalog.catalog import data_of
from nearwise.people.recommender import person_of
from nearwise.service import server
from nearwise.service.database import engines, schema
from nearwise.service.people.picks import with_person

STORED = Path(__file__).parents[1] / "stored" / "v2"
ANN = "/v1/people/ann"
START = 1_600_000_000


def history(kind):
    rng = np.random.default_rng(0)
    user = rng.permutation(np.repeat(np.arange(24), 8))
    item = 90 + 3 * rng.integers(12, size=len(user)) + user % 3
    rows = pd.DataFrame({"user": user, "item": item, "time": START + 3_600 * np.arange(len(user))})
    if kind == "ratings":
        return rows.assign(rating=rng.integers(1, 11, len(rows)) / 2)
    if kind == "events":
        kinds = rng.choice(["view", "purchase", "cart"], len(rows))
        return rows.assign(event=kinds, session=user * 10 + rows.index // 50)
    return rows


def refitted(start, cli, database, *arguments):
    assert "is live" in cli("refit", *arguments, "--database", database, "--force")
    return start(database, None).service.loaded.catalog


def assert_same(catalog, other):
    assert (catalog.ids, catalog.info()) == (other.ids, other.info())
    first, second = Recommender(catalog), Recommender(other)
    for person in first, second:
        person.update(93, catalog.reward_range[1])
    assert first.recommend(10) == second.recommend(10)
    np.testing.assert_allclose(
        *([*map(one.estimate, catalog.ids)] for one in (first, second)), 1e-5
    )


def listed(client, name, *fields):
    return [tuple(map(one.get, fields)) for one in client.get(f"{ANN}/{name}").json()[name]]


def imported(cli, address, kind, text):
    Path("rows.csv").write_text(text)
    return cli("import", f"--{kind}", "rows.csv", "--database", address)


@pytest.mark.parametrize("kind", ["likes", "ratings", "events"])
def test_every_door_gives_the_same_catalogue(start, cli, kind):
    (rows := history(kind)).to_csv("rows.csv", index=False)
    cli("build", f"--{kind}", "rows.csv", "--out", "built")
    built = Catalog.load("built")
    # Only a catalogue can tell dated likes from events that fade.
    base = ["built"] * (kind == "likes")
    cli("import", f"--{kind}", "rows.csv", "--database", "imported.db")
    assert_same(refitted(start, cli, "imported.db", *base), built)
    assert_same(refitted(start, cli, "empty.db", *base, "--history", "rows.csv"), built)

    client, route = (
        start("posted.db", Path("built")),
        "reactions" if kind == "ratings" else "events",
    )
    for user, own in rows.rename(columns={"rating": "reward"})[::-1].groupby("user", sort=False):
        body = {route: own.drop(columns="user").to_dict("records")}
        client.post(f"/v1/people/{user}/{route}/bulk", json=body).raise_for_status()
    assert_same(refitted(start, cli, "posted.db", "built"), built)


@pytest.mark.parametrize("kind", ["likes", "ratings"])
def test_undated_rows_stay_undated_through_an_export(start, cli, kind):
    history(kind).drop(columns="time").to_csv("rows.csv", index=False)
    cli("build", f"--{kind}", "rows.csv", "--out", "built")
    cli("import", f"--{kind}", "rows.csv", "--database", "first.db")
    cli("export", "out", "--database", "first.db")
    cli("import", "out", "--database", "second.db")
    assert_same(refitted(start, cli, "second.db"), Catalog.load("built"))
    client = start("second.db", None)
    events = client.portal.call(
        with_person, client.service, "3", lambda one: person_of(one).state.events
    )
    assert np.isnan(events["time"]).tolist() == [True] * 8


def test_imported_stars_keep_their_scale(start, cli):
    rows = history("ratings").to_csv(index=False)
    Path("rows.csv").write_text(rows + f"1,93,{START},99\n")
    assert "--missing 99" in cli("import", "--ratings", "rows.csv", fails=True)
    imported(cli, "nearwise.db", "ratings", rows)
    assert refitted(start, cli, "nearwise.db").reward_range == (0.5, 5)
    assert start("nearwise.db", None).put(f"{ANN}/reactions/93", json={"reward": 4}).is_success
    Path("rows.csv").write_text("user,item,rating\nann,93,99\n")
    assert "scale of 0.5 to 5" in cli("import", "--ratings", "rows.csv", fails=True)


def test_a_later_export_erases_and_takes_back_here_too(start, cli, address):
    old, new = start("old.db"), start(address)
    for person in "ann", "bo":
        for item in 100, 101:
            old.put(f"/v1/people/{person}/reactions/{item}", json={"reward": 5})
    old.delete("/v1/items/102")

    def carry():
        cli("export", "out", "--database", "old.db")
        cli("import", "out", "--database", address)

    carry()
    shutil.copytree("out", "earlier")
    assert new.get("/v1/people/bo/picks").json() != new.get("/v1/people/nobody/picks").json()
    old.delete("/v1/people/bo")
    old.delete(f"{ANN}/reactions/100")
    old.put(f"{ANN}/reactions/101", json={"reward": 2})
    old.put("/v1/items/102", json={})
    carry()
    assert not new.get("/v1/items/102").json()["retired"]
    cli("import", "earlier", "--database", address)
    assert new.get("/v1/people/bo/picks").json() == new.get("/v1/people/nobody/picks").json()
    assert listed(new, "reactions", "item", "reward") == [(101, 2)]


def test_overlapping_files_bring_nothing_back_and_replace_changed_ratings(start, cli, address):
    client, events = start(address), f"user,item,time\nann,100,{START}\nann,101,{START}\n"
    imported(cli, address, "events", events)
    client.delete(f"{ANN}/reactions/100")
    assert "1 rows that are of erased people, or were" in imported(cli, address, "events", events)
    assert listed(client, "events", "item") == [(101,)]
    ended = cli("refit", "--history", "rows.csv", "--database", address, "--force", "--json")
    assert json.loads(ended)["sizes"]["rows"] == 1

    imported(cli, address, "ratings", "user,item,rating\nann,102,3\nann,103,4\nann,104,1\n")
    client.put(f"{ANN}/reactions/104", json={"reward": 2})
    client.post(f"{ANN}/reactions", json={"item": 105, "reward": 2})
    later = "user,item,rating\nann,102,5\nann,103,4\nann,104,1\nann,105,1\n"
    assert "Replaced 1 earlier" in imported(cli, address, "ratings", later)
    expected = [(102, 5), (103, 4), (104, 2), (105, 2)]
    assert sorted(listed(client, "reactions", "item", "reward")) == expected


def test_exports_in_any_order_keep_the_latest_rating_and_carry_an_erasure(start, cli, address):
    for stars in 1, 5:
        imported(cli, "old.db", "ratings", f"user,item,rating\nann,102,{stars}\n")
        cli("export", f"out{stars}", "--database", "old.db")
    client = start(address)
    for stars in 1, 5, 1:
        cli("import", f"out{stars}", "--database", address)
    assert listed(client, "reactions", "item", "reward") == [(102, 5)]

    client.put("/v1/pages/home", json={"slots": 1})
    client.post("/v1/pages/home/served", json={"person": "fred", "context": {"town": "Ely"}})
    start("old.db").delete("/v1/people/fred")
    cli("export", "later", "--database", "old.db")
    cli("import", "later", "--database", address)
    client.upkeep()
    assert not re.search("fred|Ely", client.get("/v1/pages/home/log").text)


def test_two_orders_of_one_day_both_count_and_a_row_gains_its_amount(start, cli, address):
    imported(cli, address, "events", "user,item,time\nann,100,2026-01-01\n")
    for order in "30,o1", "90,o2", "30,o1", "90,o2":
        imported(
            cli, address, "events", f"user,item,time,value,order_id\nann,100,2026-01-01,{order}"
        )
    assert listed(start(address), "events", "value", "session") == [(30, "o1"), (90, "o2")]


def test_a_user_is_one_person_however_a_file_spells_the_number(start, cli):
    imported(cli, "nearwise.db", "likes", "user,item\n17850.0,100\n12.0,100\n")
    imported(cli, "nearwise.db", "likes", "user,item\n17850.0,101\nC7,100\n17850,102\n")
    events = start("nearwise.db").get("/v1/people/17850/events").json()["events"]
    assert [one["item"] for one in events] == [100, 101, 102]


def test_an_event_that_is_imported_and_posted_counts_once(start, cli, address):
    client, rows = start(address), "user,item,time\n" + f"ann,100,{START}\nann,101,{START}\n" * 2
    client.post(f"{ANN}/events", json={"item": 100, "time": START + 0.25})
    imported(cli, address, "events", rows)
    for _ in range(2):
        client.post(f"{ANN}/events", json={"item": 101, "time": START + 0.5, "key": "k"})
    assert "and 0 events" in imported(cli, address, "events", rows)
    assert sorted(listed(client, "events", "item")) == [(100,), (100,), (101,), (101,)]


def test_values_and_sessions_pass_through_every_door(start, cli, address):
    rows = f"user,item,time,value,order_id\nann,100,{START},12.5,A1\nann,101,{START + 1},,\n"
    imported(cli, "old.db", "events", rows)
    old = start("old.db")
    old.post(f"{ANN}/events", json={"item": 102, "value": 3, "session": 7})
    old.post(f"{ANN}/reactions", json={"item": 103, "reward": 3, "session": "A1"})
    assert old.post(f"{ANN}/reactions", json={"item": 103, "reward": 3, "value": 1}).is_error
    cli("export", "out", "--database", "old.db")
    cli("import", "out", "--database", address)
    new = start(address)
    assert listed(new, "events", "value", "session") == [(12.5, "A1"), (None, None), (3, "7")]
    events = new.portal.call(
        with_person, new.service, "ann", lambda one: person_of(one).state.events
    )
    assert events["session"].tolist() == [0, 0, -1, 1]


@pytest.mark.slow
def test_the_server_hands_its_reading_flags_to_the_refit(start, cli, monkeypatch):
    rows = history("likes").drop(columns="time").rename(columns={"user": "é"})
    rows[["item", "é"]].to_csv("old.csv", index=False, encoding="cp1252")
    monkeypatch.setattr(server, "serve", lambda settings, *_: given.update(vars(settings)))
    flags, given = ["--encoding", "cp1252", "--user-column", "é", "--header", "--missing=-1"], {}
    cli("serve", "--refit", "1d", "--history", "old.csv", *flags)
    ended = json.loads(cli("refit", "--history", "old.csv", "--json", *given["refit_flags"]))
    assert (ended["outcome"], ended["sizes"]["people"]) == ("live", 24)
    client = start(**given | {"refit_flags": ("--user-column=absent",)})
    with pytest.raises(ValueError, match=r"absent|UTF-8"):
        client.upkeep()


@pytest.mark.parametrize("has_history", [False, True])
def test_revise_and_the_service_add_an_item_alike(start, catalog_file, has_history):
    ids = np.arange(90, 126)
    features = pd.DataFrame({"item": ids, "price": ids % 7 + 0.5, "tag": [*"abc"] * 12})
    build = (
        Catalog.from_likes if has_history else lambda _, features: Catalog.from_features(features)
    )
    (old := build(history("likes"), features=features)).save(catalog_file)
    client, new = start(), {"item": 7, "title": "Mug", "price": 2.5, "tag": "b"}
    client.put("/v1/items/7", json=new).raise_for_status()
    found = []
    for catalog in old.revise(features=pd.DataFrame([new])), client.service.loaded.catalog:
        data, person = data_of(catalog), Recommender(catalog)
        at, implicit = data.items.ids.position(7), data.model.implicit
        own = *(array[at] for array in data.prior.arrays), implicit.popularity[at]
        person.update(91, 1)
        found.append((np.hstack([*own, implicit.embeddings[at]]), {*person.recommend(12)}))
    np.testing.assert_allclose(found[0][0], found[1][0], atol=1e-5)
    assert found[0][1] == found[1][1]


def test_the_migration_keeps_shared_keys_and_what_each_refit_had_read(request, address, tmp_path):
    if address.startswith("sqlite"):
        shutil.copy(STORED / "sqlite.db", tmp_path / "db")
    else:
        dump = (STORED / "postgresql.sql").read_bytes()
        request.getfixturevalue("postgres").run("psql", address, given=dump)
    engine, from_file = engines.open_engine(engines.parse_address(address)), "a" * 20 + "-1"
    with engines.transaction(engine) as connection:
        run = connection.exec_driver_sql
        (seen,) = connection.scalars(
            sa.select(schema.refits.c.seen).where(sa.text("standing = 'live'"))
        )
        read = sum(
            run(f"SELECT count(*) FROM nearwise_{name} WHERE id <= {seen[name]}").scalar()
            for name in ("events", "reactions")
        )
        for key in "k", from_file:
            what = f"(person, key, item, at, {{}}) VALUES ('ann', '{key}', '7', 9, {{}})"
            run("INSERT INTO nearwise_reactions " + what.format("reward", "4"))
            run("INSERT INTO nearwise_events " + what.format("kind, happened", "'view', 5"))
        run("INSERT INTO nearwise_people VALUES ('ann', 1, 4)")
    engine.dispose()
    with engines.opened(address) as engine, engine.connect() as connection:
        rows = connection.execute(schema.interactions.select().order_by("id")).all()
        live = connection.execute(schema.refits.select().where(sa.text("standing = 'live'"))).one()
        people = {row.person: row for row in connection.execute(schema.people.select())}
    assert [(row.key, row.kind, row.reward, row.time) for row in rows if row.person == "ann"] == [
        ("k", "view", None, 5),
        (from_file, "view", None, 5),
        ("k", None, 4, 9),
        (from_file, None, 4, None),
    ]
    assert sum(row.id <= live.seen["last_id"] for row in rows) == read > 0
    assert (sum(row.size for row in people.values()), people["ann"].imported_until) == (
        len(rows),
        5,
    )
