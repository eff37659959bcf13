"""Using the service's web page in a browser, at a phone's width."""

from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 360, "height": 700}


@contextmanager
def visiting(browser):
    """Opens a screen of a client's service. No script may fail, and nothing else may be loaded."""
    faults = []
    with ExitStack() as stack:

        def visit(client, screen="picks", answer=lambda dialog: dialog.accept(), **device):
            def forward(route, request):
                if not request.url.startswith("http://localhost/"):
                    faults.append(request.url)
                    return route.abort()
                sent = {"content": request.post_data_buffer, "headers": request.headers}
                got = client.request(request.method, request.url, **sent)
                return route.fulfill(
                    status=got.status_code, headers={**got.headers}, body=got.read()
                )

            context = stack.enter_context(
                browser.new_context(viewport=PHONE, color_scheme="dark", **device)
            )
            context.route("**", forward)
            context.on("weberror", lambda fault: faults.append(fault.error))
            stack.callback(context.unroute_all, behavior="ignoreErrors")
            page = context.new_page()
            page.on("dialog", answer)
            page.goto(f"http://localhost/#{screen}")
            return page

        yield visit
    assert not faults


def press(page, name, within="main"):
    page.locator(within).get_by_role("button", name=name, exact=True).first.click()


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    expect(page.locator("#rate-total")).to_contain_text(f"“{text}”")
    return page.locator("#rate-found .title")


def ratings_of(client, person):
    found = client.get(f"/v1/people/{person}/reactions").json()["reactions"]
    return [(one["item"], one["reward"]) for one in found]


def name_on(page):
    expect(page.locator("#picks-heading")).to_contain_text("Picks for")
    return page.get_by_label("Person").input_value()


def serve(client, name, times, clicked=lambda _: ()):
    for _ in range(times):
        served = client.post(f"/v1/pages/{name}/served").raise_for_status().json()
        if slots := clicked(served):
            client.post(f"/v1/pages/{name}/served/{served['id']}/clicks", json={"slots": slots})


def assert_fits_and_stays_text(page):
    assert page.locator("img, b").count() == 0
    assert page.locator("html").evaluate("root => root.scrollWidth") <= PHONE["width"]
