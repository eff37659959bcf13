"""Strays, rare classes, finding, several labels and numbers: parts against oracles, then wholes."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern
from sklearn.svm import LinearSVC

from nearwise import InputError
from nearwise.data import label_lists
from nearwise.semi_supervised import AutoClassifier, AutoMultiLabelClassifier, AutoRegressor
from nearwise.semi_supervised.auto.one_text import OneTextClassifier
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.ensemble import forest, strays
from nearwise.semi_supervised.jobs import finding, gaussian_process, linear, stopping

TOPICS = {
    "refund": "refund money back repay",
    "delivery": "delivery parcel courier late",
    "password": "password login locked account",
}


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forest, "CONFIG", forest.ForestConfig(trees=10, extra_trees=10))


def texts_about(topics, seed=0):
    rng, filler = np.random.default_rng(seed), [f"word{at}" for at in range(60)]
    return [
        " ".join(
            [
                *rng.choice(filler, 4),
                *(word for one in own for word in rng.choice(TOPICS[one].split(), 2)),
            ]
        )
        for own in topics
    ]


def reloaded(model, tmp_path):
    model.save(tmp_path / "model")
    return type(model).load(tmp_path / "model"), pickle.loads(pickle.dumps(model))


def test_the_marginal_likelihood_and_its_slopes():
    rng = np.random.default_rng(0)
    rows, targets, logs = rng.normal(size=(12, 3)), rng.normal(size=(12, 2)), rng.normal(size=7)
    weights = rng.uniform(0.5, 1, 12)
    value, slopes = gaussian_process.surprise(logs, rows, targets, weights)
    relevance, (line, smooth, curvature, noise) = np.split(np.exp(logs), [3])
    kernel = 1 + line * DotProduct(0) + smooth * Matern(curvature**-0.5)
    theirs = GaussianProcessRegressor(kernel, alpha=(noise + 1e-4) / weights, optimizer=None)
    with np.errstate(divide="ignore"):
        theirs.fit(rows * relevance**0.5, targets)
    assert -value - 12 * np.log(2 * np.pi) == pytest.approx(theirs.log_marginal_likelihood())
    numeric = approx_fprime(
        logs, lambda at: gaussian_process.surprise(at, rows, targets, weights)[0]
    )
    np.testing.assert_allclose(slopes, numeric, atol=1e-4)


def test_leaving_a_row_out_equals_fitting_without_it():
    rng = np.random.default_rng(0)
    rows, targets, noise = rng.normal(size=(8, 5)), rng.normal(size=(8, 2)), rng.random(8)
    gram = rows @ rows.T
    expected = gram[0, 1:] @ np.linalg.solve(gram[1:, 1:] + np.diag(noise[1:]), targets[1:])
    np.testing.assert_allclose(linear.dual_ridge(gram, targets, noise)[1][0], expected)


def test_the_squared_hinge_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(finding, "CONFIG", finding.FindingConfig(passes=20))
    rows = np.random.default_rng(0).normal(size=(60, 4))
    wanted = rows[:, 0] > 0.8
    weights = np.where(wanted, 1, wanted.sum() / (10 * np.sum(~wanted)))
    svm = LinearSVC(C=1 / 9, tol=1e-9).fit(rows, wanted, weights / weights.mean())
    dual = finding.squared_hinge(rows @ rows.T, wanted, np.ones(60))[0][:, 0]
    np.testing.assert_allclose(rows.T @ dual, svm.coef_[0], atol=1e-4)


def test_extra_trees_give_scikit_learns_mean_and_variance():
    rows = np.random.default_rng(0).normal(size=(60, 4)).astype("f4")
    labels = LabelSet(np.arange(30), rows[:30, 0].astype(float), np.ones(30), 0)
    theirs = ExtraTreesRegressor(10, max_features=0.5, random_state=1).fit(rows[:30], labels.values)
    each = [tree.predict(rows) for tree in theirs.estimators_]
    found = forest.grow_extra_trees(rows[:30], labels, 1)[0].moments(rows)
    np.testing.assert_allclose(found, [np.mean(each, axis=0), np.var(each, axis=0)], atol=1e-4)


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_the_share_of_strays_is_read_from_the_labels_ranks(share):
    ranks = np.random.default_rng(0).uniform(share, 1, 300)
    assert 1 - strays.known_by_rank(ranks, np.ones(300)).mean() == pytest.approx(share, abs=0.04)


def test_a_search_stops_late_enough_and_saves_reading():
    rng, recalls, shares = np.random.default_rng(0), [], []
    for _ in range(10):
        scores = np.sort(rng.normal(size=1_000))[::-1]
        wanted = rng.random(1_000) < expit(2.5 * scores - 4.5)
        for read in range(400, 1_001, 100):
            if stopping.unread_wanted(scores[:read], wanted[:read], np.ones(read), scores[read:])[
                1
            ]:
                break
        recalls.append(wanted[:read].sum() / wanted.sum())
        shares.append(read / 1_000)
    assert np.mean(np.array(recalls) >= 0.95) >= 0.9
    assert np.mean(shares) < 0.85


def test_rows_of_an_unlabelled_class_score_low_and_are_asked_about(tmp_path):
    rows, truth = make_blobs(
        600, centers=[[0, 0], [5, 0], [0, 5], [6.5, 4.5]], cluster_std=0.8, random_state=0
    )
    y, is_stray = np.where((np.arange(600) < 80) & (truth < 3), truth, -1), truth == 3
    model = AutoClassifier().fit(rows, y)
    assert model.stray_share_ == pytest.approx(is_stray[y < 0].mean(), abs=0.08)
    assert model.certainty_[is_stray].mean() < 0.3 < 0.8 < model.certainty_[~is_stray].mean()
    assert is_stray[model.strays(rows, 3)].tolist() == [True] * 3
    assert is_stray[model.suggest(rows, 3)].any()
    for again in reloaded(model, tmp_path):
        stray, known = again.results([[6.5, 4.5], [0, 0]])["score"]
        assert stray < 0.3 < 0.8 < known
    assert np.isnan(model.set_params(open_set=False).relabel(rows, y).stray_share_)


def test_as_many_labels_for_each_of_unequal_classes_are_no_sign_of_strays():
    rows, truth = make_blobs([540, 60], centers=[[0, 0], [5, 0]], random_state=0)
    y = np.where(pd.Series(truth).groupby(truth).cumcount() < 20, truth, -1)
    assert AutoClassifier().fit(rows, y).stray_share_ == 0


def test_right_labels_of_a_rare_class_do_not_look_wrong():
    rows, y = np.random.default_rng(0).normal(size=(300, 5)), np.full(300, -1)
    y[:150] = np.arange(150) < 8
    rows[:8, 0] += 0.7
    model = AutoClassifier().fit(rows, y)
    assert len(model.doubts()) <= 1
    assert model.recall_[1] < 0.3 < 0.9 < model.recall_[0]


def test_a_list_of_texts_is_searched_and_a_new_pool_is_told_from_the_fits():
    topics = [["refund" if row % 15 == 0 else "delivery"] for row in range(150)]
    texts, y = texts_about(topics), [own[0] if row < 20 else None for row, own in enumerate(topics)]
    model = AutoClassifier().fit(texts, y)
    assert sorted(model.suggest(texts, 8, find="refund")) == [*range(30, 150, 15)]
    assert model.search(texts, "refund").found == 2
    pool = texts_about(topics[::-1], seed=1)
    assert {row % 15 for row in model.suggest(pool, 10, find="refund")} == {14}
    assert len(set(model.suggest(pool[:40], 5))) == 5
    with pytest.raises(InputError, match="no row is labelled 'refnud'"):
        model.suggest(texts, find="refnud")
    with pytest.raises(InputError, match="AutoMultiLabelClassifier"):
        model.fit(texts[:3], [["a"], ["a", "b"], []])
    only_wanted = model.relabel(texts, ["refund", *[None] * 149]).search(texts, "refund", 3)
    assert {row % 15 for row in only_wanted.rows} == {0}


def test_one_text_gets_what_a_table_of_it_gets():
    topics = [[name] for name in TOPICS] * 60
    texts = texts_about(topics)
    y = [own[0] if row < 60 and own != ["password"] else None for row, own in enumerate(topics)]
    model = AutoClassifier().fit(texts, y)
    asked = [*texts[58:62], *texts_about(topics[:6], seed=1), "", "lasagne", "Money, money!"]
    quick, expected = [*map(OneTextClassifier.of(model).result, asked)], model.results(asked)
    assert [one["label"] for one in quick] == expected["label"].tolist()
    np.testing.assert_allclose([one["score"] for one in quick], expected["score"], atol=3e-3)


def test_several_labels_from_texts_and_columns(tmp_path):
    rng = np.random.default_rng(0)
    topics, size = (
        [[one for one in TOPICS if rng.random() < 0.35] for _ in range(200)],
        rng.normal(size=200),
    )
    table = pd.DataFrame({"text": texts_about(topics), "size": size})
    truth = [own + ["large"] * int(big) for own, big in zip(topics, size > 0.5, strict=True)]
    model = AutoMultiLabelClassifier().fit(table, truth[:60] + [None] * 140)
    expected = np.array([label_lists.join(own) for own in truth])
    assert np.mean(model.results()["label"] == expected) > 0.85
    assert model.accuracy_.model > 0.85
    assert all("refund" in truth[row] for row in model.suggest(table, 5, find="refund"))
    for again in reloaded(model, tmp_path):
        np.testing.assert_allclose(
            again.predict_proba(table[60:]), model.label_distributions_[60:], atol=1e-3
        )
    matrix = np.where(np.arange(200)[:, None] < 60, model.transduction_, np.nan)
    assert np.mean(model.transduction_ == model.relabel(table, matrix).transduction_) > 0.95


def test_numbers_come_with_intervals_that_cover(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"area": rng.normal(size=700), "noise": rng.random(700), "town": rng.choice([*"ab"], 700)}
    )
    exact = np.exp(5 + table["area"] + (table["town"] == "a"))
    price = exact * rng.lognormal(0, 0.2, 700)
    model = AutoRegressor().fit(table, price.where(table.index < 150))
    assert np.median(np.abs(model.transduction_ / exact - 1)[150:]) < 0.08
    low, high = model.intervals_[150:].T
    assert price[150:].between(low, high).mean() == pytest.approx(0.9, abs=3 * (0.09 / 150) ** 0.5)
    for again in reloaded(model, tmp_path):
        np.testing.assert_allclose(
            again.predict_interval(table[150:]), model.intervals_[150:], 1e-3
        )
    assert len(model.suggest(table, 4)) == 4
    assert set(model.relabel(table, [-1.0] * 5 + [None] * 695).transduction_) == {-1}
    with pytest.raises(InputError, match="3 different rows"):
        model.relabel(table, price.where(table.index < 2))


@pytest.mark.parametrize(
    "cell",
    [
        "a|b c",
        " b c | a |",
        '["b c", "a"]',
        "['a', 'b c']",
        "[a, b c]",
        "['a' 'b c']",
        "{'a', 'b c'}",
        "('a', 'b c')",
        '{a,"b c"}',
        '{"choices": ["a", "b c"]}',
    ],
)
def test_each_spelling_of_a_list(cell):
    assert label_lists.split(cell) == ["a", "b c"]


def test_empty_lists_and_apostrophes():
    cells = "set()", "()", "{}", "['Kids' toys', 'b']"
    assert [*map(label_lists.split, cells)] == [[], [], [], ["Kids' toys", "b"]]


@pytest.mark.parametrize("labels", [[], ["a|b"], ["[x]"], ["[a]", "[b]"], ["x", "y, z"]])
def test_any_labels_are_read_back_as_written(labels):
    assert label_lists.split(label_lists.join(labels)) == labels


def test_targets_that_are_no_labels_are_named_or_passed_over():
    X = {"size": [1, 2, 3, 7, 8, 9]}
    for y in ["a", " ", "a", "b", "b", None], np.array(["a", " ", "a", "b", "b", ""]):
        assert AutoClassifier().fit(X, y).classes_.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="into seconds"):
        AutoRegressor().fit(X, pd.to_timedelta(pd.Series([1, 2, None, 7, 8, 9]), "D"))
    with pytest.raises(InputError, match="as one column"):
        AutoMultiLabelClassifier().fit(X, pd.DataFrame({"tags": ["a|b", "a", "b"] * 2}))


def test_a_column_that_holds_the_labels_is_no_feature_and_one_that_only_lent_its_name_is():
    texts = [
        f"please {verb} my thing number {at}" for at in range(6) for verb in ("mend", "refund")
    ]
    rows = pd.DataFrame({"text": texts, "label": ["a", "b"] * 3 + [None] * 6})
    arrow, mapped = pa.table(rows), rows["text"].map(rows.set_index("text")["label"])
    for X, y in (rows, rows["label"].to_numpy()), (arrow, arrow["label"]), (rows[["text"]], mapped):
        assert AutoClassifier().fit(X, y).feature_names_in_.tolist() == ["text"]
    named = rows.assign(intent=["my card is lost", "my card is late"] * 6)[["text", "intent"]]
    codes = named["intent"].map({"my card is lost": 0, "my card is late": 1})
    assert AutoClassifier().fit(named, codes).feature_names_in_.tolist() == ["text"]
    lists = [["a"], ["a", "b"]] * 3 + [None] * 6
    for y in pa.array(lists), pl.Series(lists):
        assert AutoMultiLabelClassifier().fit(texts, y).classes_.tolist() == ["a", "b"]
