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


def counts_file(clicks, impressions):
    rows = (
        f"{item},{slot},{count},{impressions}\n"
        for item, count in enumerate(clicks)
        for slot in ("top", "side")
    )
    Path("counts.csv").write_text("item,slot,clicks,impressions\n" + "".join(rows))
    return "counts.csv"


@pytest.mark.parametrize("clicks", [[0, 0, 0, 0, 0], [1, 0, 1, 0, 1]])
def test_no_page_is_named_from_too_few_clicks(cli, clicks):
    printed = cli("pages", counts_file(clicks, 2_000), "--report", "report.html")
    for text in printed, Path("report.html").read_text():
        assert "too few clicks to choose" in text
        assert "best page" not in text
    assert json.loads(cli("pages", "counts.csv", "--json"))["too_few_clicks"]


def test_a_barely_seen_item_neither_wins_nor_blocks_the_choice(cli):
    with Path(counts_file([300, 200, 100], 10_000)).open("a") as file:
        file.write("lucky,side,1,1\n")
    result = json.loads(cli("pages", "counts.csv", "--json"))
    assert (set(result["best_page"]), result["too_few_clicks"]) == ({"0", "1"}, False)
    assert result["best_page_confidence"] < 0.9  # it may yet prove to be the best


def test_more_clicks_make_the_best_page_surer(cli):
    def result(clicks, times):
        file = counts_file(np.multiply(clicks, times), 100 * times)
        return json.loads(cli("pages", file, "--json"))

    few, many = (result([12, 10, 8, 3, 2], times) for times in (1, 1_000))
    assert few["best_page_confidence"] < 0.9 < 0.99 < many["best_page_confidence"]
    assert "The chance is over 99%" in cli("pages", "counts.csv")
    assert not result([5] * 5, 10_000)["too_few_clicks"]  # known to be alike
