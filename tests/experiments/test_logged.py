import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nearwise import InputError, PageBandit
from nearwise.experiments import evaluate_log
from nearwise.experiments.off_policy import logged as _logged
from nearwise.experiments.off_policy.log_policy import Target
from nearwise.experiments.off_policy.log_rows import Offers
from nearwise.pages.click_log import ClickRows

RATES = np.outer([0.3, 0.2, 0.1, 0.05], [1, 0.5])
LOGGING = np.array([[0.1, 0.4], [0.2, 0.3], [0.3, 0.2], [0.4, 0.1]])
TARGET = np.array([[0.7, 0.1], [0.1, 0.6], [0.1, 0.2], [0.1, 0.1]])
TRUTH = (RATES * TARGET).sum(axis=0).mean()


def simulated(size, seed=0):
    rng, slots = np.random.default_rng(seed), np.arange(size) % 2
    items = (rng.random(size) > LOGGING.cumsum(axis=0)[:, slots]).sum(axis=0)
    clicks = 1.0 * (rng.random(size) < RATES[items, slots])
    return {"item": items, "slot": slots, "click": clicks, "propensity": LOGGING[items, slots]}


def overall(estimates):
    return {one["estimator"]: one for one in estimates if one["slot"] is None}


def test_estimates_are_the_literal_formulas():
    log = simulated(3_000)
    found = overall(evaluate_log(log, dict(enumerate(TARGET)))["estimates"])
    weights = TARGET[log["item"], log["slot"]] / log["propensity"]
    assert found["inverse propensity"]["estimate"] == pytest.approx(np.mean(weights * log["click"]))
    assert found["self-normalised"]["estimate"] == pytest.approx(
        np.average(log["click"], weights=weights)
    )
    size = weights.sum() ** 2 / np.sum(weights**2)
    assert found["doubly robust"]["effective_impressions"] == pytest.approx(size)
    replay = overall(evaluate_log(log, [0, 1])["estimates"])["replay"]["estimate"]
    assert replay == pytest.approx(log["click"][log["item"] == log["slot"]].mean())


def test_intervals_cover_the_truth_in_500_logs():
    covered = []
    for seed in range(500):
        *columns, propensities = simulated(2_000, seed).values()
        rows = ClickRows(np.arange(4), np.arange(2), *columns, np.ones(2_000))
        target = Target(TARGET, Offers(sparse.csr_array(np.ones((1, 4))), np.zeros(2_000, int)))
        logged = _logged._with_model(rows, target, propensities)
        found = overall(_logged._by_weights(rows, logged).estimates)
        del found["replay"]  # unbiased only under uniform logging
        covered.append([one["low"] <= TRUTH <= one["high"] for one in found.values()])
    assert np.all(np.abs(np.mean(covered, axis=0) - 0.95) <= 0.03)


def test_a_few_impressions_without_a_click_give_wide_intervals():
    log = simulated(200)
    log["click"][log["item"] == log["slot"]] = 0
    for one in evaluate_log(log, [0, 1])["estimates"]:
        assert one["high"] > 1 - 0.05 ** (1 / one["effective_impressions"])


def test_verdicts():
    log = simulated(20_000)
    assert evaluate_log(log)["verdict"] == "better"
    assert evaluate_log(log, [3, 2])["verdict"] == "worse"
    scarce = evaluate_log(simulated(200), [0, 1])
    assert scarce["verdict"] == "no conclusion"
    assert "effective clicks" in scarce["notes"][0]
    assert "never appears" in " ".join(evaluate_log(log, [0, 9])["notes"])


def test_without_propensities_it_uses_the_position_model_and_says_so():
    log = simulated(20_000)
    del log["propensity"]
    result = evaluate_log(log, dict(enumerate(TARGET)))
    found = overall(result["estimates"])["position model"]
    assert abs(found["estimate"] - TRUTH) < found["high"] - found["low"] < 0.03
    assert "assumes" in result["notes"][-1]


@pytest.mark.parametrize("bad", [0, 1.01, -0.5, np.nan])
def test_bad_propensities_are_refused_by_row(bad):
    log = simulated(20)
    log["propensity"][6] = bad
    with pytest.raises(InputError, match="row 7, column 'propensity'"):
        evaluate_log(log)


def test_a_page_is_named_and_taken_slot_by_slot(cli):
    log = pd.DataFrame(simulated(6_000))
    log["slot"] = np.array(["top", "side bar"])[log["slot"]]
    log["item"] = np.array(["a", "b=1", "c", "d"])[log["item"]]
    log.to_csv("log.csv", index=False)
    command = "evaluate", "--log", "log.csv"
    assert "Slot by slot: 'side bar=b=1' top=a" in cli(*command)
    named, ordered = (
        cli(*command, "--page", *page).splitlines()[2:]
        for page in (["top=a", "side bar=b=1"], ["b=1", "a"])
    )
    assert named == ordered
    assert "'tip=a' does not fit" in cli(*command, "--page", "tip=a", "side bar=c", fails=True)
    assert "the page names ['top']" in cli(*command, "--page", "top=a", fails=True)


def test_a_log_without_slots_has_one(cli):
    row = np.arange(4_000)
    clicks = row // 4 % 10 < np.where(row % 4 == 3, 2, 1)
    pd.DataFrame({"item": row % 4, "click": clicks, "propensity": 0.25}).to_csv("log.csv")
    result = json.loads(cli("evaluate", "--log", "log.csv", "--page", 3, "--json"))
    assert (result["logged_rate"], result["verdict"]) == (0.125, "better")
    assert overall(result["estimates"])["inverse propensity"]["estimate"] == pytest.approx(0.2)


def test_rates_lie_within_their_intervals_and_within_0_and_1():
    for seed, common in product(range(8), (0.02, 0.98)):
        log = simulated(300, seed)
        log["click"] = np.random.default_rng(seed).random(300) < common
        for one in evaluate_log(log, [0, 3])["estimates"]:
            assert 0 <= one["low"] <= one["estimate"] <= one["high"] <= 1


def test_the_command_takes_a_page_a_file_or_a_state_and_writes_reports(cli, ratings):
    names = np.array(["<i>a", "b", "c", "d"])
    log = pd.DataFrame(simulated(6_000)).assign(item=lambda rows: names[rows["item"]])
    log.to_csv("log.csv", index=False)
    Path("policy.csv").write_text("item,slot,chance\n<i>a,0,1\nb,1,1\n")
    bandit = PageBandit(names, 2, seed=0)
    bandit.add_log(log)
    bandit.save("state")
    page, file, state = (
        json.loads(cli("evaluate", "--log", "log.csv", "--json", *flags))
        for flags in (["--page", "<i>a", "b"], ["--policy", "policy.csv"], ["--state", "state"])
    )
    assert page["estimates"] == file["estimates"]
    assert page["verdict"] == state["verdict"] == "better"

    ratings.to_csv("ratings.csv", index=False)
    for command, expected in (
        (["evaluate", "--log", "log.csv", "--page", "<i>a", "b"], "&lt;i&gt;a"),
        (["pages", "log.csv"], "&lt;i&gt;a"),
        (
            [
                "evaluate",
                "--ratings",
                "ratings.csv",
                "--users",
                20,
                "--picks",
                5,
                "--no-calibration",
            ],
            "LinUCB",
        ),
    ):
        cli(*command, "--report", "report.html")
        report = Path("report.html").read_text(encoding="utf-8")
        assert expected in report
        assert 'class="track"' in report
        assert "<i>a" not in report
