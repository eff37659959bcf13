import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nearwise import Catalog, Recommender


@pytest.fixture
def films(cli, catalog):
    catalog.save("films")
    return "films"


def test_build_says_what_it_read_and_info_agrees(cli, ratings):
    ratings.set_axis(["userId", "movieId", "stars"], axis=1).to_csv("r.csv", index=False)
    Path("t.csv").write_text("movieId,title\n100,[bold]One\x1b[2J\n")
    assert "item from column 'movieId'" in cli("build", "--ratings", "r.csv", "--titles", "t.csv")
    info = json.loads(cli("info", "catalog.nearwise", "--json"))
    assert (info["items"], info["reward_range"]) == (90, [1, 5])
    assert "[bold]One [2J" in cli("recommend", "catalog.nearwise", "--among", 100)


@pytest.mark.parametrize("flag", ["--likes", "--features", "--graph"])
def test_build_from_each_source(cli, flag):
    Path("in.csv").write_text("1,2\n2,3\n3,1\n")
    assert json.loads(cli("build", flag, "in.csv", "--out", "c", "--json"))["items"] == 3


def test_build_from_an_array(cli):
    np.save("x.npy", np.eye(4))
    cli("build", "--features", "x.npy", "--out", "c", "--reward-range", 1, 5, "--rank", 2)
    assert (Catalog.load("c").rank, Catalog.load("c").reward_range) == (2, (1, 5))


def test_recommend_gives_the_librarys_picks_from_flags_or_a_file(cli, films, catalog):
    person = Recommender(catalog)
    person.update_many({100: 5, 101: 1, 102: 2.5})
    Path("mine.csv").write_text("item,reward\n100,5\n101,1\n102,2.5\n")
    for given in (
        ("--reactions", "mine.csv"),
        ("--like", 100, "--dislike", 101, "--rate", "102=2.5"),
    ):
        picks = json.loads(cli("recommend", films, *given, "-n", 3, "--exclude", 103, "--json"))
        assert [pick["item"] for pick in picks["picks"]] == person.recommend(3, exclude=[103])
    assert picks["picks"][0]["reasons"][0]["title"] == "Film 100"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["likes", "ratings"])
def test_evaluate_ranks_learners_above_the_rest(cli, films, request, source):
    request.getfixturevalue(source).to_csv("h.csv", index=False)
    arguments = "evaluate", films, f"--{source}", "h.csv", "--picks", 8, "--users", 60
    result = json.loads(cli(*arguments, "--json"))
    scores = {score["policy"]: score for score in result["scores"]}
    assert result["users"] == 60
    for blind in "popular", "random":
        assert scores[blind]["lead"] > 3 * scores[blind]["lead_error"] > 0
        assert scores["LinUCB"]["mean"] > scores[blind]["mean"]
    assert [row["history"] for row in result["by_history"]] == ["1", "3", "10", "four fifths"]
    ours, rival, popular = result["by_history"][2]["scores"]
    assert min(ours["mean"], rival["mean"]) > popular["mean"] + 3 * popular["error"]
    printed = cli(*arguments, "--report", "r.html")
    for text in printed, Path("r.html").read_text():
        assert all(word in text for word in ("LinUCB", "four fifths", "item-to-item"))


def test_evaluate_builds_with_the_times_and_sessions_of_ratings(cli, ratings, monkeypatch):
    ratings.assign(seen="01|02|2024", bag=ratings["user"]).to_csv("h.csv", index=False)
    tables, build = [], Catalog.from_ratings
    monkeypatch.setattr(
        Catalog, "from_ratings", lambda table, **more: tables.append(table) or build(table, **more)
    )
    flags = "--time-column", "seen", "--time-format", "%d|%m|%Y", "--session-column", "bag"
    cli("evaluate", "--ratings", "h.csv", "--users", 2, "--no-calibration", "--rank", 2, *flags)
    assert {*tables[0]["time"]} == {1_706_745_600}
    assert len({*tables[0]["session"]}) == len({*tables[0]["user"]}) == 298


@pytest.mark.slow
def test_evaluate_splits_events_in_time(cli, likes):
    days = np.random.default_rng(0).integers(100, size=len(likes))
    likes.assign(time=np.datetime64("2024-01-01") + days).to_csv("e.csv", index=False)
    arguments = "evaluate", "--events", "e.csv", "--users", 60, "--no-calibration"
    result = json.loads(cli(*arguments, "--json"))
    assert result["events_after"] == pytest.approx(len(likes) / 10, rel=0.15)
    assert [*result["goals"]] == ["new to them", "new or again", "the next event"]
    ours, rival, selling = result["goals"]["new to them"][0]["scores"]
    assert min(ours["mean"], rival["mean"]) > selling["mean"] + 3 * selling["error"]
    cli("build", "--events", "e.csv", "--no-calibration", "--out", "shop")
    printed = cli(*arguments, "shop", "--split", "2024-03-01", "--report", "r.html")
    for text in printed, Path("r.html").read_text():
        assert f"{np.sum(days < 60):,} events before 2024-03-01" in text
        assert all(
            word in text for word in ("New or again", "The next event", "recent best sellers")
        )
    assert "run from 2024-01-01" in cli(*arguments, "--split", "2030-01-01", fails=True)
    assert "--split" in cli(*arguments, "--split", "soon", fails=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recommend films --like 7", "unknown item 7"),
        ("recommend films --rate 100=9", "from 1 to 5"),
        ("recommend films --rate 100", "ITEM=REWARD"),
        ("recommend films --reactions bad.csv", "bad.csv, row 1, column 'item': '7'"),
        ("info absent", "absent: No such file"),
        ("info bad.csv", "not a nearwise catalogue"),
        ("build --ratings bad.csv --out films", "bad.csv has no user column"),
        ("build --features bad.csv --out bad.csv", "is an input"),
        ("build --features bad.csv --out no/where", "existing folder"),
        ("build --features bad.csv --encoding klingon", "klingon"),
        ("build", "give --likes"),
        ("evaluate films", "give --likes"),
        ("evaluate --likes bad.csv --split 2024-01-01", "--split goes with --events"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(cli, films, arguments, message):
    Path("bad.csv").write_text("item,reward\n7,3\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli(*arguments.split(), fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.slow
def test_the_demo_beats_most_popular(cli):
    summary = cli("demo").splitlines()[-2].rstrip(".").split()
    assert float(summary[-3]) > float(summary[-1])


def test_the_interactive_demo_learns_from_answers(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("what\ny\ns\nn\n"))
    out = cli("demo", "--interactive")
    assert "since you liked" in out
    assert "Your films" in out


def test_help_does_not_load_numpy():
    code = "import sys, nearwise.cli as cli; cli.make_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
