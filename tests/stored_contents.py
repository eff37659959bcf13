"""What a folder of stored files holds, as its users would see it. The folder stays unchanged."""

import json
import shutil
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient
from reviews import reviewing

from nearwise import Catalog, PageBandit, Recommender, VariantBandit, semi_supervised
from nearwise.cli import main
from nearwise.experiments import simulate
from nearwise.pages import groups as page_groups
from nearwise.service.app import make_app
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import parse_address
from nearwise.service.state import Service, ServiceSettings

ROWS = np.sin(np.arange(120.0).reshape(40, 3) ** 2)
ESTIMATORS = [
    getattr(semi_supervised, name) for name in semi_supervised.__all__ if name != "Eigenfunctions"
]
TICKETS = {
    "message": [
        f"my {thing} is {fault} since day {day}"
        for day in range(10)
        for thing in ("parcel", "card")
        for fault in ("lost again", "far too late")
    ],
    "plan": ["free", "paid", None, "paid"] * 10,
    "opened": [f"2020-01-{day:02}" for day in range(1, 21)] * 2,
    "amount": ROWS[:, 0].tolist(),
}
RULES = {"where": {"genres": {"not": "c"}}, "boost": [{"column": "year"}], "at_most": {"genres": 2}}
EXPERIMENT = """rounds = 20
runs = 2
problem = [{ environment = "cliques", arms = 3, cliques = 2 }]
policy = [{ policy = "UCBN" }]
"""


def stored_in(folder):
    """The estimators that existed when the folder was made."""
    return [kind for kind in ESTIMATORS if (folder / f"{kind.__name__}.nearwise").exists()]


@contextmanager
def service_on(address, folder):
    with closing(Database(parse_address(str(address)))) as database:
        service = Service(
            ServiceSettings(folder / "films.nearwise", retention_days=36_500), database
        )
        with TestClient(make_app(service), "http://localhost") as client:
            client.upkeep = lambda: client.portal.call(service.upkeep)
            yield client


def served_by(address, folder):
    with service_on(address, folder) as client:
        paths = "people/zoë/reactions", "pages/home", "pages/home/estimates", "pages/home/log"
        found = [client.get(f"/v1/{path}").raise_for_status() for path in paths]
        served = [*(one.json() for one in found[:2]), found[2].json()["rates"], found[3].text]
        served += of_site(client) if has_visitors(folder) else []
        return served + (of_sales(client) if has_money(folder) else [])


def has_visitors(folder):
    """Events, live items, visitors and refits came with the second version of each format."""
    return (folder / "shop.nearwise").exists()


def has_money(folder):
    """Amounts, variants, rules, sessions and the ranker came with the third."""
    return (folder / "variants.nearwise").exists()


def of_sales(client):
    def get(path):
        return client.get(f"/v1/{path}").raise_for_status()

    found = [get("people/ida/events").json(), get("picks/lift").json()["groups"]]
    for page in "pages/offers", "pages/hero":
        found += get(page).json(), get(f"{page}/estimates").json()["lifetime"]
        found.append(get(f"{page}/log").text)
    return found


def of_site(client):
    def get(path):
        return client.get(f"/v1/{path}").raise_for_status()

    front, refits = get("pages/front/estimates").json(), get("refits").json()
    return [
        *(
            get(path).json()
            for path in ("people/kai/events", "items/new", "items/04é", "pages/front")
        ),
        [front["lifetime"], [*front["fields"]], get("pages/front/lift").json()["groups"]],
        get("pages/front/log").text,
        [refits["refits"], refits["live"]["id"], get("catalog").json()["items"]],
    ]


def as_version_2(state):
    """A person's state in one shape, whichever version wrote the folder."""
    fields = {"reactions": ["reward"], "events": ["kind", "time"], "misses": ["looked"]}
    rows = state.pop("rows")
    return (
        state
        | {"version": 2}
        | {
            name: [[row["item"], *map(row.get, own)] for row in rows if own[0] in row]
            for name, own in fields.items()
        }
    )


def of_shop(folder):
    shop = Catalog.load(folder / "shop.nearwise")
    customer = Recommender.from_json(shop, (folder / "customer.json").read_text())
    page = PageBandit.load(folder / "page-for-visitors.nearwise", shop)
    model = semi_supervised.AutoClassifier.load(folder / "tickets.nearwise")
    return [
        of_catalog(shop),
        [
            as_version_2(json.loads(customer.to_json())),
            customer.recommend(5, where={"kind": "mug"}),
        ],
        [of_page(page), page.best_page(person=customer, context={"device": "phone"})],
        page.estimates().fields,
        model.predict_proba({name: cells[:4] for name, cells in TICKETS.items()}).tolist(),
    ]


def of_sessions(folder):
    catalog = Catalog.load(folder / "ranked.nearwise")
    visitor = Recommender.from_json(catalog, (folder / "visitor.json").read_text())
    rules = {"where": {"price": (None, 9)}, "at_most": {"kind": 2}, "expires": "ends"}
    return [
        [catalog.info()["ranker"], of_catalog(catalog), catalog.bought_together(5, 3)],
        [json.loads(visitor.to_json())["rows"], visitor.recommend(5, scores=True)],
        visitor.recommend(4, **rules),
    ]


def of_money(folder):
    page = PageBandit.load(folder / "page-for-value.nearwise")
    test = VariantBandit.load(folder / "variants.nearwise")
    return [
        of_page(page),
        page.best_page(),
        test.parts,
        [*test.counts().items()],
        test.best_variant(),
    ]


def of_review(folder):
    with reviewing(folder / "review" / "rows.csv") as review:
        return [[one["id"], one["label"]] for one in review.answered("")]


def imported_and_exported(folder):
    database = f"--database={folder}/imported.db"
    assert main(["import", f"{folder}/export", database]) == 0
    assert main(["export", f"{folder}/again", database]) == 0
    files = sorted(folder.glob("again/*.jsonl"))
    return {file.stem: file.read_text(encoding="utf-8") for file in files if file.stat().st_size}


def of_catalog(catalog):
    newcomer = Recommender(catalog)
    items = [[item, catalog.title(item), *newcomer.estimate(item)] for item in catalog.ids]
    return [items, catalog.retired, catalog.reward_range, catalog.rank]


def of_page(bandit):
    return [bandit.items, bandit.slots, [*bandit.counts().items()]]


def contents_of(folder):
    films = Catalog.load(folder / "films.nearwise")
    person = Recommender.from_json(films, (folder / "person.json").read_text())
    new_item = {"item": ["new"], "year": [0.5], "genres": ["a|c"]}
    groups = page_groups.load(folder / "groups.nearwise", None)
    found = {
        "films": of_catalog(films),
        "revised": Recommender(films.revise(features=new_item)).estimate("new"),
        "graph": of_catalog(Catalog.load(folder / "graph.nearwise")),
        "person": [person.reactions, person.estimate("05é")],
        "page on items": of_page(PageBandit.load(folder / "page-on-items.nearwise")),
        "page on a catalogue": of_page(PageBandit.load(folder / "page-on-catalog.nearwise", films)),
        "groups": [[label, of_page(bandit)] for label, bandit in groups.items()],
    }
    for kind in stored_in(folder):
        model = kind.load(folder / f"{kind.__name__}.nearwise")
        scores = getattr(model, "predict_proba", model.predict)(ROWS[-5:] * 0.9)
        found[kind.__name__] = [model.predict(ROWS[:8]).tolist(), scores.tolist()]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(folder, scratch, dirs_exist_ok=True))
        found["sqlite"] = served_by(copy / "sqlite.db", copy)
        if has_visitors(folder):
            found |= {"shop": of_shop(folder), "export": imported_and_exported(copy)}
        if has_money(folder):
            found |= {"sessions": of_sessions(folder), "money": of_money(folder)}
            found["review"] = of_review(copy)
        (row,) = simulate(copy / "experiment.toml", copy / "experiment", workers=1)
        found["experiment"] = row["regret"], row["microseconds_per_round"]  # a rerun's would differ
    return found
