import re

import pytest

from nearwise.service import bodies
from nearwise.service.app import OPEN_PATHS

REACTIONS = "/v1/people/ann/reactions"
JSON = {"Content-Type": "application/json"}


def test_with_a_token_every_route_that_holds_data_needs_it(start):
    client = start(token="s3cret")
    paths = client.get("/openapi.json").json()["paths"]
    assert paths.keys() & OPEN_PATHS == {"/healthz", "/readyz"}
    for path in paths.keys() - OPEN_PATHS:
        for method in paths[path]:
            for given, is_right in ("", False), ("Bearer s3cre", False), ("bearer s3cret", True):
                headers = {"Authorization": given, "Host": "shop.example"}
                answer = client.request(method, re.sub("{.*?}", "x", path), headers=headers)
                assert (answer.status_code != 401) == is_right


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:80", "Origin": "http://127.0.0.1:80"}, 200),
        ({"Host": "[::1]:80", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "shop.example"}, 403),
        ({"Host": "localhost.shop.example"}, 403),
        ({"Origin": "http://shop.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_without_a_token_other_sites_are_refused(start, headers, status):
    assert start().get(REACTIONS, headers=headers).status_code == status


def test_limits(start):
    client, reaction = start(), {"item": 100, "reward": 1}
    large, long = b" " * (bodies.LARGEST_BODY + 1), "x" * (bodies.LONGEST_ID + 1)
    assert client.post(REACTIONS, content=large, headers=JSON).status_code == 413
    assert client.post(REACTIONS, content=iter([large]), headers=JSON).status_code == 413
    many = {"reactions": [reaction] * (bodies.LARGEST_BATCH + 1)}
    assert client.post(f"{REACTIONS}/bulk", json=many).status_code == 422
    assert client.post(REACTIONS, json=reaction | {"key": long}).status_code == 422
    assert client.get(f"/v1/people/{long}/picks").status_code == 422
    assert client.get("/v1/people/a%00/picks").status_code == 422


@pytest.mark.parametrize(
    "body",
    [
        b'{"item": 100, "reward": NaN}',
        b'{"item": 100, "reward": 1e999}',
        b'{"item": true, "reward": 1}',
        b'{"item": "\\ud800", "reward": 1}',
        b'{"item": 100, "reward": 1, "key": "\\u0000"}',
        b'{"item": 100, "reward": 1, "key": "\\ud800"}',
        b'{"item": 100, "reward": 1, "\\ud800": 1}',
        b'{"item": 100',
        b"\xff",
        b"[" * 100_000,
    ],
    ids=lambda body: repr(body[:50]),
)
def test_malformed_bodies_are_refused_by_name(start, body):
    client = start()
    answer = client.post(REACTIONS, content=body, headers=JSON)
    assert answer.status_code in (400, 422)
    assert answer.json()["detail"]
    assert client.get(REACTIONS).json() == {"reactions": []}


def test_metrics_name_routes_and_not_people(start):
    client = start()
    client.get(REACTIONS)
    text = client.get("/metrics").text
    assert 'count{method="GET",route="/v1/people/{person}/reactions",status="200"} 1.0' in text
    assert "ann" not in text
