"""A shop on the web page. The tests share one service, each with people and pages of its own."""

import re
from contextlib import closing

import numpy as np
import pytest
from browsing import MARKUP, assert_fits_and_stays_text, name_on, press, search, serve, visiting
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from nearwise import Catalog
from nearwise.service import state
from nearwise.service.app import make_app
from nearwise.service.database.connection import Database
from nearwise.service.database.engines import parse_address
from nearwise.service.refit import ledger

IDS = [f"P{number:03}" for number in range(30)]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Every order holds an even item and the one after it."""
    folder, rng = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    order = np.arange(1_200) // 2
    items = np.take(IDS, 2 * rng.integers(15, size=600)[order] + np.arange(1_200) % 2)
    log = {"user": order // 3, "item": items, "time": 1_700_000_000 + 86_400 * (order % 3)}
    log |= {"event": ["purchase", "purchase", "view"] * 400}
    features = {"item": IDS, "brand": ["Acme", "Zed", MARKUP] * 10, "price": [*range(29), 99]}
    titles = {item: f"Thing {number}" for number, item in enumerate(IDS)}
    options = {"features": features, "titles": titles, "rank": 8, "calibrate": False}
    Catalog.from_events(log, **options).save(folder / "catalog")
    with closing(Database(parse_address(f"{folder}/db"))) as database:
        service = state.Service(state.ServiceSettings(folder / "catalog"), database)
        with TestClient(make_app(service), "http://localhost") as client:
            client.service, client.upkeep = service, lambda: client.portal.call(service.upkeep)
            yield client


@pytest.fixture
def visit(browser, shop):
    with visiting(browser) as opener:
        yield lambda screen="picks", **options: opener(shop, screen, **options)


def events_of(shop, name):
    return [one["item"] for one in shop.get(f"/v1/people/{name}/events").json()["events"]]


def define(shop, name, **fields):
    shop.put(f"/v1/pages/{name}", json=fields | {"wait": 0.001}).raise_for_status()


def test_a_basket_changes_the_picks_and_stores_nothing(shop, visit):
    page = visit()
    expect(search(page, "p010")).to_have_text(["Thing 10"])
    press(page, "Basket: Thing 10")
    expect(page.locator("#picks-list")).to_contain_text("Because you are about to buy Thing 10")
    picks = shop.get("/v1/picks?count=6&basket=P010").json()["picks"]
    expect(page.locator("#picks-list .title")).to_have_text([pick["title"] for pick in picks])
    assert events_of(shop, name_on(page)) == []
    press(page, "Take out: Thing 10")
    expect(page.locator("#basket")).to_be_hidden()
    page.goto("http://localhost/#items/P010")
    expect(page.locator("#together a").first).to_have_text("Thing 11")


def test_quick_taps_all_count_and_a_reload_loses_none_of_the_slow_saves(shop, visit):
    page = visit(has_touch=True)
    name, held = name_on(page), []
    page.set_viewport_size({"width": 360, "height": 1_200})
    page.route("**/events", lambda route: held.append(route))
    buttons = page.locator("#picks-list .choices button:first-child").all()[:4]
    for box in [button.bounding_box() for button in buttons]:
        page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
    expect(page.locator("#picks-list [aria-pressed=true]")).to_have_count(4)
    expect(page.locator("#saved")).to_have_text("Saving 4 changes…")
    page.reload()
    expect(page.locator("#saved")).to_have_text("Saving 4 changes…")
    page.unroute_all(behavior="ignoreErrors")
    page.reload()
    expect(page.locator("#history li")).to_have_count(4)
    assert len(events_of(shop, name)) == 4


@pytest.mark.parametrize("width", [360, 1_200])
def test_buttons_stay_put_in_search_results(visit, width):
    page = visit()
    page.set_viewport_size({"width": width, "height": 900})
    name_on(page)
    search(page, "thing")
    buttons = page.locator("#rate-found .choices button")
    before = [one.bounding_box() for one in buttons.all()]
    buttons.first.click()
    expect(page.locator("#history li")).to_have_count(1)
    assert [one.bounding_box() for one in buttons.all()] == before


def test_each_tab_keeps_its_person_and_has_a_way_back(shop, visit):
    shop.post("/v1/people/C002/events", json={"item": "P000", "event": "view"})
    page = visit()
    page.get_by_label("Person").fill("C002")
    expect(page.locator("#history li")).to_have_count(1)
    (tab := page.context.new_page()).goto(page.url)
    press(tab, "New person")
    guest = name_on(tab)
    for own, name in (page, "C002"), (tab, guest):
        own.reload()
        assert name_on(own) == name
    expect(tab.locator("#no-person")).to_be_hidden()
    press(tab, "Back to C002")
    expect(tab.locator("#history li")).to_have_count(1)

    page.route("**/c002/picks", lambda route: route.abort(), times=1)
    page.get_by_label("Person").fill("c002")
    assert page.locator("#trying li button").count() == 0  # none is left to act for C002
    press(page, "Try again", "#problems")
    expect(page.locator("#no-person")).to_contain_text("There is no person called “c002”")
    press(page, "Erase this person")
    expect(page.locator("#erased")).to_contain_text("none is stored under “c002”")
    assert events_of(shop, "C002") == ["P000"]


def test_a_page_that_does_not_exist_says_so(shop, visit):
    define(shop, "real", slots=1)
    page = visit("pages/real")
    expect(page.locator("#watched")).to_be_visible()
    page.goto("http://localhost/#pages/Real")
    expect(page.locator("#no-such-page")).to_contain_text("There is no page called “Real”")
    expect(page.locator("#watched")).to_be_hidden()


def test_pins_a_thinned_control_and_visitors_are_shown_as_they_are_served(shop, visit):
    define(shop, "pins", slots=2, items=IDS[26:], in_catalog=True, control={"items": IDS[28:]})
    for device in ["phone", MARKUP] * 15:
        sent = {"pinned": {"0": "P026"}, "context": {"device": device}}
        shop.post("/v1/pages/pins/served", json=sent)
    shop.upkeep()
    shop.delete("/v1/items/P028")
    page = visit("pages/pins")
    expect(page.locator("#best-page li")).to_have_text(
        [re.compile("Thing 26Pinned"), re.compile("Thing 2[79]Control: Thing 29")]
    )
    expect(page.locator("#page-warnings")).to_contain_text("control is served without Thing 28")
    expect(page.locator(".segments strong")).to_have_count(2)
    assert_fits_and_stays_text(page)
    shop.post("/v1/items/bulk", json={"retire": ["P027", "P029"]})
    page.reload()
    expect(page.locator("#page-warnings")).to_contain_text("slot 1 cannot be filled")
    expect(page.locator("#page-warnings")).not_to_contain_text("changed slot")


def test_rules_are_read_added_and_removed(shop, visit):
    define(shop, "ruled", slots=2, rules={"where": {"brand": {"not": MARKUP}}})
    page = visit("pages/ruled")
    page.get_by_text("Add a rule").click()
    rules = page.locator("#rule-list p")
    added = [("only", "price", "3..9"), ("prefer", "brand", "Acme|Zed"), ("most", "brand", "1")]
    for number, (kind, column, value) in enumerate([*added, ("never", "bland", "x")]):
        expect(rules).to_have_count(1 + number)
        page.locator("#rule-kind").select_option(kind)
        page.locator("#rule-column").fill(column)
        page.locator("#rule-value").fill(value)
        page.keyboard.press("Enter")
    expect(page.locator("#problems")).to_contain_text(re.compile("rule was not saved.*bland"))
    expect(rules).to_have_text(
        [
            f"Show only items whose brand is not {MARKUP}.",
            "Show only items whose price is from 3 to 9.",
            "Rank items whose brand is Acme or Zed as if they did 2 times as well.",
            "Show at most 1 item of each brand.",
        ]
    )
    assert_fits_and_stays_text(page)
    assert set(shop.post("/v1/pages/ruled/served").json()["items"]) <= set(IDS[3:10])
    for left in 3, 2, 1:
        page.locator("#rule-list button").first.press("Enter")
        expect(rules).to_have_count(left)
    assert shop.get("/v1/pages/ruled").json()["rules"] == {"at_most": {"brand": 1}}


def test_a_test_names_its_winner_its_earnings_and_its_lift_in_money(shop, visit):
    control, sales = {"variant": {"headline": "dull"}, "share": 0.4}, []
    define(shop, "hero", parts={"headline": ["dull", MARKUP]}, goal="value", control=control)

    def buy(served):
        if served["variant"]["headline"] == MARKUP or not sales:
            sales.append(served["id"])
            shop.post(f"/v1/pages/hero/served/{served['id']}/conversions", json={"value": 2})

    for _ in range(2):
        serve(shop, "hero", 80, buy)
        shop.upkeep()
    page = visit("pages/hero")
    expect(page.locator("#best-page h2")).to_have_text("This variant wins")
    expect(page.locator("#best-page .title")).to_have_text(MARKUP)
    expect(page.locator("#page-earnings dd").first).to_have_text(f"{2 * len(sales)}.00")
    expect(page.locator("#lift h2").first).to_have_text(re.compile("variant earns .*more than"))
    expect(page.locator("#page-choices li")).to_have_count(2)
    assert_fits_and_stays_text(page)


def test_a_killed_refit_is_one_trouble(shop, visit):
    with ledger.locked(shop.service.database.engine) as connection:
        ledger.add(connection, outcome="running", until=0, report={})
    page = visit("site")
    expect(page.locator("#troubles li")).to_have_text([re.compile("stopped before it finished")])
    shop.service.health.troubles["refitting"] = "Run `this`."
    page.reload()
    expect(page.locator("#troubles li")).to_have_text(["Refitting is failing. Run `this`."])
    shop.service.health.recover("refitting")
