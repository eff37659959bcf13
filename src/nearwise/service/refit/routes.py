"""What the refits did."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request

from nearwise.service.bodies import timestamp
from nearwise.service.database.schema import now, refits
from nearwise.service.items.bases import stamp_of
from nearwise.service.refit import bodies, ledger
from nearwise.service.state import service_of
from nearwise.service.strict import StrictRoute

router = APIRouter(prefix="/v1", route_class=StrictRoute)


@router.get("/refits")
async def list_refits(
    request: Request, wanted: Annotated[bodies.RefitListing, Query()]
) -> bodies.Refits:
    """The recent refits and restores, and the age of the catalogue in service."""
    service = service_of(request)
    rows = await service.database.read(ledger.recent, max(wanted.count, 1))
    live = await service.database.read(_row, service.items.refit)
    stamp, every = stamp_of(service.settings.catalog), service.settings.refit_seconds
    built = live.until if live else stamp and stamp.modified // 1_000
    due = every and max(ledger.due_at(rows[0] if rows else None, every), now())
    return bodies.Refits(
        refits=[*map(bodies.described, rows[: wanted.count])],
        live=bodies.described(live) if live else None,
        built=None if built is None else timestamp(built),
        every=every,
        next=timestamp(int(due)) if due else None,
    )


def _row(connection: sa.Connection, refit: int | None) -> sa.Row | None:
    return connection.execute(refits.select().where(refits.c.id == refit)).first()
