from concurrent.futures import ThreadPoolExecutor

import pytest

from nearwise import Catalog, Recommender

ANN = "/v1/people/ann"


def stored(client, person=ANN):
    reactions = client.get(f"{person}/reactions").json()["reactions"]
    return [(one["item"], one["reward"]) for one in reactions]


def picks(client, **query):
    return [pick["item"] for pick in client.get(f"{ANN}/picks", params=query).json()["picks"]]


def bulk(client, *reactions):
    rows = [dict(zip(("item", "reward", "key"), one, strict=False)) for one in reactions]
    return client.post(f"{ANN}/reactions/bulk", json={"reactions": rows})


def test_a_key_counts_once_and_keeps_its_meaning(start, address):
    client, reaction = start(address), {"item": 107, "reward": 4, "key": "a'; --"}
    assert client.post(f"{ANN}/reactions", json=reaction).json() == {"added": 1}
    assert client.post(f"{ANN}/reactions", json=reaction | {"item": "107"}).json() == {"added": 0}
    for change in {"reward": 5}, {"item": 108}:
        assert client.post(f"{ANN}/reactions", json=reaction | change).status_code == 409
    assert client.post("/v1/people/bo/reactions", json=reaction).json() == {"added": 1}
    assert stored(client) == [(107, 4)]


def test_a_bulk_is_stored_whole_or_not_at_all(start, address):
    client = start(address)
    assert bulk(client, (100, 1, "a"), (101, 2, "b"), (100, 1, "a"), (102, 3)).json()["added"] == 3
    assert bulk(client, (103, 1, "c"), (104, 2, "b")).status_code == 409
    assert bulk(client, (103, 1, "d"), (104, 1, "d")).status_code == 409
    assert "unknown item 7" in bulk(client, (103, 1), (7, 1)).json()["detail"]
    assert "from 1 to 5" in bulk(client, (103, 1), (104, 6)).json()["detail"]
    assert bulk(client).json()["added"] == 0
    assert stored(client) == [(100, 1), (101, 2), (102, 3)]


def test_racing_processes_agree_and_a_conflict_fails_only_its_own_request(start, address):
    clients = start(address), start(address)

    def send(at):
        reaction = {"item": 100 + at % 20, "reward": 1 + (at >= 80), "key": str(at % 20)}
        return reaction, clients[at // 20 % 2].post(f"{ANN}/reactions", json=reaction)

    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(send, range(100)))
    kept = stored(clients[0])
    assert len(kept) == 20 == sum(answer.json().get("added", 0) for _, answer in answers)
    for sent, answer in answers:
        assert answer.status_code == (200 if (sent["item"], sent["reward"]) in kept else 409)


def test_any_process_gives_the_librarys_picks(start, address, catalog):
    one, other, person = start(address), start(address), Recommender(catalog)
    for reactions in [], [(100, 5), (101, 1)], [(103, 5)]:
        bulk(one, *reactions)
        person.update_many(reactions)
        assert picks(one) == picks(other) == person.recommend(10)
    offer = {"among": [100, 110, 111, 112], "exclude": [111]}
    posted = other.post(f"{ANN}/picks", json=offer | {"reasons": 1}).json()["picks"]
    assert [pick["item"] for pick in posted] == picks(one, **offer) == person.recommend(9, **offer)
    assert posted[0]["reasons"][0]["item"] == person.reasons(posted[0]["item"])[0].item
    assert posted[0]["mean"] == pytest.approx(person.estimate(posted[0]["item"]).mean)
    assert one.post(f"{ANN}/picks", json={"among": []}).json() == {"picks": []}

    assert one.delete(ANN).json() == {"erased": 3}
    assert stored(other) == []
    assert picks(other) == Recommender(catalog).recommend(10)


def test_people_who_ask_together_get_their_own_picks(start, address):
    client, people = start(address), [f"/v1/people/{at % 12}" for at in range(48)]
    for at, person in enumerate(people[:20]):
        client.post(f"{person}/reactions", json={"item": 100 + at, "reward": 1 + at % 5})
    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(lambda person: client.get(f"{person}/picks").text, people))
    assert together == [client.get(f"{person}/picks").text for person in people]
    assert len(set(together)) == 12


def test_a_kept_answer_serves_only_the_same_question(start, catalog):
    client, best = start(), Recommender(catalog).recommend(3)
    assert picks(client, count=3) == picks(client, count=3) == best
    assert picks(client, count=1) == best[:1]
    assert picks(client, count=1, exclude=best[0]) != best[:1]
    assert picks(client, count=1) == best[:1]
    assert client.get(f"{ANN}/picks?count=1&among=7").status_code == 422
    assert picks(client, count=1, among=best[2]) == best[2:]
    bulk(client, (best[0], 5))
    assert picks(client, count=1) != best[:1]
    assert client.get(f"{ANN}/picks?count=1&reasons=1").json()["picks"][0]["reasons"]


def test_the_cache_is_bounded(start):
    client = start(cache_megabytes=0.05)
    for at in range(40):
        client.get(f"/v1/people/{at}/picks")
    assert 1 < len(client.service.loaded.people) < 12


def test_a_rebuilt_catalogue_keeps_every_reaction(start, ratings, catalog, catalog_file, tmp_path):
    client = start()
    bulk(client, (100, 5), (101, 1))
    before, smaller = picks(client), Catalog.from_ratings(ratings.query("item != 100"), rank=4)
    smaller.save(catalog_file)
    client.upkeep()
    person = Recommender(smaller)
    person.update(101, 1)
    assert picks(client) == person.recommend(10)
    assert stored(client) == [(100, 5), (101, 1)]

    (tmp_path / "broken").write_text("no catalogue")
    (tmp_path / "broken").replace(catalog_file)
    client.upkeep()
    assert picks(client) == person.recommend(10)
    catalog.save(catalog_file)
    client.upkeep()
    assert picks(client) == before


def test_search_matches_every_word_in_any_case(start):
    found = start().get("/v1/items", params={"search": "18 fILM", "count": 99}).json()["items"]
    assert {one["item"] for one in found} == {118, *range(180, 190)}
    assert all(one["title"] == f"Film {one['item']}" for one in found)
