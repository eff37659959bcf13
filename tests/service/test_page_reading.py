"""A page's estimates describe pages that can be served, and what its visitors were shown."""

import pytest

HOME = "/v1/pages/home"


@pytest.fixture
def shop(start, skip_ahead):
    client = start(catalog=None)
    brands = dict(zip("abcde", "xxyyz", strict=True))
    items = [{"item": item, "title": item.upper(), "brand": own} for item, own in brands.items()]
    client.post("/v1/items/bulk", json={"items": items}).raise_for_status()

    def serve(times, visit=None, liked="ab"):
        for _ in range(times):
            served = client.post(f"{HOME}/served", json=visit or {}).raise_for_status().json()
            shown = zip(served["slots"], served["items"], strict=True)
            clicked = [slot for slot, item in shown if item in liked]
            client.post(f"{HOME}/served/{served['id']}/clicks", json={"slots": clicked})

    def estimates():
        skip_ahead(3_600)
        client.upkeep()
        return client.get(f"{HOME}/estimates").raise_for_status().json()

    client.serve, client.estimates = serve, estimates
    client.define = lambda **fields: client.put(HOME, json=fields).raise_for_status()
    return client


@pytest.mark.parametrize(("pin", "rest"), [("e", {"a"}), ("e", {"a", "b"}), ("a", {"b"})])
def test_the_best_page_is_chosen_around_a_pinned_slot(shop, pin, rest):
    shop.define(slots=1 + len(rest), items=[*"abcde"])
    shop.serve(60, {"pinned": {"0": pin}}, liked={*rest, "a"})
    found = shop.estimates()
    assert (found["best_page"][0], set(found["best_page"][1:])) == (pin, rest)
    assert [one["pinned"] for one in found["best_slots"]] == [True] + [False] * len(rest)
    assert found["unlinked_slots"] == []
    assert shop.get(f"{HOME}/log").text.count("\n") == 1 + 60 * (1 + len(rest))


def test_the_best_page_keeps_to_the_rules(shop):
    shop.define(slots=2, items=[*"abcde"])
    shop.serve(60)
    assert set(shop.estimates()["best_page"]) == {"a", "b"}
    shop.define(rules={"at_most": {"brand": 1}})
    assert len({"a", "b"} & set(shop.estimates()["best_page"])) == 1
    shop.define(rules={"where": {"brand": "z"}})
    found = shop.estimates()
    assert (found["best_page"], len(found["empty_slots"])) == (["e"], 1)


def test_the_control_is_described_as_it_is_served(shop):
    shop.define(slots=2, items=[*"abc"], control={"items": [*"abc"], "share": 0.999999})
    for retired, left in ("a", ["b", "c"]), ("b", ["c"]):
        shop.delete(f"/v1/items/{retired}")
        found = shop.estimates()
        assert [one["item"] for one in found["control_slots"]] == left
        assert shop.post(f"{HOME}/served").json()["items"] == left
    assert [one["title"] for one in found["control_left_out"]] == ["A", "B"]
    assert found["empty_slots"] == [1]


def test_visitors_are_grouped_by_word_by_range_and_by_person(shop):
    shop.define(slots=2, items=[*"abcde"])
    for age in range(30):
        device, item = ("phone", "a") if age < 20 else ("desk", "c")
        context = {"device": device, "age": age}
        shop.serve(1, {"context": context, "pinned": {"0": item}, "person": min(age, 25)}, liked="")
    shop.estimates()
    found = shop.get(f"{HOME}/visitors").json()["segments"]
    assert [(one["value"], one["low"], one["high"], one["pages"]) for one in found] == [
        ("phone", None, None, 20),
        ("desk", None, None, 10),
        *((None, low, low + 9, 10) for low in (0, 10, 20)),
        ("25", None, None, 5),
    ]
    assert found[1]["usual"][0] == {"slot": 0, "item": "c", "title": "C", "share": 1}


def test_a_lift_without_ends_is_said_in_plain_words(shop):
    shop.define(slots=1, items=[*"abc"], control={"items": ["a"], "share": 0.5})
    shop.serve(120, liked="")
    shop.estimates()
    assert shop.get(f"{HOME}/lift").json()["summary"].endswith("too few clicks to compare.")
