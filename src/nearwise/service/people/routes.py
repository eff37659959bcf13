"""Reactions, events and picks."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic_core import to_json
from starlette.convertors import PathConvertor, register_url_convertor

from nearwise.service.bodies import LARGEST_BATCH, Name, timestamp
from nearwise.service.people import bodies, control, erasing, histories, merging, records
from nearwise.service.people.picks import STRANGER, picks_for, reranked_for
from nearwise.service.quick import QuickResponse, QuickRoute
from nearwise.service.state import Service, service_of
from nearwise.service.strict import StrictRoute

JSON = "application/json"


class _Rest(PathConvertor):
    """An id may hold slashes. Unlike a path it is never empty, so `reactions/` still redirects."""

    regex = ".+"


register_url_convertor("rest", _Rest())
router = APIRouter(prefix="/v1", route_class=StrictRoute)
ItemName = Annotated[str, Path(max_length=2_000)]


# Routes are tried in order, so the busiest comes first.
async def get_picks(
    person: Name, wanted: Annotated[bodies.PickQuery, Query()], request: Request
) -> Any:
    """The best items for the person. Asking teaches nothing."""
    return Response(await picks_for(service_of(request), person, wanted), media_type=JSON)


router.add_api_route(
    "/people/{person}/picks",
    get_picks,
    response_model=bodies.Picks,
    route_class_override=QuickRoute,
)


# The busiest routes return a response themselves, which skips a second round of validation.
@router.post("/people/{person}/reactions", response_model=bodies.Added)
async def add_reaction(person: Name, reaction: bodies.Reaction, request: Request) -> Any:
    """Store one reaction. It is durable once this answers."""
    return await _add(service_of(request), person, [reaction])


@router.post("/people/{person}/events", response_model=bodies.Added)
async def add_event(person: Name, event: bodies.Event, request: Request) -> Any:
    """Store one event, even of an unknown item. It is durable once this answers."""
    return await _add(service_of(request), person, [event])


@router.post("/people/{person}/reactions/bulk", response_model=bodies.Added)
async def add_reactions(person: Name, bulk: bodies.Reactions, request: Request) -> Any:
    """Store all of these reactions or, if one is refused, none."""
    return await _add(service_of(request), person, bulk.reactions)


@router.post("/people/{person}/events/bulk", response_model=bodies.Added)
async def add_events(person: Name, bulk: bodies.Events, request: Request) -> Any:
    """Store all of these events or, if one is refused, none."""
    return await _add(service_of(request), person, bulk.events)


@router.get("/people/{person}/reactions", response_model=bodies.History)
async def list_reactions(
    person: Name, wanted: Annotated[bodies.Listing, Query()], request: Request
) -> Any:
    """Oldest first, with those to items that have left the catalogue. By default, all of them."""
    return await _list(service_of(request), "reactions", person, wanted.after, wanted.count)


@router.get("/people/{person}/events", response_model=bodies.EventHistory)
async def list_events(
    person: Name, wanted: Annotated[bodies.Listing, Query()], request: Request
) -> Any:
    """In the order in which they were stored, by default 1,000 at a time."""
    service, count = service_of(request), wanted.count or LARGEST_BATCH
    return await _list(service, "events", person, wanted.after, count)


@router.put("/people/{person}/reactions/{item:rest}")
async def set_reaction(
    person: Name, item: ItemName, rating: bodies.Rating, request: Request
) -> bodies.Replaced:
    """Make this the person's only reaction to the item. Their events stay."""
    service, sent = service_of(request), bodies.Reaction(item=item, reward=rating.reward)
    new = records.record_of((await service.knowing([item])).catalog, person, sent)
    return bodies.Replaced(replaced=await service.database.write(records.replace, new))


@router.delete("/people/{person}/reactions/{item:rest}")
async def forget_item(person: Name, item: ItemName, request: Request) -> bodies.Erased:
    """Take back every reaction to the item and every event of it, if there are any."""
    write = service_of(request).database.write
    return bodies.Erased(erased=await write(erasing.take_back, person, item))


@router.delete("/people/{person}")
async def erase_person(person: Name, request: Request) -> bodies.Erased:
    """Erase their reactions and events, and leave them out of every later build."""
    service = service_of(request)
    erased = await service.eraser.erase(person)
    service.loaded.people.forget(person)
    return bodies.Erased(erased=erased)


@router.post("/people/{person}/merge")
async def merge_visitor(person: Name, sent: bodies.Visitor, request: Request) -> bodies.Merged:
    """Move all that a visitor did to this person, or nothing. It is safe to retry."""
    service = service_of(request)
    merged = await service.database.write(merging.merge, person, sent.visitor)
    service.loaded.people.forget(sent.visitor)
    return bodies.Merged(merged=merged)


@router.get("/picks", response_model=bodies.Picks)
async def get_anonymous_picks(
    wanted: Annotated[bodies.PickQuery, Query()], request: Request
) -> Any:
    """The best items for someone of whom only the `basket` is known."""
    return Response(await picks_for(service_of(request), STRANGER, wanted), media_type=JSON)


@router.post("/picks", response_model=bodies.Picks)
async def post_anonymous_picks(wanted: bodies.PickRequest, request: Request) -> Any:
    """The best items for someone of whom only what is sent along is known."""
    return Response(await picks_for(service_of(request), STRANGER, wanted), media_type=JSON)


@router.post("/people/{person}/rerank", response_model=bodies.Reranked)
async def rerank(person: Name, wanted: bodies.RerankRequest, request: Request) -> Any:
    """All of `items`, in the order that suits the person. An unknown id keeps its place."""
    return Response(await reranked_for(service_of(request), person, wanted), media_type=JSON)


@router.post("/rerank", response_model=bodies.Reranked)
async def rerank_anonymously(wanted: bodies.RerankRequest, request: Request) -> Any:
    """The same for someone of whom only what is sent along is known."""
    return Response(await reranked_for(service_of(request), STRANGER, wanted), media_type=JSON)


@router.post("/people/{person}/picks", response_model=bodies.Picks)
async def post_picks(person: Name, wanted: bodies.PickRequest, request: Request) -> Any:
    """As GET does, for long lists, and for events that are sent along and not stored."""
    return Response(await picks_for(service_of(request), person, wanted), media_type=JSON)


@router.put("/picks/control")
async def hold_back(given: bodies.PicksShare, request: Request) -> bodies.PicksShare:
    """Give a share of the people a stranger's picks. Another share starts another comparison."""
    await _set_share(service_of(request), given.share)
    return given


@router.delete("/picks/control", status_code=204)
async def end_control(request: Request) -> None:
    """Give everyone their own picks again. The lift can still be read."""
    await _set_share(service_of(request), None)


@router.get("/picks/lift", response_model=bodies.PicksLift)
async def picks_lift(request: Request) -> Any:
    """Events and value per person, against the control. It holds however often you look."""
    return await service_of(request).database.read(control.describe_lift)


async def _set_share(service: Service, share: float | None) -> None:
    await service.database.write(control.set_share, share)
    await service.picks_control.catch_up()


async def _add(
    service: Service, person: str, sent: Sequence[bodies.Reaction | bodies.Event]
) -> QuickResponse:
    rated = (one.item for one in sent if getattr(one, "reward", None) is not None)
    checked = await records.records_of((await service.knowing(rated)).catalog, person, sent)
    return QuickResponse({"added": await service.database.write_in_batch(records.add, checked)})


async def _list(
    service: Service, name: str, person: str, after: int, count: int | None
) -> Response:
    """{name: [rows]}, turned into JSON a piece at a time."""
    loaded, found = service.loaded, 0
    parts, query = [f'{{"{name}":['.encode()], histories.LISTED[name]
    async for rows in histories.pieces(service.database, query, person, after, count):
        listed = []
        for _, stored, kind, reward, time, session, at, value, key in rows:
            item = json.loads(stored)
            optional = {"reward": reward, "event": kind, "value": value, "session": session}
            listed.append(
                {"item": item}
                | {field: given for field, given in optional.items() if given is not None}
                | {"key": key, "title": loaded.title(item), "time": timestamp(time or at)}
            )
        parts.append(b"," * (found > 0) + to_json(listed)[1:-1])
        found, after = found + len(rows), rows[-1][0]
    parts.append(f'],"next":{after}}}'.encode() if found == count else b"]}")
    return Response(b"".join(parts), media_type=JSON)
