import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sqlalchemy as sa

from nearwise import Catalog, InputError, Source
from nearwise.catalog.catalog import data_of
from nearwise.cli import main
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import parse_address, transaction
from nearwise.service.database.schema import SECOND, catalog_pieces, now, refits
from nearwise.service.people import erasing, interaction_store
from nearwise.service.people.interaction_store import Interaction
from nearwise.service.refit import catalog_store, ledger, training_data
from nearwise.service.refit.history_file import HistoryFile
from nearwise.service.refit.rebuilding import Rebuilder
from nearwise.service.refit.refitting import refit
from nearwise.service.refit.restoring import restore

DAY, START = 86_400, 1_600_000_000


def purchases(day, first_item=100, people=45, seed=0):
    """Three camps, each of which buys its own third of 60 items."""
    rng = np.random.default_rng(seed)
    user = rng.permutation(np.repeat(np.arange(people), 8))
    item = first_item + 3 * rng.integers(20, size=len(user)) + user % 3
    time = START + day * DAY + np.arange(len(user))
    return pd.DataFrame({"user": user, "item": item, "time": time, "event": "purchase"})


def store(engine, rows):
    rows = enumerate(rows[["user", "item", "event", "time"]].itertuples(index=False))
    events = [
        Interaction(str(user), f"{time} {at}", json.dumps(item), kind, time=time * SECOND)
        for at, (user, item, kind, time) in rows
    ]
    with transaction(engine) as connection:
        interaction_store.append(connection, [events])


def served(client):
    client.upkeep()
    return client.service.loaded.catalog


def kept_catalogues(engine):
    with engine.connect() as connection:
        return set(connection.scalars(sa.select(catalog_pieces.c.refit)))


@pytest.fixture
def engine(address):
    with closing(Database(parse_address(address))) as database:
        yield database.engine


@pytest.fixture
def shop_file(tmp_path):
    Catalog.from_events(purchases(0), calibrate=False).save(tmp_path / "shop")
    return tmp_path / "shop"


def test_a_catalogue_that_foresees_the_traffic_better_goes_live(
    start, address, engine, shop_file, monkeypatch
):
    monkeypatch.setattr(training_data, "AT_ONCE", 100)
    monkeypatch.setattr(catalog_store, "PIECE", 10_000)
    client = start(address, shop_file)
    store(engine, purchases(1, first_item=400, people=90))
    ended = refit(engine, shop_file, drop_history=True)
    assert ended.outcome == "live"
    assert ended.report["scores"]["new"] > 0.3 > ended.report["scores"]["old"] == 0
    assert {*served(client).ids} == {*range(100, 160), *range(400, 460)}
    picks = client.get("/v1/people/1/picks?count=5").json()["picks"]
    assert [(pick["item"] - 400) % 3 for pick in picks if pick["item"] >= 400] == [1] * 5
    assert refit(engine, shop_file).outcome == "waiting"  # it has seen all of that
    listed = client.get("/v1/refits").json()
    assert [one["outcome"] for one in listed["refits"]] == ["waiting", "live"]
    assert listed["live"] == listed["refits"][1]
    assert listed["live"]["sizes"] == {"rows": 720, "new_rows": 720, "people": 90, "items": 120}
    assert listed["built"] == listed["live"]["ended"]


def test_a_worse_catalogue_is_rejected_and_the_missing_history_is_named(start, tmp_path):
    Catalog.from_events(purchases(0, people=600), calibrate=False).save(file := tmp_path / "shop")
    client = start(catalog=file)
    engine, real = client.service.database.engine, purchases(2, people=36, seed=1)
    noise = purchases(1, people=150)
    store(engine, noise.assign(user=noise["user"] + 900, item=400 + noise["item"] % 25))
    store(engine, real)
    ended = refit(engine, file, drop_history=True)
    assert ended.outcome == "rejected"
    assert ended.report["scores"]["new"] < ended.report["scores"]["old"]
    assert "--history" in ended.report["reason"]
    assert (len(served(client)), kept_catalogues(engine)) == (60, set())


def test_no_amount_of_new_traffic_stands_in_for_the_history(start, address, engine, shop_file, cli):
    store(engine, purchases(1, first_item=400, people=90))
    command = "refit", shop_file, "--database", address, "--force"
    assert "built from 360 earlier rows, and this refit has only 0" in cli(*command, fails=True)
    client = start(address, shop_file, refit_seconds=3_600)
    with pytest.raises(InputError, match=r"--history FILE .* --drop-history"):
        client.upkeep()  # which makes it a trouble
    assert client.service.items.refit is None
    cli(*command, "--drop-history")
    assert refit(engine, shop_file, force=True).outcome == "live"  # the choice is made once
    restore(engine)
    assert refit(engine, shop_file, force=True).outcome == "live"


def test_the_history_cannot_dwindle_from_refit_to_refit(start):
    engine, old = start(catalog=None).service.database.engine, purchases(0)
    store(engine, purchases(1, people=90))
    for kept in 360, 220:
        assert refit(engine, history=HistoryFile(old[:kept]), force=True).outcome == "live"
    for history, found in (HistoryFile(old[:140]), 140), (None, 0):
        with pytest.raises(InputError, match=f"360 earlier rows, and this refit has only {found} "):
            refit(engine, history=history, force=True)
    store(engine, old)
    assert refit(engine, force=True).report["sizes"]["rows"] == 1_080


def test_imported_ratings_count_as_the_history(cli, tmp_path):
    rows = purchases(0).drop_duplicates(["user", "item"])[["user", "item"]]
    rows.assign(rating=1 + rows["item"] % 5).to_csv(stars := tmp_path / "stars.csv", index=False)
    Catalog.from_ratings(stars, calibrate=False).save(file := tmp_path / "films")
    cli("import", "--ratings", stars, "--database", tmp_path / "db")
    assert "is live" in cli("refit", file, "--database", tmp_path / "db", "--force")


def test_an_event_that_is_in_the_history_and_stored_counts_once(start):
    engine, old = start(catalog=None).service.database.engine, purchases(0)
    store(engine, pd.concat([old[:200], old[200:210].assign(event="view")]))
    assert refit(engine, history=HistoryFile(old), force=True).report["sizes"]["rows"] == 370


@pytest.mark.filterwarnings("always:.*crawler")
def test_a_builds_warnings_are_shown_and_recorded_until_the_person_is_erased(
    start, tmp_path, capsys
):
    client = start(catalog=None)
    crawl = purchases(0, people=80).assign(user="bot", event="view")
    store(client.service.database.engine, pd.concat([crawl, purchases(1, people=90)]))
    assert main(["refit", "--database", f"{tmp_path}/db"]) == 0
    assert capsys.readouterr().err.count("nearwise: warning: user 'bot' has 640 rows") == 1
    (ended,) = client.get("/v1/refits").json()["refits"]
    assert ended["scores"]  # so it was built twice
    assert [one[:23] for one in ended["warnings"]] == ["user 'bot' has 640 rows"]
    client.delete("/v1/people/bot")
    assert "bot" not in client.get("/v1/refits").text


@pytest.mark.filterwarnings("always:.*crawler")
@pytest.mark.parametrize("force", [False, True])
def test_someone_erased_during_a_refit_is_not_in_its_warnings(start, monkeypatch, recwarn, force):
    client, build = start(catalog=None), Rebuilder.build
    crawl = purchases(0, people=80).assign(user="bot", event="view")
    store(engine := client.service.database.engine, pd.concat([crawl, purchases(1, people=90)]))
    monkeypatch.setattr(
        Rebuilder, "build", lambda *given: (build(*given), client.delete("/v1/people/bot"))[0]
    )
    assert refit(engine, force=force).outcome == "live"
    assert "'bot'" in str(recwarn.pop().message)
    assert "bot" not in client.get("/v1/refits").text


def test_the_candidate_never_sees_the_rows_that_test_it(start, shop_file, monkeypatch):
    engine, built, build = start().service.database.engine, [], Rebuilder.build
    monkeypatch.setattr(
        Rebuilder, "build", lambda self, rows: built.append(rows) or build(self, rows)
    )
    store(engine, purchases(1, first_item=400)[::-1])
    store(
        engine, purchases(-1, people=150)
    )  # before the file's last event, so it may have seen them
    refit(engine, shop_file)
    candidate, final = built
    assert (len(candidate), len(final)) == (1_200 + 180, 1_200 + 360)
    assert candidate.times.max() == START + DAY + 179


def test_restoring_goes_back_and_the_same_traffic_cannot_undo_it(start, address, engine, shop_file):
    client = start(address, shop_file)
    with pytest.raises(InputError, match="nothing to restore"):
        restore(engine)
    store(engine, purchases(1, first_item=400, people=90))
    first = refit(engine, shop_file, drop_history=True).id
    assert "catalogue file" in restore(engine, shop_file).report["reason"]
    assert refit(engine, shop_file, drop_history=True).outcome == "waiting"
    assert len(served(client)) == 60
    restore(engine)
    assert (len(served(client)), client.service.items.refit) == (120, first)
    second, third = (refit(engine, force=True).id for _ in range(2))  # these inherit the file
    assert kept_catalogues(engine) == {second, third}
    restore(engine)
    client.upkeep()
    assert client.service.items.refit == second


def test_items_keep_their_ids_titles_features_and_retirement(start, tmp_path):
    items = pd.DataFrame({"item": range(100, 170), "title": "Mug", "code": range(70)})
    items = items.assign(shelf=[f"s{item % 3}" for item in items["item"]])
    features = Source(items, ignore=["code"])
    Catalog.from_features(features, retire=[101, 104]).save(file := tmp_path / "shop")
    client = start(catalog=file)
    client.put("/v1/items/tea", json={"title": "Green tea", "shelf": "s1"})
    client.put("/v1/items/104", json={})
    client.delete("/v1/items/107")
    before = [client.get(f"/v1/items/{item}").json() for item in (101, 104, 107, 169, "tea")]
    store(engine := client.service.database.engine, purchases(1))
    for _ in range(2):
        refit(engine, file, force=True)
    catalog = served(client)
    assert catalog.info()["source"] == "events and features"
    assert (len(catalog), {*catalog.retired}) == (71, {101, 107})
    assert [client.get(f"/v1/items/{one['item']}").json() for one in before] == before
    used = {column.name for column in data_of(catalog).cold_start.encoder.table.columns}
    assert "shelf" in used
    assert "code" not in used
    assert all(item == "tea" or item % 3 == 169 % 3 for item in catalog.similar(169, 5))


def test_a_graph_still_tells_which_unchosen_items_are_alike(start, tmp_path):
    cliques = sp.block_diag([np.ones((10, 10)) - np.eye(10)] * 20, "csr")
    Catalog.from_graph(cliques, rank=20).save(file := tmp_path / "graph")
    client = start(catalog=file)
    store(engine := client.service.database.engine, purchases(1))
    refit(engine, file, force=True)
    assert len(catalog := served(client)) == 200
    assert {item // 10 for item in catalog.similar(35, 5)} == {3}


def test_ratings_keep_their_scale_whatever_is_stored(start, catalog_file, catalog):
    client = start()
    store(engine := client.service.database.engine, purchases(1))
    rated = [Interaction("ann", str(item), str(item), reward=3.0) for item in (100, 101)]
    with transaction(engine) as connection:
        interaction_store.append(connection, [rated])
    assert refit(engine, catalog_file, force=True, drop_history=True).report["kind"] == "ratings"
    assert served(client).reward_range == (1, 5)
    assert {*served(client).ids} == {*catalog.ids}
    assert served(client).title(189) == "Film 189"


@pytest.mark.parametrize(
    ("columns", "kind", "top"),
    [(["time"], "events", 1), ([], "likes", 1), (["rating", "time"], "ratings", 5)],
)
def test_a_history_of_any_kind_founds_a_site(start, tmp_path, columns, kind, top):
    rows = purchases(0).assign(rating=lambda rows: 1 + rows["item"] % 5)
    rows[["user", "item", *columns]].to_csv(tmp_path / "old.csv", index=False)
    client = start(catalog=None)
    client.post("/v1/people/0/events", json={"item": "new"})
    ended = refit(client.service.database.engine, history=HistoryFile(tmp_path / "old.csv"))
    assert (ended.outcome, ended.report["kind"], ended.report["sizes"]["people"]) == (
        "live",
        kind,
        45,
    )
    assert served(client).reward_range[1] == top
    assert {*served(client).ids} == {*range(100, 160), "new"}


@pytest.mark.parametrize("row", [{"kind": "like", "is_dated": False}, {"reward": 5.0}], ids=str)
def test_a_few_rows_of_another_sort_leave_a_shop_a_shop(start, shop_file, row):
    client = start(catalog=shop_file)
    store(engine := client.service.database.engine, purchases(0))
    others = [Interaction("ann", "1", "100", **row), Interaction("bo", "1", "100", reward=1.0)]
    others += [Interaction("cy", "1", "101", **row)]
    with transaction(engine) as connection:
        interaction_store.append(connection, [others])
    assert refit(engine, shop_file, force=True).report["kind"] == "events"
    assert served(client).reward_range == ((1, 5) if "reward" in row else (0, 1))
    assert client.get("/v1/people/ann/picks").json()["picks"][0]["mean"] < 1


@pytest.mark.filterwarnings("ignore:left out")
def test_a_stray_date_in_the_history_does_not_let_a_later_refit_lose_it(start, tmp_path):
    rows = pd.concat([purchases(0), purchases(30_000)[:1]])
    rows.to_csv(tmp_path / "old.csv", index=False)
    store(engine := start(catalog=None).service.database.engine, purchases(1))
    refit(engine, history=HistoryFile(tmp_path / "old.csv"), force=True)
    with pytest.raises(InputError, match="361 earlier rows"):
        refit(engine, force=True)


def test_day_one_learns_from_a_single_event(start):
    client = start(catalog=None)
    engine = client.service.database.engine
    assert refit(engine).outcome == "waiting"
    for item, title in enumerate(("green tea", "black tea", "blue mug", "red mug")):
        client.put(f"/v1/items/{item}", json={"title": title})
    client.post("/v1/people/ann/events", json={"item": 0, "event": "view"})
    assert refit(engine).outcome == "live"
    assert len(served(client)) == 4
    assert client.get("/v1/people/ann/picks").json()["picks"][0]["title"] == "black tea"


def test_erased_people_are_left_out_even_if_erased_during_the_build(
    start, address, engine, tmp_path, monkeypatch
):
    def erase(person):
        with transaction(engine) as connection:
            erasing.erase(connection, person)

    own = pd.DataFrame({"user": [1, 2], "item": [901, 902], "time": START, "event": "purchase"})
    pd.concat([purchases(0), own]).to_csv(tmp_path / "old.csv", index=False)
    store(engine, own.assign(user=3, item=903))
    erase("1")
    build = Rebuilder.build
    monkeypatch.setattr(Rebuilder, "build", lambda self, rows: erase("3") or build(self, rows))
    ended = refit(engine, history=HistoryFile(tmp_path / "old.csv"), force=True)
    catalog = served(start(address, None))
    assert ended.report["sizes"]["people"] == catalog.info()["users"] == 43
    assert [item in catalog for item in (901, 902, 903)] == [False, True, False]


@pytest.mark.parametrize(
    ("error", "outcome"), [(OSError, "failed"), (KeyboardInterrupt, "interrupted")]
)
def test_a_refit_that_stops_at_the_last_moment_changes_nothing(
    start, address, engine, monkeypatch, error, outcome
):
    def stop(*arguments):
        set_standings(*arguments)
        raise error("the disk is full")

    store(engine, purchases(0, people=5))
    first, set_standings = refit(engine).id, ledger.set_standings
    monkeypatch.setattr(ledger, "set_standings", stop)
    with pytest.raises(error):
        refit(engine, force=True)
    listed = start(address, None).get("/v1/refits").json()
    assert (listed["refits"][0]["outcome"], listed["live"]["id"]) == (outcome, first)
    assert ("the disk is full" in listed["refits"][0]["reason"]) == (outcome == "failed")
    assert kept_catalogues(engine) == {first}


def test_one_refit_runs_at_a_time_and_a_lapsed_one_cannot_finish(engine):
    killed = ledger.Lease(engine)
    with pytest.raises(ledger.Busy, match="still running"):
        refit(engine)
    with killed.transaction() as connection:
        connection.execute(catalog_pieces.insert().values(refit=killed.id, start=0, content=b"a"))
        connection.execute(refits.update().values(until=now() - 1))
    assert refit(engine).outcome == "waiting"
    assert kept_catalogues(engine) == set()
    with pytest.raises(ledger.Busy, match="taken over"), killed.transaction():
        pass
    with pytest.raises(ledger.Busy, match="no refit is due"):
        refit(engine, every=60)


def test_old_rows_go_but_not_the_live_one(engine, monkeypatch):
    monkeypatch.setattr(ledger, "KEPT", 2)
    store(engine, purchases(0, people=5))
    ids = [refit(engine).id for _ in range(5)]
    with engine.connect() as connection:
        assert [row.id for row in ledger.recent(connection, 9)] == [ids[4], ids[3], ids[0]]


def test_the_command_says_what_happened(tmp_path, capsys):
    rows = purchases(0).rename(columns={"user": "who"}).assign(event=["rent", "peek"] * 180)
    rows[["item", "who", "time", "event"]].to_csv(tmp_path / "old.csv", index=False)
    command = ["refit", "--database", f"{tmp_path}/db", "--history", f"{tmp_path}/old.csv"]
    command += ["--user-column", "who", "--force"]
    assert main(command) == 1
    assert "--weights" in capsys.readouterr().err
    assert main([*command, "--weights", "rent=1", "peek=0.1"]) == 0
    assert "ignores this refit" in capsys.readouterr().out
    assert main([*command, "--json"]) == 0  # the weights are remembered
    assert json.loads(capsys.readouterr().out)["sizes"]["rows"] == 360
    assert main([*command[:3], "--restore"]) == 0
    assert "refit 2 is live again" in capsys.readouterr().out
