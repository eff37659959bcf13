"""Roles, ids and cells in what spreadsheets and data frames export."""

import warnings

import numpy as np
import pandas as pd
import pytest
from exports import PAIRS, pairs_of

from nearwise import Catalog, InputError, Source
from nearwise.cli import main
from nearwise.data.graphs import read_graph
from nearwise.data.interaction_tables import read_interactions
from nearwise.data.io.parquet import ParquetFile
from nearwise.data.io.reader import read_table
from nearwise.pages.click_log import read_clicks

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*is left out")


@pytest.mark.parametrize(
    ("lines", "feedback", "message"),
    [
        (["user,contact,note", "1,a,b"], "likes", "no item column; its columns"),
        (["user,contact", "1,a@b.org"], "likes", "no item column.*e-mail addresses"),
        (["1,2024-01-03 18:10", "2,2024-01-04 09:00"], "likes", "no item column.*holds times"),
        (["1,1704305400", "2,1704382560"], "likes", "no item column.*holds times"),
        (["1,9.99", "2,4.50"], "likes", "no item column.*fractions"),
        (["1,7,1704305400", "2,7,1704382560"], "ratings", "no rating column.*holds times"),
        (["user,item,add_to_cart_order", "1,7,1", "1,8,2"], "events", "no time.*small numbers"),
        (["utc_time,artist,album,track", "2024-01-03,a,b,c"], "events", "no user column"),
    ],
)
def test_position_decides_only_where_nothing_speaks_against_it(file, lines, feedback, message):
    with pytest.raises(InputError, match=message):
        read_interactions(file(*lines), feedback)


def test_columns_with_other_roles_leave_no_choice(file):
    assert pairs_of(file("wer,was,timestamp", "1,7,1704305400")) == [(1, 7)]
    assert read_graph(file("u,v,weight", "1,2,3")).weights.sum() == 3


def test_a_long_list_of_columns_starts_with_the_likely_ones(file):
    path = file(",".join([*(f"Field {at}" for at in range(25)), "Lineitem sku"]), "1," * 25 + "1")
    with pytest.raises(InputError, match=r"are 'Lineitem sku', .* and 6 more"):
        read_table(path).find("item", "SKU")


@pytest.mark.parametrize(
    ("cell", "message"),
    [("4.00638E+12", "lost digits"), ('"{""id"": 3}"', "is an object")],
)
def test_what_is_no_id_is_refused(file, cell, message):
    with pytest.raises(InputError, match=f"row 2.*{message}"):
        pairs_of(file("user,item", "1,4006381333931", f"2,{cell}"))


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["TP53", "2-Sep", "BRCA1"], "'2-Sep' is a date"),
        (["0104257", "104257"], "'0104257' and '104257'"),
        ([f"{at}23456789012345000" for at in range(1, 6)], "all end in 0"),
    ],
)
def test_ids_that_a_spreadsheet_may_have_changed_get_a_warning(file, items, message):
    with pytest.warns(UserWarning, match=message):
        pairs_of(file("user,item", *(f"1,{item}" for item in items)))


def test_long_ids_in_floats_are_refused(tmp_path):
    frame = pd.DataFrame({"user": [1], "item": [1.23456789012345e17]})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for source in frame, tmp_path / "a.xlsx":
        with pytest.raises(InputError, match="lost digits"):
            pairs_of(source)


def test_partitions_are_columns_and_scratch_folders_are_skipped(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "event": ["a/b", "view", "view"], "year": [7, 7, 8]})
    frame.to_parquet(folder := tmp_path / "log", partition_cols=["event", "year"])
    (folder / "_temporary").mkdir()
    frame.to_parquet(folder / "_temporary/part.parquet")
    table = read_table(folder)
    assert (table.columns, table.texts(1)) == (["x", "event", "year"], frame.event.tolist())
    streamed = ParquetFile(folder).chunks([0, 2]).take(np.arange(3))
    assert streamed.tolist() == [[1, 7], [2, 7], [3, 8]]


def test_a_workbook_keeps_its_rows_and_hides_its_hidden_sheets(tmp_path):
    texts = pd.DataFrame({"title": ["# 1 mug", "% off", "jug"], "item": [1, 2, 3]})
    for name, state in ("a.xlsx", "hidden"), ("b.xlsx", "visible"):
        with pd.ExcelWriter(tmp_path / name) as book:
            texts.to_excel(book, sheet_name="Items", index=False)
            texts[:1].to_excel(book, sheet_name="Lists", index=False)
            book.sheets["Lists"].sheet_state = state
    assert read_table(tmp_path / "a.xlsx").texts(0) == texts.title.tolist()
    assert len(read_table(Source(tmp_path / "b.xlsx", sheet="lists"))) == 1
    for sheet, message in (None, "--sheet"), ("Other", "no sheet 'Other'"):
        with pytest.raises(InputError, match=message):
            read_table(Source(tmp_path / "b.xlsx", sheet=sheet))


def test_pandas_columns_are_typed_by_all_their_cells():
    frame = pd.DataFrame({"rating": [4] * 5_000, "item": range(5_000)}, dtype=object)
    frame.loc[4_321] = [4.5, "A17"]
    frame["month"] = pd.Period("2024-03")
    frame["band"] = pd.cut(np.arange(5_000), [-1, 10, 4_000])
    frame["sparse"] = pd.arrays.SparseArray(np.arange(5_000) // 4_999)
    table = read_table(frame)
    assert (table.numbers(0)[4_321], table.texts(1)[4_320:4_322]) == (4.5, ["4320", "A17"])
    assert table.times(2)[0] == pd.Timestamp("2024-03-01").timestamp()
    assert (table.texts(3)[::4_999], table.numbers(4).sum()) == (["(-1, 10]", None], 1)


@pytest.mark.parametrize("missing", [(), ""])
def test_totals_with_a_table_below_are_not_missing_values(file, missing):
    counts = ["item,slot,clicks,impressions", "a,1,4,20", "b,1,2,10", "b,2,3,30", ",,9,60"]
    path = file(*counts, "", "Day Index,Sessions", "1/1/24,5", ",5")
    roles = dict.fromkeys(["item", "slot", "click", "impressions"])
    with pytest.raises(InputError, match=r"row 5.*second table.*totals"):
        read_clicks(read_table(Source(path, missing=missing)), roles, cap_clicks=False)


def test_totals_may_have_their_label_in_an_unused_column(file):
    rows = ["Name,user,item,Total", "#1,ann,tea,3", "#2,bo,mug,4", "Total,,,7"]
    with pytest.raises(InputError, match=r"row 3.*totals"):
        pairs_of(file(*rows))


def test_zoned_times_as_text_are_in_utc():
    table = read_table(pd.DataFrame({"at": [pd.Timestamp("2024-01-03 09:00", tz="Asia/Tokyo")]}))
    assert table.texts(0) == ["2024-01-03 00:00:00+00"]
    assert table.query("SELECT current_setting('TimeZone')") == [("UTC",)]


def test_columns_may_share_a_name(file):
    rows = ["item,Tag,Tag", "1,a,x", "2,a,y", "3,b,y", "4,b,x"]
    assert read_table(file(*rows)).columns == ["item", "Tag", "Tag (2)"]
    assert len(Catalog.from_features(file(*rows))) == 4
    with pytest.raises(InputError, match=r"several columns.*item, item \(2\)"):
        pairs_of(file("user,item,item", "1,2,3"))


def test_a_text_on_each_line_keeps_its_commas(file):
    lines = ["Hello, my parcel is late", '"Late", you say', "# 1 problem, as ever", "Thanks, bye"]
    assert read_table(file(*lines, name="texts.txt")).texts(0) == lines
    assert len(read_table(file("1, Toy Story, fun", "2, Heat, crime", name="a.txt")).columns) == 3


def test_xml_is_named_and_a_code_fence_is_no_row(file):
    with pytest.raises(InputError, match=r"XML.*CSV"):
        read_table(file('<?xml version="1.0"?>', "<rss>", "</rss>"))
    assert pairs_of(file("```csv", "user,item", "1,2", "```")) == [(1, 2)]


def test_running_out_of_memory_is_a_memory_error(file):
    table = read_table(file("user,item", "1,2"))
    table.query("SET memory_limit = '4MB'")
    with pytest.raises(MemoryError, match="does not fit in memory"):
        table.query("CREATE TABLE large AS FROM range(10000000)")


@pytest.mark.parametrize("flag", ["--list-separator", "--sheet", "--rating-column"])
def test_a_flag_without_effect_says_so(file, tmp_path, capsys, flag):
    likes = file("user,item", *(f"{user},{item}" for user, item in PAIRS))
    warnings.simplefilter("default")
    assert main(["build", "--likes", str(likes), "--out", str(tmp_path / "c"), flag, "+"]) == 0
    assert f"{flag} has no effect" in capsys.readouterr().err


def test_amounts_that_cannot_be_read_are_not_dropped_silently():
    log = {"user": [1, 2], "item": [3, 4], "time": ["2020-01-01"] * 2, "revenue": ["9.5", "free"]}
    with pytest.warns(UserWarning, match="no amounts are kept.*free"):
        assert np.isnan(read_interactions(log, "events").values).all()


def test_stars_beyond_a_catalogues_scale_name_the_scale_to_build_with(file):
    stars = file("item,rating", "tea,1", "mug,5")
    with pytest.raises(InputError, match=r"run from 0 to 1\..*--reward-range 1 5; .*--missing"):
        read_interactions(stars, "ratings", with_users=False, reward_range=(0, 1))
