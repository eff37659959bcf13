"""No command overwrites what it did not write, except a file named as its output."""

import shutil
from pathlib import Path

import pytest

from nearwise import InputError
from nearwise.cli.inputs import check_output
from nearwise.storage import receipts

STORED = Path(__file__).parents[1] / "stored/v2"
EXPORT = "export", "data", "--database", "site.db"
SIMULATE = "simulate", STORED / "experiment.toml", "--out", "data", "--workers", 1, "--overwrite"


@pytest.fixture
def data(cli):
    shutil.copy(STORED / "sqlite.db", "site.db")
    Path("data").mkdir()
    return Path("data")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (EXPORT, "events.jsonl"),
        (EXPORT, "export.json"),
        (SIMULATE, "results.csv"),
        (SIMULATE, "settings.json"),
    ],
)
def test_a_users_file_in_the_output_folder_stays(cli, data, command, name):
    (data / name).write_text('{"version": 1}')
    assert f"{data / name} would be replaced, but it is not nearwise's" in cli(*command, fails=True)
    assert contents(data) == {data / name: b'{"version": 1}'}


def test_an_export_replaces_an_earlier_one_until_the_user_changes_it(cli, data):
    shutil.copytree(STORED / "export", data, dirs_exist_ok=True)  # which has no receipts
    (data / "notes.txt").write_text("mine")
    cli(*EXPORT)
    cli(*EXPORT)
    (data / "events.jsonl").write_text("mine")
    before = contents(data)
    assert "has changed since nearwise wrote it" in cli(*EXPORT, fails=True)
    assert contents(data) == before
    assert before[data / "notes.txt"] == b"mine"


def test_an_experiment_clears_only_its_own_runs_and_results(cli, data):
    (data / "runs").mkdir()
    (data / "runs/2024-05-01.json").write_text('{"km": 5}')
    cli(*SIMULATE)
    assert (data / "runs/2024-05-01.json").read_text() == '{"km": 5}'
    (data / "results.csv").write_text("with my notes")
    assert "has changed" in cli(*SIMULATE[:-1], fails=True)
    assert (data / "results.csv").read_text() == "with my notes"


@pytest.mark.parametrize("name", ["rows.labelled.csv", "rows.labelled.given.csv"])
def test_a_review_keeps_a_users_file_of_the_same_name(cli, name):
    Path("rows.csv").write_text("id,x\na,1.5\nb,2.5\nc,0.5\n")
    Path(name).write_text("mine")
    assert "would be replaced" in cli("label", "rows.csv", "--review", "--no-browser", fails=True)
    assert Path(name).read_text() == "mine"


def test_the_default_catalogue_replaces_only_a_catalogue(cli):
    Path("likes.csv").write_text("user,item\n1,a\n1,b\n2,b\n2,c\n")
    build, out = ("build", "--likes", "likes.csv"), Path("catalog.nearwise")
    for other in b"notes", (STORED / "page-on-items.nearwise").read_bytes():
        out.write_bytes(other)
        assert "would be replaced" in cli(*build, fails=True)
        assert out.read_bytes() == other
    cli(*build, "--out", out)
    cli(*build)


@pytest.mark.parametrize("name", ["part-0.parquet", "cats/tom.jpg"])
def test_an_output_is_no_part_of_an_input_folder(tmp_path, name):
    (tmp_path / "cats").mkdir()
    with pytest.raises(InputError, match="part of the input"):
        check_output(str(tmp_path / name), str(tmp_path))
    check_output(str(tmp_path / "labels.csv"), str(tmp_path))


def test_a_failed_write_does_not_block_the_next(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]

    def write(text, count):
        with receipts.writing(paths, vouched=False):
            for path in paths[:count]:
                path.write_text(text)
            if count < len(paths):
                raise KeyboardInterrupt

    write("first", 2)
    with pytest.raises(KeyboardInterrupt):
        write("second", 1)
    write("third", 2)
    assert [path.read_text() for path in paths] == ["third", "third"]
