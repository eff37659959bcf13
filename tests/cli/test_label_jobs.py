"""Several labels, numbers and finding from the command line, and a saved model's later life."""

import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from nearwise.data.io.scale import absurd
from nearwise.semi_supervised import AutoClassifier, AutoRegressor
from nearwise.service.labelling import make_labelling_app

THINGS = ["lamp", "desk", "hose", "mug", "chair", "sofa", "pen", "rug", "kettle", "bike"]
ASKS = {
    "Please mend my": "repair",
    "Refund the": "billing",
    "Mend and refund this": "repair|billing",
    "Thanks for a": "[]",
}
TICKETS = pd.DataFrame(
    [(f"{ask} new {thing}", label) for thing in THINGS for ask, label in ASKS.items()],
    columns=["text", "label"],
)
KNOWN = TICKETS.assign(label=TICKETS["label"][:24])


def test_several_labels_get_a_question_and_then_a_score_each(cli):
    KNOWN.replace({"label": {"[]": None}}).to_csv("rows.csv", index=False)
    assert "give --multi-label" in cli("label", "rows.csv", "--out", "out.csv", fails=True)
    assert "classes         3" in cli("label", "rows.csv", "--out", "out.csv", "--single-label")
    KNOWN.assign(label=KNOWN["label"].mask(KNOWN.index == 2, "billing|repair")).to_csv(
        "rows.csv", index=False
    )
    assert "F1" in cli("label", "rows.csv", "--out", "out.csv", "--multi-label", "--save", "model")
    found = pd.read_csv("out.csv")
    assert [*found] == ["row", "label", "score", "score_billing", "score_repair"]
    assert found["label"].tolist() == ["repair", "billing", "billing|repair", "[]"] * 10
    cli("predict", "model", "rows.csv", "--out", "new.csv")
    assert pd.read_csv("new.csv")["label"].equals(found["label"])


def test_numbers_get_a_question_and_then_intervals(cli):
    area = np.random.default_rng(0).uniform(-3, 3, 60).round(2)
    price = pd.Series(10 * area - 1).mask(np.arange(60) >= 30)
    pd.DataFrame({"id": range(60), "area": area, "label": price}).to_csv(
        "rows.csv", index=False, na_rep="NA"
    )
    assert "give --regression" in cli("label", "rows.csv", "--out", "out.csv", fails=True)
    assert "are for classes" in cli("label", "rows.csv", "--regression", "--review", fails=True)
    assert "mean error" in cli(
        "label", "rows.csv", "--out", "out.csv", "--regression", "--save", "model"
    )
    found = pd.read_csv("out.csv")
    assert [*found] == ["id", "label", "low", "high"]
    assert np.abs(found["label"] - (10 * area - 1)).mean() < 1
    client = TestClient(make_labelling_app(AutoRegressor.load("model")), "http://localhost")
    answer = client.post("/v1/labels", json={"rows": [{"area": area[-1]}, {"area": None}]}).json()
    assert answer["results"][0]["label"] == pytest.approx(found["label"].iloc[-1])
    assert client.post("/v1/labels", json={"rows": [{"area": "wide"}]}).status_code == 422


def test_a_saved_model_finds_rows_labels_a_new_file_and_is_served(cli):
    TICKETS.assign(label=KNOWN["label"].map({"repair": 1, "billing": 0, "[]": 0})).to_csv(
        "rows.csv", index=False
    )
    facts = json.loads(
        cli("label", "rows.csv", "--suggest", 4, "--find", 1, "--save", "model", "--json")
    )
    assert all("mend" in TICKETS["text"][row].lower() for row in facts["label_next"])
    assert (facts["search"]["found"], facts["search"]["may_stop"]) == (6, False)
    assert [one["recall"] for one in facts["by_class"]] == [1, 1]
    texts = ["Refund the old tent", "Please mend my tent"]
    pd.DataFrame({"extra": [5, 6], "id": ["a", "b"], "text": texts}).to_csv("new.csv", index=False)
    said = cli(
        "predict", "model", "new.csv", "--out", "out.csv", "--suggest", 1, "--find", 1, "--json"
    )
    assert json.loads(said)["label_next"] == ["b"]
    written = pd.read_csv("out.csv", index_col="id")
    assert written["label"].to_dict() == {"a": 0, "b": 1}
    assert "give either" in cli("predict", "model", fails=True)

    client = TestClient(make_labelling_app(AutoClassifier.load("model"), "secret"))
    assert client.post("/v1/labels", json={"rows": texts}).status_code == 401
    client.headers["Authorization"] = "Bearer secret"
    for rows in texts, texts[:1], [{"text": texts[0]}]:
        first = client.post("/v1/labels", json={"rows": rows}).json()["results"][0]
        assert first == pytest.approx(written.loc["a"].to_dict(), abs=2e-3)
    for body, cause in [
        ({"rows": [{"txet": "hello"}]}, "lacks the column 'text'"),
        ({"rows": ["hello"] * 1_001}, "at most 1000"),
        ({"rows": ["hello"], "more": 1}, "more"),
        ({"rows": [7]}, "row 0"),
    ]:
        assert cause in client.post("/v1/labels", json=body).json()["detail"]
    assert client.post("/v1/labels", json={"rows": ["a" * 2**20]}).status_code == 413


@pytest.mark.parametrize("marks", [("$", ",", ".", ""), ("", ".", ",", " €")])
def test_amounts_may_have_a_currency_sign(cli, marks):
    before, thousands, point, after = marks
    cells = pd.Series([f"{before}{at}{thousands}000{point}50{after}" for at in range(1, 31)])
    pd.DataFrame({"cost": cells, "label": cells.drop(14)}).to_csv("rows.csv", index=False)
    assert "give --regression" in cli("label", "rows.csv", "--out", "out.csv", fails=True)
    cli("label", "rows.csv", "--out", "out.csv", "--regression")
    found = pd.read_csv("out.csv")["label"]
    assert (found[0], found[14]) == (1000.5, pytest.approx(15_000, rel=0.05))


def test_customers_and_whole_rows_may_come_again(cli):
    rows = KNOWN.assign(customer=np.arange(40) % 7, ticket_id=np.arange(100, 140))
    pd.concat([rows, rows[:2]]).to_csv("rows.csv", index=False)
    cli("label", "rows.csv", "--multi-label", "--out", "out.csv", "--save", "model")
    assert pd.read_csv("out.csv")["ticket_id"].tolist() == [*range(100, 140)]
    new = rows.assign(id=rows.pop("ticket_id") // 2).rename(columns=str.upper)
    new.to_csv("new.csv", index=False)
    cli("predict", "model", "new.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv")["ID"].equals(new["ID"])
    pd.concat([new, pd.DataFrame({"ID": ["Total"]})]).to_csv("new.csv", index=False)
    assert "row of totals" in cli("predict", "model", "new.csv", "--out", "out.csv", fails=True)


def test_labels_in_several_columns_are_all_labels_and_no_features(cli):
    spread = KNOWN["label"].str.split("|", expand=True)
    rows = pd.concat([KNOWN["text"], spread], axis=1)
    rows.to_csv("rows.csv", index=False, header=["Summary", "Labels", "Labels"])
    assert "give --multi-label" in cli("label", "rows.csv", "--out", "out.csv", fails=True)
    cli("label", "rows.csv", "--multi-label", "--out", "out.csv")
    assert pd.read_csv("out.csv")["label"].tolist()[-2:] == ["billing|repair", "[]"]
    rows = TICKETS.assign(size=np.arange(40.0) % 7)
    with pytest.warns(UserWarning, match="column-vector"):
        assert "size" not in AutoRegressor().fit(rows, rows[["size"]]).feature_names_in_


@pytest.mark.parametrize("slip", [99_999_999, 250_000, -999])
def test_one_absurd_number_spoils_no_other(slip):
    area = np.random.default_rng(0).uniform(10, 50, 60)
    price = np.r_[slip, 10 * area[1:30], [np.nan] * 30]
    with pytest.warns(UserWarning, match=f"learnt from {slip},"):
        model = AutoRegressor().fit({"area": area}, price)
    assert model.transduction_ == pytest.approx(np.r_[slip, 10 * area[1:]], rel=0.15)


def test_a_code_is_absurd_however_often_it_is_used_and_a_common_price_is_not():
    prices = np.linspace(400, 4_000, 50)
    assert absurd(np.r_[prices, [99_999_999] * 6]).sum() == 6
    assert not absurd(np.r_[prices, [250_000] * 6]).any()


def test_percentages_are_numbers_and_a_request_is_read_with_the_fits_marks(cli):
    size, tags = np.arange(40) / 8, ["red;sale", "red", "blue;sale", "blue"] * 10
    share = [f"{10 * at + 40 * ('sale' in own):.0f}%" for at, own in zip(size, tags, strict=True)]
    rows = pd.DataFrame({"size": size, "tags": tags, "label": share})
    rows.to_csv("rows.csv", index=False, sep="\t", decimal=",")
    cli("label", "rows.csv", "--regression", "--decimal", ",", "--save", "model")
    client = TestClient(make_labelling_app(AutoRegressor.load("model")), "http://localhost")
    answer = client.post("/v1/labels", json={"rows": [{"size": 1.125, "tags": ["sale", "red"]}]})
    assert answer.json()["results"][0]["label"] == pytest.approx(51, abs=4)


def test_a_long_tail_is_not_absurd():
    tails = np.random.default_rng(0).lognormal(0, 2, (200, 40))
    assert sum(absurd(tail).any() for tail in tails) <= 2


@pytest.mark.parametrize("flags", [(), ("--multi-label",), ("--single-label",)])
def test_a_slip_of_the_shift_key_makes_no_class(cli, flags):
    rows = KNOWN[TICKETS["label"].isin(["repair", "billing"])].copy()
    rows.loc[[0, 1], "label"] = "REPAIR", " Billing."
    rows.to_csv("rows.csv", index=False)
    cli("label", "rows.csv", "--out", "out.csv", *flags)
    expected = ["REPAIR", "Billing."] if "--single-label" in flags else ["repair", "billing"]
    assert pd.read_csv("out.csv")["label"].tolist()[:2] == expected


@pytest.mark.parametrize(
    ("name", "flags"),
    [("rows.parquet", []), ("rows.csv", ["--method", "harmonic"]), ("rows.csv", ["--missing=-9"])],
)
def test_a_saved_model_reads_a_file_as_its_fit_did(cli, name, flags):
    """The new file has the fit's last rows, with other columns, in another order."""
    rng, kind = np.random.default_rng(0), np.arange(80) % 2
    rows = pd.DataFrame({"a": 4 * kind + rng.random(80), "b": 4 - 4 * kind + rng.random(80)})
    rows = rows.assign(key=range(100, 180), label=pd.Series(np.take(["x", "y"], kind[:20])))
    rows.loc[[30, 77], "b"] = -9 if "--missing=-9" in flags else np.nan
    new = rows[76:].assign(id=range(4), note="n")[["id", "b", "note", "a", "key"]]
    for table, path in (rows, name), (new, f"new-{name}"):
        table.set_axis(table.index**2).pipe(
            lambda it, path=path: (
                it.to_csv(path, index=False) if "csv" in path else it.to_parquet(path)
            )
        )
    cli("label", name, "--id-column", "key", "--save", "model", "--out", "out.csv", *flags)
    cli("predict", "model", f"new-{name}", "--out", "new.csv")
    found, fitted = pd.read_csv("new.csv"), pd.read_csv("out.csv")[76:]
    assert found[["key", "label"]].values.tolist() == fitted[["key", "label"]].values.tolist()
    assert found["score"].tolist() == pytest.approx(fitted["score"].tolist(), abs=0.03)


def test_repeated_columns_may_be_fewer_in_the_next_export_and_in_a_file_of_labels(cli):
    rows = TICKETS[["text", "text"]].reset_index()
    rows.to_csv("rows.csv", index=False, header=["id", "Comment", "Comment"])
    labels = KNOWN["label"][:24].str.split("|", expand=True).reset_index()
    labels.to_csv("labels.csv", index=False, header=["id", "Labels", "Labels.1"])
    cli("label", "rows.csv", "--labels", "labels.csv", "--multi-label", "--save", "model")
    rows.iloc[:, :2].to_csv("new.csv", index=False, header=["id", "Comment"])
    cli("predict", "model", "new.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv")["label"][2] == "billing|repair"


def test_lookalikes_of_repeated_columns_and_of_an_index_are_not_taken_for_them(cli):
    rows = pd.DataFrame({"Q3.1": np.arange(1_200) % 5, "Q3.1 (2023)": np.arange(1_200) % 7})
    rows["Q3"] = pd.Series(["a", "b"] * 10)
    pd.concat([rows, rows]).to_parquet("rows.parquet")
    cli("label", "rows.parquet", "--label-column", "Q3", "--out", "out.csv", "--save", "model")
    assert pd.read_csv("out.csv")["row"].tolist() == [*range(2_400)]
    rows[["Q3.1"]].to_parquet("new.pq")
    assert "'Q3.1 (2023)'" in cli("predict", "model", "new.pq", "--out", "out.csv", fails=True)
