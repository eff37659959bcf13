"""Orders, users and products as shops and trackers export them."""

import pandas as pd
import pytest
from exports import PAIRS, pairs_of, titles_of

from nearwise import Catalog, InputError
from nearwise.data.interaction_tables import read_interactions

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*is left out")
PRODUCTS = """Handle,Title,Type,Variant SKU,Variant Price
mug,Mug,cup,M1,5
mug,,,M2,8
mug,,,,
jug,Jug,cup,J1,6
pot,Pot,pan,P1,9
"""


def test_a_shopify_order_export_needs_no_flags(file):
    header = "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem sku"
    rows = (f"#{u},c{u}@x.org,2024-03-0{u} 10:00:00 -0400,1,{i.title()},S-{i}" for u, i in PAIRS)
    catalog = Catalog.from_events(file(header, *rows), calibrate=False)
    assert titles_of(catalog) == {f"S-{item}": item.title() for _, item in PAIRS}
    assert (catalog.info()["users"], catalog.info()["weights"]) == (5, {"purchase": 1})


def test_a_woocommerce_line_number_is_not_the_item(file):
    assert pairs_of(file("Email (Billing),Item #,SKU", "a@b.org,1,mug")) == [("a@b.org", "mug")]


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
