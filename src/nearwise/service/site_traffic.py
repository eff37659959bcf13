"""The site's recent traffic. Only the newest rows are read, so a large database is no slower."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from nearwise.service.bodies import timestamp
from nearwise.service.database.schema import SECOND, interactions, now, pages
from nearwise.service.state import service_of
from nearwise.service.strict import StrictRoute

NEWEST = 100_000  # rows; they are found by id, as no index orders them by time
STEPS = 60, 600, 3_600, 6 * 3_600, 86_400  # seconds
MOST_STEPS = 90
HOUR = 3_600 * SECOND

router = APIRouter(prefix="/v1", route_class=StrictRoute)


class TrafficStep(BaseModel):
    time: datetime = Field(description="When it begins. Days are those of UTC.")
    events: int
    reactions: int


class PageTraffic(BaseModel):
    page: str
    pages: int = Field(description="How often it was served.")
    impressions: int
    clicks: int


class Traffic(BaseModel):
    since: datetime
    shortened: bool = Field(description="Whether the period asked for held too much to count.")
    people: int = Field(description="Those with an event or a reaction in the period.")
    events: int
    reactions: int
    step: int = Field(description="In seconds.")
    steps: list[TrafficStep]
    pages: list[PageTraffic] = Field(description="Lifetime totals, whatever the period.")


@router.get("/traffic", response_model=Traffic)
async def get_traffic(
    request: Request, hours: Annotated[int, Query(ge=1, le=24 * MOST_STEPS)] = 24
) -> Any:
    """Events and reactions of the last `hours`, as far back as the newest 100,000 go."""
    end = now()
    return await service_of(request).database.read(_traffic, end - hours * HOUR, end)


def _traffic(connection: sa.Connection, start: int, end: int) -> dict[str, Any]:
    unread, columns = _last_unread(connection), interactions.c
    since = min(max(start, unread.at + 1 if unread else 0), end)
    step = SECOND * next(size for size in STEPS if end - since <= MOST_STEPS * size * SECOND)

    wanted = columns.id > (unread.id if unread else 0), columns.time.between(since, end)
    starts = (columns.time - columns.time % step).label("start")
    by_step = sa.select(starts, columns.rated, sa.func.count()).where(*wanted)
    counts = {"events": Counter[int](), "reactions": Counter[int]()}
    for at, is_rated, size in connection.execute(by_step.group_by("start", columns.rated)):
        counts["reactions" if is_rated else "events"][at] = size
    everyone = sa.select(sa.func.count(columns.person.distinct())).where(*wanted)
    totals = sa.select(
        pages.c.name.label("page"),
        pages.c.counted.label("pages"),
        pages.c.impressions,
        pages.c.clicks,
    )
    return {name: found.total() for name, found in counts.items()} | {
        "since": timestamp(since),
        "shortened": since > start,
        "people": connection.scalar(everyone),
        "step": step // SECOND,
        "steps": [
            {"time": timestamp(at)} | {name: found[at] for name, found in counts.items()}
            for at in range(since - since % step, end + 1, step)
        ],
        "pages": [row._asdict() for row in connection.execute(totals.order_by(pages.c.name))],
    }


def _last_unread(connection: sa.Connection) -> sa.Row | None:
    """The row before the newest ones. All that was stored after it gets counted."""
    newest_first = sa.select(interactions.c.id, interactions.c.at).order_by(
        interactions.c.id.desc()
    )
    return connection.execute(newest_first.offset(NEWEST).limit(1)).first()  # ids have gaps
