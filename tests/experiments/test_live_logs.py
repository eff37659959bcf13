"""Logs as sites make them: by a bandit, with changing offers, personalised, or with a control."""

import json

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, InputError, PageBandit, Recommender
from nearwise.experiments import evaluate_log
from nearwise.experiments.simulation.definitions import read_experiment
from nearwise.experiments.simulation.experiment import Problem, play

ATTRACTION, EXAMINATION = np.linspace(0.1, 0.01, 10), np.array([1, 0.6, 0.35])


def served(pool, pages, attraction, rng):
    items, propensities = map(np.array, zip(*(pool.serve() for _ in range(pages)), strict=True))
    clicks = rng.random(items.shape) < attraction[items] * EXAMINATION
    columns = {"item": items, "slot": np.tile(range(3), pages), "click": clicks}
    return pd.DataFrame({k: v.ravel() for k, v in (columns | {"propensity": propensities}).items()})


def overall(result, estimator):
    return next(one for one in result["estimates"] if one["estimator"] == estimator)


def test_a_bandit_log_says_that_it_cannot_judge_a_shunned_page():
    rng, bandit, parts = np.random.default_rng(0), PageBandit(range(10), 3, seed=0), []
    for _ in range(10):
        parts.append(served(bandit.pool(200), 2_000, ATTRACTION, rng))
        bandit.add_log(parts[-1])
    result = evaluate_log(pd.concat(parts), [7, 8, 9])
    assert {(one["low"], one["high"]) for one in result["estimates"]} == {(0, 1)}
    assert result["verdict"] == "no conclusion"
    assert "cannot speak" in " ".join(result["notes"])


@pytest.fixture(scope="module")
def day_and_night():
    """Soup is offered only at night, when it is the best and nobody clicks much."""
    rng, night = np.random.default_rng(0), np.arange(24_000) // 500 % 3 == 0
    item = rng.integers(np.where(night, 3, 2))
    return pd.DataFrame(
        {
            "item": np.array(["tea", "cake", "soup"])[item],
            "click": rng.random(24_000) < np.where(night, np.where(item == 2, 0.08, 0.02), 0.2),
            "propensity": np.where(night, 1 / 3, 1 / 2),
            "menu": np.where(night, None, "tea|cake"),
        }
    )


@pytest.mark.parametrize("dropped", [[], ["propensity"]])
def test_items_that_came_and_went_are_judged_when_on_offer(day_and_night, dropped):
    log = day_and_night.drop(columns=dropped)
    unaware = evaluate_log(log, ["soup"])
    assert unaware["verdict"] == "no conclusion"
    assert "came and went: 'soup'" in " ".join(unaware["notes"])
    assert "came and went" not in " ".join(evaluate_log(log, ["tea"])["notes"])
    aware = evaluate_log(log, ["soup"], offered="menu")
    assert (aware["impressions"], aware["verdict"]) == (8_000, "better")
    assert aware["estimates"][-1]["low"] < 0.08 < aware["estimates"][-1]["high"]


def test_a_policy_shares_its_chances_among_what_was_on_offer(day_and_night):
    result = evaluate_log(day_and_night, "uniform", offered="menu")  # the logging policy itself
    assert overall(result, "inverse propensity")["estimate"] == pytest.approx(result["logged_rate"])
    with pytest.raises(InputError, match="lacks the item that this row shows"):
        evaluate_log(day_and_night.assign(menu="tea"), offered="menu")


def test_the_command_gives_the_lift_by_person(cli):
    rng = np.random.default_rng(0)
    person = rng.integers(2_000, size=30_000)
    group = np.where(person % 10, "new", "<old>")
    clicks = rng.random(30_000) < np.where(group == "new", 0.1, 0.05)
    pd.DataFrame({"visitor": person, "arm": group, "click": clicks}).to_csv("log.csv", index=False)
    command = "evaluate", "--log", "log.csv", "--group-column", "arm"
    assert "name the control group with --control" in cli(*command, fails=True)
    result = json.loads(cli(*command, "--control", "<old>", "--json"))
    assert [one["people"] for one in result["groups"]] == [1_800, 200]
    rates = pd.Series(clicks).groupby([group, person]).mean()  # each person counts once
    ratio = rates["new"].mean() / rates["<old>"].mean()
    assert result["lift"]["estimate"] == pytest.approx(ratio - 1)
    assert "“new” did better" in cli(*command, "--control", "<old>", "--report", "lift.html")


@pytest.mark.parametrize("told", ["person", "context"])
def test_a_personalised_log_is_unbiased_for_a_nearby_policy(told):
    """The nearby policy serves the same pools, but favours each visitor's better items."""
    rng, tastes = np.random.default_rng(0), [4 * ATTRACTION, 4 * ATTRACTION[::-1]]
    catalog = Catalog.from_features(np.arange(10.0)[:, None])
    bandit, parts, truths = PageBandit(catalog, 3, seed=0), [], []
    people = [Recommender(catalog, seed=seed) for seed in range(2)]
    for turn in range(40):
        kind = turn % 2
        visitor = {told: people[kind] if told == "person" else {"kind": "ab"[kind]}}
        pool = bandit.pool(50, repeat=True, **visitor)
        nearby = np.array([pool.chances().get(item, [0] * 3) for item in range(10)])
        nearby = nearby * tastes[kind][:, None] ** 2
        nearby /= nearby.sum(axis=0)
        truths.append(np.mean(tastes[kind] @ nearby * EXAMINATION))
        rows = served(pool, 500, tastes[kind], rng)
        parts.append(rows.assign(nearby=nearby[rows["item"], rows["slot"]]))
        bandit.update(rows["item"][:3].tolist(), rows["click"][:3].tolist(), **visitor)
    result = evaluate_log(pd.concat(parts), chance="nearby")
    for estimator in ("inverse propensity", "self-normalised", "doubly robust"):
        found = overall(result, estimator)
        error = (found["high"] - found["low"]) / 4
        assert abs(found["estimate"] - np.mean(truths)) < 3 * error
        assert np.mean(truths) - result["logged_rate"] > 6 * error  # so a bias would be seen


@pytest.mark.parametrize(("at", "told"), [(0, "told the context"), (1, "told the person")])
def test_the_built_in_experiment_shows_the_worth_of_knowing_the_visitor(at, told):
    full = read_experiment("visitors", None, quick=False).problems[at]
    problem = Problem(full.name, full.environment, full.policies, rounds=800)
    regret = {name: play(problem, name, 0, 0).regrets[-1] for name in ("told nothing", told)}
    assert regret[told] < 0.75 * regret["told nothing"]
