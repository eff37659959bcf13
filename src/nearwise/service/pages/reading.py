"""What a page's owner reads: its estimates, and its log as CSV."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from nearwise.data.io.writer import csv_text
from nearwise.pages.bandit import bandit_of
from nearwise.pages.description import describe_page
from nearwise.service.bodies import timestamp
from nearwise.service.database.connection import Database
from nearwise.service.database.keys import key_of
from nearwise.service.database.schema import SECOND
from nearwise.service.loaded import Loaded
from nearwise.service.pages import control
from nearwise.service.pages.definitions import Definition, uses_catalog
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
    return await asyncio.to_thread(_described, learned, service.loaded, count) | {
        "lifetime": {"pages": page.counted, "impressions": page.impressions, "clicks": page.clicks},
        "value": page.value,
        "waiting": await read(log_store.waiting, page.id),
        "rates": [
            {"time": timestamp(at), "clicks": clicks, "impressions": impressions}
            for at, clicks, impressions in await read(page_store.click_rates, page.id)
        ],
    }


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


def _described(learned: Learned, loaded: Loaded, count: int) -> dict[str, Any]:
    fitted, definition = fit(learned, loaded), learned.page.definition
    found: dict[str, Any] = {"separable": False}
    if isinstance(fitted, FittedVariants):
        found = fitted.described(count)
    elif fitted.state is not None and fitted.pool is not None:
        context = fitted.state.context = fitted.visitor_models.context
        found = describe_page(bandit_of(fitted.state), count)
        found["fields"] = {} if context is None else context.effects()
    best = zip(definition["slots"], found.get("best_page", ()), strict=False)
    found["best_slots"] = [{"slot": slot, "item": item} for slot, item in best]
    titles = _source_of_titles(definition, loaded)
    for row in (*found.get("items", ()), *found["best_slots"]):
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
        shown = zip(page.definition["slots"], *row.shown, strict=True)
        for at, (label, item, propensity) in enumerate(shown):
            if item is not None:
                value = sum(own for slot, own in row.amounts or () if slot == at)
                values = (value,) * _has_values(page)
                yield *when, item, label, row.clicks >> at & 1, propensity, *visitor, *values
