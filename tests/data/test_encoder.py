import json

import numpy as np
import pandas as pd
import pytest

from nearwise import Catalog, InputError, Recommender
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.io.reader import read_table
from nearwise.data.io.source import Source
from nearwise.data.labelled import LabelColumns, read_rows


def test_catalogues_and_labelling_get_the_same_features(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("id,tags,size,label\n1,a|b,10,x\n2,b,12,y\n3,a | once,15,\n4,,10,\n")
    expected = np.array([[1, 1, 10], [0, 1, 12], [1, 0, 15], [0, 0, 10]])
    labelled = read_rows(Source(str(path)), None, LabelColumns())[0].features
    np.testing.assert_array_equal(labelled.matrix(), expected)
    table = read_table(path)
    compact = TableEncoder.fit(table, [1, 2]).compact(table)[0]
    np.testing.assert_array_equal(compact.toarray(), expected - [0, 0, 10])


def table_of(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
    return read_table(Source(tmp_path / "table.csv", header=True, separator=","))


def fitted(table):
    """After a trip through its saved form."""
    encoder = TableEncoder.fit(table, range(1, len(table.columns)))
    return TableEncoder.read(json.loads(json.dumps(encoder.saved())))


@pytest.mark.parametrize("blank", ["", "?", "NA", "NaN", "n/a"])
def test_blanks_get_the_mean_and_a_flag(tmp_path, blank):
    table = table_of(tmp_path, id=range(4), age=["1.125", blank, "3.125", blank])
    expected = [[1.125, 0], [2.125, 1], [3.125, 0], [2.125, 1]]
    np.testing.assert_array_equal(fitted(table).dense(table), expected)
    assert "2 blanks filled" in table.summary()


def test_later_rows_may_have_new_blanks_and_dates_that_are_ambiguous_alone(tmp_path):
    encoder = fitted(table_of(tmp_path, id=[1, 2], size=[2, 4], day=["25/01/1970", "01/01/1970"]))
    later = table_of(tmp_path, id=[3, 4], size=["?", ""], day=["02/01/1970", ""])
    np.testing.assert_array_equal(encoder.dense(later), [[3, 86_400], [3, 12 * 86_400]])


def test_a_frames_dates_are_seconds():
    table = read_table(pd.DataFrame({"id": [1, 2], "day": pd.to_datetime(["1970-01-02", None])}))
    np.testing.assert_array_equal(fitted(table).dense(table), [[86_400, 0], [86_400, 1]])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("isbn13", [9780000000000 + 37 * row for row in range(30)]),
        ("ref", [f"{1000 + row}{'X' * (row == 6)}" for row in range(30)]),
        ("guestid", range(500, 530)),
        ("author", [f"Ann Lee{row}" for row in range(30)]),
        ("day", ["01/02/2020", "03/04/2020"] * 15),
        ("empty", [None] * 30),
    ],
)
def test_unusable_columns_are_left_out_with_a_warning(tmp_path, name, values):
    table = table_of(tmp_path, id=range(30), size=[1, 5] * 15, **{name: values})
    with pytest.warns(UserWarning, match=f"'{name}' is left out"):
        assert fitted(table).dense(table).shape == (30, 1)


def test_ids_that_repeat_are_categories(tmp_path):
    with pytest.warns(UserWarning, match="read as categories"):
        encoder = fitted(table_of(tmp_path, id=range(4), brand_id=[7, 9, 7, 9]))
    later = table_of(tmp_path, id=[5, 6], brand_id=[9.0, None])
    np.testing.assert_array_equal(encoder.dense(later), [[0, 1], [0, 0]])


@pytest.mark.parametrize(("name", "mark"), [("tag", ", "), ("tag", ";"), ("tag:token_seq", " ")])
def test_lists_are_noticed(tmp_path, name, mark):
    table = table_of(tmp_path, id=range(4), **{name: ["a", f"a{mark}c", "b", f"b{mark}c"]})
    expected = [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1]]
    np.testing.assert_array_equal(fitted(table).dense(table), expected)


def test_names_are_not_cut(tmp_path):
    places, colours = ["Lyon, France", "Nice, France"] * 3, ["red", "dark red", "pale red"] * 2
    with pytest.warns(UserWarning, match="'colour' may hold lists.*--list-separator"):
        encoder = fitted(table_of(tmp_path, id=range(6), place=places, colour=colours))
    assert [column.categories for column in encoder.columns] == [places[:2], sorted(colours[:3])]


def test_a_catalogue_filters_on_other_columns_and_is_revised_without_them(tmp_path):
    rows = {
        "item": range(30),
        "size": [-1, *range(3, 61, 2)],
        "isbn": [f"{row}X" for row in range(30)],
        "stock": [0, 4] * 15,
    }
    with pytest.warns(UserWarning, match="'isbn' is left out"):
        built = Catalog.from_features(Source(pd.DataFrame(rows), ignore="stock", missing=-1))
    built.save(tmp_path / "catalog")
    catalog = Catalog.load(tmp_path / "catalog").revise(features={"item": [30], "size": [np.nan]})
    for where, expected in [
        ({"isbn": "7X"}, {7}),
        ({"stock": (1, None), "size": (None, 8)}, {1, 3}),
        ({"size": (None, 3)}, {1}),
    ]:
        assert set(Recommender(catalog).recommend(5, where=where)) == expected
    assert len(catalog) == 31
    with pytest.raises(InputError, match="only a rebuild"):
        catalog.revise(features=Source({"item": [31], "size": [1], "x": [1]}, ignore="size"))


def test_numbers_with_a_unit_get_a_warning(tmp_path):
    (path := tmp_path / "items.csv").write_text("item,price\n1,$5\n2,$5\n3,€7.50\n4,€7.50\n")
    with pytest.warns(UserWarning, match="'price' holds numbers with a unit"):
        Catalog.from_features(path)


def test_new_rows_may_be_in_another_letter_case(tmp_path):
    rows = "".join(f"{at},{at * at % 7},{'true' if at % 2 else 'false'}\n" for at in range(12))
    (path := tmp_path / "items.csv").write_text("item,size,sold\n" + rows)
    catalog, alike = Catalog.from_features(path), []
    for text in "item,size,sold\n12,4,true\n", "ITEM,SIZE,SOLD\n12,4,TRUE\n":
        path.write_text(text)
        alike.append(catalog.revise(features=path).similar(12, 12))
    assert alike[0] == alike[1]


def test_a_frames_saved_row_names_are_ids(tmp_path):
    (path := tmp_path / "rows.csv").write_text("rownames,size,label\n1,5,a\n2,9,b\n3,4,\n")
    rows, _ = read_rows(Source(path), None, LabelColumns())
    assert (rows.ids.tolist(), rows.features.shape[1]) == ([1, 2, 3], 1)


def test_a_column_with_none_of_the_fitted_categories_gets_a_warning():
    encoder = TableEncoder.fit(read_table({"colour": ["red", "blue"] * 5}), [0])
    with pytest.warns(UserWarning, match="'colour' has none of the fit's values .*blue"):
        encoder.encode(read_table({"colour": ["rot", "blau"] * 5}))
