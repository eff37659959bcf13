"""No checkpoint overlaps a write, since older SQLite can then lose commits."""

import subprocess
import sys

import pytest
import sqlalchemy as sa

from nearwise.service.database import engines

IS_FREE = "import sys, sqlite3; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"


def test_the_turn_outlasts_the_commit_and_binds_other_processes(tmp_path, monkeypatch):
    def is_free():
        command = [sys.executable, "-c", IS_FREE, tmp_path / "db-lock"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    (tmp_path / "link").symlink_to(tmp_path / "db")
    with engines.opened(f"{tmp_path}/link") as engine:
        commit, seen = engine.dialect.do_commit, []
        # The automatic checkpoint is the last step of the driver's commit.
        monkeypatch.setattr(
            engine.dialect, "do_commit", lambda driver: commit(driver) or seen.append(is_free())
        )
        with engines.transaction(engine) as connection:
            connection.execute(sa.text("CREATE TABLE notes (text)"))
        assert (seen, is_free()) == ([False], True)


def test_emptying_the_log_copies_nothing_while_another_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "BUSY_SECONDS", 0.01)
    with engines.opened(f"{tmp_path}/db") as one, engines.opened(f"{tmp_path}/db") as other:
        before = (tmp_path / "db").stat().st_size
        with one.connect() as connection:
            with engines.transaction(other), pytest.raises(sa.exc.DBAPIError, match="locked"):
                engines.empty_log(connection)
            assert (tmp_path / "db").stat().st_size == before
            assert engines.empty_log(connection)
        assert (tmp_path / "db").stat().st_size > before
        assert (tmp_path / "db-wal").stat().st_size == 0


def test_a_write_that_gets_no_turn_gets_503(start, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "BUSY_SECONDS", 0.05)
    client, path, sent = start(), "/v1/people/ann/events", {"item": 100}
    with engines.opened(f"{tmp_path}/db") as other, engines.transaction(other):
        assert client.post(path, json=sent).status_code == 503
    assert client.post(path, json=sent).json() == {"added": 1}
