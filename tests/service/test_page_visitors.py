"""Pages for people and contexts, and the control group. Each camp likes a third of the films."""

import csv
import io
import json
import random
from collections import Counter

import pytest

from nearwise import Catalog
from nearwise.experiments import evaluate_log

HOME = "/v1/pages/home"


pytestmark = pytest.mark.usefixtures("no_rest")


def define(client, **definition):
    return client.put(HOME, json=definition).raise_for_status().json()


def serve(client, **visit):
    return client.post(f"{HOME}/served", json=visit).raise_for_status().json()


def click(client, served, is_wanted):
    shown = zip(served["slots"], served["items"], strict=True)
    if slots := [slot for slot, item in shown if is_wanted(item)]:
        client.post(
            f"{HOME}/served/{served['id']}/clicks", json={"slots": slots}
        ).raise_for_status()


def log_of(client):
    return list(csv.DictReader(io.StringIO(client.get(f"{HOME}/log").text)))


def in_camp(camp):
    return lambda item: (item - 100) % 3 == camp


def test_among_exclude_and_pinned(start):
    client = start()
    for items in None, [*range(100, 110)]:
        define(client, slots=["top", "side"], items=items)
        for who in {}, {"person": "ann"}, {"context": {"device": "phone"}}:
            found = serve(client, among=[101, "102", 103, "gone"], exclude=["103"], **who)
            assert sorted(found["items"]) == [101, 102]
            found = serve(client, among=[101, 105], pinned={"side": "105"}, **who)
            assert (found["items"], found["propensities"]) == ([101, 105], [1, 1])
            found = serve(client, among=[101], **who)
            assert (found["slots"], found["items"]) == (["top"], [101])
            assert serve(client, among=[], **who)["items"] == []


def test_a_body_may_be_empty_but_not_unreadable(start):
    client = start()
    define(client, slots=2)
    for body in b"", b"null", b"{}":
        assert len(client.post(f"{HOME}/served", content=body).json()["items"]) == 2
    for body in b'{"exclude": [1,]}', b"\xff\x00", b"[1]", b"exclude=1", b'{"exlude": [1]}':
        assert client.post(f"{HOME}/served", content=body).status_code == 422


def test_a_bad_visit_is_refused_and_not_logged(start):
    client = start()
    define(client, slots=2)
    for visit, message in (
        ({"context": dict.fromkeys(map(str, range(65)), 1)}, "at most 64"),
        ({"context": {"device": "x" * 201}}, "context.device"),
        ({"context": {"x" * 101: 1}}, "at most 100"),
        ({"context": {"age": 1e101}}, "context.age"),
        ({"context": {"tags": ["a"]}}, "context.tags"),
        ({"person": "a\x00"}, "person"),
        ({"pinned": {"9": 100}}, "unknown slot"),
        ({"pinned": {"0": 100, "1": "100"}}, "twice"),
        ({"pinned": {"0": "gone"}}, "cannot pin"),
    ):
        answer = client.post(f"{HOME}/served", json=visit)
        assert (answer.status_code, message in answer.json()["detail"]) == (422, True), answer.text
    assert client.get(f"{HOME}/estimates").json()["waiting"] == 0


def test_a_click_teaches_the_person_in_every_process(start, address):
    client, other = start(address), start(address)
    define(client, slots=3)
    for camp in range(3):
        liked = [*range(100 + camp, 118, 3)]
        for some in liked[:3], liked[3:]:
            served = serve(client, person=camp, among=some)
            for _ in range(2):
                click(client, served, in_camp(camp))
        events = other.get(f"/v1/people/{camp}/events").json()["events"]
        assert sorted(one["item"] for one in events) == liked
        page = serve(other, person=camp)["items"]
        assert all(map(in_camp(camp), page))
        assert set(page).isdisjoint(liked)
    unclicked = {"person": 0, "among": [100, 103, 106, 101, 104, 107]}
    assert sorted(serve(other, **unclicked)["items"]) == [101, 104, 107]
    assert sorted(serve(other, **unclicked, repeat=True)["items"]) == [100, 103, 106]


def test_what_a_person_passes_over_makes_way(start, address, skip_ahead):
    client, other = start(address), start(address)
    define(client, slots=2, wait=60)
    waiting = {item for _ in range(12) for item in serve(client, person="ann")["items"]}
    shown = set()
    for _ in range(12):
        shown.update(serve(other, person="bob")["items"])
        skip_ahead(61)
    assert len(shown) >= 2 * len(waiting)
    assert client.get("/v1/people/bob/events").json()["events"] == []


def teach_devices(client, skip_ahead, rounds, wanted):
    luck = random.Random(0)
    for _ in range(rounds):
        for device in [*wanted] * 20:
            context = {"device": device, "age": luck.randint(18, 80), "note": "\x00", "gap": None}
            click(client, serve(client, context=context), wanted[device])
        skip_ahead(301)
        client.upkeep()


def share_wanted(client, wanted):
    pages = [(one, serve(client, context={"device": one})["items"]) for one in [*wanted] * 10]
    hits = [wanted[device](item) for device, items in pages for item in items]
    return sum(hits) / len(hits)


def test_what_contexts_teach_is_shared_and_outlasts_a_new_list(start, address, skip_ahead):
    client, other = start(address, catalog=None), start(address, catalog=None)
    wanted = {"phone": lambda item: item == "app", "desktop": lambda item: str(item) == "7"}
    define(client, slots=1, items=["app", "socks", 7])
    serve(other)
    teach_devices(client, skip_ahead, 4, wanted)
    other.upkeep()
    assert share_wanted(other, wanted) > 0.8
    define(other, slots=1, items=["7", "app"])
    assert share_wanted(other, wanted) > 0.8
    assert next(iter(other.get(f"{HOME}/estimates").json()["fields"])) == "device"


def test_what_contexts_teach_outlasts_a_new_catalogue_and_a_list(
    start, address, skip_ahead, ratings, catalog_file
):
    client, wanted = start(address), {"phone": in_camp(0), "desktop": in_camp(1)}
    define(client, slots=3)
    teach_devices(client, skip_ahead, 3, wanted)
    Catalog.from_ratings(ratings, rank=5, calibrate=False).save(catalog_file)
    client.upkeep()
    assert client.service.loaded.catalog.rank == 5
    assert share_wanted(client, wanted) > 0.8
    define(client, slots=3, items=[*range(100, 118)])
    teach_devices(client, skip_ahead, 1, wanted)
    define(client, slots=3)
    assert share_wanted(client, wanted) > 0.8


def test_a_news_page_describes_the_average_reader_and_outlasts_new_stories(start, skip_ahead):
    client = start(catalog=None)
    stories = {"cup": "sport", "race": "sport", "rates": "money", "rents": "money", "fog": "city"}
    for story, section in stories.items():
        client.put(f"/v1/items/{story}", json={"title": story, "section": section})
    wanted = {"phone": lambda item: item == "cup", "desktop": lambda item: item == "rates"}
    define(client, slots=1)
    teach_devices(client, skip_ahead, 6, wanted)
    found = {one["item"]: one for one in client.get(f"{HOME}/estimates").json()["items"]}
    for story in "cup", "rates":
        assert found[story]["low"] < 0.5 < found[story]["high"] < 0.7
    client.put("/v1/items/vote", json={"title": "vote", "section": "politics"}).raise_for_status()
    client.delete("/v1/items/race").raise_for_status()
    client.upkeep()
    assert share_wanted(client, wanted) > 0.7


def test_one_visitor_moves_neither_the_lift_nor_the_estimates(start, skip_ahead, tmp_path):
    client = start(catalog=None)
    control = {"items": ["a", "b"], "share": 0.5}
    define(client, slots=2, items=["a", "b"], control=control, half_life=1_000)
    for at in range(120):
        served = serve(client, **({"person": at} if at % 2 else {}))
        click(client, served, lambda _, at=at: at % 3)
    for _ in range(3):
        for _ in range(60):
            serve(client, person="crawler", context={"device": "robot"})
        skip_ahead(301)
        client.upkeep()
    estimates, found = (client.get(f"{HOME}/{part}").json() for part in ("estimates", "lift"))
    assert estimates["lifetime"]["pages"] == 300
    assert estimates["impressions"] == pytest.approx(2 * (120 + 12), rel=0.06)
    assert [one["rate"] for one in found["groups"]] == pytest.approx([4 / 3] * 2, abs=0.4)

    (log := tmp_path / "log.csv").write_text(client.get(f"{HOME}/log").text)
    offline = evaluate_log(log, group="group")
    assert sum(one["people"] for one in offline["groups"]) == 121
    assert offline["lift"] == pytest.approx(found["lift"])


def test_a_control_group_and_its_lift(start, address, skip_ahead, tmp_path):
    clients = start(address), start(address)
    before = define(clients[0], slots=1, items=["good", "poor"], wait=60, half_life=500)
    assert clients[0].get(f"{HOME}/lift").status_code == 409
    serve(clients[0])
    control = {"items": ["poor"], "share": 0.4}
    assert define(clients[0], control=control) == before | {"control": control}
    assert "too early" in clients[0].get(f"{HOME}/lift").json()["summary"]

    groups, pages, clicks, luck = {}, Counter(), Counter(), random.Random(0)
    for client in clients:
        for person in range(120):
            served = serve(client, person=f"={person}")
            assert groups.setdefault(person, served["group"]) == served["group"]
            assert served["group"] == "learned" or served["items"] == ["poor"]
            is_clicked = luck.random() < {"good": 0.9, "poor": 0.1}[served["items"][0]]
            click(client, served, lambda _, is_clicked=is_clicked: is_clicked)
            pages[served["group"]] += 1
            clicks[served["group"]] += is_clicked
        skip_ahead(61)
        client.upkeep()
    found = clients[0].get(f"{HOME}/lift").json()
    assert [[one[name] for name in ("people", "pages", "clicks")] for one in found["groups"]] == [
        [pages[group] / 2, pages[group], clicks[group]] for group in ("learned", "control")
    ]
    assert 0.3 < pages["control"] / 240 < 0.5
    assert found["verdict"] == "better"

    (log := tmp_path / "log.csv").write_text(clients[1].get(f"{HOME}/log?compared=true").text)
    offline = evaluate_log(log, group="group", control="control", user="person")["lift"]
    assert {name: offline[name] for name in found["lift"]} == pytest.approx(found["lift"])
    log.write_text(clients[1].get(f"{HOME}/log").text)
    assert evaluate_log(log, ["good"])["impressions"] == 241

    assert define(clients[0], slots=1, items=["good", "new"])["control"] == control
    assert clients[0].get(f"{HOME}/lift").json() == found
    define(clients[0], control={"items": ["good"]})
    assert [one["pages"] for one in clients[1].get(f"{HOME}/lift").json()["groups"]] == [0, 0]
    assert "control" not in define(clients[0], control=None)
    assert "group" not in serve(clients[0], person="ann")


def test_propensities_cover_both_groups(start):
    client = start()
    define(client, slots=1, items=["a", "b"], control={"items": ["a"], "share": 0.5})
    seen = Counter((one["items"][0], one["propensities"][0]) for one in map(serve, [client] * 200))
    assert sum(chance for _, chance in seen) == pytest.approx(1)
    for (_, chance), count in seen.items():
        assert abs(count - 200 * chance) < 5 * (200 * chance * (1 - chance)) ** 0.5


def test_erasing_takes_the_name_from_the_log(start, address, skip_ahead):
    client = start(address)
    define(client, slots=1, control={"items": [100]})
    for person in "ann", "bob":
        click(client, serve(client, person=person, context={"town": f"{person}'s"}), bool)
    skip_ahead(301)
    client.upkeep()
    waiting = serve(client, person="ann", context={"town": "ann's"})
    client.delete("/v1/people/ann").raise_for_status()
    click(client, waiting, bool)
    skip_ahead(301)
    client.upkeep()
    assert [(row["person"], row["context"], row["click"]) for row in log_of(client)] == [
        ("", "", "1"),
        ("bob", json.dumps({"town": "bob's"}), "1"),
        ("", "", "1"),
    ]
    assert client.get("/v1/people/ann/events").json()["events"] == []


def test_day_one(start, address, skip_ahead):
    client, visit = start(address, catalog=None), {"person": "ann", "context": {"hour": 9}}
    define(client, slots=2)
    for count, title in enumerate(["green tea", "black tea", "black mug", "blue mug"]):
        served = serve(client, **visit)
        assert len(served["items"]) == len(serve(client)["items"]) == min(count, 2)
        click(client, served, lambda item: item == "green tea")
        client.put(f"/v1/items/{title}", json={"title": title.title()}).raise_for_status()
        skip_ahead(301)
        client.upkeep()
        assert client.get(f"{HOME}/estimates").json()["lifetime"]["pages"] == 2 * count + 2
    assert serve(client, among=["blue mug"], **visit)["titles"] == ["Blue Mug"]
    assert client.service.health.troubles == {}
