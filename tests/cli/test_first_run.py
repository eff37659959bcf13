import gc
import subprocess
import sys

import pytest

from nearwise import Recommender
from nearwise.catalog.catalog import data_of
from nearwise.cli import first_run
from nearwise.core.compiling import kernel
from nearwise.ranking.candidates import compile_scan
from nearwise.ranking.search import scan


@pytest.fixture
def compile_something(tmp_path):
    def run():
        (file := tmp_path / f"{len([*tmp_path.iterdir()])}.py").write_text("def one(): return 1")
        exec(compile(file.read_text(), file, "exec"), names := {"__name__": __name__})
        assert kernel(names["one"])() == 1

    return run


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_is_told_of_compiling_once(compile_something, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with first_run.compiling_announced():
        assert not capsys.readouterr().err
        compile_something()
        compile_something()
    assert capsys.readouterr().err == f"{first_run.NOTICE}\n" * is_terminal


def test_a_helper_starts_only_to_compile_and_leaves_no_trace(
    compile_something, catalog, tmp_path, monkeypatch
):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    catalog.save(path := str(tmp_path / "catalog"))
    with first_run.scan_compiled_meanwhile(path):
        assert not started
        compile_something()
    assert [helper.returncode for helper in started] == [0]
    assert gc.isenabled()


def test_the_helper_compiles_the_very_scan_that_a_person_uses(catalog):
    (person := Recommender(catalog)).update(100, 5)
    person.recommend(3)
    before = len(scan._best_items.signatures)
    compile_scan(data_of(catalog).model)
    assert len(scan._best_items.signatures) == before
