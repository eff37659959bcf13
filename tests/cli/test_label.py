import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from nearwise.data.io.source import Source
from nearwise.data.labelled import LabelColumns, read_rows
from nearwise.semi_supervised import AutoClassifier, SpectralClassifier, choosing

X, CLASSES = make_blobs(300, centers=[[0, 0], [4.5, 0], [0, 4.5]], random_state=0)
NAMES = np.array(["=cat", "dög", "007"])[CLASSES]
FRAME = pd.DataFrame(
    {
        "id": [f"{300 - row:04}" for row in range(300)],
        "x": X[:, 0],
        "y": X[:, 1],
        "label": np.where(np.arange(300) < 20, NAMES, None),
    }
)


def result(path="out.csv"):
    return pd.read_csv(path, dtype={"id": str, "label": str})


def test_every_form_of_input_gives_the_same_labels(cli):
    FRAME.to_csv("rows.csv", index=False)
    facts = json.loads(
        cli("label", "rows.csv", "--out", "out.csv", "--json", "--suggest", 2, "--save", "model")
    )
    expected = result()
    assert (facts["method"], facts["labelled"], facts["classes"]) == ("auto", 20, 3)
    assert facts["cross_validated_accuracy"] > 0.8
    assert set(facts["label_next"]) < set(FRAME["id"][20:])
    assert expected["id"].tolist() == FRAME["id"].tolist()
    assert set(expected["label"]) == {"'=cat", "dög", "007"}
    assert np.mean(expected["label"].str.lstrip("'") == NAMES) > 0.9
    assert np.mean(AutoClassifier.load("model").predict(X) == NAMES) > 0.9

    FRAME.to_parquet("rows.parquet")
    FRAME.drop(columns="label").to_csv("bare.csv", index=False, sep=";", decimal=",")
    FRAME[["id", "label"]][19::-1].to_csv("labels.csv", index=False)
    FRAME.to_csv("r.csv", index=False, na_rep="NA")
    FRAME.fillna("").to_parquet("blanks.parquet")
    FRAME.fillna(" ").to_json("blanks.jsonl", orient="records", lines=True, double_precision=15)
    np.save("rows.npy", X)
    FRAME["label"][:20].to_csv("numbered.csv", index_label="row")
    for given in (
        ["rows.parquet"],
        ["r.csv"],
        ["blanks.parquet"],
        ["blanks.jsonl"],
        ["bare.csv", "--labels", "labels.csv"],
        ["rows.npy", "--labels", "numbered.csv"],
    ):
        assert "auto" in cli("label", *given, "--out", "again.csv")
        assert result("again.csv")["label"].equals(expected["label"])
    cli("label", "rows.csv", "--out", "out.parquet")
    assert set(pd.read_parquet("out.parquet")["label"]) == set(NAMES)


def test_categories_are_features_and_minus_one_is_a_blank(cli):
    labels = np.where(np.arange(300) < 20, CLASSES, -1)
    pd.DataFrame({"colour": NAMES, "noise": X[::-1, 0] / 9, "class": labels}).to_csv(
        "rows.csv", index=False
    )
    cli("label", "rows.csv", "--out", "out.csv")
    assert result()["label"].astype(int).tolist() == CLASSES.tolist()


def test_minus_one_on_a_scale_is_never_erased_unasked(cli):
    def counts(*arguments):
        facts = json.loads(cli("label", *arguments, "--out", "out.csv", "--json"))
        return facts["labelled"], facts["classes"]

    moods = FRAME.assign(label=CLASSES - 1)[:45]
    moods.to_csv("rows.csv", index=False)
    said = cli("label", "rows.csv", "--out", "out.csv", fails=True)
    assert "--missing '' to keep it as a class, or --missing='label=-1'" in said
    assert counts("rows.csv", "--missing", "") == (45, 3)
    assert result()["label"].astype(int).tolist() == moods["label"].tolist()
    assert counts("rows.csv", "--missing=label=-1") == ((moods["label"] >= 0).sum(), 2)
    moods.drop(columns="label").to_csv("bare.csv", index=False)
    moods[["id", "label"]][:20].to_csv("some.csv", index=False)
    assert counts("bare.csv", "--labels", "some.csv") == (20, 3)
    moods.assign(label=moods["label"] - 1).to_csv("rows.csv", index=False)
    assert counts("rows.csv") == (45, 3)


def test_large_files_and_dask_get_eigenfunctions(cli, cluster, monkeypatch):
    FRAME.to_parquet("rows.parquet")
    assert "eigenfunctions" in cli(
        "label", "rows.parquet", "--out", "dask.csv", "--scheduler", cluster.scheduler_address
    )
    monkeypatch.setattr(choosing, "LARGE", 100)
    assert "eigenfunctions" in cli("label", "rows.parquet", "--out", "out.csv")
    assert result().equals(result("dask.csv"))


def test_what_eigenfunctions_cannot_learn_is_streamed_by_the_blend(cli, cluster):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (600, 2))
    truth = (np.floor(2 * rows).sum(axis=1) % 2).astype(int)
    np.save("rows.npy", rows)
    np.save("labels.npy", np.where(np.arange(600) < 400, truth, -1))
    flags = "--labels", "labels.npy", "--scheduler", cluster.scheduler_address, "--save", "model"
    assert "auto" in cli("label", "rows.npy", "--out", "out.csv", "--missing=-1", *flags)
    assert np.mean(result()["label"].astype(int)[400:] == truth[400:]) > 0.8
    assert AutoClassifier.load("model").score(rows[400:], truth[400:]) > 0.8


def test_the_pure_method_is_there_by_name(cli):
    FRAME.to_csv("rows.csv", index=False)
    assert "spectral" in cli("label", "rows.csv", "--method", "spectral", "--save", "model")
    assert type(SpectralClassifier.load("model")) is SpectralClassifier


def test_the_summary_names_rivals_doubts_and_the_rows_to_label(cli):
    words = {"cat": "the cat purrs on sofa", "dog": "a dog barks at postman"}
    names = np.array(["cat", "dog"] * 30)
    texts = [f"{words[name]} number{row}" for row, name in enumerate(names)]
    given = np.where(np.arange(60) < 30, names, None)
    given[4] = "dog"
    pd.DataFrame({"id": range(100, 160), "text": texts, "label": given}).to_csv(
        "t.csv", index=False
    )
    said = cli("label", "t.csv", "--out", "out.csv", "--suggest", 2)
    assert "unlabelled rows did not help" in said
    assert "commonest class 53.6%" in said  # 15 of 28, as two texts are near copies of others
    doubted, suggested = said.split("look wrong (1 in all)")[1].split("Label these next")
    assert doubted.split()[-9:] == ["104", "dog", "cat", *texts[4].split()]
    assert suggested.count("number") == 2


def test_suggestions_need_no_labels(cli):
    FRAME.drop(columns="label").to_csv("rows.csv", index=False)
    facts = json.loads(cli("label", "rows.csv", "--suggest", 6, "--out", "out.csv", "--json"))
    assert set(NAMES[FRAME["id"].isin(facts["label_next"])]) == set(NAMES)
    assert facts["saved_as"] is None
    assert not Path("out.csv").exists()


def test_ids_blanks_and_ignored_columns_are_announced(cli):
    frame = FRAME.rename(columns={"id": "GuestId"}).assign(a=1, b=2).fillna("unknown")
    frame.assign(x=frame["x"].mask(frame.index % 50 == 49)).to_csv("rows.csv", index=False)
    said = cli(
        "label", "rows.csv", "--out", "out.csv", "--ignore", "a", "b", "--missing", "unknown"
    )
    for part in "id from column 'GuestId'", "features: 'x', 'y';", "ignored: 'a', 'b'", "6 blanks":
        assert part in said
    assert set(result()["label"]) == {"'=cat", "dög", "007"}


def test_a_folder_of_parts_is_filled_like_a_loaded_table(tmp_path):
    frame = pd.concat([FRAME] * 4, ignore_index=True).drop(columns="id")
    frame.loc[1100:, "x"] = np.nan
    (folder := tmp_path / "x=7").mkdir()
    frame[:700].to_parquet(folder / "part-2.parquet", index=False)
    frame[700:].to_parquet(folder / "part-10.parquet", index=False)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    expected = np.c_[frame["x"].fillna(frame["x"].mean()), frame["x"].isna(), frame["y"]]
    for path in folder, tmp_path / "rows.csv":
        rows, _ = read_rows(Source(str(path)), None, LabelColumns())
        found = rows.features.matrix() if rows.table else rows.features.take(np.arange(1200))
        np.testing.assert_allclose(found, expected)
        assert "1,200 rows" in rows.read[0]
        assert "100 blanks filled" in rows.read[0]


@pytest.mark.parametrize(
    ("frame", "flags", "message"),
    [
        (FRAME.assign(label=None), [], "no row has a label"),
        (FRAME.assign(label=FRAME["label"].where(FRAME["label"] == "007")), [], "one class, '007'"),
        (FRAME.drop(columns="label"), [], "--label-column"),
        (FRAME.assign(x=FRAME["x"].mask(FRAME.index == 4, np.inf)), [], "row 5, column 'x'"),
        (FRAME, ["--ignore", "z"], "no column 'z' to ignore"),
        (FRAME[1:], ["--labels", "labels.csv"], "'0300' is not the id of any row"),
        (FRAME, ["--labels", "short.npy"], "2 labels for 300 rows"),
    ],
)
def test_bad_input_leaves_the_old_output(cli, frame, flags, message):
    frame.to_csv("rows.csv", index=False)
    FRAME[["id", "label"]].to_csv("labels.csv", index=False)
    np.save("short.npy", [0, 1])
    Path("out.csv").write_text("old")
    assert message in cli("label", "rows.csv", "--out", "out.csv", *flags, fails=True)
    assert Path("out.csv").read_text() == "old"
