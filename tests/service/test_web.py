import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import Server

from nearwise import Catalog

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_works_by_keyboard_at_phone_width(likes, tmp_path):
    titles = {item: f"{MARKUP} {item}" for item in likes["item"]}
    Catalog.from_likes(likes, titles=titles, rank=8).save(tmp_path / "catalog")
    expect.set_options(timeout=30_000)
    with (
        Server(tmp_path / "catalog", tmp_path / "db", "--token", "t") as server,
        sync_playwright() as play,
    ):
        with httpx.Client(
            base_url=server.address, headers={"Authorization": "Bearer t"}, timeout=60
        ) as http:
            http.put(
                "/v1/pages/<b>home",
                json={"slots": [MARKUP, 2], "items": [100, 101, "x"], "wait": 0.01},
            )
            for _ in range(40):
                http.post("/v1/pages/<b>home/served")
        page = play.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 360, "height": 700}
        )
        errors, addresses = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(server.address)
        page.get_by_label("Token").fill("t")
        page.keyboard.press("Enter")

        first = page.locator("#picks strong").first
        expect(first).to_contain_text(MARKUP)
        liked = first.inner_text()
        page.get_by_role("button", name="Search").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#reacted")).to_have_text(f"After 1 reaction, the last to {liked}.")
        expect(first).not_to_have_text(liked)
        expect(page.locator("#picks li").first).to_contain_text(f"for {liked}")
        page.keyboard.press("Tab")
        expect(page.locator("#picks button").first).to_be_focused()

        page.get_by_role("searchbox").fill("alert 123")
        page.keyboard.press("Enter")
        expect(page.locator("#found strong")).to_have_text([f"{MARKUP} 123"])

        expect(page.locator("#totals")).to_contain_text("0 clicks in 80 impressions")
        expect(page.locator("#slots th")).to_have_text([MARKUP, "2"])
        expect(page.locator("#items tr")).to_have_count(3)
        expect(page.locator("#rate svg")).to_be_visible()
        assert page.locator("img, b").count() == 0
        assert page.locator("html").bounding_box()["width"] == 360
        assert page.locator("html").evaluate("root => root.scrollWidth") == 360
        assert not errors
        assert all(address.startswith(server.address) for address in addresses)
