import gc
import subprocess
import sys
from importlib import import_module
from inspect import isfunction, ismodule
from pkgutil import walk_packages

import pytest
from numba.extending import is_jitted

import nearwise
from nearwise import Recommender
from nearwise.cli import compile_, first_run, head_start
from nearwise.core.compiling import kernel
from nearwise.models import transition_fit
from nearwise.ranking import features, network
from nearwise.ranking.search import scan
from nearwise.training.network import add_slopes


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


def test_a_helper_starts_only_to_compile_and_leaves_no_trace(compile_something, monkeypatch):
    started, start, thresholds = [], subprocess.Popen, gc.get_threshold()
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    with first_run.compiled_meanwhile("picks"):
        assert not started
        compile_something()
    assert [helper.returncode for helper in started] == [0]
    assert gc.get_threshold() == thresholds


def test_the_helper_compiles_the_very_kernels_that_a_build_and_a_person_use(catalog):
    (person := Recommender(catalog)).update(100, 5)
    person.recommend(3)
    kernels = scan._best_items, transition_fit._edges_of, features._network_features
    kernels += network._log_odds, add_slopes
    before = [each.signatures for each in kernels]
    head_start.build()
    assert [each.signatures for each in kernels] == before


def test_compile_refuses_an_unknown_job(cli):
    assert "picks" in cli("compile", "pics", fails=True)


@pytest.mark.slow
def test_compile_reaches_every_kernel(cli):
    """A kernel that comes from the cache brings its callees with it, so those are looked up."""
    assert cli("compile").count("compiled") == len(compile_.JOBS)
    for job in compile_.JOBS:
        assert compile_.compile_job(job) == 0, job
    names = [each.name for each in walk_packages(nearwise.__path__, "nearwise.")]
    modules = [import_module(name) for name in names if ".migrations" not in name]
    kernels = {each for module in modules for each in vars(module).values() if is_jitted(each)}
    reached, waiting = set(), [each for each in kernels if each.signatures]
    while waiting:
        reached.add(caller := waiting.pop())
        waiting += callees_of(getattr(caller, "py_func", caller)) - reached
    assert sorted(each.__name__ for each in kernels - reached) == []


def callees_of(function):
    names = function.__code__.co_names
    named = [function.__globals__.get(name) for name in names]
    named += [getattr(each, name, None) for each in named if ismodule(each) for name in names]
    return {each for each in named if is_jitted(each) or isfunction(each)}
