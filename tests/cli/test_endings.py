import json
import signal
import sys
from pathlib import Path
from threading import Timer

import numpy as np
import pytest

from nearwise.cli import main
from nearwise.data.io.formats import delimited
from nearwise.data.io.writer import write_columns

MATRIX = "%%MatrixMarket matrix coordinate integer general\n"
HUGE = "9" * 30
EDGES = "1 2\n2 3\n3 1\n"


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (f"{MATRIX}{HUGE} {HUGE} 1\n1 2 1\n", "--graph in", "in: "),
        (f"{MATRIX}3 3 1\n1 2 {HUGE}\n", "--graph in", "in: "),
        (f"{MATRIX}3 3 {10**17}\n1 2 1\n", "--graph in", "in: "),
        (EDGES, "--noise 1e200 --graph in", "noise"),
        (EDGES, "--noise 1e50 --graph in", "noise"),
        (EDGES, "--width 1e200 --graph in", "width"),
        (EDGES, "--reward-range 0 1e308 --graph in", "reward_range"),
        ("1,1,1e308\n1,2,-1e308\n", "--ratings in", "row 2"),
        pytest.param(
            EDGES,
            "--out /dev/full --graph in",
            "/dev/full: ",
            marks=pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device"),
        ),
    ],
)
def test_one_line_and_exit_1(text, flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text(text)
    assert main(["build", *flags.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_a_write_that_fails_midway_names_the_file_and_keeps_the_old_one(name, tmp_path):
    resource = pytest.importorskip("resource")
    (path := tmp_path / name).write_text("old")
    columns = {"x": np.random.default_rng(0).random(400_000)}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            write_columns(path, columns)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == str(path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_an_interrupt_inside_the_database_ends_quietly(tmp_path, monkeypatch, capsys):
    def load_slowly(database, *_):
        interrupt.start()
        database.execute("CREATE TABLE t AS SELECT max(md5(range::TEXT)) FROM range(200000000)")
        pytest.fail("the query ran to its end")

    interrupt = Timer(0.2, signal.raise_signal, [signal.SIGINT])
    monkeypatch.setattr(delimited, "load", load_slowly)
    monkeypatch.chdir(tmp_path)
    Path("in").write_text(EDGES)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["build", "--graph", "in"]) == 130
    finally:
        interrupt.cancel()
        signal.signal(signal.SIGINT, before)
    assert capsys.readouterr().err == ""


def test_reactions_take_missing_values_as_a_history_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("edges").write_text(EDGES)
    Path("mine").write_text("item,rating\n1,1\n2,-1\n")
    assert main(["build", "--graph", "edges", "--out", "c"]) == 0
    assert main(["recommend", "c", "--reactions", "mine"]) == 1
    capsys.readouterr()
    assert main(["recommend", "c", "--reactions", "mine", "--missing=-1", "--json"]) == 0
    out, err = capsys.readouterr()
    assert {pick["item"] for pick in json.loads(out)["picks"]} == {2, 3}
    assert "1 row left out" in err
