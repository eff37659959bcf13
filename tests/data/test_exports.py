"""What shops, trackers, spreadsheets and data frames export."""

import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearwise import Catalog, InputError, Source
from nearwise.cli import main
from nearwise.data.graphs import read_graph
from nearwise.data.interaction_tables import read_interactions
from nearwise.data.io.parquet import ParquetFile
from nearwise.data.io.reader import read_table
from nearwise.pages.click_log import read_clicks

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*is left out")
BASKETS = [["tea", "mug", "jug"], ["jug", "tea"], ["mug", "pot", "tea"], ["pot"], ["mug", "jug"]]
PAIRS = [(user, item) for user, items in enumerate(BASKETS, 1) for item in items]
PRODUCTS = """Handle,Title,Type,Variant SKU,Variant Price
mug,Mug,cup,M1,5
mug,,,M2,8
mug,,,,
jug,Jug,cup,J1,6
pot,Pot,pan,P1,9
"""


@pytest.fixture
def file(tmp_path):
    def write(*lines, name="table.csv"):
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / name).write_text("\n".join(texts) + "\n")
        return tmp_path / name

    return write


def pairs_of(source, feedback="likes", **columns):
    log = read_interactions(source, feedback, **columns)
    return [*zip(log.user_ids[log.users].tolist(), log.item_ids[log.items].tolist(), strict=True)]


def titles_of(catalog):
    return {item: catalog.title(item) for item in catalog.ids}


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


def test_a_shopify_order_export_needs_no_flags(file):
    header = "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem sku"
    rows = (f"#{u},c{u}@x.org,2024-03-0{u} 10:00:00 -0400,1,{i.title()},S-{i}" for u, i in PAIRS)
    catalog = Catalog.from_events(file(header, *rows), calibrate=False)
    assert titles_of(catalog) == {f"S-{item}": item.title() for _, item in PAIRS}
    assert (catalog.info()["users"], catalog.info()["weights"]) == (5, {"purchase": 1})


def test_a_long_list_of_columns_starts_with_the_likely_ones(file):
    path = file(",".join([*(f"Field {at}" for at in range(25)), "Lineitem sku"]), "1," * 25 + "1")
    with pytest.raises(InputError, match=r"are 'Lineitem sku', .* and 6 more"):
        read_table(path).find("item", "SKU")


@pytest.mark.parametrize("form", ["file", "pandas"])
def test_segment_events_have_items_in_an_object_and_in_its_list(file, form):
    def track(event, **properties):
        return {"userId": "u", "event": event, "timestamp": "2024-01-03", "properties": properties}

    records = [
        track("Product Viewed", product_id="007", url="/a"),
        track("Signed Up", plan="free"),
        track("Order Completed", products=[{"product_id": "a", "sku": 1}, {"product_id": "b"}]),
    ]
    source = file(*records, name="a.jsonl") if form == "file" else pd.DataFrame(records)
    with pytest.warns(UserWarning, match="1 row left out"):
        log = read_interactions(source, "events")
    assert log.item_ids[log.items].tolist() == ["007", "a", "b"]
    assert (log.kinds.tolist(), log.row_numbers.tolist()) == ([1, 0, 0], [1, 3, 3])


@pytest.mark.parametrize("form", ["json", "parquet"])
def test_analytics_events_have_a_list_of_objects(file, tmp_path, form):
    items = [{"item_id": "a", "item_name": "A", "quantity": None}]
    items += [{"item_id": "b", "item_name": "B", "quantity": -1}]
    record = {"event_date": "20240103", "event_timestamp": 1704305400 * 10**6, "items": items}
    record |= {"event_name": "view_item", "user_id": None, "user_pseudo_id": "1.2e"}
    pl.DataFrame([record]).write_parquet(tmp_path / "a.parquet")
    path = file(record, name="a.jsonl") if form == "json" else tmp_path / "a.parquet"
    catalog = Catalog.from_events(path, calibrate=False)
    assert titles_of(catalog) == {"a": "A", "b": "B"}
    assert catalog.info()["weights"] == {"return": -1, "view_item": 1}
    with pytest.raises(InputError, match=r"holds objects.*'items.item_id'"):
        read_interactions(path, "events", item="items")


@pytest.mark.parametrize("mark", ["|", ";", " "])
def test_each_item_in_a_cell_gets_a_row(file, mark):
    path = file("user,item", *(f"{u},{mark.join(items)}" for u, items in enumerate(BASKETS, 1)))
    assert pairs_of(Source(path, list_separator=mark)) == PAIRS
    if mark != " ":
        with pytest.raises(InputError, match=r"holds lists of items.*--list-separator"):
            pairs_of(path)


def test_real_and_written_lists_need_no_flag(tmp_path):
    columns = {"user": [1, 2, 3, 4, 5], "item": BASKETS}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    for source in columns, pd.DataFrame(columns), pl.DataFrame(columns), tmp_path / "a.csv":
        assert pairs_of(source) == PAIRS


def test_a_woocommerce_line_number_is_not_the_item(file):
    assert pairs_of(file("Email (Billing),Item #,SKU", "a@b.org,1,mug")) == [("a@b.org", "mug")]


def test_an_id_may_have_parts(file):
    films = [*enumerate(["Matrix, The", "Good, the Bad and the Ugly, The", "Fly, The", "Heat"])]
    assert pairs_of(file("user,item", *(f'{user},"{film}"' for user, film in films))) == films
    pairs = [(user, f"v1|{user % 4 + 10}|0") for user in range(9)]
    assert pairs_of(file("user,item", *(f"{user},{item}" for user, item in pairs))) == pairs


@pytest.mark.parametrize("width", [0, 3])
def test_a_basket_on_each_line_is_read_when_asked(file, width):
    path = file(*(",".join(items + [""] * (width - len(items))) for items in BASKETS))
    assert pairs_of(Source(path, baskets=True)) == PAIRS
    with pytest.raises(InputError, match="--baskets"):
        pairs_of(path)
    titled = file("```csv", "Baskets of May,,", ",,", path.read_text(), "```", name="titled.csv")
    assert pairs_of(Source(titled, baskets=True)) == PAIRS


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


def test_a_product_has_its_first_row_and_a_variant_its_products_features(file):
    products = file(PRODUCTS, name="products.csv")
    with pytest.warns(UserWarning, match="2 rows left out where 'Handle' repeats"):
        catalog = Catalog.from_features(products)
    assert titles_of(catalog) == {"mug": "Mug", "jug": "Jug", "pot": "Pot"}
    orders = file("user,sku", "1,M2", "1,J1", "2,M1", "2,J1")
    with pytest.warns(UserWarning, match="1 row left out where column 'Variant SKU' is blank"):
        catalog = Catalog.from_likes(orders, features=products)
    assert titles_of(catalog) == {"M1": "Mug", "M2": "Mug", "J1": "Jug", "P1": "Pot"}


def test_a_first_column_that_repeats_is_not_taken_for_ids(file):
    with pytest.raises(InputError, match=r"row 2.*--item-column"):
        Catalog.from_features(file("colour,price", "red,1", "red,2", "blue,3"))


@pytest.mark.parametrize(
    ("column", "ids", "named"),
    [("product_id", [40, 41], None), ("product_id", [40, 41], "ID"), ("code", "ab", "code")],
)
def test_two_files_may_name_the_item_differently(file, column, ids, named):
    products = file("ID,SKU,Name,Price", "40,a,Mug,3", "41,b,Jug,4", name="products.csv")
    orders = file(f"user,{column},note", *(f"1,{item},x" for item in ids))
    catalog = Catalog.from_likes(orders, features=products, item=named)
    assert titles_of(catalog) == dict(zip(ids, ["Mug", "Jug"], strict=True))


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


def test_a_description_is_the_title_if_nothing_else_is(file):
    items = file("StockCode,Description,Price", "1,red mug,3", "2,blue mug,4", name="items.csv")
    orders = file("user,StockCode,Description", "1,1,red mug", "1,2,blue mug", "2,2,blue mug")
    for catalog in (
        Catalog.from_features(items),
        Catalog.from_likes({"user": [1, 1], "item": [1, 2]}, titles=items),
        Catalog.from_likes(orders),
    ):
        assert titles_of(catalog) == {1: "red mug", 2: "blue mug"}
    reviews = file("user,item,title", "1,1,good", "1,2,bad", "2,2,fine", "2,1,meh")
    assert not any(titles_of(Catalog.from_likes(reviews)).values())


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


def test_visitors_who_are_not_signed_in_are_kept(file):
    header = "user_id,anonymous_id,product_id,date_created,product_qty"
    path = file(header, "7,a,tea,2024-01-03,1", ",b,mug,2024-01-04,-1")
    for source in path, pd.read_csv(path):
        assert pairs_of(source, "events") == [("7", "tea"), ("b", "mug")]
    assert read_interactions(path, "events").kind_names == ["purchase", "return"]


def test_segments_names_mean_the_same_in_a_warehouse():
    log = {"user": [1, 1, 2, 2], "item": [1, 2, 1, 3], "time": [1.7e9] * 4}
    log["event"] = ["product_viewed", "order_completed"] * 2
    weights = Catalog.from_events(log).info()["weights"]
    assert weights == {"product_viewed": 0.2, "order_completed": 1}


def test_amounts_that_cannot_be_read_are_not_dropped_silently():
    log = {"user": [1, 2], "item": [3, 4], "time": ["2020-01-01"] * 2, "revenue": ["9.5", "free"]}
    with pytest.warns(UserWarning, match="no amounts are kept.*free"):
        assert np.isnan(read_interactions(log, "events").values).all()


@pytest.mark.parametrize("cell", ["['a' 'b c']", "{'a', 'b c'}", '{a,"b c"}', '["a", "b c"]'])
def test_lists_are_read_as_programs_print_them(cell):
    likes = read_interactions({"user": [1, 2], "item": [cell, "{a}"]}, "likes")
    assert (likes.item_ids.tolist(), likes.items.tolist()) == (["a", "b c"], [0, 1, 0])


@pytest.mark.parametrize("write", [str, json.dumps])
def test_a_flattened_trackers_export_keeps_its_orders(tmp_path, write):
    order = write([{"sku": "café's", "price": {"net": 1}}, {"name": "Jug {big}", "sku": 7}])
    rows = {
        "userId": "u",
        "timestamp": "2020-01-01",
        "event": ["Product Viewed", "Order Completed"],
    }
    rows |= {"properties.sku": ["pot", None], "properties.products": [None, order]}
    pd.DataFrame(rows).to_csv(tmp_path / "events.csv", index=False)
    events = read_interactions(tmp_path / "events.csv", "events")
    assert events.item_ids[events.items].tolist() == ["pot", "café's", "7"]


def test_revise_finds_the_ids_that_a_history_chose(file):
    products = file(PRODUCTS, name="products.csv")
    likes = {"user": [1, 1, 2, 2], "item": ["M1", "J1", "M2", "P1"]}
    with pytest.warns(UserWarning, match="left out"):
        catalog = Catalog.from_likes(likes, features=products)
    with pytest.warns(UserWarning, match="left out"):
        revised = catalog.revise(features=file(PRODUCTS + "urn,Urn,pan,U1,7"))
    assert sorted(revised.ids) == ["J1", "M1", "M2", "P1", "U1"]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Name,Email,Financial Status", ["#1,a@x.org,paid", "#2,b@x.org,voided", "#2,b@x.org,"]),
        ("order_id,email,Order Status", ["1,a@x.org,Completed", *["2,b@x.org,wc-cancelled"] * 2]),
        ("order_id,email,quantity", ["1,a@x.org,1", "2,b@x.org,0", "2,b@x.org,0"]),
    ],
)
def test_orders_that_never_happened_are_left_out(file, header, rows):
    path = file(f"{header},sku,date", *(f"{row},tea,2024-01-03" for row in rows))
    with pytest.warns(UserWarning, match="2 rows left out"):
        assert pairs_of(path, "events") == [("a@x.org", "tea")]


@pytest.mark.parametrize(
    ("header", "rows", "users"),
    [
        (
            "Customer ID,Email (Billing)",
            ["7,a@x.org", "0,b@x.org", "0,c@x.org"],
            "7 b@x.org c@x.org",
        ),
        ("user,email", ["7.0,a@x.org", "0.0,b@x.org", "0.0,c@x.org"], "7 b@x.org c@x.org"),
        ("userId,anonymousId", [",a", "7,a", ",b"], "7 7 b"),
        ("email,town", ["A@x.org,Ely", "a@X.org,Ely", "B@x.org,Ely"], "a@x.org a@x.org B@x.org"),
    ],
)
def test_each_person_is_one_user(file, header, rows, users):
    path = file(f"{header},sku,date", *(f"{row},tea,2024-01-03" for row in rows))
    events = read_interactions(path, "events")
    assert events.user_ids[events.users].tolist() == users.split()


def test_stars_beyond_a_catalogues_scale_name_the_scale_to_build_with(file):
    stars = file("item,rating", "tea,1", "mug,5")
    with pytest.raises(InputError, match=r"run from 0 to 1\..*--reward-range 1 5; .*--missing"):
        read_interactions(stars, "ratings", with_users=False, reward_range=(0, 1))
