"""One visitor who loads a thousand pages, among people who click 30% of the time."""

import json

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, PageBandit, Recommender
from nearwise.cli import main
from nearwise.experiments import evaluate_log
from nearwise.pages.allowance import Allowance


@pytest.fixture
def log():
    people = {"person": range(1_000), "item": [0, 0, 0, 0, 1] * 200, "slot": 0}
    crawler = {"person": [1_000] * 1_000, "item": 0, "slot": 0, "click": 0}
    clicks = (np.arange(1_000) // 5 % 10 < 3).astype(int)
    return pd.concat([pd.DataFrame(crawler), pd.DataFrame(people).assign(click=clicks)])


@pytest.mark.parametrize("people", [2, 5, 30, 300])
def test_regular_visitors_go_on_teaching(people):
    allowance, rng = Allowance(), np.random.default_rng(0)
    assert np.mean([*map(allowance.admit, rng.integers(people, size=5_000))]) > 0.99


def test_a_few_crawlers_stay_a_small_share_however_fast():
    allowance, admitted = Allowance(), 0
    for person in range(3_000):
        assert allowance.admit(person)
        admitted += sum(map(allowance.admit, "abc" * (person > 5)))
    assert admitted == 3 * 12 * 4  # twelve each in every thousand pages


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_person_teaches_the_page_only_so_much(is_restored):
    catalog = Catalog.from_features(np.eye(4))
    bandit, crawler = PageBandit(catalog, 1, half_life=10_000), Recommender(catalog, seed=0)
    for at in range(300):
        bandit.update([0], [at % 10 < 3], person=Recommender(catalog, seed=0))
    for _ in range(200):
        bandit.update([0], [0], person=crawler)
        if is_restored:
            crawler = Recommender.from_json(catalog, crawler.to_json())
    assert bandit.counts()[0, 0] == pytest.approx((90, 312), rel=0.02)
    assert bandit.estimates().items[0].estimate == pytest.approx(0.29, abs=0.02)


def test_a_log_is_learned_and_judged_without_the_surplus(log):
    bandit = PageBandit([0, 1], 1)
    bandit.add_log(log)
    assert bandit.counts()[0, 0] == (240, 812)
    found = evaluate_log(log.assign(propensity=0.8), [0])
    assert (found["impressions"], found["clicks"]) == (1_012, 300)
    assert any("988 impressions" in note for note in found["notes"])


@pytest.mark.parametrize("is_summed", [False, True])
def test_the_command_says_what_it_left_out(log, is_summed, tmp_path, capsys):
    if is_summed:
        rows = log.groupby(["person", "item", "slot"], as_index=False)
        log = rows.agg(clicks=("click", "sum"), impressions=("click", "size"))
    log.to_csv(tmp_path / "log.csv", index=False)
    main(["pages", str(tmp_path / "log.csv"), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert [one["estimate"] for one in found["items"]] == pytest.approx([0.3, 0.3], abs=0.02)
    assert "988 impressions" in found["read"][0]
