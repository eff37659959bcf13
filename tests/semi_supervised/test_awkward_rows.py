"""Columns in very different units, and rows far from the rest."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA

from nearwise.semi_supervised import EigenfunctionClassifier, HarmonicClassifier, SpectralClassifier
from nearwise.semi_supervised.streaming import estimators

RNG = np.random.default_rng(0)
CLASSES = np.arange(400) % 2
Y = np.where(np.arange(400) < 20, CLASSES, -1)
SIGNAL = RNG.normal(size=(400, 2)) + 10 + 4.5 * CLASSES[:, None]
SERIAL, TOWNS = RNG.uniform(1e4, 9e5, 400), np.eye(40)[RNG.integers(40, size=400)]
TABLES = {
    "beside categories": np.c_[SIGNAL, SERIAL, TOWNS],
    "beside one column": np.c_[SIGNAL[:, 0], SERIAL],
    "timestamps": np.c_[SIGNAL, 1.7e9 + 30 * SERIAL],
    "nanoseconds": np.c_[SIGNAL, 9e17 + 1e10 * SERIAL],
    "most columns are wide": np.c_[SIGNAL, SERIAL, SERIAL[::-1] * 50, np.roll(SERIAL, 7) / 100],
}
# Two labels of the first class for each of the second, so that the prior is not uniform.
UNEVEN, PRIOR = np.where(np.arange(400) % 4 == 3, -1, Y), [2 / 3, 1 / 3]
CLASSIFIERS = [
    SpectralClassifier(),
    SpectralClassifier(landmarks=100),
    HarmonicClassifier(),
    HarmonicClassifier(method="poisson"),
    EigenfunctionClassifier(),
    EigenfunctionClassifier(pseudo_labels=False),
]


@pytest.fixture(params=CLASSIFIERS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize("kind", [SpectralClassifier, EigenfunctionClassifier])
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_a_column_of_large_numbers_does_not_drown_the_others(name, centred, kind):
    rows = TABLES[name] - centred * TABLES[name].mean(axis=0)
    assert np.mean(kind().fit(rows, Y).transduction_ == CLASSES) > 0.96


def test_a_leading_principal_component_keeps_its_weight():
    rng = np.random.default_rng(1)
    scores = PCA().fit_transform(rng.normal(size=(400, 60)) + 4 * CLASSES[:, None])
    assert np.mean(SpectralClassifier().fit(scores, Y).transduction_ == CLASSES) > 0.99


@pytest.mark.parametrize("offset", [[100, 100, 100], [0, 1e4, 0], [-40, 40, 0]], ids=str)
@pytest.mark.parametrize("seed", [0, 4])
def test_a_far_group_without_labels_gets_the_prior_and_disturbs_no_other(seed, offset):
    centres = np.repeat([[0, 0, 0], [6, 6, 6], offset], [100, 100, 50], axis=0)
    rows, labels = np.random.default_rng(seed).normal(centres), np.full(250, -1)
    labels[[0, 1, 2, 100, 101]] = [0, 0, 0, 1, 1]
    with pytest.warns(UserWarning, match="^50 rows lie in parts") as warned:
        model = EigenfunctionClassifier().fit(rows, labels)
    assert [warning.filename for warning in warned] == [__file__]
    assert model.transduction_[:200].tolist() == [0] * 100 + [1] * 100
    assert np.allclose(model.predict_proba(rows[200:]), [0.6, 0.4])
    labels[200] = 1
    assert set(model.relabel(rows, labels).transduction_[200:]) == {1}


def test_a_group_between_the_labelled_ones_is_counted_from_the_sample(monkeypatch):
    monkeypatch.setattr(estimators, "CONFIG", estimators.EigenfunctionConfig(sample=300))
    rows = np.r_[SIGNAL + 100 * CLASSES[:, None], SIGNAL[::2] + 40]
    with pytest.warns(UserWarning, match=r"about (1[6-9]|2[0-3])\d rows"):
        model = EigenfunctionClassifier().fit(rows, np.r_[UNEVEN, np.full(200, -1)])
    assert np.array_equal(model.transduction_[:400], CLASSES)
    assert np.allclose(model.predict_proba(rows[400:]), PRIOR, atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*without a label")
def test_a_new_row_far_from_all_others_gets_the_prior(model, tmp_path):
    model.fit(SIGNAL, UNEVEN).save(tmp_path / "model")
    far = [[60, 60], [-40, 12], [12, 1e6], [1e17, -1e17]]
    for fitted in model, type(model).load(tmp_path / "model"):
        assert np.allclose(fitted.predict_proba(far), PRIOR, atol=1e-3)
    assert model.predict([[7, 7], [17.5, 17.5]]).tolist() == [0, 1]  # just past the edges


@pytest.mark.filterwarnings("ignore:.*without a label")
@pytest.mark.parametrize(
    "far", [[[90, 90]], [[12, 1e9]], [[90, 90 + at] for at in range(7)]], ids=len
)
def test_far_rows_in_the_fit_get_the_prior_and_disturb_no_other(model, far):
    before = clone(model).fit(SIGNAL, UNEVEN)
    model.fit(np.r_[SIGNAL, far], np.r_[UNEVEN, [-1] * len(far)])
    assert np.allclose(model.certainty_[400:], PRIOR[0], atol=1e-3)
    assert np.mean(model.transduction_[:400] == before.transduction_) > 0.99
    assert np.abs(model.certainty_[:400] - before.certainty_).mean() < 0.02


@pytest.mark.parametrize("kind", [SpectralClassifier, HarmonicClassifier])
def test_a_few_far_rows_with_a_label_among_them_keep_it(kind):
    far = [[90, 90], [90, 90.5], [90.5, 90]]
    model = kind().fit(np.r_[SIGNAL, far], np.r_[UNEVEN, 1, -1, -1])
    assert model.transduction_[400:].tolist() == [1, 1, 1]


def test_a_thinly_spread_class_is_not_far_from_itself(model):
    rng = np.random.default_rng(2)
    rows = np.r_[rng.normal(size=(370, 2)), rng.normal(100, 15, size=(30, 2))]
    labels = np.r_[[0] * 6, [-1] * 364, [1] * 4, [-1] * 26]
    assert np.mean(model.fit(rows, labels).transduction_[370:] == 1) > 0.9


@pytest.mark.parametrize("offset", [[30, 30], [0, 3_000]], ids=str)
def test_a_rare_class_far_away_is_found(model, offset, tmp_path):
    rows = np.r_[SIGNAL, SIGNAL, SIGNAL[:30:2] + offset]
    labels = np.r_[Y, np.full(400, -1), 2, 2, np.full(13, -1)]
    model.fit(rows, labels).save(tmp_path / "model")
    assert np.mean(model.transduction_[:400] == CLASSES) > 0.96
    assert set(type(model).load(tmp_path / "model").predict(rows[800:])) == {2}


@pytest.mark.parametrize("kind", [SpectralClassifier, HarmonicClassifier, EigenfunctionClassifier])
def test_a_far_group_does_not_shrink_the_column_that_matters(kind):
    rows = np.c_[SIGNAL[:, 0], SERIAL]
    with pytest.warns(UserWarning, match="80 rows"):
        model = kind().fit(np.r_[rows, rows[:160:2] + np.array([3_000, 0])], np.r_[Y, [-1] * 80])
    assert np.mean(model.transduction_[:400] == CLASSES) > 0.96
