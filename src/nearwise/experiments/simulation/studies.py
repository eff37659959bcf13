"""The built-in experiments that play no policy. Each returns its rows and its report."""

from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

from nearwise.experiments.simulation.graph_worlds import GRAPHS, random_graph
from nearwise.graph import effective_dimension, eigenbasis
from nearwise.graph.eigenfunctions import eigenfunctions
from nearwise.reports import plots
from nearwise.reports.report import Key, Picture, Report, ReportTable, Section
from nearwise.reports.wording import figure

Study = tuple[list[dict[str, Any]], Report]
FORMS = ("threshold", "water-filling")
BANDWIDTH, SHOWN, TABLED_HORIZON = 0.15, 2, 250


def dimensions(quick: bool, seed: int) -> Study:
    horizons, rows = range(10, 501, 60 if quick else 10), []
    for graph, nodes in zip(GRAPHS, (500, 500, 625), strict=True):
        values = eigenbasis(random_graph(graph, nodes, seed), normalized=False)[0]
        for horizon in horizons:
            found = {form: effective_dimension(values, horizon, form=form) for form in FORMS}
            rows.append({"graph": graph, "nodes": nodes, "horizon": horizon, **found})
    return rows, _dimensions_report(rows)


def _dimensions_report(rows: list[dict[str, Any]]) -> Report:
    keys = [Key(graph, color, "solid") for graph, color in zip(GRAPHS, plots.COLORS, strict=False)]

    def draw(form: str, axes: Any) -> None:
        for key in keys:
            own = [(row["horizon"], row[form]) for row in rows if row["graph"] == key.label]
            axes.plot(*zip(*own, strict=True), color=key.color)
        axes.set(xlabel="horizon", ylabel="effective dimension", ylim=0)

    pictures = [
        Picture(f"By the {form} form", plots.drawn(partial(draw, form), 3), keys) for form in FORMS
    ]
    tabled = [row for row in rows if row["horizon"] == TABLED_HORIZON]
    largest = max(row[form] for row in tabled for form in FORMS)
    answer = (
        f"In {TABLED_HORIZON} rounds, a policy has at most {largest:,} numbers to learn on these "
        f"graphs, although each has {min(row['nodes'] for row in tabled):,} nodes or more."
    )
    sureness = (
        "The figures are exact for one random graph of each kind. The published claim is that "
        "the effective dimension is far below the number of nodes."
    )
    table = ReportTable([*rows[0]], [[*map(str, row.values())] for row in tabled])
    terms = {
        "Effective dimension": "How many of a graph's smooth patterns matter within a horizon. "
        "The threshold and water-filling forms are two published ways to count them.",
        "Horizon": "The number of rounds that will be played.",
    }
    sections = [Section("Effective dimension against the horizon", [*pictures, table])]
    return Report("Simulation: effective-dimension", answer, [sureness], "plain", sections, terms)


def convergence(quick: bool, seed: int) -> Study:
    """Two long clouds, with one label in each, at opposite ends."""
    rng, rows = np.random.default_rng(seed), []
    for size in (100, 400) if quick else (100, 200, 400, 800, 1_600):
        trials = [_compare(size, rng) for _ in range(3 if quick else 10)]
        alignment, agreement = np.mean([trial[2:] for trial in trials], axis=0).tolist()
        rows.append({"rows": size, "alignment": alignment, "labels_agreeing": agreement})
    points, columns = trials[-1][:2]

    def draw(panels: Any) -> None:
        for line, kind, values in zip(
            panels, ("eigenvector", "eigenfunction"), columns, strict=True
        ):
            titles = [*(f"number {at + 1}" for at in range(SHOWN)), "their labels"]
            for axes, title, column in zip(line, titles, values.T, strict=True):
                axes.scatter(*points.T, c=column, s=6, cmap="coolwarm", rasterized=True)
                axes.set(title=title, xticks=[], yticks=[])
            line[0].set(ylabel=f"{kind}s")
            line[-1].plot(*points[:2].T, "k*")

    heading = f"Both on {rows[-1]['rows']:,} rows; stars mark the two labelled ones"
    picture = Picture(heading, plots.drawn(draw, 3.4, 2, SHOWN + 1))
    return rows, _convergence_report(rows, picture, len(trials))


def _convergence_report(rows: list[dict[str, Any]], picture: Picture, trials: int) -> Report:
    first, last = rows[0], rows[-1]
    answer = (
        f"With {last['rows']:,} rows, the fast eigenfunctions give the same label as the exact "
        f"eigenvectors to {last['labels_agreeing']:.0%} of them. With {first['rows']:,} rows, "
        f"they do so to {first['labels_agreeing']:.0%}."
    )
    sureness = (
        f"Each figure is the mean of only {trials} trials, so read it as a trend. The published "
        "claim is that the two grow alike as rows are added."
    )
    cells = [
        [f"{row['rows']:,}", figure(row["alignment"]), f"{row['labels_agreeing']:.1%}"]
        for row in rows
    ]
    table = ReportTable(["rows", "alignment", "labels agreeing"], cells)
    terms = {
        "Eigenvectors": "The smoothest patterns over a graph that links similar rows.",
        "Eigenfunctions": "A quick approximation of those patterns that needs no graph.",
        "Alignment": f"The share of the first {SHOWN} eigenvectors' variance that as many "
        "eigenfunctions explain, from 0 to 1.",
    }
    sections = [Section("Eigenvectors beside eigenfunctions", [picture, table])]
    return Report("Simulation: eigenfunctions", answer, [sureness], "plain", sections, terms)


def _compare(size: int, rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray], Any, Any]:
    points = np.c_[rng.uniform(-2, 2, size), rng.normal(np.arange(size) % 2 - 0.5, 0.14)]
    points[:2] = [-1.7, -0.5], [1.7, 0.5]
    deviation = BANDWIDTH * points[:, 0].std()
    weights = np.exp(-cdist(points, points, "sqeuclidean") / (2 * deviation**2))
    degrees = np.diag(weights.sum(axis=1))
    values, vectors = scipy.linalg.eigh(degrees - weights, degrees, subset_by_index=(1, SHOWN))
    functions = eigenfunctions(points, SHOWN, bandwidth=BANDWIDTH)
    vectors, heights = (basis - basis.mean(axis=0) for basis in (vectors, functions.at(points)))
    vectors *= np.sign(np.sum(vectors * heights, axis=0)) / vectors.std(axis=0)
    columns = []
    for basis, penalty in (vectors, values), (heights, functions.values):
        slopes = np.linalg.solve(
            basis[:2].T @ basis[:2] + np.diag(penalty.clip(1e-9)), basis[:2].T @ [-1, 1]
        )
        columns.append(np.c_[basis, np.sign(basis @ slopes)])
    alignment = np.mean(np.cos(scipy.linalg.subspace_angles(vectors, heights)) ** 2)
    return points, columns, alignment, np.mean(columns[0][:, -1] == columns[1][:, -1])


STUDIES = {"effective-dimension": dimensions, "eigenfunctions": convergence}
