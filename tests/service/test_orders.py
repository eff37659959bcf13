"""Untidy orders: sent twice, refunded in parts, or reported around a login."""

import pytest
from outcomes import buy, convert, define, read, serve

from nearwise.service.people.earnings import sign_of

pytestmark = pytest.mark.usefixtures("no_rest")
CONTROL = {"control": {"items": [100], "share": 0.1}}


@pytest.mark.parametrize(
    ("item", "amounts"), [(101, [5_000, 5_000]), (100, [5_000, *[-250] * 20]), (100, [50, -9_000])]
)
def test_one_buyers_amounts_do_not_reverse_a_page(start, address, item, amounts):
    client = start(address)
    define(client, slots=1, items=[100, 101], goal="value")
    for visit in range(60):
        served = serve(client, among=[100 + visit % 2])
        if visit % 2 == 0 or visit % 10 == 1:
            convert(client, served, value=50)
    serve(client, among=[item], person="ann")
    for amount in amounts:
        buy(client, "ann", item, amount)
        client.upkeep()
    found = read(client)
    assert (found["best_page"], found["value"]) == ([100], 36 * 50 + sum(amounts))


@pytest.mark.parametrize("control", [{}, CONTROL], ids=["alone", "with a control"])
@pytest.mark.parametrize(
    "steps", ["id merge event", "event merge id", "merge visit id event", "merge visit event id"]
)
def test_an_order_counts_once_around_a_login_and_can_be_refunded(start, address, control, steps):
    client, name = start(address), "cookie"
    define(client, slots=1, items=[100], goal="value", **control)
    served = serve(client, person=name)
    for step in steps.split():
        if step == "merge":
            client.post("/v1/people/ann/merge", json={"visitor": name}).raise_for_status()
            name = "ann"
        elif step == "visit":
            serve(client, person=name)
        elif step == "id":
            assert convert(client, served, value=100, key="order") == 204
        else:
            buy(client, name, 100, 100, key="order")
    assert read(client)["value"] == 100
    buy(client, "ann", 100, 100, event="refunded")
    assert read(client)["value"] == 0


def test_a_regular_visitor_keeps_their_variant_and_an_id_that_can_take_a_sale(start, skip_ahead):
    client, variants = start(), []
    define(client, parts={"image": [*range(30)]})
    for _ in range(8):
        variants.append((served := serve(client, person="ann"))["variant"])
        skip_ahead(8 * 86_400)
        client.upkeep()
        assert convert(client, served) == 204
    assert variants == variants[:1] * 8


def test_a_kinds_name_says_what_its_value_means():
    kinds = {
        1: ["purchase", "like", "click", "checkout_completed", "returning_customer_purchase"],
        0: ["page_view", "add-to-cart", "checkout step completed", "product added", "unpaid_order"],
        -1: ["refunded", "order_cancelled", "return"],
    }
    for sign, names in kinds.items():
        assert [*map(sign_of, names)] == [sign] * len(names)
