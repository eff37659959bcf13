import shlex
import subprocess
import sys

import pytest

from nearwise import InputError
from nearwise.cli import main
from nearwise.service.database.schema import SECOND, now, refits
from nearwise.service.refit import ledger
from nearwise.service.refit.refitting import refit


@pytest.mark.slow
def test_a_child_refits_when_due_and_its_failure_shows_until_one_works(start, address, tmp_path):
    client = start(address, None, refit_seconds=3_600, history=tmp_path / "absent.csv")
    for _ in range(2):
        with pytest.raises(
            InputError, match=r"changed nothing.*absent\.csv: No such.*`nearwise refit"
        ):
            client.upkeep()
    refit(client.service.database.engine)
    client.upkeep()
    start(address, None, refit_seconds=3_600).upkeep()  # a restart does not bring the next closer
    listed = client.get("/v1/refits").json()
    assert [one["outcome"] for one in listed["refits"]] == ["waiting", "failed"]
    assert listed["every"] == 3_600
    assert listed["next"] > listed["refits"][0]["ended"]


def test_a_killed_refit_is_a_trouble_whose_command_ends_it(start, monkeypatch, tmp_path):
    client = start(catalog=None, refit_seconds=3_600)
    with ledger.locked(client.service.database.engine) as connection:
        ledger.add(connection, outcome="running", until=now() - SECOND, report={})
    with pytest.raises(InputError, match="stopped before it finished") as trouble:
        client.upkeep()
    monkeypatch.chdir(tmp_path.parent)
    assert main(shlex.split(str(trouble.value).split("`")[1])[1:]) == 0
    client.upkeep()


@pytest.mark.parametrize(
    ("outcome", "wait"), [("live", 86_400), ("failed", ledger.RETRY), ("running", ledger.RETRY)]
)
def test_a_refit_that_did_not_finish_is_tried_again_sooner(start, outcome, wait):
    with ledger.locked(start().service.database.engine) as connection:
        ledger.add(connection, outcome=outcome, until=0, report={})
        assert ledger.due_at(connection.execute(refits.select()).one(), 86_400) == wait * SECOND


def test_a_servers_child_ends_when_the_server_has_gone(tmp_path):
    command = [sys.executable, "-m", "nearwise", "refit", "--every=1", f"--database={tmp_path}/db"]
    ended = subprocess.run(command, input=b"", capture_output=True, check=False)
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, b"", b"")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--refit", "soon"], "a length of time"),
        (["--refit", "inf"], "at most ten years"),
        (["--encoding", "cp1252"], "--encoding goes with --refit"),
        (["--refit", "1d", "--weights", "view"], "KIND=NUMBER"),
        (["--history", "old.csv"], "goes with --refit"),
        (["--refit", "30min", "--history", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_settings_stop_the_start(tmp_path, capsys, flags, cause):
    assert main(["serve", "--database", f"{tmp_path}/db", *flags]) == 1
    assert cause in capsys.readouterr().err
