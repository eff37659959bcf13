"""The built-in experiments that play no policy. Each returns its rows and its report."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

from nearwise.experiments._graph_worlds import GRAPHS, random_graph
from nearwise.graph import effective_dimension, eigenbasis
from nearwise.graph.eigenfunctions import eigenfunctions
from nearwise.reports import plots
from nearwise.reports.report import Report

Study = tuple[list[dict[str, Any]], Report]
FORMS = ("threshold", "water-filling")
BANDWIDTH, SHOWN = 0.15, 2


def dimensions(quick: bool, seed: int) -> Study:
    horizons, rows = range(10, 501, 60 if quick else 10), []
    for graph, nodes in zip(GRAPHS, (500, 500, 625), strict=True):
        values = eigenbasis(random_graph(graph, nodes, seed), normalized=False)[0]
        for horizon in horizons:
            found = {form: effective_dimension(values, horizon, form=form) for form in FORMS}
            rows.append({"graph": graph, "nodes": nodes, "horizon": horizon, **found})

    def draw(panels: Any) -> None:
        for axes, form in zip(panels, FORMS, strict=True):
            for graph, color in zip(GRAPHS, plots.COLORS, strict=False):
                own = [row[form] for row in rows if row["graph"] == graph]
                axes.plot(horizons, own, color=color, label=graph)
            axes.set(title=f"{form} form", xlabel="horizon T", ylabel="d", ylim=0)
        panels[0].legend()

    report = Report(
        "effective-dimension",
        "Published: the effective dimension d is far below the number of nodes.",
    )
    report.figure(plots.drawn(draw, 3.4, columns=2), "Effective dimension against the horizon")
    report.table([*rows[0]], [[*row.values()] for row in rows if row["horizon"] == 250])
    return rows, report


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
            titles = [*(f"{kind} {at + 1}" for at in range(SHOWN)), "their labels"]
            for axes, title, column in zip(line, titles, values.T, strict=True):
                axes.scatter(*points.T, c=column, s=6, cmap="coolwarm", rasterized=True)
                axes.set(title=title, xticks=[], yticks=[])
            line[-1].plot(*points[:2].T, "k*")

    report = Report(
        "eigenfunctions",
        "Published: as rows are added, a graph's eigenvectors converge to the eigenfunctions.",
    )
    report.figure(plots.drawn(draw, 4, 2, SHOWN + 1), "Eigenvectors above eigenfunctions")
    report.text(
        f"Stars mark the two labelled rows. Alignment is the share of the first {SHOWN} "
        "eigenvectors' variance that lies in the span of as many eigenfunctions."
    )
    report.table(["rows", "alignment", "labels agreeing"], [[*row.values()] for row in rows])
    return rows, report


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
