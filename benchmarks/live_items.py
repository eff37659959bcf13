"""How long a change of one item takes on a large catalogue, and how long it holds up the loop.

python benchmarks/live_items.py [ITEMS] [CHANGES]
"""

import asyncio
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from nearwise import Catalog
from nearwise.service.app import make_app
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import parse_address
from nearwise.service.settings import ServiceSettings
from nearwise.service.state import Service

rng = np.random.default_rng(0)


def made_up(count: int) -> dict:
    return {
        "title": np.array([f"Product number {at}" for at in rng.integers(10**9, size=count)]),
        "kind": np.array([f"kind {at}" for at in rng.integers(30, size=count)]),
        "price": rng.random(count),
        "weight": rng.random(count),
    }


async def measure(service: Service, changes: int) -> None:
    pauses: list[float] = []

    async def watch() -> None:
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.002)
            pauses.append(time.perf_counter() - began)

    async def timed(method: str, path: str, body: object = None) -> float:
        began = time.perf_counter()
        (await client.request(method, f"/v1/items{path}", json=body)).raise_for_status()
        return 1_000 * (time.perf_counter() - began)

    def item() -> dict:
        return {name: column.item() for name, column in made_up(1).items()}

    watcher, transport = asyncio.create_task(watch()), httpx.ASGITransport(make_app(service))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        print(f"the first change: {await timed('PUT', '/first', item()):.0f} ms")
        for earlier in range(0, 20_000, 10_000):
            added = [await timed("PUT", f"/new-{earlier + at}", item()) for at in range(changes)]
            edited = [await timed("PUT", f"/old-{earlier + at}", item()) for at in range(changes)]
            retired = [await timed("DELETE", f"/old-{earlier + at}") for at in range(changes)]
            bulks = [
                [item() | {"item": f"{earlier}/{n}/{at}"} for at in range(1_000)] for n in range(10)
            ]
            in_bulk = [await timed("POST", "/bulk", {"items": items}) for items in bulks]
            medians = (f"{np.median(one):.0f}" for one in (added, edited, retired, in_bulk))
            print(f"after {earlier:,} changes, ms to add, edit, retire, add 1,000:", *medians)
    watcher.cancel()
    high, most = 1_000 * np.percentile(pauses, [99, 100])
    print(f"a sleep of 2 ms on the loop: {high:.0f} ms at the 99th percentile, {most:.0f} at most")


def main(items: int = 100_000, changes: int = 20) -> None:
    with TemporaryDirectory() as folder:
        ids, path = np.array([f"old-{at}" for at in range(items)]), Path(folder, "catalog")
        Catalog.from_features({"item": ids} | made_up(items)).save(path)
        with closing(Database(parse_address(f"{folder}/db"))) as database:
            asyncio.run(measure(Service(ServiceSettings(path), database), changes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
