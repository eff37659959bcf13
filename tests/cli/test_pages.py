import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def log(cli):
    rng = np.random.default_rng(0)
    item, slot = rng.integers(3, size=6_000), rng.integers(2, size=6_000)
    click = rng.random(6_000) < np.array([0.2, 0.7, 0.4])[item] * np.array([0.5, 1])[slot]
    names = {
        "item_id": np.array(["007", "b", "c"])[item],
        "position": np.array(["side", "top"])[slot],
    }
    table = pd.DataFrame(names | {"click": click, "site": np.arange(6_000) % 2})
    table.to_csv("log.csv", index=False)
    return table


def test_a_log_and_its_counts_give_the_same_answer(cli, log):
    result = json.loads(cli("pages", "log.csv", "--json"))
    assert result["best_page"] == ["c", "b"]
    assert result["slots"][0]["slot"] == "side"
    assert result["slots"][0]["low"] < 0.5 < result["slots"][0]["high"]
    log.groupby(["item_id", "position"])["click"].agg(clicks="sum", views="size").to_csv(
        "counts.csv"
    )
    assert json.loads(cli("pages", "counts.csv", "--json"))["items"] == result["items"]
    assert "007" in cli("pages", "log.csv")


@pytest.mark.parametrize("by", [(), ("--by", "site")])
def test_resuming_equals_reading_everything_at_once(cli, log, by):
    early = (log.index < 3_000) & (log["item_id"] != "c")
    log[early].to_csv("first.csv")
    log[~early].to_csv("second.csv")
    cli("pages", "first.csv", "--save", "state", *by)
    cli("pages", "second.csv", "--resume", "state", "--save", "state", *by)
    resumed = json.loads(cli("pages", "--resume", "state", "--json", *by))
    assert resumed == json.loads(cli("pages", "log.csv", "--json", *by)) | {"read": []}
    assert len(resumed.get("groups", [])) == len(by)


def test_a_log_without_moves_gets_no_estimates(cli):
    Path("log.csv").write_text("item,slot,click\na,1,1\nb,2,0\na,1,0\n")
    assert "cannot tell items from slots" in cli("pages", "log.csv")
    assert "items" not in json.loads(cli("pages", "log.csv", "--json"))


def test_more_clicks_than_impressions_are_refused_or_capped(cli):
    Path("counts.csv").write_text("item,slot,clicks,impressions\na,1,1,4\nb,1,9,5\n")
    assert "row 2" in cli("pages", "counts.csv", "--save", "state", fails=True)
    assert not Path("state").exists()
    assert json.loads(cli("pages", "counts.csv", "--cap-clicks", "--json"))["clicks"] == 6
