import gc
import os
import random
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from servers import Postgres

from nearwise import Catalog
from nearwise.cli import main
from nearwise.semi_supervised.ensemble import forest
from nearwise.training import ranker

# For pytest's workers, which start after this: spinning BLAS threads would take each other's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# With so many modules loaded, each full collection is slow.
gc.set_threshold(50_000)

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "cluster", "postgres"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def fixed_entropy(monkeypatch):
    """What takes no seed, such as the service's pages, draws the same in every run."""
    monkeypatch.setattr("numpy.random.bit_generator.randbits", random.Random(0).getrandbits)


@pytest.fixture(autouse=True)
def builds_without_a_ranker(request, monkeypatch):
    """Training one would take most tests' time. Shared fixtures are built before this, with one."""
    if not any(map(request.node.get_closest_marker, ["ranker", "slow"])):
        monkeypatch.setattr(
            ranker, "CONFIG", ranker.CONFIG._replace(unordered_cases=0, most_folds=0)
        )


@pytest.fixture(autouse=True)
def small_forests(request, monkeypatch):
    """Growing them would take most of the time of tests that are not about accuracy."""
    if request.path.parent.name in ("cli", "review"):
        monkeypatch.setattr(forest, "CONFIG", forest.CONFIG._replace(trees=20))


@pytest.fixture(scope="session")
def ratings():
    """300 users in three camps. Each camp rates its own third of 90 items high."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((300, 90)) < 0.5)
    stars = 2.5 + 1.8 * (user % 3 == item % 3) + rng.normal(0, 0.6, len(user))
    return pd.DataFrame({"user": user, "item": 100 + item, "rating": stars.round().clip(1, 5)})


@pytest.fixture(scope="session")
def likes(ratings):
    return ratings.loc[ratings["rating"] >= 4, ["user", "item"]]


@pytest.fixture(scope="session")
def catalog(ratings):
    titles = {item: f"Film {item}" for item in ratings["item"]}
    return Catalog.from_ratings(ratings, rank=8, titles=titles)


@pytest.fixture(scope="session")
def cluster():
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    if not Postgres.is_installed():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright's event loop stays on this thread meanwhile."""
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as play:
        yield play.chromium.launch(executable_path=chromium)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder; returns its output, or its one line of error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (code != 0) == fails, err
        if fails:
            assert err.startswith("nearwise: error: ")
            assert err.count("\n") == 1
        return err if fails else out

    return run
