"""Kill the server under concurrent writes, and look for anything acknowledged but lost or doubled.

python tests/durability.py [KILLS]    runs it on SQLite and on a private PostgreSQL
"""

import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from servers import Postgres, Server, wait_for

CLIENTS = 8
PAGE = {"slots": 2, "items": ["a", "b", "c", "d"], "wait": 0.3}


class Client:
    """Sends reactions, and after a kill repeats the one that got no answer."""

    def __init__(self, name):
        self.path, self.keys = f"/v1/people/{name}/reactions", itertools.count()
        self.pending, self.reactions, self.served, self.clicked = None, [], set(), set()

    def work(self, http, has_written):
        try:
            while True:
                self.pending = self.pending or str(next(self.keys))
                reaction = {"item": 100 + int(self.pending) % 10, "reward": 1, "key": self.pending}
                http.post(self.path, json=reaction).raise_for_status()
                self.reactions.append(self.pending)
                self.pending = None
                served = http.post("/v1/pages/home/served").raise_for_status().json()["id"]
                self.served.add(served)
                clicks = http.post(f"/v1/pages/home/served/{served}/clicks", json={"slots": [0]})
                if clicks.status_code != 410:
                    clicks.raise_for_status()
                    self.clicked.add(served)
                has_written.set()
        except httpx.TransportError:
            return


def kill_repeatedly(catalog, database, kills):
    """Returns how many writes were acknowledged, and how many of them were lost or doubled."""
    clients, rng = [Client(f"client-{at}") for at in range(CLIENTS)], random.Random(0)
    servers = deque([Server(catalog, database)])
    for _ in range(kills):
        server, has_written = servers.popleft().__enter__(), threading.Event()
        servers.append(Server(catalog, database))  # it starts while the other is being killed
        with (
            httpx.Client(base_url=server.address, timeout=60) as http,
            ThreadPoolExecutor(CLIENTS) as pool,
        ):
            http.put("/v1/pages/home", json=PAGE).raise_for_status()
            working = [pool.submit(client.work, http, has_written) for client in clients]
            has_written.wait(30)
            time.sleep(rng.uniform(0, 1.2))  # long enough to meet the counting, at times
            server.process.kill()
            server.process.wait()
            for one in working:
                one.result()
    with servers[0] as server, httpx.Client(base_url=server.address, timeout=600) as http:
        return audit(http, clients)


def audit(http, clients):
    last = http.post("/v1/pages/home/served").json()["id"]
    wait_for(lambda: last in http.get("/v1/pages/home/log").text)
    log = [line.split(",") for line in http.get("/v1/pages/home/log").text.splitlines()[1:]]
    served = Counter(row[0] for row in log if row[3] == "0")
    clicked = Counter(row[0] for row in log if row[4] == "1")
    totals = http.get("/v1/pages/home/estimates").json()
    faults = abs(totals["impressions"] - len(log)) + abs(totals["clicks"] - clicked.total())
    acknowledged = 0
    for client in clients:
        keys = Counter(one["key"] for one in http.get(client.path).json()["reactions"])
        for sent, found in (
            (client.reactions, keys),
            (client.served, served),
            (client.clicked, clicked),
        ):
            acknowledged += len(sent)
            faults += sum(found[one] != 1 for one in sent)
        faults += len(keys.keys() - {*client.reactions, client.pending})
    return acknowledged, faults


if __name__ == "__main__":
    import nearwise

    kills, failed = int(sys.argv[1]) if sys.argv[1:] else 200, False
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        path = Path(folder, "catalog")
        nearwise.Catalog.from_features(np.random.default_rng(0).random((200, 2))).save(path)
        for name, database in ("SQLite", f"{folder}/db"), ("PostgreSQL", postgres.new_database()):
            acknowledged, faults = kill_repeatedly(path, database, kills)
            print(
                f"{name}: {kills} kills, {acknowledged:,} writes, {faults:g} lost or doubled",
                flush=True,
            )
            failed |= faults > 0
    sys.exit(failed)
