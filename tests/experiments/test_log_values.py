import numpy as np
import pandas as pd
import pytest

from nearwise import InputError
from nearwise.experiments import evaluate_log


@pytest.fixture
def log():
    """Item 0 is clicked most, and item 1 earns most: 0.1 × 40 for each impression."""
    rng = np.random.default_rng(0)
    items = rng.integers(3, size=30_000)
    clicks = rng.random(30_000) < np.array([0.3, 0.1, 0.1])[items]
    revenue = clicks * np.array([3, 40, 5])[items] * rng.lognormal(-0.5, 1, 30_000)
    return pd.DataFrame(
        {"item": items, "slot": 0, "click": 1 * clicks, "revenue": revenue, "propensity": 1 / 3}
    )


def test_a_policy_is_judged_in_money(log, cli, tmp_path):
    found = evaluate_log(log, value="revenue")
    assert (found["page"][0]["item"], found["verdict"]) == (1, "better")
    assert found["logged_rate"] == pytest.approx(log.revenue[15_000:].mean())
    assert found["clicks"] == log.click[15_000:].sum()
    assert all(3 < one["low"] < 4 < one["high"] < 5 for one in found["estimates"])
    log.to_csv(tmp_path / "log.csv", index=False)
    printed = cli("evaluate", "--log", tmp_path / "log.csv", "--value-column", "revenue")
    assert "value per impression" in printed


def test_groups_are_compared_in_money(log, cli, tmp_path):
    log = log[log.item < 2].assign(group=lambda rows: np.where(rows.item, "new", "control"))
    assert evaluate_log(log, group="group")["verdict"] == "worse"
    found = evaluate_log(log.drop(columns="click"), group="group", value="revenue")
    assert 0 < found["lift"]["low"] < 4 / 0.9 - 1 < found["lift"]["high"]
    with pytest.raises(InputError, match="--value-column"):
        evaluate_log(log, group="group", click="revenue")
    log.to_csv(path := tmp_path / "log.csv", index=False)
    printed = cli("evaluate", "--log", path, "--group-column=group", "--value-column=revenue")
    assert "value per row" in printed


def test_one_huge_order_does_not_choose_the_page(log):
    log.loc[(log["item"] == 2).idxmax(), "revenue"] = 1e6
    found = evaluate_log(log, value="revenue")
    assert (found["page"][0]["item"], found["verdict"]) == (1, "better")
    assert all(3 < one["low"] < 4 < one["high"] < 5 for one in found["estimates"])
    assert "1,000,000.00 is far beyond" in found["notes"][0]
