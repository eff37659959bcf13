"""Histories whose cells hold lists and objects."""

import json

import pandas as pd
import polars as pl
import pytest
from exports import BASKETS, PAIRS, pairs_of, titles_of

from nearwise import Catalog, InputError, Source
from nearwise.data.interaction_tables import read_interactions

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*is left out")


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
