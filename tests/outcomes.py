"""Serving a page, and reporting what came of it."""


def define(client, page="home", **definition):
    client.put(f"/v1/pages/{page}", json=definition).raise_for_status()


def serve(client, page="home", **visit):
    return client.post(f"/v1/pages/{page}/served", json=visit).raise_for_status().json()


def convert(client, served, page="home", **body):
    return client.post(f"/v1/pages/{page}/served/{served['id']}/conversions", json=body).status_code


def buy(client, person, item, value, **more):
    event = {"item": item, "event": "purchase", "value": value} | more
    client.post(f"/v1/people/{person}/events", json=event).raise_for_status()


def read(client, what="estimates", page="home"):
    client.upkeep()
    return client.get(f"/v1/pages/{page}/{what}").raise_for_status().json()
