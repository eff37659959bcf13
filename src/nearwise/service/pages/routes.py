"""Named pages: defining, serving, clicks, estimates and the log."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request
from fastapi.responses import StreamingResponse

from nearwise.core.errors import InputError
from nearwise.pages.described import describe_page
from nearwise.service import bodies
from nearwise.service.bodies import Name
from nearwise.service.database.connection import Database
from nearwise.service.database.schema import SECOND, now
from nearwise.service.items.titles import title_of
from nearwise.service.pages import log_store, page_store
from nearwise.service.pages.live import fitted
from nearwise.service.quick import QuickResponse
from nearwise.service.refusals import NotFound
from nearwise.service.state import Service, service_of
from nearwise.tables.writer import csv_text

router = APIRouter(prefix="/v1/pages")
LOG_COLUMNS = ("served", "time", "item", "slot", "click", "propensity")


@router.get("")
async def list_pages(request: Request) -> bodies.PageNames:
    names = await service_of(request).database.read(page_store.revisions)
    return bodies.PageNames(pages=sorted(names))


@router.put("/{page}", response_model=bodies.PageDefinition)
async def define_page(page: Name, given: bodies.PageDefinition, request: Request) -> Any:
    """Create a page, or change anything but its slots. What it has learned stays."""
    return await define(service_of(request), page, given)


@router.get("/{page}", response_model=bodies.PageDefinition)
async def get_page(page: Name, request: Request) -> Any:
    return (await service_of(request).database.read(page_store.find, page)).definition


@router.delete("/{page}", status_code=204)
async def delete_page(page: Name, request: Request) -> None:
    """Delete a page with its counts and its log."""
    service = service_of(request)
    await service.database.write(page_store.remove, page)
    await service.loaded.pages.forget(page)


@router.post("/{page}/served", response_model=bodies.Served)
async def serve_page(page: Name, request: Request) -> Any:
    """Items for the slots. They are logged, and count as not clicked unless you report clicks."""
    return QuickResponse(await serve(service_of(request), page))


@router.post("/{page}/served/{id}/clicks", status_code=204)
async def report_clicks(
    page: Name, id: Annotated[str, Path(max_length=64)], clicks: bodies.Clicks, request: Request
) -> None:
    """Reports add up, and repeats count once. After the wait, a new click gets 410."""
    await report(service_of(request), page, id, clicks.slots)


@router.get("/{page}/estimates", response_model=bodies.PageEstimates)
async def estimate_page(
    page: Name, request: Request, count: Annotated[int, Query(ge=0, le=bodies.LONGEST_LIST)] = 50
) -> Any:
    """The slots and the `count` surest items with 95% intervals, and the click rate over time."""
    service = service_of(request)
    stored, bandit = await service.loaded.pages.bandit(page)
    found = await asyncio.to_thread(describe_page, bandit, count)
    for row in found.get("items", ()):
        row["title"] = title_of(service.loaded.catalog, row["item"])
    found["rates"] = [
        {"time": bodies.timestamp(at), "clicks": clicks, "impressions": impressions}
        for at, clicks, impressions in await service.database.read(
            page_store.click_rates, stored.id
        )
    ]
    return found


@router.get(
    "/{page}/log", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
async def export_log(page: Name, request: Request) -> Any:
    """A row per impression whose wait is over, as `nearwise evaluate --log` reads it."""
    database = service_of(request).database
    stored = await database.read(page_store.find, page)
    return StreamingResponse(_log_text(database, stored), media_type="text/csv")


async def define(service: Service, page: str, given: bodies.PageDefinition) -> dict[str, Any]:
    definition = given.model_dump()
    slots = definition["slots"] = (
        [*range(given.slots)] if isinstance(given.slots, int) else given.slots
    )
    if len(set(map(str, slots))) < len(slots):
        raise InputError(f"the slots {slots} repeat a label")
    if len(given.items or ()) * len(slots) > bodies.MOST_CELLS:
        raise InputError(f"items × slots is past the limit of {bodies.MOST_CELLS:,}")
    await asyncio.to_thread(fitted, definition, service.loaded.catalog)
    await service.database.write(page_store.define, page, definition)
    await service.loaded.pages.forget(page)
    return definition


async def serve(service: Service, page: str) -> dict[str, Any]:
    live = await service.loaded.pages.live(page)
    (items, propensities), at, nonce = live.pool.serve(), now(), secrets.randbits(60)
    closes = at + int(live.page.definition["wait"] * SECOND)
    row = {"page": live.page.id, "at": at, "nonce": nonce, "clicks": 0, "closes": closes}
    await service.database.write_in_batch(
        log_store.add_served, row | {"shown": [items, propensities]}
    )
    return {
        "id": _served_id(at, nonce),
        "slots": live.page.definition["slots"],
        "items": items,
        "titles": [title_of(service.loaded.catalog, item) for item in items],
        "propensities": propensities,
    }


async def report(service: Service, page: str, served: str, slots: list[Any]) -> None:
    stored = await service.database.look_up(page_store.find, page)
    bits = {str(label): 1 << at for at, label in enumerate(stored.definition["slots"])}
    clicked = set(map(str, slots))
    for unknown in clicked - bits.keys():
        raise InputError(f"unknown slot {unknown!r}; the slots are {stored.definition['slots']}")
    if len(served) != 30 or served.strip("0123456789abcdef"):
        raise NotFound(f"{served!r} is not the id of a served page")
    key = stored.id, int(served[:15], 16), int(served[15:], 16)
    clicks = log_store.Report(*key, sum(bits[slot] for slot in clicked))
    await service.database.write_in_batch(log_store.add_clicks, clicks)


def _served_id(at: int, nonce: int) -> str:
    return f"{at:015x}{nonce:015x}"


async def _log_text(database: Database, page: page_store.Page) -> AsyncIterator[str]:
    yield "".join(csv_text([LOG_COLUMNS]))
    last = page.id, -1, -1
    while rows := await database.read(log_store.counted_after, last):
        impressions = (
            (*when, item, label, clicks >> at & 1, propensity)
            for time, nonce, shown, clicks in rows
            for when in [(_served_id(time, nonce), bodies.timestamp(time))]
            for at, (label, item, propensity) in enumerate(
                zip(page.definition["slots"], *shown, strict=True)
            )
        )
        yield await asyncio.to_thread("".join, csv_text(impressions))
        last = page.id, rows[-1].at, rows[-1].nonce
