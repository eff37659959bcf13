"""The quality figures that no command gives, on public data that you supply.

python benchmarks/quality.py graph EDGES CLASSES    # pairs of node numbers; rows of node and class
python benchmarks/quality.py pages PARAMETERS       # JSON: each query's "thetas" and "kappas"
"""

import json
import sys
from pathlib import Path

import numpy as np
from measure import report

from nearwise import Catalog, PageBandit, Recommender
from nearwise.data.graphs import read_graph
from nearwise.data.io.reader import read_table
from nearwise.graph.adjacency import undirected

PICKS, PAGES = 100, 10_000


def report_pairs(what: str, ours: list[float], theirs: list[float]) -> None:
    error = np.std(np.subtract(ours, theirs), ddof=1) / len(ours) ** 0.5
    note = f"against {np.mean(theirs):.1f}; the difference has a standard error of {error:.1f}"
    report(what, np.mean(ours), "", note)


def graph(edges: str, classes: str) -> None:
    """Each class is wanted in turn. The rival tries the node whose tried neighbours did best."""
    ids, weights = read_graph(edges)
    links, table = (undirected(weights) > 0).astype(float), read_table(classes)
    class_of = dict(zip(table.numbers(0), table.numbers(1), strict=True))
    labels, catalog = np.array([class_of[node] for node in ids]), Catalog.from_graph(links)

    def ours(wanted: np.ndarray) -> float:
        person = Recommender(catalog)
        for _ in range(PICKS):
            (node,) = person.recommend()
            person.update(node, wanted[node])
        return sum(reward for _, reward in person.reactions)

    def rival(wanted: np.ndarray, hub_bonus: float) -> float:
        tried = np.zeros(len(wanted))
        bonus = hub_bonus * np.log1p(links.sum(axis=1))
        for _ in range(PICKS):
            rates = (links @ (tried * wanted) + 0.1) / (links @ tried + 1)
            tried[np.where(tried, -np.inf, rates + bonus).argmax()] = 1
        return tried @ wanted

    goals = [labels == label for label in np.unique(labels)]
    tuned = max(([rival(goal, bonus) for goal in goals] for bonus in (0, 1e-4, 1e-2)), key=sum)
    report_pairs(f"nodes of the class in {PICKS} picks", [*map(ours, goals)], tuned)


def pages(parameters: str) -> None:
    """The rival is Thompson sampling for each item, which takes no notice of slots."""
    rng, ours, theirs = np.random.default_rng(0), [], []
    for seed, query in enumerate([*json.loads(Path(parameters).read_text()).values()] * 10):
        attraction, examination = (
            rng.permutation(np.clip(sorted(query[name])[-most:], 0, 1))
            for name, most in (("thetas", 10), ("kappas", 5))
        )
        slots = len(examination)
        bandit = PageBandit(range(len(attraction)), slots, seed=seed)
        tallies, won = np.ones((2, len(attraction))), np.zeros(2)
        for luck in rng.random((PAGES, slots)):
            page, blind = bandit.recommend(), np.argsort(-rng.beta(*tallies))[:slots]
            chances = attraction[[page, blind]] * examination
            bandit.update(page, luck < chances[0])
            tallies[:, blind] += [luck < chances[1], luck >= chances[1]]
            won += chances.sum(axis=1)
        lost = PAGES * np.sort(attraction)[-slots:] @ np.sort(examination) - won
        ours.append(lost[0])
        theirs.append(lost[1])
    report_pairs(f"clicks lost in {PAGES:,} pages", ours, theirs)


if __name__ == "__main__":
    {"graph": graph, "pages": pages}[sys.argv[1]](*sys.argv[2:])
