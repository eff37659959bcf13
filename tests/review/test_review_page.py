import threading
from contextlib import ExitStack

import pytest
import uvicorn
from playwright.sync_api import expect
from reviews import SIZE, reviewing, truth, write_table

from nearwise.review.app import make_app
from nearwise.semi_supervised import AutoMultiLabelClassifier
from nearwise.service.listening import address_of, listen

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(browser, tmp_path):
    """Serves a review on a thread, and returns it with a phone-sized page that shows it."""
    errors = []
    with ExitStack() as stack:

        def visit(labels=None, token=None, **changed):
            table = write_table(tmp_path / "rows.csv", labels)
            review = stack.enter_context(reviewing(table, **changed))
            listener = stack.enter_context(listen("127.0.0.1", 0, token))
            server = uvicorn.Server(uvicorn.Config(make_app(review, token), log_config=None))
            (thread := threading.Thread(target=server.run, args=[[listener]])).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            page = stack.enter_context(browser.new_page(viewport={"width": 360, "height": 700}))
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(address_of("127.0.0.1", listener))
            return review, page

        yield visit
    assert not errors


def press(page, *keys):
    page.wait_for_selector("#work[aria-busy=false]")
    for key in keys:
        page.keyboard.press(key)


def test_a_person_starts_from_nothing_with_the_keyboard(visit):
    review, page = visit()
    saved, first = page.locator("#saved"), review.state()["card"]["id"]
    press(page, *MARKUP, "Enter")
    expect(saved).to_have_text(f"Saved: {MARKUP} for row {first}")
    press(page, *"other", "Enter")
    expect(page.locator("#choices .name")).to_have_count(2)
    press(page, "2")
    expect(page.locator("#progress")).to_have_text("3 of 60 rows labelled")
    press(page, *"OTH", "ArrowDown", "Enter")
    expect(page.locator("#progress")).to_have_text("4 of 60 rows labelled")
    press(page, "ArrowRight")
    expect(saved).to_contain_text("Saved: skipping")
    press(page, "ArrowLeft")
    expect(saved).to_contain_text("Saved: undoing skipping")
    assert review.state()["classes"] == [(MARKUP, 1), ("other", 3)]
    assert page.locator("img").count() == 0
    assert page.locator("html").evaluate("root => root.scrollWidth") == 360
    page.get_by_role("button", name="export").press("Enter")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download every row").press("Enter")
    assert download.value.path().read_bytes() == review.files.out.read_bytes()


def test_enter_saves_the_class_that_was_typed(visit):
    review, page = visit({0: "not urgent", 1: "urgently"})
    for count, typed in enumerate(["urgent", "urgent", "Not_Urgent"], 3):
        press(page, *typed, "Enter")
        expect(page.locator("#progress")).to_have_text(f"{count} of 60 rows labelled")
    assert review.state()["classes"] == [("not urgent", 2), ("urgently", 1), ("urgent", 2)]


def test_a_held_key_and_a_lost_connection_label_nothing_unseen(visit):
    review, page = visit({row: truth(row) for row in range(30)} | {4: "high"})
    card, problem = review.state()["card"], page.locator("#problem")
    press(page)
    page.keyboard.down("Enter")
    expect(page.locator("#saved")).to_have_text(f"Saved: {truth(card['row'])} for row {card['id']}")
    press(page)
    page.keyboard.down("Enter")  # a repeat
    page.keyboard.up("Enter")
    page.evaluate("for (const _ of [1, 2]) document.querySelector('#choices button').click()")
    expect(page.locator("#progress")).to_have_text("32 of 60 rows labelled")

    page.route("**/api/*", lambda route: route.abort())
    press(page, "Enter")
    expect(problem).to_contain_text("Saved so far: 2 answers, in out.answers.jsonl. Perhaps not")
    page.unroute("**/api/*")
    expect(problem).to_contain_text("nearwise is back. Not saved")
    page.route("**/api/answer", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Enter")
    expect(page.locator("#progress")).to_have_text("33 of 60 rows labelled")
    expect(page.locator("#saved")).to_contain_text("Saved")
    expect(problem).to_be_hidden()

    # An answer that outran the model may have accepted a wrong guess, which is doubted second.
    press(page)
    page.get_by_role("button", name="Change to low").first.click()
    expect(page.locator("#saved")).to_have_text("Saved: low for row r4")
    assert review.state()["answers"] == 4


def test_images_are_shown_behind_a_token(visit, tmp_path):
    pytest.importorskip("PIL.Image").new("RGB", (30, 20)).save(tmp_path / "one.png")
    _, page = visit(token="secret", images=[tmp_path / "one.png"] * SIZE)
    page.get_by_label("Token").fill("“secret”")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_have_text("Wrong token.")
    page.get_by_label("Token").fill("secret")
    page.keyboard.press("Enter")
    expect(page.locator("#card img")).to_have_js_property("naturalWidth", 30)


def test_several_labels_are_ticked_and_saved_together(visit):
    labels = {row: ("low|small", "high")[row % 2] for row in range(12)}
    review, page = visit(labels, estimator=AutoMultiLabelClassifier)
    card = review.state()["card"]
    guessed = labels[card["row"] % 2].split("|")
    expect(page.locator("#choices [aria-pressed=true] .name")).to_have_count(len(guessed))
    press(page, *"odd", "Enter", "Enter")
    expect(page.locator("#progress")).to_have_text("13 of 60 rows labelled")
    assert review.card(card["row"])["label"] == "|".join(sorted([*guessed, "odd"]))
    review.export()
    assert review.files.out.read_text().startswith("id,label,score,score_high,score_low,score_odd")


def test_a_search_shows_its_class_first_and_how_many_are_left(visit):
    review, page = visit({row: truth(row) for row in range(8)}, find="high")
    assert truth(review.state()["card"]["row"]) == "high"
    expect(page.locator("#finding")).to_contain_text("Found 4 rows of “high”. About")


def test_keys_and_letters_keep_their_meaning_and_old_work_can_be_mended(visit):
    review, page = visit({row: f"class {row}" for row in range(9)})
    first, held = review.state()["card"], []
    page.route("**/api/answer", lambda route: held.append(route), times=1)
    press(page, *"tpyo", "Enter", *"exc")
    expect(page.locator("#search")).to_have_value("exc")
    held[0].continue_()
    expect(page.locator("#progress")).to_have_text("10 of 60 rows labelled")
    press(page, *"hange", "Enter")
    expect(page.locator("#saved")).to_contain_text("Saved: exchange for")
    press(page, "3")
    expect(page.locator("#saved")).to_contain_text("Saved: class 2 for")

    page.locator("#class-count").click()
    page.get_by_label("Class to rename").select_option("tpyo")
    page.get_by_label("New name").fill("typo")
    press(page, "Enter")
    expect(page.locator("#saved")).to_have_text("Saved: renaming tpyo to typo")
    assert "tpyo" not in dict(review.state()["classes"])
    page.get_by_text("Your answers", exact=True).click()
    page.get_by_label("Search your answers").fill("typo")
    expect(page.locator("#answers li")).to_have_count(1)
    page.get_by_role("button", name="Change", exact=True).click()
    press(page, "1")
    expect(page.locator("#saved")).to_have_text(f"Saved: class 0 for row {first['id']}")


def test_a_lost_answer_brings_its_row_back_and_doubts_hold_still(visit):
    review, page = visit({row: truth(row) for row in range(30)} | {4: "high", 7: "low"})
    state = review.state()
    other = review.card(59 if state["card"]["row"] != 59 else 58)
    order = page.locator("#doubts .doubt > p:first-child")
    expect(order).to_have_count(2)
    before = order.all_text_contents()
    page.route("**/api/answer", lambda route: route.abort())
    restarted = state | {"version": "anew", "card": other, "doubts": state["doubts"][::-1]}
    press(page, "Enter")
    page.route("**/api/state", lambda route: route.fulfill(json=restarted))
    expect(page.locator("#problem")).to_contain_text("Please answer again")
    press(page)
    page.wait_for_timeout(1_200)  # a poll
    expect(page.locator("#card .note").first).to_contain_text(f"Row {state['card']['id']}")
    assert order.all_text_contents() == before
    page.get_by_role("button", name="Open").first.click()
    expect(page.locator("#choices .chosen .name")).to_have_text(state["doubts"][0]["likelier"])
