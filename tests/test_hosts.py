"""The library inside threaded servers, forking ones and read-only installs."""

import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import nearwise
from nearwise import Catalog, PageBandit, Recommender
from nearwise.core.compiling import kernel
from nearwise.graph import neighbor_graph
from nearwise.semi_supervised import SpectralClassifier

ROWS = np.random.default_rng(0).standard_normal((1_200, 4), np.float32)


def serve(catalog, seed):
    people = [Recommender(catalog, seed=seed) for _ in range(3)]
    for at, person in enumerate(people):
        person.update(catalog.ids[seed + at], 1)
    page = PageBandit(catalog, 2, seed=seed).recommend()
    return people[0].recommend(5), Recommender.recommend_many(people, 3), page


def everything():
    """It uses DuckDB, BLAS, our own threads and those of faiss."""
    catalog = Catalog.from_features({"item": np.arange(len(ROWS)), "x": ROWS[:, 0]}, rank=8)
    revised = catalog.revise(features={"item": [-1], "x": [0.5]})
    model = SpectralClassifier(rank=8).fit(ROWS, np.r_[ROWS[:20, 0] > 0, [-1] * (len(ROWS) - 20)])
    return serve(revised, 0), model.predict(ROWS).tolist(), neighbor_graph(ROWS, exact=False).nnz


def test_threads_share_a_catalogue(catalog):
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(serve, [catalog] * 32, range(32)))
    assert together == [serve(catalog, seed) for seed in range(32)]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_worker_does_what_its_parent_did():
    expected = everything()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(everything).get(30) == expected


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    doubled = kernel(lambda value: 2 * value)
    assert doubled(4) == 8
    assert not [*Path(doubled.stats.cache_path).glob("test_hosts.*.nb?")]


@pytest.mark.slow
def test_an_upgrade_is_not_served_stale_machine_code(tmp_path):
    package = Path(nearwise.__file__).parent
    shutil.copytree(package, tmp_path / "nearwise", ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "import numpy as np; from nearwise.inference.gaussian import absorb; means = np.zeros(1);"
        "absorb(np.ones((1, 2)), np.ones(2), 1.0, means, np.ones(1));"
        "print(means[0], len(absorb.stats.cache_hits))"
    )

    def run():
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split()

    assert (run(), run()) == ([b"2.0", b"0"], [b"2.0", b"1"])
    callee = tmp_path / "nearwise/core/vectors.py"
    callee.write_bytes(callee.read_bytes().replace(b"return total", b"return 10 * total"))
    assert run() == [b"20.0", b"0"]
