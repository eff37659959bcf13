"""What holds for every estimator."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from nearwise import Catalog, InputError, Recommender
from nearwise.graph import neighbor_graph
from nearwise.semi_supervised import (
    EigenfunctionClassifier,
    Eigenfunctions,
    HarmonicClassifier,
    SpectralClassifier,
    SpectralRegressor,
)
from nearwise.semi_supervised.base import memory

pytestmark = pytest.mark.filterwarnings("ignore:.*without a label")
X, CLASSES = make_blobs(450, centers=[[0, 0, 0], [4.5, 0, 1], [0, 4.5, 2]], random_state=0)
ON_GRAPH = [
    SpectralClassifier(),
    SpectralClassifier(landmarks=150),
    HarmonicClassifier(),
    HarmonicClassifier(method="poisson"),
]
ALL = [*ON_GRAPH, EigenfunctionClassifier(), EigenfunctionClassifier(pseudo_labels=False)]


def few(classes, per_class=5):
    ranks = pd.Series(classes).groupby(classes).cumcount().to_numpy()
    return np.where(ranks < per_class, classes, -1)


Y = few(CLASSES)


@pytest.fixture(params=ALL, ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture(params=ON_GRAPH, ids=repr)
def on_graph(request):
    return clone(request.param)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        SpectralClassifier(),
        SpectralRegressor(),
        HarmonicClassifier(),
        EigenfunctionClassifier(rank=32, bins=20),
        Eigenfunctions(),
    ],
    ids=repr,
)
def test_scikit_learns_checks(estimator):
    for instance, check in estimator_checks_generator(estimator):
        name = getattr(check, "func", check).__name__
        if name == "check_classifiers_classes":  # it uses −1 as a class
            with pytest.raises(InputError, match="one class"):
                check(instance)
        elif name != "check_array_api_input":  # skips itself unless SciPy is specially configured
            check(instance)


def test_it_labels_the_rows_and_new_ones(model):
    model.fit(X[:300], Y[:300])
    assert np.mean(model.transduction_ == CLASSES[:300]) > 0.9
    assert model.score(X[300:], CLASSES[300:]) > 0.9
    assert np.array_equal(model.predict(X[:300])[Y[:300] < 0], model.transduction_[Y[:300] < 0])
    chances = model.predict_proba(X[:300])
    assert chances.min() >= 0
    assert np.allclose(chances.sum(axis=1), 1)
    assert np.allclose(chances.max(axis=1)[Y[:300] < 0], model.certainty_[Y[:300] < 0], atol=2e-3)
    assert model.cross_validate(X[:300]) > 0.7


@pytest.mark.parametrize("blank", [-1, None, np.nan, ""])
def test_text_labels_with_any_blank(model, blank):
    names = np.array(["ant", "bee", "cat"])
    labels = [names[code].item() if code >= 0 else blank for code in Y]
    assert np.array_equal(
        model.fit(X, labels).transduction_, names[clone(model).fit(X, Y).transduction_]
    )


def test_a_rare_class_is_found(model):
    kept = (CLASSES != 2) | (few(CLASSES, 25) == 2)
    labels = np.where(CLASSES == 2, few(CLASSES, 3), few(CLASSES, 15))[kept]
    found = model.fit(X[kept], labels).transduction_
    assert np.mean(found[CLASSES[kept] == 2] == 2) > 0.65
    assert np.mean(found == CLASSES[kept]) > 0.9


def test_a_doubted_label_can_be_overruled_and_a_sure_one_stays(model):
    labels, row = Y.copy(), np.linalg.norm(X, axis=1).argmin()
    labels[row] = 1
    assert model.fit(X, labels).transduction_[row] == 1
    confidence = np.where(np.arange(len(X)) == row, 0.01, 1)
    assert model.fit(X, labels, confidence=confidence).transduction_[row] == 0


def test_relabelling_keeps_the_basis_and_equals_a_new_fit(model):
    basis = model.fit(X, Y)._basis
    model.relabel(X, few(CLASSES, 9))
    assert model._basis is basis
    assert np.allclose(
        model.predict_proba(X), clone(model).fit(X, few(CLASSES, 9)).predict_proba(X)
    )


def test_a_saved_model_predicts_and_relabels_the_same(model, tmp_path):
    frame, labels = pd.DataFrame(X, columns=[*"abc"]), np.array(["x", "y", "z", ""])[Y]
    model.fit(frame, labels).save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert np.allclose(loaded.predict_proba(frame), model.predict_proba(frame), atol=1e-6)
    assert loaded.suggest(frame, 3) == model.suggest(frame, 3)
    assert np.array_equal(loaded.relabel(frame, labels).transduction_, model.transduction_)


def test_in_a_pipeline(model):
    pipeline = make_pipeline(StandardScaler(), model).fit(
        X, Y, **{f"{type(model).__name__.lower()}__confidence": np.ones(len(X))}
    )
    assert pipeline.score(X, CLASSES) > 0.9


def test_constant_columns_copies_and_tiny_tables(model):
    copies = np.repeat(np.c_[X, np.full(len(X), 7.0)], 12, axis=0)
    assert (
        np.mean(model.fit(copies, np.repeat(Y, 12)).transduction_ == np.repeat(CLASSES, 12)) > 0.9
    )
    model.fit([[0], [0.1], [5], [5.1]], [0, -1, 1, -1])
    assert model.transduction_.tolist() == [0, 0, 1, 1]
    model.fit(np.ones((5, 2)), [0, 1, 1, -1, -1])  # the features say nothing, and it admits that
    assert model.transduction_[:3].tolist() == [0, 1, 1]
    assert np.all(model.certainty_[3:] < 0.8)


@pytest.mark.parametrize(
    ("features", "labels", "confidence", "message"),
    [
        (X, np.full(450, -1), None, "no row has a label"),
        (X, np.where(Y == 1, 1, -1), None, "one class, 1"),
        (X, Y[:-1], None, "450 rows, and the labels 449"),
        (np.where(X[7, 2] == X, np.nan, X), Y, None, "row 7 .* column 2 is nan"),
        (np.where(X[9, 0] == X, -np.inf, X), Y, None, "row 9 .* column 0 is -inf"),
        (X, Y, np.full(450, 2), "confidence in row 0"),
        (X, Y + 0.5, None, "continuous"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(
    model, features, labels, confidence, message
):
    before = model.fit(X[:, :2], Y).predict_proba(X[:, :2])
    with pytest.raises(InputError, match=message):
        model.fit(features, labels, confidence)
    assert np.array_equal(model.predict_proba(X[:, :2]), before)


def test_rows_cut_off_from_every_label_get_the_prior_and_one_warning(on_graph):
    labels = np.r_[np.where(CLASSES == 0, few(CLASSES, 10), Y), np.full(100, -1)]
    with pytest.warns(UserWarning, match="100 rows") as warned:
        on_graph.fit(np.r_[X, X[:100] + 500], labels)
    assert len(warned) == 1
    assert np.allclose(on_graph.label_distributions_[450:], [0.5, 0.25, 0.25], atol=1e-4)


def test_a_precomputed_graph_and_sparse_rows(on_graph):
    graph = neighbor_graph(X)
    on_graph.set_params(metric="precomputed").fit(graph[:350, :350], Y[:350])
    assert np.mean(on_graph.transduction_ == CLASSES[:350]) > 0.9
    assert on_graph.score(graph[350:, :350], CLASSES[350:]) > 0.9
    assert np.allclose(on_graph.predict_proba(np.zeros((1, 350))), 1 / 3)
    chances = np.where(np.arange(300) % 3 == CLASSES[:, None], 0.2, 0.03)
    words = sp.csr_array(np.random.default_rng(0).random(chances.shape) < chances)
    assert np.mean(on_graph.set_params(metric="auto").fit(words, Y).transduction_ == CLASSES) > 0.9


def test_a_job_too_large_is_refused_before_a_row_is_read(on_graph, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 1e10)
    with pytest.raises(InputError, match=r"GB of memory.*EigenfunctionClassifier"):
        on_graph.fit(np.broadcast_to(np.nan, (10**9, 32)), None)


def test_on_digits_it_beats_the_labels_alone_and_its_suggestions_beat_chance():
    features, classes = load_digits(return_X_y=True)
    labels = few(classes, 1)
    model = SpectralClassifier().fit(features, labels)
    alone = LogisticRegression().fit(features[labels >= 0], classes[labels >= 0])
    assert np.mean(model.transduction_ == classes) > alone.score(features, classes) + 0.1

    def accuracy_with(rows):
        more = np.where(np.isin(np.arange(len(labels)), rows), classes, labels)
        return np.mean(model.relabel(features, more).transduction_ == classes)

    suggested, rng = model.suggest(features, 20), np.random.default_rng(0)
    assert len(set(suggested) - set(np.flatnonzero(labels >= 0))) == 20
    chance = [accuracy_with(rng.choice(len(labels), 20)) for _ in range(10)]
    assert accuracy_with(suggested) > np.mean(chance) + 2 * np.std(chance) / 10**0.5


def test_the_regressor_follows_a_spiral():
    angle = np.random.default_rng(0).uniform(3, 14, 1_500)
    points = np.c_[angle * np.cos(angle), angle * np.sin(angle)]
    model = SpectralRegressor(neighbors=20).fit(
        points[:1_200], np.where(np.arange(1_200) < 40, angle[:1_200], np.nan)
    )
    assert model.score(points[1_200:], angle[1_200:]) > 0.95
    assert np.abs(model.transduction_ - angle[:1_200]).mean() < 0.4


def test_eigenfunctions_as_a_catalogues_basis():
    person = Recommender(Catalog.from_features(X, basis="eigenfunctions", rank=16), width=0)
    person.update_many({row: int(Y[row] == 1) for row in np.flatnonzero(Y >= 0)})
    assert set(CLASSES[person.recommend(10, diverse=False)]) == {1}
