"""Write one of everything that nearwise stores, for later releases to open.

PYTHONPATH=tests python tests/stored/make.py tests/stored/NAME

Run it once for each change of a format, into a new folder. Never rewrite an old one.
"""

import json
import sys
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from servers import Postgres
from stored_contents import ESTIMATORS, EXPERIMENT, ROWS, contents_of, served_by, service_on

from nearwise import Catalog, PageBandit, Recommender
from nearwise.cli import main
from nearwise.experiments import simulate


def catalogs(rng):
    ids = [f"0{at}é" for at in range(30)]
    user, item = np.nonzero(rng.random((40, 30)) < 0.4)
    ratings = {"user": user, "item": np.take(ids, item), "rating": rng.integers(1, 6, len(user))}
    features = {"item": ids, "title": [f"Film {at}" for at in ids], "year": rng.random(30)}
    features["genres"] = rng.choice(["a|b", "b", "c"], 30)
    films = Catalog.from_ratings(ratings, features=features, rank=4).revise(retire=["03é"])
    films.save("films.nearwise")
    Catalog.from_graph(np.eye(12, k=1), rank=3).save("graph.nearwise")
    person = Recommender(films, strategy="thompson", width=0.3, seed=7)
    person.update_many([("01é", 5), ("02é", 1.5), ("01é", 4)])
    Path("person.json").write_text(person.to_json())
    return films


def pages(films, rng):
    for name, items in ("items", [*"abcde"]), ("catalog", films):
        bandit = PageBandit(items, ["top", "side"], half_life=400, seed=0)
        for _ in range(100):
            bandit.update(bandit.recommend(), rng.random(2) < [0.4, 0.2])
        bandit.retire(bandit.items[:1])
        bandit.save(f"page-on-{name}.nearwise")
    counts = Path("counts.csv")
    rows = (f"{query},{item},{slot},3,10\n" for query in "xy" for item in "ab" for slot in "12")
    counts.write_text("query,item,slot,clicks,impressions\n" + "".join(rows))
    main(["pages", counts.name, "--by", "query", "--save", "groups.nearwise"])
    counts.unlink()


def estimators():
    for kind in ESTIMATORS:
        is_real = kind.__name__.endswith("Regressor")
        labels = np.full(len(ROWS), np.nan if is_real else None)
        labels[:8] = ROWS[:8, 0] if is_real else np.where(ROWS[:8, 0] > 0, "yes", "no")
        settings = {"rank": 6} if "rank" in kind().get_params() else {}
        kind(**settings).fit(ROWS, labels).save(f"{kind.__name__}.nearwise")


def fill(address):
    with service_on(address, Path()) as client:
        for key, item in enumerate(["01é", "02é"]):
            reaction = {"item": item, "reward": 4.5, "key": str(key)}
            client.post("/v1/people/zoë/reactions", json=reaction).raise_for_status()
        client.put("/v1/pages/home", json={"slots": ["top", 2], "items": [1, 2, "c"], "wait": 0.3})
        for _ in range(12):
            served = client.post("/v1/pages/home/served").json()["id"]
            client.post(f"/v1/pages/home/served/{served}/clicks", json={"slots": ["top"]})
        time.sleep(0.3)
        client.upkeep()
        client.post("/v1/pages/home/served")  # it is left waiting


def databases():
    fill("sqlite.db")
    with Postgres() as postgres:
        fill(address := postgres.new_database())
        dump = postgres.run("pg_dump", "--no-owner", "--inserts", address).decode()
        lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]
        Path("postgresql.sql").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return served_by(address, Path())


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]):
        rng = np.random.default_rng(0)
        pages(catalogs(rng), rng)
        estimators()
        Path("experiment.toml").write_text(EXPERIMENT)
        simulate("experiment.toml", "experiment", workers=1)
        for derived in "report.html", "curves.csv", "results.csv":
            Path("experiment", derived).unlink()
        expected = {"postgresql": databases(), **contents_of(Path())}
        Path("expected.json").write_text(json.dumps(expected) + "\n")
