"""What a page's owner reads: its estimates, and its log as CSV."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from nearwise.core.ids import Id
from nearwise.data.io.writer import csv_text
from nearwise.service.bodies import timestamp
from nearwise.service.database.connection import Database
from nearwise.service.database.keys import key_of
from nearwise.service.database.schema import SECOND
from nearwise.service.loaded import Loaded
from nearwise.service.pages import best, control, recent
from nearwise.service.pages.definitions import Definition, title_on, uses_catalog
from nearwise.service.pages.fitted import FittedPage
from nearwise.service.pages.live import fit
from nearwise.service.pages.storage import log_store, page_store
from nearwise.service.pages.storage.page_store import Learned, Page
from nearwise.service.pages.variants import FittedVariants
from nearwise.service.state import Service

LOG_COLUMNS = ("served", "time", "item", "slot", "click", "propensity")
VISITOR_COLUMNS = ("group", "person", "context")


async def estimates(service: Service, name: str, count: int) -> dict[str, Any]:
    read = service.database.read
    learned = await read(page_store.learned, name)
    page = learned.page
    pins = recent.usual_pins(await read(log_store.latest, page.id, recent.LATEST_VISITS))
    return await asyncio.to_thread(_described, learned, service.loaded, pins, count) | {
        "lifetime": {"pages": page.counted, "impressions": page.impressions, "clicks": page.clicks},
        "value": page.value,
        "waiting": await read(log_store.waiting, page.id),
        "rates": [
            {"time": timestamp(at), "clicks": clicks, "impressions": impressions}
            for at, clicks, impressions in await read(page_store.click_rates, page.id)
        ],
    }


async def visitors(service: Service, name: str) -> dict[str, Any]:
    read = service.database.read
    page, rows = await read(page_store.find, name), []
    if page.visits and "parts" not in page.definition:
        latest = await read(log_store.latest, page.id, recent.VISITS_FOR_SEGMENTS)
        rows = [row for row in latest if not row.held]
    segments = await asyncio.to_thread(recent.segments, rows, page.definition["slots"])
    for shown in (one for segment in segments for one in segment["usual"]):
        shown["title"] = title_on(page.definition, service.loaded, shown["item"])
    return {"pages": len(rows), "segments": segments}


async def log_text(database: Database, page: Page, compared: bool) -> AsyncIterator[str]:
    """The columns about visitors and value appear once the page has something to put in them."""
    has_visitors = bool(page.trial or page.visits)
    yield "".join(
        csv_text([LOG_COLUMNS + VISITOR_COLUMNS * has_visitors + ("value",) * _has_values(page)])
    )
    last = page.id, -1, -1
    while rows := await database.read(log_store.counted_after, last):
        wanted = [row for row in rows if not compared or row.trial == page.trial]
        yield await asyncio.to_thread("".join, csv_text(_impressions(page, wanted, has_visitors)))
        last = page.id, rows[-1].at, rows[-1].nonce


def _described(learned: Learned, loaded: Loaded, pins: dict[int, Id], count: int) -> dict[str, Any]:
    fitted, definition = fit(learned, loaded), learned.page.definition
    if isinstance(fitted, FittedVariants):
        found = fitted.described(count)
        found["best_slots"] = [{"slot": definition["slots"][0], "item": found["best_page"][0]}]
    else:
        found = best.described(fitted, pins, count)
    titles = _source_of_titles(definition, loaded)
    lists = "items", "best_slots", "control_slots", "control_left_out"
    for row in (row for name in lists for row in found.get(name, ())):
        row["title"] = None if titles == "none" else loaded.title(row["item"])
    return found | {
        "titles": titles,
        "follows_people": isinstance(fitted, FittedPage) and fitted.catalog is not None,
        "delay": fitted.evidence.horizon / SECOND,
        "clicks": sum(row.clicks for row in learned.counts),
        "impressions": sum(row.impressions for row in learned.counts),
    }


def _source_of_titles(definition: Definition, loaded: Loaded) -> str:
    """Unless the page says, one id that the catalogue has never had marks the list as its own."""
    if "parts" in definition:
        return "none"
    if definition["items"] is None or definition.get("in_catalog"):
        return "catalog"
    are_known = (item in loaded or key_of(item) in loaded.retired for item in definition["items"])
    return "guessed" if uses_catalog(definition) and all(are_known) else "none"


def _has_values(page: Page) -> bool:
    return "sales" in (page.delays or ()) or bool(page.value)


def _impressions(page: Page, rows: Sequence[Any], has_visitors: bool) -> Iterator[tuple]:
    for row in rows:
        when = log_store.served_id(row.at, row.nonce), timestamp(row.at)
        visitor = (
            "" if row.held is None else control.GROUPS[row.held],
            row.person or "",
            json.dumps(row.context, ensure_ascii=False) if row.context else "",
        ) * has_visitors
        shown = zip(page.definition["slots"], *row.shown[:2], strict=True)
        for at, (label, item, propensity) in enumerate(shown):
            if item is not None:
                value = sum(own for slot, own in row.amounts or () if slot == at)
                values = (value,) * _has_values(page)
                yield *when, item, label, row.clicks >> at & 1, propensity, *visitor, *values
