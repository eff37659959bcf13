"""The blend: its parts against oracles, and what it promises as a whole."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_circles
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.utils.estimator_checks import estimator_checks_generator

from nearwise import InputError
from nearwise.semi_supervised import AutoClassifier, SpectralClassifier
from nearwise.semi_supervised.auto import estimator
from nearwise.semi_supervised.base import suggestions
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.ensemble import forest, learners, stacking
from nearwise.semi_supervised.ensemble.calibration import Calibration

X, CLASSES = make_blobs(300, centers=[[0, 0, 0], [4, 0, 1], [0, 4, 2]], random_state=0)
Y = np.where(np.arange(300) < 24, CLASSES, -1)


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forest, "CONFIG", forest.ForestConfig(trees=15))


class Bare:
    """Rows for the learners that need no graph."""

    def __init__(self, rows):
        self.whole = self.normalised = rows.astype(np.float32)

    def take(self, some):
        return Bare(self.whole[some])


def labels_of(values, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    return LabelSet(np.arange(len(values)), values, weights, values.max() + 1)


def messy_table(size=500):
    """One column and one word decide, among noise in many units, with blanks."""
    rng = np.random.default_rng(0)
    level, is_urgent = rng.normal(size=size), rng.random(size) < 0.2
    table = pd.DataFrame({f"noise{at}": rng.lognormal(at, 2, size) for at in range(12)})
    table["level"] = np.where(rng.random(size) < 0.03, np.nan, level)
    table["town"] = rng.choice([*"abcdefgh"], size)
    table["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        rng.integers(900, size=size), "D"
    )
    filler = rng.choice(
        ["my", "the", "order", "card", "was", "please", "help", "parcel", "today", "again"],
        (size, 4),
    )
    table["message"] = [
        " ".join([*words, "urgent" if urgent else "thanks"])
        for words, urgent in zip(filler, is_urgent, strict=True)
    ]
    return table, pd.Series(np.select([is_urgent, level > 0.4], ["now", "high"], "low"), name="y")


def test_the_forest_votes_as_scikit_learns():
    grown, _ = forest.grow(X[:99].astype("f4"), labels_of(CLASSES[:99]), 7)
    theirs = RandomForestClassifier(15, max_features=1, random_state=7).fit(X[:99], CLASSES[:99])
    np.testing.assert_allclose(grown.predict(Bare(X)), theirs.predict_proba(X), atol=1e-6)
    assert grown.is_sound()
    assert not grown._replace(branches=np.zeros_like(grown.branches)).is_sound()  # it would loop


@pytest.mark.parametrize(("centres", "tolerance"), [(60, 1e-3), (50, 0.1)])
def test_the_kernel_is_a_gaussian_process(centres, tolerance, monkeypatch):
    monkeypatch.setattr(learners, "CONFIG", learners.LearnerConfig(most_centres=centres))
    labels = labels_of(CLASSES[:60], np.linspace(0.3, 1, 60))
    kernel = learners.KernelRidge.fit(Bare(X[:60]), labels)
    noise, scale = learners.CONFIG.kernel_ridge / labels.weights, kernel.reach * 3**0.5 / 2.5
    process = GaussianProcessRegressor(Matern(scale, "fixed"), alpha=noise)
    expected = process.fit(X[:60], labels.targets() - labels.mean()).predict(X) + labels.mean()
    assert np.abs(kernel.predict(Bare(X)) - expected).mean() < tolerance / 5


def test_stacking_finds_the_mixture_that_made_the_labels():
    rng = np.random.default_rng(0)
    predictions = rng.dirichlet([0.3] * 3, (3, 5_000))
    chances = np.tensordot([0.7, 0.3, 0], predictions, 1)
    values = (rng.random((5_000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    weights = stacking.stack(predictions, labels_of(values), np.ones(3) / 3)
    np.testing.assert_allclose(weights, [0.7, 0.3, 0], atol=0.04)  # three standard errors


def test_calibration_recovers_the_odds_and_keeps_the_order():
    rng = np.random.default_rng(0)
    scores, truth = rng.dirichlet([0.5] * 4, 20_000), Calibration(-0.5, 4.0)
    is_right = rng.random(20_000) < truth.predict(scores).max(axis=1)
    found = Calibration.fit(scores, is_right, np.ones(20_000), scores)
    np.testing.assert_allclose(found, truth, atol=0.3)
    np.testing.assert_allclose(found.predict(scores).sum(axis=1), 1)
    assert np.array_equal(found.predict(scores).argsort(axis=1), scores.argsort(axis=1))


def test_suggestions_follow_the_literal_posterior():
    rng = np.random.default_rng(0)
    offered, known, doubt = rng.normal(size=(40, 6)), rng.normal(size=(3, 6)), rng.random(40)
    picks = []
    for _ in range(8):
        rows = np.r_[known, offered[picks]]
        covariance = offered @ np.linalg.inv(np.eye(6) + rows.T @ rows / suggestions.NOISE)
        covariance = covariance @ offered.T
        gains = doubt * (covariance**2 @ doubt) / (covariance.diagonal() + suggestions.NOISE)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
    assert suggestions.v_optimal(offered, known, np.ones(3), doubt, 8) == picks


def test_a_frame_is_taken_as_it_is_and_saved_whole(tmp_path):
    table, truth = messy_table()
    table["y"] = truth.where(table.index < 90)
    model = AutoClassifier().fit(table, table["y"])
    assert "y" not in model.feature_names_in_
    assert np.mean(model.transduction_ == truth) > 0.9
    assert model.accuracy_.model > model.accuracy_.commonest + 0.2
    model.save(tmp_path / "model")
    loaded = AutoClassifier.load(tmp_path / "model")
    new = table.iloc[90:, ::-1]
    np.testing.assert_allclose(
        loaded.predict_proba(new), model.label_distributions_[90:], atol=1e-3
    )
    assert loaded.accuracy_ == model.accuracy_
    assert loaded.suggest(table, 3) == model.suggest(table, 3)
    assert np.mean(loaded.relabel(table, table["y"]).transduction_ == truth) > 0.9
    with pytest.raises(InputError, match="needs one column 'level'"):
        loaded.predict(table.drop(columns="level"))


def test_the_graph_leads_where_the_rows_lie_along_curves():
    rows, truth = make_circles(400, noise=0.04, factor=0.5, random_state=0)
    model = AutoClassifier().fit(rows, np.where(np.arange(400) < 10, truth, -1))
    forest = RandomForestClassifier(30, random_state=0).fit(rows[:10], truth[:10])
    assert np.mean(model.transduction_ == truth) > forest.score(rows, truth) + 0.05


def test_scores_are_the_share_of_rows_that_are_right():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 4))
    truth = (rows[:, 0] + rng.normal(size=900) > 0.7).astype(int)
    model = AutoClassifier().fit(rows, np.where(np.arange(900) < 300, truth, -1))
    gap = model.certainty_[300:].mean() - np.mean(model.transduction_[300:] == truth[300:])
    assert abs(gap) < 3 * np.sqrt(0.16 / 300 + 0.16 / 600)


def test_a_far_row_gets_an_even_chance():
    model = AutoClassifier().fit(np.r_[X, [[90, 90, 90]]], np.r_[Y, -1])
    assert model.certainty_[-1] < 0.4 < np.median(model.certainty_)
    assert model.predict_proba([[-500, 0, 0]]).max() < 0.4


def test_it_starts_from_no_labels():
    y = np.full(300, -1)
    model = AutoClassifier().fit(X, y)
    with pytest.raises(InputError, match="no row has a label"):
        model.predict(X)
    for _ in range(5):
        (row,) = model.suggest(X, 1)
        y[row] = CLASSES[row]
        model.relabel(X, y)
    assert np.mean(model.transduction_ == CLASSES) > 0.9


def test_a_wrong_label_is_doubted():
    y, row = np.where(np.arange(300) < 60, CLASSES, -1), int(X[:60, 0].argmax())
    y[row] = 2
    assert AutoClassifier().fit(X, y).doubts()[0][:3] == (row, 2, 1)


def test_rows_beyond_the_graphs_sample_are_labelled_too(monkeypatch):
    monkeypatch.setattr(estimator, "CONFIG", estimator.AutoConfig(most_held=120))
    for rows in X, pd.DataFrame(X, columns=[*"abc"]):
        model = AutoClassifier().fit(rows, Y)
        assert np.mean(model.transduction_ == CLASSES) > 0.9
        assert len(model.suggest(rows, 3)) == 3


def test_another_estimators_load_names_the_right_class(tmp_path):
    AutoClassifier().fit(X, Y).save(tmp_path / "model")
    with pytest.raises(InputError, match=r"open it with AutoClassifier\.load"):
        SpectralClassifier.load(tmp_path / "model")


@pytest.mark.slow
def test_scikit_learns_checks(monkeypatch):
    monkeypatch.setattr(forest, "CONFIG", forest.ForestConfig(trees=2))
    monkeypatch.setattr(stacking, "CONFIG", stacking.StackingConfig(folds=2))
    left_out = (
        "check_classifiers_classes",  # it uses −1 as a class
        "check_supervised_y_no_nan",  # it expects a refusal of no labels at all
        "check_array_api_input",  # it skips itself unless SciPy is specially configured
    )
    for instance, check in estimator_checks_generator(AutoClassifier()):
        if getattr(check, "func", check).__name__ not in left_out:
            check(instance)
