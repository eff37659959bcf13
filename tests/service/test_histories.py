"""Long histories, writers who race, and erasing."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from nearwise import Recommender
from nearwise.service.database import engines, schema
from nearwise.service.database.keys import digest_of
from nearwise.service.people import bodies, cache, histories, interaction_store
from nearwise.service.people.picks import with_person

ANN = "/v1/people/ann"


def picks(client):
    return [pick["item"] for pick in client.get(f"{ANN}/picks").json()["picks"]]


def rating(person, key, item, reward):
    return interaction_store.Interaction(person, key, item, reward=reward, is_dated=False)


def store(client, rows):
    with engines.transaction(client.service.database.engine) as connection:
        interaction_store.append(connection, [rows])


def test_a_long_history_is_read_once_in_pieces_and_worked_on_off_the_loop(
    start, address, catalog, monkeypatch
):
    client, person = start(address), Recommender(catalog)
    rated = [(100 + at % 40, 1 + at * at % 5) for at in range(cache.LARGE + 1)]
    store(client, [rating("ann", str(at), str(one[0]), one[1]) for at, one in enumerate(rated)])
    person.update_many(rated)
    pieces, read = [], histories._all_rows
    monkeypatch.setattr(
        histories, "_all_rows", lambda *given: pieces.append(read(*given)) or pieces[-1]
    )
    assert picks(client) == picks(client) == person.recommend(10)
    client.post(f"{ANN}/events", json={"item": 150, "time": "2020-01-01"})
    person.add_events({"item": [150], "time": ["2020-01-01"]})
    assert picks(client) == person.recommend(10)
    assert sum(map(len, pieces)) == len(rated) + 1
    assert max(map(len, pieces)) == histories.PIECE

    def thread_of(name):
        return client.portal.call(
            with_person, client.service, name, lambda _: threading.get_ident()
        )

    assert thread_of("bo") == client.portal.call(threading.get_ident) != thread_of("ann")
    listed = client.get(f"{ANN}/reactions").json()["reactions"]
    assert [(one["item"], one["reward"]) for one in listed] == rated
    assert client.delete(ANN).json() == {"erased": len(rated) + 1}
    assert picks(client) == Recommender(catalog).recommend(10)


def test_a_person_past_the_limit_is_served_but_cannot_grow(start, address, monkeypatch):
    monkeypatch.setattr(bodies, "MOST_RECORDS", 3)
    client = start(address)
    store(client, [rating("ann", str(item), str(item), 5) for item in range(100, 104)])
    assert "can have 3" in client.post(f"{ANN}/events", json={"item": 1}).json()["detail"]
    assert client.put(f"{ANN}/reactions/110", json={"reward": 1}).status_code == 422
    retry = {"item": 100, "reward": 5, "key": "100"}
    assert client.post(f"{ANN}/reactions", json=retry).json() == {"added": 0}
    assert client.put(f"{ANN}/reactions/100", json={"reward": 1}).json() == {"replaced": 1}
    assert len(picks(client)) == 10
    for item in 100, 101:
        client.delete(f"{ANN}/reactions/{item}")
    answers = [client.post(f"{ANN}/events", json={"item": 1}).status_code for _ in range(2)]
    assert answers == [200, 422]


def test_the_same_keys_in_opposite_order_do_not_deadlock(start, address):
    """Below the batcher, which would hide a deadlock by trying again."""
    client, together = start(address), threading.Barrier(2)

    def write(rows):
        together.wait()
        store(client, rows)

    for turn in range(3):
        names = [f"{turn}a", f"{turn}b"]
        rows = [rating(name, str(key), "100", 5) for name in names for key in range(500)]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(write, [rows, rows[::-1]]))
        listed = client.get(f"/v1/people/{names[0]}/reactions").json()["reactions"]
        assert [int(one["key"]) for one in listed] in ([*range(500)], [*range(500)][::-1])


def test_erasing_leaves_only_a_digest(start, address):
    client = start(address)
    for name in "ann", "bo":
        client.post(f"/v1/people/{name}/events", json={"item": 100})
        client.put(f"/v1/people/{name}/reactions/100", json={"reward": 5})
    assert [client.delete(ANN).json()["erased"] for _ in range(2)] == [2, 0]
    with client.service.database.engine.connect() as connection:
        tables = schema.interactions, schema.people, schema.erasures
        left = [connection.scalars(sa.select(table.c.person)).all() for table in tables]
    assert left == [["bo", "bo"], ["bo"], [digest_of("ann")]]


@pytest.mark.parametrize("is_being_read", [False, True])
def test_an_erased_person_is_not_in_sqlites_files(start, tmp_path, is_being_read):
    """In a larger file, SQLite may also leave scraps inside pages, which only VACUUM removes."""
    client, names = start(), ["the-first-name", "the-second-name"]
    for name in names:
        client.post(f"/v1/people/{name}/events", json={"item": f"{name}'s item"})
        store(client, [rating(name, f"{name}'s key {at}", "100", 5) for at in range(9)])

    def found():
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("db*"))
        return [name for name in names if name.encode() in stored]

    with closing(sqlite3.connect(tmp_path / "db")) as backup:
        if is_being_read:
            backup.executescript("BEGIN; SELECT count(*) FROM nearwise_interactions;")
        assert found() == names
        assert client.delete(f"/v1/people/{names[0]}").json() == {"erased": 10}
        if is_being_read:
            backup.rollback()
            client.upkeep()
        assert found() == names[1:]
