"""Reactions and picks."""

import json
import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from nearwise.catalog.catalog import ids_of
from nearwise.core import checks
from nearwise.service import bodies
from nearwise.service.bodies import Name
from nearwise.service.items.titles import title_of
from nearwise.service.people import reaction_store
from nearwise.service.quick import QuickGet, QuickResponse
from nearwise.service.state import Service, service_of

router = APIRouter(prefix="/v1")


# Routes are tried in order, so the busiest comes first.
async def get_picks(
    person: Name, wanted: Annotated[bodies.PickRequest, Query()], request: Request
) -> Any:
    """The best items that the person has not reacted to. Asking changes nothing."""
    return await _picks(service_of(request), person, wanted)


router.add_api_route(
    "/people/{person}/picks", get_picks, response_model=bodies.Picks, route_class_override=QuickGet
)


# The busiest routes return a response themselves, which skips a second round of validation.
@router.post("/people/{person}/reactions", response_model=bodies.Added)
async def add_reaction(person: Name, reaction: bodies.Reaction, request: Request) -> Any:
    """Store one reaction. It is durable once this answers."""
    return await _add(service_of(request), person, [reaction])


@router.post("/people/{person}/reactions/bulk", response_model=bodies.Added)
async def add_reactions(person: Name, bulk: bodies.Reactions, request: Request) -> Any:
    """Store all of these reactions or, if one is refused, none."""
    return await _add(service_of(request), person, bulk.reactions)


@router.get("/people/{person}/reactions", response_model=bodies.History)
async def list_reactions(person: Name, request: Request) -> Any:
    """Oldest first, with those to items that have left the catalogue."""
    service, listed = service_of(request), []
    for stored, reward, key, at in await service.database.read(reaction_store.history, person):
        item = json.loads(stored)
        about = {"title": title_of(service.loaded.catalog, item), "time": bodies.timestamp(at)}
        listed.append({"item": item, "reward": reward, "key": key} | about)
    return QuickResponse({"reactions": listed})


@router.delete("/people/{person}")
async def erase_person(person: Name, request: Request) -> bodies.Erased:
    service = service_of(request)
    erased = await service.database.write(reaction_store.erase, person)
    service.loaded.people.forget(person)
    return bodies.Erased(erased=erased)


@router.post("/people/{person}/picks", response_model=bodies.Picks)
async def post_picks(person: Name, wanted: bodies.PickRequest, request: Request) -> Any:
    """As GET does, for lists too long for an address."""
    return await _picks(service_of(request), person, wanted)


async def _add(service: Service, person: str, reactions: list[bodies.Reaction]) -> QuickResponse:
    catalog, rows = service.loaded.catalog, []
    ids = ids_of(catalog)
    for reaction in reactions:
        item = ids.at(ids.position(ids.resolve(reaction.item)))
        checks.number(f"the reward for item {item!r}", reaction.reward, *catalog.reward_range)
        key = reaction.key or secrets.token_hex(12)
        rows.append(reaction_store.Stored(person, key, json.dumps(item), reaction.reward))
    return QuickResponse({"added": await service.database.write_in_batch(reaction_store.add, rows)})


async def _picks(service: Service, person: str, wanted: bodies.PickRequest) -> Response:
    rows = await service.database.look_up_in_batch(reaction_store.rewards, person)
    answer = service.loaded.people.picks(person, rows, wanted)
    return Response(answer, media_type="application/json")
