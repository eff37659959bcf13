"""The mathematics, against literal dense formulas."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from nearwise.graph import laplacian, neighbor_graph
from nearwise.graph.eigenfunctions import eigenfunctions, solve_histogram
from nearwise.semi_supervised import HarmonicClassifier, SpectralClassifier
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.graphs import ridge


def problem(seed, size=60):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 1, 2, rng.integers(3, size=6), np.full(size - 9, -1)]
    return neighbor_graph(rng.normal(size=(size, 3))), labels, rng.uniform(0.1, 0.9, size)


@given(st.integers(0, 1_000), st.floats(0.01, 10))
def test_harmonic_and_full_plain_spectral_equal_the_dense_solution(seed, smoothing):
    graph, labels, confidence = problem(seed)
    weights = np.diag(confidence * (labels >= 0))
    system = smoothing * laplacian(graph).toarray() + weights
    expected = np.linalg.solve(system, weights @ (labels[:, None] == np.arange(3)))
    settings = {"metric": "precomputed", "regularization": smoothing}
    for model in (
        HarmonicClassifier(**settings),
        SpectralClassifier(rank=60, penalty="plain", **settings),
    ):
        assert np.allclose(
            model.fit(graph, labels, confidence).label_distributions_, expected, atol=1e-6
        )


def test_poisson_learning_ranks_classes_as_the_pseudoinverse_does():
    graph, _, _ = problem(0, 200)
    labels, degrees = np.r_[0, 1, 2, np.full(197, -1)], graph.sum(axis=1)
    sources = np.pad(np.eye(3) - 1 / 3, [(0, 197), (0, 0)])
    potentials = np.linalg.pinv(laplacian(graph).toarray(), 1e-10) @ sources
    potentials -= degrees @ potentials / degrees.sum()
    model = HarmonicClassifier(method="poisson", metric="precomputed").fit(graph, labels)
    assert np.array_equal(model.transduction_[3:], potentials.argmax(axis=1)[3:])


def test_many_small_components_do_not_use_up_the_basis():
    graph, labels, _ = problem(0, 300)
    pairs = [np.array([[0, 1.0], [1, 0]])] * 200
    crowded = scipy.linalg.block_diag(graph.toarray(), *pairs)
    model = SpectralClassifier(metric="precomputed", rank=20)
    expected = model.fit(graph, labels).transduction_
    with pytest.warns(UserWarning, match="400 rows"):
        model.fit(crowded, np.r_[labels, np.full(400, -1)])
    assert np.array_equal(model.transduction_[:300], expected)


def test_left_out_scores_equal_refits():
    rng = np.random.default_rng(0)
    design, penalty = rng.normal(size=(12, 4)), np.array([0.5, 1, 2, 3])
    labels = LabelSet(np.arange(12), rng.normal(size=12), rng.uniform(0.2, 1, 12), 0)
    fit = ridge.solve(design.__getitem__, labels, [penalty])
    for row in range(12):
        weighted = design.T * labels.weights * (np.arange(12) != row)
        slopes = np.linalg.solve(
            weighted @ design + np.diag(penalty), weighted @ (labels.values - labels.mean())
        )
        assert fit.left_out[row, 0] == pytest.approx(design[row] @ slopes)


def test_a_histograms_eigenfunctions_match_the_dense_graphs_eigenvectors():
    rng = np.random.default_rng(0)
    sample = np.r_[rng.normal(-1.5, 0.7, 300), rng.normal(1.5, 0.7, 200)]
    weights = np.exp(-((sample[:, None] - sample) ** 2) / (2 * 0.5**2))
    degrees = np.diag(weights.sum(axis=1))
    values, vectors = scipy.linalg.eigh(degrees - weights, degrees)
    counts, edges = np.histogram(sample, 100)
    centres = ((edges[1:] + edges[:-1]) / 2)[counts > 0]
    ours, heights = solve_histogram(counts[counts > 0] / 500, centres, 0.5)
    assert np.allclose(ours[:3], values[1:4], rtol=0.01)
    for at in range(3):
        assert (
            abs(np.corrcoef(np.interp(sample, centres, heights[at]), vectors[:, at + 1])[0, 1])
            > 0.999
        )


@given(st.integers(0, 1_000), st.integers(1, 40), st.sampled_from(["f4", "f8"]))
def test_the_lookup_tables_equal_the_matrix_that_they_replace(seed, columns, dtype):
    rng = np.random.default_rng(seed)
    functions = eigenfunctions(rng.normal(size=(300, columns)), 70, bins=12)
    rows = (2 * rng.normal(size=(11, columns))).astype(dtype)
    coefficients, constant = rng.normal(size=(len(functions.values), 3)), rng.normal(size=3)
    places = (rows - functions.centre) @ functions.rotation + functions.offset
    pairs = zip(functions.coordinate, functions.heights, strict=True)
    matrix = np.array([np.interp(places[:, at], np.arange(12), heights) for at, heights in pairs]).T
    assert np.allclose(functions.at(rows), matrix, atol=2e-3)
    sums, finite = functions.combined(coefficients, constant).at(rows)
    assert finite
    assert np.allclose(sums, matrix @ coefficients + constant, atol=1e-3)
