"""The web page in a real browser, at a phone's width. Its requests go straight to the service."""

import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from browsing import (
    MARKUP,
    PHONE,
    assert_fits_and_stays_text,
    name_on,
    press,
    ratings_of,
    search,
    serve,
    visiting,
)
from playwright.sync_api import expect

from nearwise import Catalog

LIKE = {"reward": 1}
FILMS = {100: "WALL·E", 101: "Ocean's Eleven", 102: "Léon", 103: "Her", 104: "Mother", 105: MARKUP}


@pytest.fixture(scope="module")
def films(likes, tmp_path_factory):
    titles = {item: f"Other film {item}" for item in likes["item"]} | FILMS
    path = tmp_path_factory.mktemp("films") / "catalog"
    Catalog.from_likes(likes, titles=titles, rank=8).save(path)
    return path


@pytest.fixture
def visit(browser):
    with visiting(browser) as opener:
        yield opener


def test_ratings_are_replaced_listed_and_removed(start, films, visit):
    page = visit(client := start(catalog=films))
    search(page, "Her")
    press(page, "Like: Her")
    expect(page.locator("#picks-list")).to_contain_text("Because you liked Her")
    press(page, "Dislike: Her")
    expect(page.locator("#picks-list")).not_to_contain_text("you liked Her")
    assert ratings_of(client, name_on(page)) == [(103, 0)]

    page.reload()
    expect(page.locator("#history .title")).to_have_text(["Her"])
    search(page, "her")
    expect(page.locator("#rate-found [aria-pressed=true]")).to_have_text(["Dislike"])
    press(page, "Remove: Her", "#history")
    expect(page.locator("#history-note")).to_contain_text("Nothing yet")
    assert ratings_of(client, name_on(page)) == []


def test_remove_says_what_would_be_lost_and_takes_no_for_an_answer(start, films, visit):
    client, asked = start(catalog=films), []
    client.post("/v1/people/ann/events/bulk", json={"events": [{"item": 103, "event": "buy"}] * 3})
    page = visit(client, answer=lambda dialog: asked.append(dialog.message) or dialog.dismiss())
    page.get_by_label("Person").fill("ann")
    press(page, "Remove: Her", "#history")
    search(page, "Her")  # a later request, so that a removal would have arrived
    assert asked == ["Remove everything that “ann” did with Her (buy × 3)? This cannot be undone."]
    assert len(client.get("/v1/people/ann/events").json()["events"]) == 3


@pytest.mark.parametrize("slid_under", ["button", "a", ".note"])
def test_a_double_click_rates_once_and_the_keyboard_keeps_its_place(
    start, films, visit, slid_under
):
    page = visit(client := start(catalog=films))
    page.locator("#picks-list button").first.click()
    expect(page.locator("#history li")).to_have_count(1)
    page.locator(f"#picks-list {slid_under}").nth(1).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("#picks-list button").first).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#history [aria-pressed=true]")).to_have_text(["Dislike", "Like"])
    assert len(ratings_of(client, name_on(page))) == 2


def test_actions_apply_to_the_name_on_screen_which_a_new_tab_keeps(start, films, visit):
    page = visit(client := start(catalog=films))
    guest = name_on(page)
    for name in "ann", "bo":
        page.get_by_label("Person").fill(name)
        page.locator("#picks-list button").first.click()
        expect(page.locator("#picks-heading")).to_have_text(f"Picks for {name}")
        expect(page.locator("#history li")).to_have_count(1)
    page.get_by_label("Person").fill("ann")
    press(page, "Erase this person")
    expect(page.locator("#erased")).to_have_text("1 reaction or event of “ann” was erased.")
    assert [len(ratings_of(client, name)) for name in (guest, "ann", "bo")] == [0, 0, 1]

    expect(page.locator("#picks-heading")).to_have_text("Picks for ann")
    skipped = page.locator("#picks-list .title").first.inner_text()
    press(page, f"Skip: {skipped}")
    page.wait_for_function("localStorage['nearwise person'] === '\"ann\"'")
    (tab := page.context.new_page()).goto(page.url)
    assert name_on(tab) == "ann"
    assert skipped not in tab.locator("#picks-list .title").all_inner_texts()
    press(tab, "New person")
    assert name_on(tab) not in (guest, "ann")


def test_stars_follow_the_scale_and_a_low_one_is_a_dislike(start, visit):
    page = visit(start())
    search(page, "Film 100")
    expect(page.locator("#rate-found li").first.locator(".choices button")).to_have_text([*"12345"])
    press(page, "1: Film 100")
    expect(page.locator("#picks-list")).to_contain_text("Because you disliked Film 100")
    expect(page.locator("#picks-list")).to_contain_text("You would probably rate it about")


def test_half_stars_are_offered_where_people_gave_them(start, ratings, tmp_path, visit):
    halves = ratings.assign(rating=ratings["rating"].replace(4, 3.5))
    Catalog.from_ratings(halves, rank=4, calibrate=False).save(tmp_path / "halves")
    page = visit(client := start(catalog=tmp_path / "halves"))
    search(page, "100")
    expect(page.locator("#rate-found .choices button")).to_have_count(9)
    press(page, "4.5: 100")
    expect(page.locator("#history [aria-pressed=true]")).to_have_text("4.5")
    assert ratings_of(client, name_on(page)) == [(100, 4.5)]
    assert_fits_and_stays_text(page)


def test_search_forgives_spelling_and_gives_more_on_request(start, films, visit):
    page = visit(start(catalog=films))
    for text, item in {"wall-e": 100, "oceans eleven": 101, "Leon": 102, "Her": 103}.items():
        expect(search(page, text).first).to_have_text(FILMS[item])
    expect(search(page, "film")).to_have_count(5)
    press(page, "Show more results")
    expect(page.locator("#rate-found li")).to_have_count(15)
    expect(search(page, "onerror")).to_have_text([MARKUP])
    assert_fits_and_stays_text(page)


def test_a_wrong_token_is_called_wrong_and_asked_for_again(start, visit):
    page = visit(start(token="right"))
    expect(page.locator("#sign-in")).to_be_visible()
    expect(page.locator("#wrong-token")).to_be_empty()
    for token, complaint in ("“right”", "curly quotes"), ("wrong", "Check it"):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#wrong-token")).to_have_text(re.compile(f"Wrong token.*{complaint}"))
    page.get_by_label("Token").fill("right")
    page.keyboard.press("Enter")
    expect(page.locator("#picks-list li")).to_have_count(6)


def test_failures_say_what_was_and_was_not_saved(start, films, visit):
    page = visit(start(catalog=films))
    search(page, "Her")
    page.route("**/reactions/*", lambda route: route.abort())
    press(page, "Like: Her")
    said = page.locator("#problems")
    expect(said).to_contain_text("Your rating of Her may not have been saved, because the server")
    page.unroute("**/reactions/*")
    page.route("**/picks", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    press(page, "Like: Her")
    expect(said).to_contain_text("Your rating of Her was saved, but the picks could not be loaded")
    page.unroute("**/picks")
    press(page, "Try again", "#problems")
    expect(said).to_be_empty()


def test_an_item_shows_its_like_and_is_retired_and_brought_back(start, films, visit):
    page = visit(client := start(catalog=films), "items")
    page.get_by_role("searchbox").fill("leon")
    page.get_by_role("link", name="Léon").click()
    expect(page.locator("#similar li")).to_have_count(8)
    for action, next_action in ("Retire", "Bring back"), ("Bring back", "Retire"):
        press(page, action)
        expect(page.locator("#item button")).to_have_text(next_action)
        assert client.get("/v1/items/102").json()["retired"] == (action == "Retire")
    assert_fits_and_stays_text(page)


def test_a_page_shows_its_slots_its_lift_and_its_lifetime_totals(start, films, visit, skip_ahead):
    client, slots = start(catalog=films), ["top", MARKUP]
    control = {"items": [102, 103], "share": 0.4}
    definition = {"slots": slots, "items": [100, 101, 102, 103], "control": control}
    client.put("/v1/pages/home", json=definition | {"half_life": 40, "in_catalog": True})
    clicks = []

    def clicked(served):
        pairs = zip(slots, served["items"], strict=True)
        clicks.extend(now := [slot for slot, item in pairs if item == 100])
        return now

    serve(client, "home", 50, clicked)
    page = visit(client, "pages")
    expect(page.locator("#page-clicks")).to_contain_text("50 pages are about to be counted")
    for more in 250, 0:
        skip_ahead(301)
        client.upkeep()
        serve(client, "home", more, clicked)
    page.reload()
    expect(page.locator("#page-clicks h2")).to_have_text(f"{len(clicks)} clicks in 600 impressions")
    expect(page.locator("#best-page .slot")).to_have_text(slots)
    expect(page.locator("#best-page")).to_contain_text("WALL·E")
    expect(page.locator("#best-page")).to_contain_text("Control: Léon")
    expect(page.locator("#lift h2")).to_contain_text("more clicks than the control")
    assert_fits_and_stays_text(page)


def test_pages_keep_their_own_numbers_ids_and_warnings(start, films, visit, skip_ahead):
    client = start(catalog=films)
    for name in "a", "<b>z":
        client.put(f"/v1/pages/{name}", json={"slots": 1, "items": [100, 101]})
    serve(client, "a", 9)
    skip_ahead(301)
    client.upkeep()
    page = visit(client, "pages/a")
    expect(page.locator("#page-warnings")).to_contain_text("No click has been reported")
    expect(page.locator("#watched")).not_to_contain_text("WALL·E")

    page.route("**/estimates*", lambda route: route.fulfill(status=502))
    page.get_by_role("combobox", name="Page").select_option("<b>z")
    expect(page.locator("#problems")).to_contain_text("could not be loaded")
    expect(page.locator("#watched")).to_be_hidden()
    page.unroute("**/estimates*")
    page.goto("http://localhost/?anew#pages")
    expect(page.locator("#page")).to_have_value("<b>z")
    expect(page.locator("#page-warnings")).to_contain_text("has not been served yet")


def test_an_empty_site_says_why_and_then_shows_its_traffic(start, visit):
    page = visit(client := start(catalog=None))
    expect(page.locator("#nothing-to-pick")).to_contain_text("There are no items yet")
    page.get_by_role("link", name="Pages").click()
    expect(page.locator("#no-pages")).to_be_visible()
    client.post("/v1/people/ann/events", json={"item": "mug", "event": "view"}).raise_for_status()
    page.get_by_role("link", name="Site").click()
    expect(page.locator("#traffic dd")).to_have_text(["1", "1", "0"])
    expect(page.locator("#troubles h2")).to_have_text("Everything is working")
    expect(page.locator("#refits")).to_contain_text("There has been no refit yet")
    assert_fits_and_stays_text(page)


def test_the_demo_serves_films_and_simulated_visitors(browser):
    command = [sys.executable, "-m", "nearwise", "demo", "--serve", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo, ExitStack() as stack:
        stack.callback(demo.terminate)
        page = stack.enter_context(browser.new_page(viewport=PHONE))
        page.goto(next(line for line in demo.stdout if line.startswith("Open")).split()[1])
        expect(search(page, "toy story").first).to_have_text("Toy Story (1995)")
        expect(page.locator("#demo")).to_be_visible()
        press(page, "Like: Toy Story (1995)")
        expect(page.locator("#picks-list")).to_contain_text("Toy Story 2")
        for film in 6377, 4306, 364, 4886, 588:  # the rest of the README's six cartoons
            page.request.put(f"{page.url}v1/people/{name_on(page)}/reactions/{film}", data=LIKE)
        page.reload()
        expected = ["Toy Story 2", "Incredibles", "Beauty and the Beast", "Pirates", "of the Rings"]
        expect(page.locator("#picks-list .title")).to_contain_text(expected)
        page.get_by_role("link", name="Pages").click()
        expect(page.locator("#best-page .title")).to_have_count(4)
