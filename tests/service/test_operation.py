import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from durability import WARM_UP, kill_migrations, kill_under_traffic, released_copies
from forks import Forks
from servers import Server, free_port

from nearwise import InputError
from nearwise.service.database import engines, schema

REACTIONS, REACTION = "/v1/people/ann/reactions", {"item": 100, "reward": 1, "key": "k"}


@pytest.mark.slow
def test_killing_the_server_loses_and_doubles_nothing(catalog_file, address, request, tmp_path):
    postgres = request.getfixturevalue("postgres") if "://" in address else None
    with Forks(WARM_UP) as forks:
        working = kill_under_traffic(forks, catalog_file, address, kills=2)
        migrating = kill_migrations(forks, released_copies(tmp_path, postgres), tmp_path / "log", 1)
    assert working["writes"] > 0
    assert working["faults"] == migrating["faults"] == 0


def test_migrations_may_race_and_give_the_schema(address):
    racers = [engines.open_engine(engines.parse_address(address)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(engines.migrate, racers))
    with racers[0].connect() as connection:
        options = {"version_table": engines.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []
    with engines.transaction(racers[0]) as connection:
        connection.execute(sa.text("UPDATE nearwise_version SET version_num = '99'"))
    with pytest.raises(InputError, match="version 99, from a newer nearwise"):
        engines.migrate(racers[1])
    for engine in racers:
        engine.dispose()


def test_an_outage_gets_503_and_service_resumes(start, postgres):
    client = start(postgres.new_database())
    client.post(REACTIONS, json=REACTION | {"key": "before"})
    postgres.stop()  # a crash, from which it must recover what it acknowledged
    try:
        assert client.post(REACTIONS, json=REACTION).status_code == 503
        assert client.get("/readyz").status_code == client.get(REACTIONS).status_code == 503
        assert client.get("/healthz").status_code == 200
    finally:
        postgres.start()
    assert client.post(REACTIONS, json=REACTION).json() == {"added": 1}
    assert [one["key"] for one in client.get(REACTIONS).json()["reactions"]] == ["before", "k"]


def test_a_locked_file_gets_503_and_a_live_backup_restores(start, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "BUSY_SECONDS", 0.05)
    client = start()
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert client.post(REACTIONS, json=REACTION).status_code == 503
        other.execute("ROLLBACK")
        assert client.post(REACTIONS, json=REACTION).json() == {"added": 1}
        other.execute("VACUUM INTO ?", [str(tmp_path / "backup")])
    assert start(f"{tmp_path}/backup").get(REACTIONS).json() == client.get(REACTIONS).json()


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_logs_keep_secrets(catalog_file, tmp_path):
    variables = {"NEARWISE_TOKEN": "s3cret", "NEARWISE_LOG": "requests"}
    with Server(catalog_file, tmp_path / "db", **variables) as server:
        with httpx.Client(base_url=server.address) as http:
            assert http.get("/v1/pages?token=s3cret").status_code == 401
        checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
        flags = f"--checks {checks} --phases coverage,fuzzing -n 10 --generation-deterministic"
        run = [sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()", "run"]
        run += [f"{server.address}/openapi.json", "-H", "Authorization: Bearer s3cret"]
        result = subprocess.run(
            [*run, *flags.split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
    lines = [json.loads(line) for line in server.log().splitlines()]
    assert (server.process.returncode, lines[-1]["message"]) == (0, "stopped")
    assert {200, 401, 422} <= {line.get("status") for line in lines}
    assert "s3cret" not in server.log()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--host", "0.0.0.0"], "NEARWISE_TOKEN"),
        (["--database", "mysql://ann:s3cret@localhost/db"], "postgresql://"),
        (["--database", "postgresql://ann:s3cret@localhost:port/db"], "postgresql://"),
        (["--database", f"postgresql://ann:s3cret@127.0.0.1:{free_port()}/db"], "cannot open"),
        (["--database", "catalog"], "not a database"),
        (["--database", "nowhere/db"], "cannot open"),
        (["--retention-days", "0"], "above 0"),
    ],
    ids=range(7),
)
def test_bad_settings_stop_it_with_one_line(cli, catalog_file, flags, message, monkeypatch):
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    error = cli("serve", catalog_file, "--port", 0, *flags, fails=True)
    assert message in error
    assert "s3cret" not in error
