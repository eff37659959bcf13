from datetime import UTC, datetime, timedelta

from nearwise.service import site_traffic
from nearwise.service.database import engines, schema


def view(client, person, hours_ago):
    time = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
    body = {"item": 100, "event": "view", "time": time}
    client.post(f"/v1/people/{person}/events", json=body).raise_for_status()


def test_traffic_counts_the_period_asked_for(start, address):
    client = start(address)
    for person, hours_ago in ("ann", 30), ("bo", 2), ("bo", 0.1), ("cy", 0.1):
        view(client, person, hours_ago)
    client.post("/v1/people/bo/reactions", json={"item": 100, "reward": 4}).raise_for_status()
    client.put("/v1/pages/home", json={"slots": 1, "items": [100]})
    for hours, expected in {1: (2, 2, 1), 24: (2, 3, 1), 48: (3, 4, 1)}.items():
        found = client.get("/v1/traffic", params={"hours": hours}).json()
        assert (found["people"], found["events"], found["reactions"]) == expected
        assert sum(step["events"] for step in found["steps"]) == found["events"]
        assert not found["shortened"]
    assert found["pages"] == [{"page": "home", "pages": 0, "impressions": 0, "clicks": 0}]


def test_a_busy_period_is_shortened_and_says_so(start, monkeypatch):
    monkeypatch.setattr(site_traffic, "NEWEST", 2)
    client = start()
    for item in range(100, 105):
        client.post("/v1/people/bo/reactions", json={"item": item, "reward": 4})
    found = client.get("/v1/traffic").json()
    assert (found["shortened"], found["reactions"]) == (True, 2)


def test_gaps_among_the_ids_shorten_nothing(start, address):
    client = start()
    for item in 100, 101, 102:
        client.post("/v1/people/bo/reactions", json={"item": item, "reward": 4})
    ids = schema.interactions.c.id
    with engines.opened(address) as engine, engines.transaction(engine) as connection:
        connection.execute(schema.interactions.update().values(id=ids * 10**7))
    found = client.get("/v1/traffic").json()
    assert (found["shortened"], found["reactions"]) == (False, 3)
