"""What an operator sees when the database fails, and what a proxy needs."""

import asyncio
import json
import logging
import sqlite3
import threading
import warnings
from contextlib import closing

import pytest
import sqlalchemy as sa
from servers import PGBOUNCER, pooled

from nearwise import InputError
from nearwise.cli import make_parser
from nearwise.service import server, state
from nearwise.service.database import engines, schema
from nearwise.service.database.connection import Database

REACTIONS, REACTION = "/v1/people/ann/reactions", {"item": 100, "reward": 1}


def on_each_connection(client, statements):
    """Runs whatever the list holds at the time, on each connection made from now on."""
    engine = client.service.database.engine

    def prepare(connection, _):
        for statement in statements:
            connection.execute(statement)
        connection.commit()

    sa.event.listen(engine, "connect", prepare)
    engine.dispose()


def test_a_read_only_spell_is_seen_and_ends(start, address, caplog):
    client = start(address)
    is_sqlite = address.startswith("sqlite")
    spell = ["PRAGMA query_only = ON" if is_sqlite else "SET default_transaction_read_only = on"]
    on_each_connection(client, spell)
    assert client.get("/readyz").status_code == 503
    assert client.post(REACTIONS, json=REACTION).status_code == 503
    assert client.get(REACTIONS).status_code == 200
    assert "nearwise_troubles 1.0" in client.get("/metrics").text
    (line,) = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert "readonly" in line.replace("-", "")
    spell.clear()
    assert client.post(REACTIONS, json=REACTION).status_code == 200
    assert client.get("/readyz").json() == {"status": "ok"}


def test_a_full_disk_is_not_ready_until_there_is_room(start, tmp_path):
    client = start()
    with closing(sqlite3.connect(tmp_path / "db")) as other:
        (pages,) = other.execute("PRAGMA page_count").fetchone()
    limit = [f"PRAGMA max_page_count = {pages}"]
    on_each_connection(client, limit)
    assert client.post(f"{REACTIONS}/bulk", json={"reactions": [REACTION] * 999}).status_code == 503
    assert client.get("/readyz").status_code == 503
    assert "full" in client.get("/v1/troubles").json()["troubles"]["writing to the database"]
    limit.clear()
    client.service.database.engine.dispose()  # each connection holds its own limit
    client.upkeep()
    assert client.get("/v1/troubles").json() == {"troubles": {}}


def test_a_value_too_large_for_an_index_is_no_outage(postgres):
    name = "".join(chr(0x4E00 + at * 7919 % 20_000) for at in range(2_000))
    with closing(Database(engines.parse_address(postgres.new_database()))) as database:

        def insert(connection, person):
            connection.execute(schema.erasures.insert().values(person=person, at=0))

        async def both():
            writes = (database.write(insert, person) for person in (name, "ann"))
            return await asyncio.gather(*writes, return_exceptions=True)

        failed, worked = asyncio.run(both())
        assert isinstance(failed, sa.exc.OperationalError)
        assert (worked, database.health.troubles) == (None, {})


def test_a_deadlock_is_tried_again(postgres):
    url = engines.parse_address(f"{postgres.new_database()}?options=-cdeadlock_timeout%3D20")
    both_began, begun = threading.Barrier(2), set()

    def lock(connection, first, second):
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(first)))
        if first not in begun:
            begun.add(first)
            both_began.wait(10)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(second)))
        return first

    async def both():
        return await asyncio.gather(one.write(lock, 1, 2), other.write(lock, 2, 1))

    with closing(Database(url)) as one, closing(Database(url)) as other:
        assert asyncio.run(both()) == [1, 2]


@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_it_runs_behind_pgbouncer(start, postgres):
    with pooled(postgres.new_database()) as address:
        clients = start(address), start(address)
        for client in clients * 8:
            assert client.post(REACTIONS, json=REACTION).status_code == 200
            assert client.get("/v1/people/ann/picks").status_code == 200


def test_sqlite_must_be_recent_and_flushes_the_disks_cache(tmp_path, monkeypatch):
    url = engines.parse_address(f"{tmp_path}/db")
    with closing(Database(url)) as database, database.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"3\.35 is needed"):
        Database(url)


def test_a_failing_job_holds_up_no_other(start, monkeypatch):
    client, rounds = start(), []
    monkeypatch.setattr(state, "UPKEEP_SECONDS", 0)

    async def broken():
        raise ValueError("no luck")

    async def counted():
        rounds.append(1)

    async def three_rounds():
        running = asyncio.create_task(client.service.keep_up())
        while len(rounds) < 3:
            await asyncio.sleep(0)
        running.cancel()

    client.service.jobs = lambda: {"one": broken, "stuck": asyncio.Event().wait, "two": counted}
    client.portal.call(three_rounds)
    assert client.get("/v1/troubles").json() == {"troubles": {"one": "no luck"}}
    assert client.get("/readyz").json() == {"status": "degraded"}


def test_an_address_must_be_utf8(start):
    client = start()
    assert client.post("/v1/people/m%C3%BCller/reactions", json=REACTION).status_code == 200
    for refused in (
        client.post("/v1/people/m%FCller/reactions", json=REACTION),
        client.delete("/v1/people/m%F6ller"),
        client.get("/v1/items?search=%E9"),
    ):
        assert (refused.status_code, "UTF-8" in refused.json()["detail"]) == (400, True)


def test_a_proxy_can_probe_and_keeps_its_scheme(start):
    client = start()
    assert [client.head(path).status_code for path in ("/healthz", "/readyz", "/")] == [200] * 3
    moved = client.get("/v1/people/zo%C3%AB/picks/?count=2", follow_redirects=False)
    assert (moved.status_code, moved.headers["location"]) == (
        307,
        "/v1/people/zo%C3%AB/picks?count=2",
    )
    assert client.get("/nowhere/").json() == {"detail": "Not Found"}


def test_a_port_that_kubernetes_set_is_not_ours(monkeypatch):
    monkeypatch.setenv("NEARWISE_PORT", "tcp://127.0.0.1:80")
    monkeypatch.setenv("NEARWISE_KEEP_ALIVE", "620")
    options = make_parser().parse_args(["serve"])
    assert (options.port, options.keep_alive) == (8000, 620)


def test_warnings_are_lines_of_json(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        server._log_as_json(["s3cret"])
        warnings.warn("mind the s3cret", stacklevel=1)
    assert json.loads(capsys.readouterr().err)["message"] == "mind the ***"


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "WIN1252"])
def test_a_database_in_another_encoding_is_refused(postgres, encoding):
    address = postgres.new_database(f"--encoding={encoding}", "--locale=C", "--template=template0")
    with pytest.raises(InputError, match=f"{encoding}.*UTF8"):
        Database(engines.parse_address(address))
