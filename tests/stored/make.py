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
from reviews import reviewing, truth, write_table
from servers import Postgres
from stored_contents import (
    ESTIMATORS,
    EXPERIMENT,
    ROWS,
    RULES,
    TICKETS,
    contents_of,
    served_by,
    service_on,
)

from nearwise import Catalog, PageBandit, Recommender, VariantBandit
from nearwise.cli import main
from nearwise.experiments import simulate
from nearwise.semi_supervised import AutoClassifier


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


def shop(rng):
    items = {"item": range(30), "kind": ["mug", "tea", "tin"] * 10, "price": rng.random(30)}
    events = {"user": rng.integers(40, size=500), "item": rng.integers(30, size=500)}
    events |= {"time": 1.6e9 + 3_600 * np.arange(500), "event": ["view", "purchase"] * 250}
    (catalog := Catalog.from_events(events, features=items, rank=4)).save("shop.nearwise")
    customer, bandit = Recommender(catalog, popularity=0.5), PageBandit(catalog, 2, seed=0)
    customer.add_events({"item": [1, 2], "time": ["2020-10-01"] * 2, "event": ["view", "purchase"]})
    for at in range(30):
        visit = {"context": {"device": ["phone", "desk"][at % 2], "age": 20 + at}}
        visit["person"] = customer if at < 3 else Recommender(catalog)
        bandit.update(bandit.recommend(**visit), rng.random(2) < 0.3, **visit)
    bandit.save("page-for-visitors.nearwise")
    Path("customer.json").write_text(customer.to_json())


def sessions(rng):
    """Each visit takes small steps along the items, so that the ranker has something to learn."""
    items = (rng.integers(40, size=(900, 1)) + rng.integers(1, 3, (900, 4)).cumsum(axis=1)) % 40
    visit = np.arange(900).repeat(4)
    events = {"user": visit % 300, "item": items.ravel(), "session": visit}
    events["time"] = 1.6e9 + 7_200 * visit + 60 * (np.arange(len(visit)) % 4)
    features = {"item": range(40), "kind": ["mug", "tea"] * 20, "price": 1 + np.arange(40) / 4}
    features["ends"] = ["2020-01-31", "2999-01-31", None, "2999-12-31"] * 10
    catalog = Catalog.from_events(events, features=features, session="session", rank=4)
    assert catalog.info()["ranker"] == "learned"
    catalog.save("ranked.nearwise")
    times = ["2020-12-01T10:00Z", "2020-12-02T10:00Z", "2020-12-02T10:01Z"]
    (visitor := Recommender(catalog)).add_events(
        {"item": [20, 1, 2], "time": times, "session": [*"abb"]}, session="session"
    )
    visitor.update(30, 1, time="2020-11-30")
    Path("visitor.json").write_text(visitor.to_json())


def money(rng):
    bandit = PageBandit([*"abcd"], 2, goal="value", seed=0)
    test = VariantBandit({"headline": [*"abc"], "image": [1, 2]}, half_life=500, seed=0)
    for _ in range(100):
        clicks = rng.random(2) < 0.4
        bandit.update(bandit.recommend(), clicks, values=clicks * rng.integers(1, 20, 2))
        test.update(test.recommend(), 12.5 * (rng.random() < 0.3))
    test.retire("headline", ["c"])
    bandit.save("page-for-value.nearwise")
    test.save("variants.nearwise")


def review():
    Path("review").mkdir()
    table = write_table(Path("review/rows.csv"), {row: truth(row) for row in range(6)})
    with reviewing(table) as tab:
        for row, label in (10, "low"), (11, None), (4, "high"), (12, "N/A"), (13, "no"):
            tab.answer(tab.state()["version"], row, label)
        tab.rename(tab.state()["version"], "no", "nö")
        tab.answer(tab.state()["version"], 14, "undone")
        tab.undo(tab.state()["version"])
    table.with_name(".out.answers.jsonl.lock").unlink(missing_ok=True)


def estimators():
    teams = ["post", "post", "bank", "bank"] * 3 + [None] * 28
    AutoClassifier().fit(TICKETS, teams).save("tickets.nearwise")
    for kind in ESTIMATORS:
        is_real = kind.__name__.endswith("Regressor")
        labels = np.full(len(ROWS), np.nan if is_real else None)
        labels[:8] = ROWS[:8, 0] if is_real else np.where(ROWS[:8, 0] > 0, "yes", "no")
        if "MultiLabel" in kind.__name__:
            labels[:8] = [f"{one}|{'ab'[at % 2]}" for at, one in enumerate(labels[:8])]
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
        add_visitors(client)
        add_money(client)
        time.sleep(0.3)
        client.upkeep()
        client.post("/v1/pages/home/served")  # it is left waiting
    assert (
        main(["refit", "films.nearwise", "--database", address, "--force", "--drop-history"]) == 0
    )


def sender(client):
    def send(method, path, body=None):
        return client.request(method, f"/v1/{path}", json=body).raise_for_status()

    return send


def add_visitors(client):
    send = sender(client)
    send("PUT", "items/new", {"title": "Nouveauté", "year": 0.5, "genres": ["a", "c"]})
    send("DELETE", "items/04é")
    for person in "kai", "gone":
        event = {"item": "05é", "event": "purchase", "time": "2020-01-01T10:00:00Z", "key": "k"}
        send("POST", f"people/{person}/events", event)
    send("DELETE", "people/gone")
    control = {"items": ["01é", "02é"], "share": 0.5}
    send("PUT", "pages/front", {"slots": 2, "wait": 0.3, "control": control})
    for person in ["kai", "zoë", None] * 3:
        visit = {"person": person, "context": {"device": "phone"}}
        served = send("POST", "pages/front/served", visit).json()["id"]
        send("POST", f"pages/front/served/{served}/clicks", {"slots": [0]})


def add_money(client):
    send = sender(client)
    send("PUT", "picks/control", {"share": 0.5})
    send("PUT", "pages/offers", {"slots": 2, "goal": "value", "rules": RULES})
    send("PUT", "pages/hero", {"parts": {"headline": [*"ab"], "image": [1, 2]}, "goal": "value"})
    for at, person in enumerate(["ida", "max"]):
        send("GET", f"people/{person}/picks")
        item = send("POST", "pages/offers/served", {"person": person}).json()["items"][0]
        sale = {"item": item, "event": "purchase", "value": 12.5, "key": "o1", "session": "s1"}
        send("POST", f"people/{person}/events", sale)
        served = send("POST", "pages/hero/served", {"person": person}).json()["id"]
        send("POST", f"pages/hero/served/{served}/conversions", {"value": 3 + at, "key": "o2"})
    send("POST", "people/cookie/events", {"item": "06é", "key": "c1"})
    send("POST", "people/ida/merge", {"visitor": "cookie"})
    send("DELETE", "people/ida/reactions/06é")
    send("DELETE", "items/07é")
    send("PUT", "items/07é", {"retired": False})


def databases():
    fill("sqlite.db")
    assert main(["export", "export", "--database", "sqlite.db"]) == 0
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
        shop(rng)
        sessions(rng)
        money(rng)
        review()
        estimators()
        Path("experiment.toml").write_text(EXPERIMENT)
        simulate("experiment.toml", "experiment", workers=1)
        for derived in "report.html", "curves.csv", "results.csv":
            Path("experiment", derived).unlink()
        expected = {"postgresql": databases(), **contents_of(Path())}
        Path("expected.json").write_text(json.dumps(expected) + "\n")
        Path("sqlite.db-lock").unlink(missing_ok=True)
