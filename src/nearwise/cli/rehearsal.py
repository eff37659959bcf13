"""Each job once, on a little made-up data, so that its kernels compile for the types that it uses.

A kernel is compiled again for a read-only array, so models are also saved and loaded.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from nearwise import Catalog, PageBandit, Recommender, VariantBandit
from nearwise import policies as published
from nearwise import semi_supervised as estimators
from nearwise.catalog.catalog import data_of
from nearwise.evaluation.replay import Newcomer
from nearwise.experiments import simulate
from nearwise.experiments.offline.linucb import play_linucb
from nearwise.graph import eigenbasis, neighbor_graph
from nearwise.inference import RankOnePosterior
from nearwise.pages.models import crowd

USERS, ITEMS, EVENTS_EACH = 300, 120, 12
FEATURES = {"item": np.arange(ITEMS), "price": np.arange(ITEMS) / 4, "shelf": [*"abc"] * 40}
RULES: dict[str, Any] = {
    "where": {"price": (1, None)},
    "boost": {"column": "price"},
    "at_most": {"shelf": 2},
}
VISIT = {"device": "phone", "age": 30}
EXPERIMENT = """rounds = 20
runs = 1
policy = [{ policy = "RankOneTS" }, { policy = "PageBandit" }]
problem = [
    { environment = "rank1", rows = [0.5, 0.2], columns = [0.5, 0.2], policies = ["RankOneTS"] },
    { environment = "pages", attraction = [1, 0.2], examination = [1], policies = ["PageBandit"] },
]
"""


def picks(folder: Path) -> None:
    """With the pages that are filled from a catalogue."""
    log = _history()
    undated = {name: log[name] for name in ("user", "item")}
    catalogs = (
        Catalog.from_events(log, features=FEATURES),
        Catalog.from_ratings(undated | {"rating": log["item"] % 5 + 1}, features=FEATURES),
        Catalog.from_likes(undated, features=FEATURES),
        Catalog.from_features(FEATURES),
        Catalog.from_features(FEATURES, basis="eigenfunctions"),
    )
    for at, built in enumerate(catalogs):
        built.save(folder / str(at))
        loaded = Catalog.load(folder / str(at))
        new_item = {"item": [ITEMS], "price": [1.0], "shelf": ["a"]}
        for catalog in built, loaded, loaded.revise(features=new_item, retire=[9]):
            _pick_from(catalog)
            _fill_pages(PageBandit(catalog, 2), folder, catalog)
    _fill_pages(PageBandit(catalogs[0], 2, goal="value"), folder, catalogs[0], "value")
    catalogs[0].bought_together(1, 3)
    newcomer = Newcomer(np.arange(5), np.zeros(5), 2)
    play_linucb(data_of(catalogs[1]).model.prior, 0.5, 0.5, [newcomer])
    # These are reached only by large graphs, and by pages whose visitors have proved alike.
    eigenbasis(neighbor_graph(np.random.default_rng(0).standard_normal((1_200, 3))), 4)
    crowd.leaders(np.zeros((1, 2)), np.zeros((1, 2, 2, 2)), np.ones(2), 1)


def pages(folder: Path) -> None:
    for goal in "clicks", "value":
        _fill_pages(PageBandit([*"abcd"], 2, goal=goal, half_life=50), folder, goal=goal)
    test = VariantBandit({"headline": [*"ab"], "image": [1, 2]})
    for visit in range(40):
        test.update(test.recommend(), visit % 3)
    test.pool().serve()
    test.estimates()


def labels(folder: Path) -> None:
    rows = np.random.default_rng(0).standard_normal((300, 4))
    is_known = np.arange(len(rows)) < 40
    classes = np.where(is_known, rows[:, 0] > 0, -1)
    for kind, targets in (
        (estimators.AutoClassifier, classes),
        (estimators.AutoRegressor, np.where(is_known, rows[:, 0], np.nan)),
        (estimators.EigenfunctionClassifier, classes),
        (estimators.HarmonicClassifier, classes),
        (estimators.SpectralClassifier, classes),
    ):
        for table in rows, rows.astype(np.float32):
            (model := kind().fit(table, targets)).save(folder / kind.__name__)
            for each in model, kind.load(folder / kind.__name__):
                each.predict(table)


def policies(folder: Path) -> None:
    """With the simulator."""
    diagram = published.Diagram.position_based(3, 2)
    every: list[Any] = [
        kind(np.eye(3), horizon=9) for kind in (published.LinUCB, published.LinearTS)
    ]
    for policy in [*every, published.RankOneTS(2, 2)]:
        policy.update(policy.select(), 1)
    for policy in published.IdTSvi(diagram), published.IdTSinc(diagram):
        policy.update(policy.select(), [0, 1])
    published.rank_one_lower_bound([0.5, 0.2], [0.5, 0.2], 10)
    for method in "ep", "variational", "gibbs":
        posterior = RankOnePosterior(2, 2, method=method)
        posterior.observe(0, 0, 0)
        posterior.converge()
        posterior.marginals()
        posterior.sample()
    (folder / "experiment.toml").write_text(EXPERIMENT)
    with warnings.catch_warnings(action="ignore"):  # that the charts need an extra
        simulate(folder / "experiment.toml", folder / "results", workers=1)


def _history() -> dict[str, np.ndarray]:
    """Each user takes small steps along the items, so plainly that a network is kept."""
    rng, shape = np.random.default_rng(0), (USERS, EVENTS_EACH)
    items = rng.integers(ITEMS, size=(USERS, 1)) + rng.integers(1, 3, shape).cumsum(axis=1)
    hours = rng.integers(1_000, size=(USERS, 1)) + rng.integers(0, 300, shape).cumsum(axis=1)
    users = np.arange(USERS).repeat(EVENTS_EACH)
    return {"user": users, "item": items.ravel() % ITEMS, "time": 1.6e9 + 3_600 * hours.ravel()}


def _pick_from(catalog: Catalog) -> None:
    people = [Recommender(catalog, strategy=strategy) for strategy in ("ucb", "thompson")]
    for person in people:
        person.recommend(3)
        for items in range(1), range(1, 60):  # one reaction is a step, and many are a refit
            person.update_many([(item, catalog.reward_range[1]) for item in items])
            for options in {}, RULES, {"among": [70, 80]}, {"repeat": True}:
                person.recommend(3, **options)
        person.rerank([1, 70, 80])
        person.estimate(70)
        person.reasons(70)
    for options in {}, RULES:
        Recommender.recommend_many([Recommender(catalog) for _ in range(40)] + people, 3, **options)
        catalog.similar(1, 3, **options)


def _fill_pages(
    bandit: PageBandit, folder: Path, catalog: Catalog | None = None, goal: str = "clicks"
) -> None:
    visits: list[dict[str, Any]] = [{}, {"context": VISIT}]
    if catalog is not None:
        visits += [visit | {"person": Recommender(catalog)} for visit in visits]
    amounts: dict[str, Any] = {"values": [0, 2.5]} if goal == "value" else {}
    for visit in visits * 20:
        bandit.update(bandit.recommend(**visit), [0, 1], **amounts, **visit)
    log = {"item": bandit.items[:2], "slot": bandit.slots, "click": [0, 1], **amounts}
    bandit.add_log(log, value="values" if amounts else None)
    bandit.save(path := folder / f"page-{len([*folder.iterdir()])}")
    for each in bandit, PageBandit.load(path, catalog):
        each.estimates()
        for visit in visits:
            each.best_page(**visit)
            each.pool(4, **visit).serve()
            each.recommend(**visit, **({} if catalog is None else RULES))
