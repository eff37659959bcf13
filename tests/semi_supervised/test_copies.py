import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer

from nearwise.semi_supervised import (
    AutoClassifier,
    EigenfunctionClassifier,
    HarmonicClassifier,
    SpectralClassifier,
)
from nearwise.semi_supervised.base.duplicates import assign_folds
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.graphs import ridge

TOSSES = np.random.default_rng(0).integers(2, size=30)
THRICE = np.r_[np.tile(TOSSES, 3), np.full(60, -1)]
GUESSING = 0.5 + 3 * 0.5 / 30**0.5  # three standard errors above chance


def random_texts(endings):
    rng = np.random.default_rng(1)
    words = ["".join(word) for word in rng.choice([*"abcdefghijklmnop"], (300, 6))]
    texts = [" ".join(row) for row in rng.choice(words, (90, 8))]
    return [text + ending for ending in endings for text in texts[:30]] + texts[30:]


@pytest.mark.parametrize("kind", [SpectralClassifier, HarmonicClassifier, EigenfunctionClassifier])
def test_copies_do_not_predict_each_others_coin_tosses(kind):
    rows = np.random.default_rng(1).normal(size=(90, 40))[np.r_[:30, :30, :90]]
    assert kind().fit(rows, THRICE).cross_validate(rows) < GUESSING


@pytest.mark.parametrize("endings", [("", "", ""), ("", " thanks", "s!")])
def test_nor_do_near_copies_of_a_text(endings):
    texts = random_texts(endings)
    accuracy = AutoClassifier().fit({"text": texts}, THRICE).accuracy_
    assert accuracy.model < GUESSING
    assert accuracy.error > 0.07  # that of 30 labels, not of 90
    words = TfidfVectorizer().fit_transform(texts)
    assert SpectralClassifier().fit(words, THRICE).cross_validate(words) < GUESSING


@pytest.mark.parametrize("kind", [AutoClassifier, SpectralClassifier])
def test_digits_given_twice_lose_no_accuracy(kind):
    rows, truth = (part[:600] for part in load_digits(return_X_y=True))
    labels, twice = np.where(np.arange(600) < 30, truth, -1), np.r_[:600, :30]
    once, again = (
        np.mean(kind().fit(rows[some], labels[some]).transduction_[30:600] == truth[30:])
        for some in (slice(None), twice)
    )
    assert again > once - 0.015


def test_rows_that_recur_among_the_unlabelled_too_are_separate_evidence():
    colours = np.array(["red", "green", "blue"] * 50)
    labels = np.where(np.arange(150) < 30, colours, None)
    assert AutoClassifier().fit({"colour": colours}, labels).accuracy_.model == 1
    assert AutoClassifier().fit({"colour": colours}, colours).accuracy_.model == 1


def test_leaving_copies_out_equals_fitting_without_them():
    rng, copies = np.random.default_rng(0), np.array([0, 1, 1, 2, 3, 3, 3, 4, 0])
    design, values, weights = rng.normal(size=(5, 3))[copies], rng.normal(size=9), rng.random(9)
    labels = LabelSet(np.arange(9), values, weights, 0, copies)
    left_out = ridge.solve(design.__getitem__, labels, [np.ones(3)]).left_out[:, 0]
    for group, found in enumerate(left_out):
        weighted = design.T * weights * (copies != group)
        slopes = np.linalg.solve(weighted @ design + np.eye(3), weighted @ (values - labels.mean()))
        assert found == pytest.approx(design[copies == group][0] @ slopes)


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_copies_together_and_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    values, copies = rng.permutation(np.arange(14) % 5), rng.integers(9, size=14)
    fold_of = assign_folds(LabelSet(np.arange(14), values, np.ones(14), 5, copies), 3, rng)
    assert len({*zip(copies, fold_of, strict=True)}) == len({*copies})
    assert all(len({*values[fold_of != fold]}) == 5 for fold in range(3))
