"""An anonymous visitor becomes a person at login."""

from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from nearwise.service.database.schema import erasures, people, picks_members, served
from nearwise.service.people import bodies

ANN, GUEST = "/v1/people/ann", "/v1/people/guest"


def post(client, person, *events):
    sent = [{"item": item, "event": "view", "key": key} for item, key in events]
    assert client.post(f"{person}/events/bulk", json={"events": sent}).status_code == 200


def merge(client, person=ANN, visitor="guest"):
    return client.post(f"{person}/merge", json={"visitor": visitor})


def items(client, person):
    return [one["item"] for one in client.get(f"{person}/events").json()["events"]]


def names(client, table):
    with client.service.database.engine.connect() as connection:
        return set(connection.scalars(sa.select(table.c.person)))


def test_a_merge_moves_everything_once_and_any_process_sees_it(start, address):
    client, other = start(address), start(address)
    stranger = other.get(f"{GUEST}/picks").json()
    post(client, ANN, (100, "same"), (101, "clash"))
    post(client, GUEST, (100, "same"), (102, "clash"), (103, "own"))
    client.post(f"{GUEST}/reactions", json={"item": 104, "reward": 5, "session": 7})
    before, reactions = other.get(f"{ANN}/picks").json(), client.get(f"{GUEST}/reactions").json()
    assert other.get(f"{GUEST}/picks").json() != stranger
    with ThreadPoolExecutor(4) as pool:
        assert sorted(one.json()["merged"] for one in pool.map(merge, [client, other] * 2)) == [
            0,
            0,
            0,
            3,
        ]
    assert (items(other, ANN), items(other, GUEST)) == ([100, 101, 102, 103], [])
    assert other.get(f"{ANN}/reactions").json() == reactions
    assert before != other.get(f"{ANN}/picks").json()
    assert other.get(f"{GUEST}/picks").json() == stranger
    post(client, GUEST, (103, "own"))  # a retry that was under way at the login
    assert merge(client).json() == merge(client, visitor="ann").json() == {"merged": 0}
    assert merge(client, "/v1/people/bo").json() == {"merged": 0}
    assert (names(client, people), names(client, erasures)) == ({"ann"}, set())


def test_erasing_the_person_reaches_what_they_did_as_a_visitor(start, address):
    client = start(address)
    client.put("/v1/pages/home", json={"slots": 1})
    client.post("/v1/pages/home/served", json={"person": "guest"})
    client.put("/v1/picks/control", json={})
    client.get(f"{GUEST}/picks")
    assert names(client, picks_members) == {"guest"}
    post(client, GUEST, (100, "a"))
    post(client, "/v1/people/phone", (101, "b"))
    merge(client)
    assert names(client, served) == {"ann"}
    assert client.delete(ANN).json() == {"erased": 1}
    assert merge(client).json() == merge(client, visitor="phone").json() == {"merged": 0}
    assert (names(client, people), names(client, served)) == (set(), {None})
    assert not names(client, picks_members)


def test_a_merge_past_a_limit_changes_nothing(start, address, monkeypatch):
    client = start(address)
    post(client, ANN, (100, "a"))
    post(client, GUEST, (101, "b"), (102, "c"))
    for limit, most in ("MOST_RECORDS", 2), ("MOST_MERGED", 1):
        monkeypatch.setattr(bodies, limit, most)
        assert f" {most} reactions and events" in merge(client).json()["detail"]
        assert (items(client, ANN), items(client, GUEST)) == ([100], [101, 102])


def test_importing_a_file_again_does_not_bring_the_visitor_back(start, cli, tmp_path):
    (tmp_path / "log.csv").write_text("user,item,time\nguest,100,2024-01-01\n")
    client = start()
    for _ in range(2):
        cli("import", "--events", "log.csv", "--database", "db")
        assert client.post(f"{ANN}/merge", json={"visitor": "guest"}).status_code == 200
        cli("import", "--events", "log.csv", "--database", "db")
        assert (items(client, ANN), items(client, GUEST)) == ([100], [])
