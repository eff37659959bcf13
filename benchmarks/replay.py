"""A year of a shop's orders, replayed through the service with weekly refits.

python benchmarks/replay.py FOLDER [--weeks N]

FOLDER holds UCI's Online Retail data as orders.csv.gz and products.csv. The first month is the
history. Before each later order, the service gives the customer ten picks. A hit is a pick that the
order holds and that the customer never bought before. A product is put once it has first been sold,
as the data do not say when it went on offer.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from fastapi.testclient import TestClient
from measure import report

from nearwise import Catalog
from nearwise.service.app import make_app
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import parse_address
from nearwise.service.refit.history_file import HistoryFile
from nearwise.service.refit.refitting import refit
from nearwise.service.settings import ServiceSettings
from nearwise.service.state import Service

PICKS = 10
DAY = pd.Timedelta(days=1)


def read_orders(folder: Path) -> pd.DataFrame:
    """Purchases of goods by known customers, oldest first."""
    names = {"CustomerID": "user", "StockCode": "item", "InvoiceDate": "time", "InvoiceNo": "order"}
    types = {"InvoiceNo": str, "StockCode": str, "CustomerID": "Int64"}
    table = pd.read_csv(folder / "orders.csv.gz", dtype=types, parse_dates=["InvoiceDate"])
    table = table.rename(columns=names)
    goods = table["item"].str.match(r"\d{5}") & (table["Quantity"] > 0) & table["user"].notna()
    lines = table.loc[goods, [*names.values()]].astype({"user": int})
    return lines.drop_duplicates(["order", "item"]).sort_values("time", kind="stable")


def read_products(folder: Path) -> pd.DataFrame:
    products = pd.read_csv(folder / "products.csv", dtype={"StockCode": str})
    return products.set_axis(["item", "title", "price"], axis=1).dropna()


class Shop:
    """One service, through its routes."""

    def __init__(self, client: TestClient, service: Service) -> None:
        self.client, self.service = client, service

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return self.client.request(method, f"/v1/{path}", json=body).raise_for_status().json()

    def picks(self, user: int) -> list[str]:
        found = self.call("GET", f"people/{user}/picks?count={PICKS}")["picks"]
        return [pick["item"] for pick in found]

    def tell(self, user: int, items: list[str], when: pd.Timestamp) -> None:
        events = [{"item": item, "event": "purchase", "time": when.isoformat()} for item in items]
        self.call("POST", f"people/{user}/events/bulk", {"events": events})

    def upkeep(self) -> None:
        self.client.portal.call(self.service.upkeep)


@contextmanager
def shop_on(catalog: Path, database: Path) -> Iterator[Shop]:
    with closing(Database(parse_address(str(database)))) as opened:
        service = Service(ServiceSettings(catalog), opened)
        with TestClient(make_app(service), "http://localhost") as client:
            yield Shop(client, service)


def orders_in(lines: pd.DataFrame) -> Iterator[tuple[int, list[str], pd.Timestamp]]:
    for _, order in lines.groupby("order", sort=False):
        yield order["user"].iloc[0], order["item"].tolist(), order["time"].iloc[0]


def replay(lines: pd.DataFrame, products: pd.DataFrame, weeks: int, folder: Path) -> None:
    start = lines["time"].min().normalize() + pd.DateOffset(months=1)
    history, catalog = lines[lines["time"] < start], folder / "catalog"
    history.drop(columns="order").assign(event="purchase").to_csv(folder / "old.csv", index=False)
    is_listed = products["item"].isin(history["item"])
    Catalog.from_events(folder / "old.csv", features=products[is_listed]).save(catalog)
    bought: dict[int, set[str]] = {user: set() for user in lines["user"]}
    hits, outcomes, orders, seconds = Counter(), Counter(), 0, []
    with ExitStack() as stack:
        shops = {
            name: stack.enter_context(shop_on(catalog, folder / name))
            for name in ("live", "frozen")
        }
        live = shops["live"]
        for user, items, when in orders_in(history):  # picks go by what is stored of a person
            bought[user].update(items)
            for shop in shops.values():
                shop.tell(user, items, when)
        days = pd.date_range(start, lines["time"].max())[: 7 * weeks]
        for number, day in enumerate(days):
            if number and number % 7 == 0:
                began = time.process_time()
                ended = refit(
                    live.service.database.engine, catalog, HistoryFile(folder / "old.csv")
                )
                seconds.append(time.process_time() - began)
                outcomes[ended.outcome] += 1
                print(f"{day:%F} {dict(hits)} {ended.report['reason']}", file=sys.stderr)
            live.upkeep()
            recent = lines[lines["time"].between(day - 30 * DAY, day, "left")]
            best_sellers = {
                "orders": recent["item"].value_counts().index.tolist(),
                "buyers": recent.drop_duplicates(["user", "item"])["item"]
                .value_counts()
                .index.tolist(),
            }
            today = lines[lines["time"].between(day, day + DAY, "left")]
            for user, items, when in orders_in(today):
                new, orders = {*items} - bought[user], orders + 1
                for name, ranking in best_sellers.items():
                    unbought = (item for item in ranking if item not in bought[user])
                    hits[name] += len(new.intersection(islice(unbought, PICKS)))
                for name, shop in shops.items():
                    hits[name] += len(new.intersection(shop.picks(user)))
                    shop.tell(user, items, when)
                bought[user].update(items)
            if (is_new := products["item"].isin(today["item"]) & ~is_listed).any():
                live.call("POST", "items/bulk", {"items": products[is_new].to_dict("records")})
                is_listed |= is_new
    report("Orders", orders, note=f"in {len(days)} days; refits: {dict(outcomes)}")
    report("Hits of the service", hits["live"])
    report("Hits of the best sellers, by orders", hits["orders"])
    report("Hits of the best sellers, by buyers", hits["buyers"])
    report("Hits of the frozen catalogue", hits["frozen"])
    best = max(hits["orders"], hits["buyers"])
    report("Against the better best sellers", hits["live"] / best, "×", "must 1.2, aim 1.6")
    report("Against the frozen catalogue", hits["live"] / hits["frozen"], "×", "must 1.3, aim 2")
    report("Processor time of the longest refit", max(seconds, default=0), "s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weeks", type=int, default=52, help="stop after so many")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        data = read_orders(options.folder), read_products(options.folder)
        replay(*data, options.weeks, Path(scratch))
