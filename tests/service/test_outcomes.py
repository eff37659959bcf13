"""Late outcomes, money, tests of variants and the control group for picks."""

import csv
import io
import json
import random

import pytest
from outcomes import buy, convert, define, read, serve

pytestmark = pytest.mark.usefixtures("no_rest")
HOME = "/v1/pages/home"
PARTS = {"headline": ["a", "b"], "image": [1, 2]}


def test_a_long_wait_does_not_hold_up_learning(start, skip_ahead):
    client, rng, shown = start(), random.Random(0), []
    define(client, slots=1, items=["good", "bad"], wait=6 * 3_600)
    for _ in range(10):
        for served in [serve(client) for _ in range(20)]:
            shown += served["items"]
            if rng.random() < {"good": 0.5, "bad": 0.02}[shown[-1]]:
                convert(client, served)
        skip_ahead(30)
        client.upkeep()
    assert shown[100:].count("good") > 90


def test_a_young_impression_counts_for_little(start, skip_ahead):
    client = start()
    define(client, slots=1, items=["old", "young"])
    early = [serve(client, among=["old"]) for _ in range(60)]
    skip_ahead(3_600)
    for served in early[:30]:
        convert(client, served)
    skip_ahead(86_400)
    for _ in range(60):
        serve(client, among=["young"])
    found = read(client)
    highs = {one["item"]: one["high"] for one in found["items"]}
    assert highs["young"] > highs["old"] > 0.5
    assert 3_600 < found["delay"] < 6 * 3_600


def test_a_late_click_fades_with_its_page_and_teaches_its_context(start, address, skip_ahead):
    client = start(address)
    define(client, slots=1, items=["a", "b"], half_life=10)
    first = serve(client, context={"device": "phone"})
    for _ in range(10):
        serve(client)
    skip_ahead(86_400)
    before = read(client)["items"]
    convert(client, first)
    skip_ahead(86_400)
    client.upkeep()
    found = read(client)
    assert (found["clicks"], found["lifetime"]["clicks"]) == (pytest.approx(0.5), 1)
    assert found["items"] != before
    assert client.service.health.troubles == {}


def test_amounts_count_once_and_refunds_subtract(start, address):
    client = start(address)
    define(client, slots=["top", "side"], items=["a", "b"], goal="value")
    served = serve(client)
    for _ in range(2):
        clicks = {"slots": ["top"], "values": [0.5]}
        assert client.post(f"{HOME}/served/{served['id']}/clicks", json=clicks).status_code == 204
        assert convert(client, served, slot="side", value=30, key="o1") == 204
        assert convert(client, served, slot="side", value=30, key="o2") == 204
        client.upkeep()
        assert convert(client, served, slot="side", value=-10, key="o1") == 204
    assert convert(client, served, slot="side", value=31, key="o1") == 409
    assert (
        convert(client, served, value=5)
        == convert(client, served, slot="top", value=5012345678900)
        == 422
    )
    found = read(client)
    assert (found["value"], found["clicks"]) == (50.5, 2)
    log = csv.DictReader(io.StringIO(client.get(f"{HOME}/log").text))
    assert [float(row["value"]) for row in log] == [0.5, 50]


def test_a_purchase_goes_to_one_page_within_its_window(start, address, skip_ahead):
    client = start(address)
    for page in "home", "other":
        define(client, page, slots=1, items=[100, 101], window=3_600)
    clicked = serve(client, person="ann", among=[100])
    convert(client, clicked)
    serve(client, "other", person="ann", among=[100])
    serve(client, "other", person="ann", among=[101])
    for _ in range(2):
        buy(client, "ann", 100, 20, key="o1")
    assert convert(client, clicked, value=20, key="o1") == 204
    buy(client, "ann", "101", 7)
    buy(client, "bob", 100, 1_000)
    skip_ahead(3_601)
    buy(client, "ann", 101, 500, key="o3")
    buy(client, "ann", 100, -5)
    assert [read(client, page=page)["value"] for page in ("home", "other")] == [15, 7]


def test_a_page_aims_for_value(start, skip_ahead):
    client = start()
    define(client, slots=1, items=[100, 101], goal="value")
    for at in range(40):
        convert(client, serve(client, among=[100]), value=2)
        served = serve(client, among=[101])
        if at % 2:
            convert(client, served, value=50)
    skip_ahead(301)
    found = read(client)
    assert found["best_page"] == [101]
    assert found["items"][0]["value"]["low"] < 25 < found["items"][0]["value"]["high"]
    for people in [None] * 10, range(10):
        assert [serve(client, person=one)["items"] for one in people].count([101]) >= 9


def test_the_lift_counts_all_that_a_person_spends_once(start, address):
    client, spent = start(address), {"learned": [], "control": []}
    define(client, slots=1, items=[100], control={"items": [101], "share": 0.5})
    for at in range(24):
        served = serve(client, **{"person": f"p{at}"} if at % 2 else {})
        convert(client, served, value=at + 1, key="first")
        if at % 3 == 0:
            client.upkeep()
        if at % 2:
            buy(client, f"p{at}", 150, 10, key="second")
        assert convert(client, served, value=10, key="second") == 204
        spent[served["group"]].append(at + 11)
    means = {group: sum(own) / len(own) for group, own in spent.items()}
    found = read(client, "lift")
    assert found["value"]["means"] == pytest.approx(means)
    assert found["means"] == {"learned": 1, "control": 1}


def test_a_person_keeps_their_variant_until_a_choice_of_it_is_retired(start, address):
    client, other = start(address), start(address)
    define(client, parts=PARTS)
    first = serve(client, person="ann")
    assert all(serve(one, person="ann") == first for one in (client, other) * 5)
    assert read(client)["lifetime"]["pages"] == 1
    define(client, parts=PARTS | {"headline": ["c"]})
    assert serve(client, person="ann")["variant"]["headline"] == "c"
    assert convert(client, first, value=3) == 204
    assert read(client)["value"] == 3
    assert client.put(HOME, json={"parts": {"colour": ["red"]}}).status_code == 409


def test_variants_are_learned_logged_and_compared(start, skip_ahead, cli, tmp_path):
    client, rng, control = start(), random.Random(0), {"headline": "a", "image": 1}
    define(client, parts=PARTS, goal="value", control={"variant": control, "share": 0.3})
    for _ in range(6):
        for served in [serve(client) for _ in range(50)]:
            assert served["group"] == "learned" or served["variant"] == control
            if rng.random() < (0.7 if served["variant"]["headline"] == "b" else 0.1):
                convert(client, served, value=20)
        skip_ahead(301)
        client.upkeep()
    found = read(client)
    assert found["best_variant"]["headline"] == "b"
    assert found["choices"][1]["chance_of_best"] > 0.95
    assert read(client, "lift")["value"]["verdict"] == "better"
    assert client.put(HOME, json=client.get(HOME).json()).status_code == 200
    assert client.put(HOME, json={"control": {"items": [1]}}).status_code == 422
    log = client.get(f"{HOME}/log").text
    assert len(log.splitlines()) == 301
    (tmp_path / "log.csv").write_text(log)
    assert '"headline": "b"' in json.loads(cli("pages", "log.csv", "--json"))["best_page"][0]
    assert "better" in cli("evaluate", "--log", "log.csv", "--group-column", "group")


def test_picks_have_a_control_group(start, address):
    client, groups = start(address), {"learned": [], "control": []}
    assert client.get("/v1/picks/lift").status_code == 409
    stranger = client.get("/v1/people/nobody/picks").json()
    client.put("/v1/picks/control", json={"share": 0.5}).raise_for_status()
    for at in range(90):
        buy(client, f"p{at}", 100 + at, 1_000, time="2020-01-01")
        found = client.get(f"/v1/people/p{at}/picks").json()
        assert (found["picks"] == stranger["picks"]) == (found["group"] == "control")
        buy(client, f"p{at}", 100, 10 if found["group"] == "control" else 50)
        buy(client, f"p{at}", 100, 70, event="add_to_cart")
        groups[found["group"]].append(at)
    client.delete(f"/v1/people/p{groups['control'].pop()}")
    views = {"events": [{"item": 101, "event": "view"}] * 1_000}
    client.post(f"/v1/people/p{groups['control'][0]}/events/bulk", json=views).raise_for_status()
    client.delete("/v1/picks/control")
    assert "group" not in client.get("/v1/people/p1/picks").json()
    buy(client, f"p{groups['learned'][0]}", 100, 1_000)
    found = client.get("/v1/picks/lift").json()
    assert [one["people"] for one in found["groups"]] == [*map(len, groups.values())]
    assert found["value"]["means"] == {"learned": 50, "control": 10}
    assert (found["value"]["verdict"], found["events"]["verdict"]) == ("better", "no conclusion")
    assert found["events"]["means"]["control"] < 2.5  # each has 2, but for the one with 1,002


def test_a_key_stands_for_one_amount_of_one_item(start, address):
    client = start(address)
    define(client, slots=2, items=[100, 101])
    served = serve(client, person="ann")
    assert [convert(client, served, slot=at, value=25, key="o1") for at in (0, 1)] == [204, 409]
    buy(client, "ann", 100, 10, key="o2")
    for value in 11, -10:
        event = {"item": 100, "event": "purchase", "value": value, "key": "o2"}
        assert client.post("/v1/people/ann/events", json=event).status_code == 409
    assert read(client)["value"] == 35


def test_a_retry_counts_once_after_a_merge_or_a_later_page(start, address):
    client = start(address)
    define(client, slots=1, items=[100])
    buy(client, "cookie", 100, 500, key="before")
    served = serve(client, person="cookie")
    buy(client, "cookie", 100, 500, key="before")
    assert convert(client, served, value=10, key="o1") == 204
    client.post("/v1/people/ann/merge", json={"visitor": "cookie"}).raise_for_status()
    assert convert(client, served, value=10, key="o1") == 204
    assert read(client)["value"] == 10


def test_a_refund_subtracts_whatever_its_sign_and_a_view_earns_nothing(start):
    client = start()
    define(client, slots=1, items=[100])
    serve(client, person="ann")
    buy(client, "ann", 100, 30)
    for kind, value in ("refund", 7), ("Return", -5), ("Order Refunded", 3), ("Add-to-cart", 30):
        buy(client, "ann", 100, value, event=kind)
    assert read(client)["value"] == 15


def test_naming_new_visitors_keeps_no_listed_item_from_being_tried(start):
    client = start()
    picks = client.get("/v1/picks", params={"count": 100}).json()["picks"]
    items = [picks[at]["item"] for at in (0, 1, 2, -1)]
    define(client, slots=1, items=items, goal="value")
    shown = [serve(client, person=f"cookie-{at}")["items"][0] for at in range(120)]
    assert min(map(shown.count, items)) >= 10
