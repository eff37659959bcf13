import csv
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from nearwise import InputError
from nearwise.cli import simulate as command
from nearwise.experiments import Experiment, Problem, simulate
from nearwise.experiments.simulation.definitions import BUILT_IN, read_experiment
from nearwise.experiments.simulation.experiment import checkpoints_of, play, start, step_by_step
from nearwise.experiments.simulation.studies import STUDIES

TOML = """
rounds = 200
runs = 3
[[problem]]
name = "=1+1 <script>"
environment = "cliques"
arms = 6
cliques = 2
[[policy]]
name = "<b>$x^$"
policy = "Exp3IX"
[[policy]]
policy = "UCB1"
"""


class Coins:
    def __init__(self, rng):
        self.rng = rng

    def play(self, arm):
        luck = self.rng.random()
        return luck, luck + arm


class Always:
    def __init__(self, arm, played, *_):
        self.arm, self.played = arm, played

    def select(self):
        return self.arm

    def update(self, arm, reward):
        self.played.append(reward)


def regrets(rows):
    return [(row["policy"], row["regret"], row["worst"]) for row in rows]


@pytest.fixture
def toml(tmp_path):
    (tmp_path / "mine.toml").write_text(TOML)
    return tmp_path / "mine.toml"


def test_users_policies_meet_the_same_random_numbers(tmp_path):
    seen = [], []
    policies = {str(arm): partial(Always, arm, seen[arm]) for arm in (0, 1)}
    experiment = Experiment("mine", [Problem("coins", Coins, policies, rounds=50, runs=4)])
    first, second = simulate(experiment, tmp_path, workers=1)
    assert seen[0] == seen[1]
    assert len(set(seen[0])) == 200
    assert first["regret"] == pytest.approx(sum(seen[0]) / 4)
    assert second["regret"] == pytest.approx(first["regret"] + 50)


def test_results_depend_on_the_seed_alone(toml, tmp_path, cluster):
    alone = regrets(simulate(toml, tmp_path / "a", workers=1))
    assert regrets(simulate(toml, tmp_path / "b", workers=2)) == alone
    assert regrets(simulate(toml, tmp_path / "c", scheduler=cluster.scheduler_address)) == alone
    assert regrets(simulate(toml, tmp_path / "d", workers=1, seed=1)) != alone


def test_it_resumes_and_never_overwrites_silently(toml, tmp_path):
    out = tmp_path / "out"
    whole = regrets(simulate(toml, out, workers=1))
    lost, *kept = sorted((out / "runs").iterdir())
    lost.unlink()
    stamps = [path.stat().st_mtime_ns for path in kept]
    assert regrets(simulate(toml, out, workers=1)) == whole
    assert [path.stat().st_mtime_ns for path in kept] == stamps
    with pytest.raises(InputError, match="different experiment"):
        simulate(toml, out, seed=1)
    assert regrets(simulate(toml, out, workers=1, seed=1, overwrite=True)) != whole


def test_names_stay_text(toml, cli):
    assert "UCB1" in cli("simulate", toml, "--out", "out", "--workers", 1)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<b>" not in page
    for name in "results.csv", "curves.csv":
        with Path("out", name).open(encoding="utf-8") as file:
            assert {row["problem"] for row in csv.DictReader(file)} == {"'=1+1 <script>"}
    assert "numba" in json.loads(Path("out/settings.json").read_text())["versions"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"UCB1"', '"UBC1"', "did you mean 'UCB1'"),
        ("cliques = 2", "clique = 2", "did you mean 'cliques'"),
        ("rounds", "round", "did you mean 'rounds'"),
        ('"cliques"', '"clicks"', "unknown environment 'clicks'"),
        ('"UCB1"', '"UTS"', "cannot play"),
        ("cliques = 2", "cliques = 7", "from 1 to 6"),
        ("runs = 3", "runs 3", "line 3"),
    ],
)
def test_mistakes_stop_it_before_any_work(toml, cli, old, new, message):
    toml.write_text(TOML.replace(old, new))
    assert message in cli("simulate", toml, "--out", "out", fails=True)
    assert not Path("out").exists()


def test_built_ins_are_listed_and_misspellings_are_met(cli):
    assert set(command.BUILT_IN.split(", ")) == {*BUILT_IN, *STUDIES}
    assert "did you mean 'rank1'" in cli("simulate", "rank-1", "--out", "out", fails=True)


@pytest.mark.parametrize("name", ["rank1", "pages"])
def test_the_compiled_loop_plays_as_the_python_api(name):
    for problem in read_experiment(name, None, quick=False).problems:
        short = Problem(problem.name, problem.environment, problem.policies, rounds=120)
        for policy in short.policies:
            stepped = step_by_step(*start(short, policy, 0, 0), checkpoints_of(short))
            assert play(short, policy, 0, 0).regrets == pytest.approx(stepped), policy


def test_spectral_policies_beat_linucb_on_the_built_in_graphs():
    problem = read_experiment("spectral-synthetic", None, quick=True).problems[2]
    final = {name: play(problem, name, 0, 0).regrets[-1] for name in problem.policies}
    assert final["SpectralUCB"] < final["SpectralEliminator"]
    assert final["SpectralUCB"] < final["LinUCB"] / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spectral-movies", "reduced-basis"])
def test_the_film_experiments_take_any_ratings_file(name, ratings, tmp_path):
    ratings.to_csv(tmp_path / "r.csv", index=False)
    rows = simulate(name, tmp_path / "out", quick=True, ratings=tmp_path / "r.csv", workers=1)
    assert all(0 <= row["regret"] < 200 for row in rows)


def test_the_studies(tmp_path):
    rows = simulate("effective-dimension", tmp_path / "a", quick=True)
    assert all(row["threshold"] < row["nodes"] / 5 for row in rows)
    few, more = simulate("eigenfunctions", tmp_path / "b", quick=True)
    assert few["alignment"] < more["alignment"]
    assert np.isclose(more["labels_agreeing"], 1, atol=0.2)
