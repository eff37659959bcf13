"""Every route in the OpenAPI document refuses what it does not know."""

import re

FEATURES = {"Description", "NamedDescription"}  # in which any other field is an item's feature


def schemas_in(node, named):
    """The names of all the schemas that this one uses, however deep."""
    if isinstance(node, dict) and "$ref" in node:
        yield (name := node["$ref"].rpartition("/")[2])
        node = named[name]
    if isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from schemas_in(inner, named)


def test_every_route_refuses_unknown_fields(start):
    client = start()
    client.put("/v1/pages/100", json={"slots": 2}).raise_for_status()
    document = client.get("/openapi.json").json()
    named, paths = document["components"]["schemas"], document["paths"]
    routes = [(method, path, paths[path][method]) for path in paths for method in paths[path]]
    assert len(routes) > 30
    for method, path, route in routes:
        address = re.sub(r"{\w+}", "100", path)
        refused = client.request(method, address, params={"exlude": 1})
        assert (refused.status_code, "'exlude'" in refused.text) == (422, True), (method, path)
        used = {*schemas_in(route.get("requestBody"), named)}
        assert all(named[name]["additionalProperties"] is False for name in used - FEATURES), path
        if (method, path) != ("put", "/v1/items/{item}"):
            refused = client.request(method, address, json={"exlude": [1]})
            assert refused.status_code == 422, (method, path)
    assert client.get("/v1/pages/100/estimates").json()["waiting"] == 0


def test_a_refusal_names_the_field_and_an_empty_body_is_none(start):
    client = start()
    assert "did you mean 'exclude'" in client.get("/v1/people/ann/picks?exlude=1").json()["detail"]
    assert "exlude" in client.post("/v1/pages/home/served", json={"exlude": []}).json()["detail"]
    assert "itme" in client.post("/v1/people/ann/events", json={"itme": 1}).json()["detail"]
    assert client.request("DELETE", "/v1/people/ann", json={}).status_code == 200
