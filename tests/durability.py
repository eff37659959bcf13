"""Kill the service as it works, and look for anything acknowledged but lost or doubled.

python tests/durability.py [KILLS]    runs it on SQLite and on a private PostgreSQL

Four in five kills meet people's writes, item changes and a refit. The others meet a migration.
"""

import csv
import itertools
import json
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import sqlalchemy as sa
from forks import Forks, is_running, kill
from servers import Postgres, wait_for

from nearwise.service.database import engines, schema

CLIENTS = 4
PAGE = {"slots": 2, "items": ["a", "b", "c", "d"], "wait": 0.3}
SHOP = {
    "shop": {"slots": 1, "items": ["x", "y"], "goal": "value", "control": {"items": ["x"]}},
    "test": {"parts": {"headline": ["a", "b"]}, "goal": "value"},
}
RELEASED = Path(__file__).with_name("stored") / "v1"
WARM_UP = """
import nearwise.service.server
from nearwise.service.refit import ledger, refitting
ledger.LEASE, ledger.HEARTBEAT = 1, 0.2  # so that most rounds can begin a refit
"""


class Client:
    """Writes in a loop, and after a kill repeats what got no answer."""

    def __init__(self, name):
        self.name, self.step = name, 0
        self.acknowledged = {kind: set() for kind in ("reactions", "events", "served", "clicked")}
        self.orders = {}  # the pages that were served for each step
        self.items = {}  # whether each is retired; None while that is unanswered

    def work(self, http, has_written):
        try:
            while True:
                self.react(http)
                self.change_an_item(http)
                self.click(http)
                self.pay(http)
                self.step += 1
                has_written.set()
        except httpx.TransportError:
            return

    def person(self, step):
        return f"/v1/people/{self.name}-{step // 10}"

    def react(self, http):
        sent = {"item": 100 + self.step * 7 % 90, "key": str(self.step)}
        for kind, more in ("reactions", {"reward": 1}), ("events", {"event": "view"}):
            http.post(f"{self.person(self.step)}/{kind}", json=sent | more).raise_for_status()
            self.acknowledged[kind].add(sent["key"])

    def change_an_item(self, http):
        item, is_retired = f"{self.name}-{self.step}", self.step % 2 == 1
        http.put(f"/v1/items/{item}", json={"title": f"Item {item}"}).raise_for_status()
        self.items[item] = None if is_retired else False
        if is_retired:
            http.delete(f"/v1/items/{item}").raise_for_status()
            self.items[item] = True

    def click(self, http):
        served = http.post("/v1/pages/home/served").raise_for_status().json()["id"]
        self.acknowledged["served"].add(served)
        clicks = http.post(f"/v1/pages/home/served/{served}/clicks", json={"slots": [0]})
        clicks.raise_for_status()
        self.acknowledged["clicked"].add(served)

    def pay(self, http):
        """By served id, by event and to a test of variants, with a refund. All bring in 7 + 3."""
        person, key = f"buyer-{self.name}-{self.step}", f"order-{self.step}"
        if self.step not in self.orders:
            visits = (
                http.post(f"/v1/pages/{page}/served", json={"person": person}) for page in SHOP
            )
            self.orders[self.step] = [one.raise_for_status().json() for one in visits]
        shop, test = self.orders[self.step]
        event = {"item": shop["items"][0], "event": "purchase", "value": 4, "key": f"{key}-2"}
        for path, body in (
            (f"pages/shop/served/{shop['id']}/conversions", {"value": 5, "key": key}),
            (f"people/{person}/events", event),
            (f"people/{person}/events", event | {"value": -2, "key": f"{key}-3"}),
            (f"pages/test/served/{test['id']}/conversions", {"value": 3}),
        ):
            http.post(f"/v1/{path}", json=body).raise_for_status()

    def faults(self, http, found):
        faults, people = 0, {self.person(step) for step in range(self.step + 1)}
        for kind in "reactions", "events":
            lists = (http.get(f"{person}/{kind}").json()[kind] for person in people)
            keys = Counter(one["key"] for listed in lists for one in listed)
            faults += len(keys.keys() - {*self.acknowledged[kind], str(self.step)})
            found = found | {kind: keys}
        faults += sum(
            found[kind][one] != 1 for kind, sent in self.acknowledged.items() for one in sent
        )
        for item, is_retired in self.items.items():
            stored = http.get(f"/v1/items/{item}").json()
            is_right = stored.get("title") == f"Item {item}" and is_retired in (
                None,
                stored["retired"],
            )
            faults += not is_right
        return faults


def started(forks, log, *arguments):
    """The server's process and a client. It verifies the live catalogue before it listens."""
    log.write_text("")
    process = forks.start(log, "serve", *arguments, "--port=0")
    wait_for(lambda: '"address"' in log.read_text() or not is_running(process), 180)
    assert is_running(process), log.read_text()
    line = next(line for line in log.read_text().splitlines() if '"address"' in line)
    return process, httpx.Client(base_url=json.loads(line)["address"], timeout=180)


def kill_under_traffic(forks, catalog, database, kills):
    """Counts of the acknowledged writes, the faults, and how the refits ended."""
    clients, rng = [Client(f"client{at}") for at in range(CLIENTS)], random.Random(0)
    log, site = catalog.with_name("log"), (catalog, "--database", database)
    refits = catalog.with_name("refits")
    for turn in range(kills):
        (server, http), has_written = started(forks, log, *site), threading.Event()
        refit = forks.start(refits, "refit", *site, "--force", "--drop-history")
        with http, ThreadPoolExecutor(CLIENTS) as pool:
            try:
                for name, page in ({"home": PAGE} | SHOP).items():
                    http.put(f"/v1/pages/{name}", json=page).raise_for_status()
                working = [pool.submit(client.work, http, has_written) for client in clients]
                has_written.wait(30)
                time.sleep(rng.uniform(0, 1.2))  # long enough to meet the counting, at times
            finally:
                kill(server)
                if turn % 5 == 4:  # these refits get further, and some finish
                    stop = time.monotonic() + rng.uniform(0, 3)
                    wait_for(lambda: time.monotonic() > stop or not is_running(refit))  # noqa: B023
                kill(refit)
            for one in working:
                one.result()
    server, http = started(forks, log, *site)
    try:
        with http:
            return audit(http, clients) | refit_outcomes(database)
    finally:
        kill(server)


def wrong_amounts(http, clients):
    """Once every order is finished, how far the money is from what was paid."""
    for client in clients:
        client.pay(http)
    for page in SHOP:
        last = http.post(f"/v1/pages/{page}/served").json()["id"]
        wait_for(lambda: last in http.get(f"/v1/pages/{page}/log").text)  # noqa: B023
    shop, test = (http.get(f"/v1/pages/{page}/estimates").json()["value"] for page in SHOP)
    lift, orders = http.get("/v1/pages/shop/lift").json(), sum(len(one.orders) for one in clients)
    compared = sum(
        one["people"] * (lift["value"]["means"][one["group"]] or 0) for one in lift["groups"]
    )
    return round(abs(shop - 7 * orders) + abs(compared - 7 * orders) + abs(test - 3 * orders))


def audit(http, clients):
    last = http.post("/v1/pages/home/served").json()["id"]
    wait_for(lambda: last in http.get("/v1/pages/home/log").text)
    log = [*csv.reader(http.get("/v1/pages/home/log").text.splitlines()[1:])]
    found = {
        "served": Counter(row[0] for row in log if row[3] == "0"),
        "clicked": Counter(row[0] for row in log if row[4] == "1"),
    }
    totals = http.get("/v1/pages/home/estimates").json()
    faults = abs(totals["impressions"] - len(log)) + abs(
        totals["clicks"] - found["clicked"].total()
    )
    faults += wrong_amounts(http, clients)
    writes = sum(
        len(sent) for one in clients for sent in (*one.acknowledged.values(), one.items, one.orders)
    )
    return {"writes": writes, "faults": faults + sum(one.faults(http, found) for one in clients)}


def refit_outcomes(database):
    with engines.opened(database) as engine, engine.connect() as connection:
        outcomes = connection.scalars(sa.select(schema.refits.c.outcome))
        return Counter(f"refits {outcome}" for outcome in outcomes)


def kill_migrations(forks, released_database, log, kills):
    """After each kill, the next start must leave what an undisturbed migration leaves."""
    began, rng, counts = time.monotonic(), random.Random(0), Counter(faults=0)
    expected = contents(released_database())
    took = time.monotonic() - began
    for _ in range(kills):
        log.write_text("")
        server = forks.start(
            log, "serve", "--database", database := released_database(), "--port=0"
        )
        wait_for(lambda: is_in_use(database))
        time.sleep(rng.uniform(0, took / 4))
        kill(server)
        counts[f"migrations killed at version {version_of(database)}"] += 1
        counts["faults"] += contents(database) != expected
    return counts


def is_in_use(database):
    if "://" not in database:
        return Path(f"{database}-wal").exists()
    others = "SELECT count(*) > 1 FROM pg_stat_activity WHERE datname = current_database()"
    return value_of(database, others)


def version_of(database):
    return value_of(database, f"SELECT version_num FROM {engines.VERSION_TABLE}")


def value_of(database, query):
    engine = engines.open_engine(engines.parse_address(database))
    with engine.connect() as connection:
        value = connection.exec_driver_sql(query).scalar()
    engine.dispose()
    return value


def contents(database):
    """Of the tables that hold what the release stored."""
    tables = schema.interactions, schema.people, schema.pages, schema.served, schema.counts
    with engines.opened(database) as engine, engines.snapshot(engine) as connection:
        return [[*engines.all_rows(connection, table)] for table in tables]


def released_copies(folder, postgres=None):
    """A function that makes a new database as the first release left it."""
    names = (f"{folder}/released-{at}.db" for at in itertools.count())

    def copy():
        if postgres is None:
            return shutil.copy(RELEASED / "sqlite.db", next(names))
        address = postgres.new_database()
        postgres.run("psql", address, given=(RELEASED / "postgresql.sql").read_bytes())
        return address

    return copy


if __name__ == "__main__":
    import numpy as np

    import nearwise

    kills, failed = int(sys.argv[1]) if sys.argv[1:] else 500, False
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        path = Path(folder, "catalog")
        nearwise.Catalog.from_features(np.random.default_rng(0).random((200, 2))).save(path)
        for name, cluster in ("SQLite", None), ("PostgreSQL", postgres):
            database = cluster.new_database() if cluster else f"{folder}/db"
            with Forks(WARM_UP) as forks:
                counts = Counter(kill_under_traffic(forks, path, database, kills - kills // 5))
                copies = released_copies(folder, cluster)
                counts.update(kill_migrations(forks, copies, Path(folder, "log"), kills // 5))
            print(f"{name}, {kills} kills:", json.dumps(counts), flush=True)
            failed |= counts["faults"] > 0
    sys.exit(failed)
