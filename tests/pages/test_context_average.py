"""Half the visitors click item 0 and half item 1, so each attracts 32.5% of them."""

import json

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, PageBandit
from nearwise.cli import main

FEATURES = np.random.default_rng(0).normal(size=(12, 6))


def played(items, swaps=False):
    """With `swaps`, every other page is reversed, so that its log tells items from slots."""
    bandit, rng, rows = PageBandit(items, 2, seed=0), np.random.default_rng(0), []
    for served in range(1_500):
        wanted = int(rng.integers(2))
        context = {"device": ["phone", "desk"][wanted]}
        page = bandit.recommend(context=context)[:: -1 if swaps and served % 2 else 1]
        clicks = rng.random(2) < np.where(np.equal(page, wanted), 0.6, 0.05) * [0.9, 0.5]
        bandit.update(page, clicks, context=context)
        rows += [(served, page[at], at, int(clicks[at]), json.dumps(context)) for at in range(2)]
    return bandit, pd.DataFrame(rows, columns=["served", "item", "slot", "click", "context"])


def favourites(bandit):
    return [bandit.best_page(context={"device": one})[0] for one in ("phone", "desk")]


@pytest.mark.parametrize("on_catalog", [False, True])
def test_estimates_describe_the_average_visitor(on_catalog):
    found = played(Catalog.from_features(FEATURES) if on_catalog else range(8))[0].estimates()
    for item in 0, 1:
        estimate, low, high = found.items[item]
        assert 0.17 < low < 0.9 * 0.325 < high  # over seeds, the low end is 0.235 ± 0.015
        assert estimate < 0.42  # those who are shown it click 54% of the time


@pytest.mark.parametrize("flags", [[], ["--context", "context"]])
def test_so_does_the_command(flags, tmp_path, capsys):
    log = played(range(8), swaps=True)[1]
    log.drop(columns=["served"] if flags else []).to_csv(tmp_path / "log.csv", index=False)
    main(["pages", str(tmp_path / "log.csv"), "--json", *flags])
    for one in json.loads(capsys.readouterr().out)["items"][:2]:
        assert 0.2 < one["low"] < 0.9 * 0.325 < one["high"] < 0.45


def test_what_context_taught_survives_a_rebuilt_catalogue(tmp_path):
    bandit = played(Catalog.from_features(FEATURES))[0]
    bandit.save(tmp_path / "state")
    rebuilt = Catalog.from_features(np.r_[FEATURES, -FEATURES[:3]])
    loaded, merged = PageBandit.load(tmp_path / "state", rebuilt), PageBandit(rebuilt, 2)
    merged.merge(bandit)
    before = bandit.estimates()
    for moved in loaded, merged:
        assert favourites(moved) == [0, 1]
        after = moved.estimates()
        for item in range(12):
            assert after.items[item].estimate == pytest.approx(before.items[item][0], abs=0.03)
