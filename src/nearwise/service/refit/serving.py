"""The catalogue in service, as a refit finds it."""

import math
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from nearwise.catalog.data import CatalogData
from nearwise.service.items import bases, item_store
from nearwise.service.items.live_catalog import LiveCatalog
from nearwise.service.refit import ledger
from nearwise.service.refit.earlier_rows import EarlierRows
from nearwise.service.refit.training_data import Watermark


class Serving(NamedTuple):
    refit: int | None  # the live one
    file_checksum: str | None  # of the file that all these refits stand in for
    original: CatalogData | None  # that file or, if it was not given, the refit that came of it
    base: CatalogData | None
    live: LiveCatalog  # the base with the stored items
    seen: Watermark | None  # None until the first refit
    seen_until: float  # a file has no ids to go by, and may have seen anything up to this time
    earlier: EarlierRows

    @property
    def kind(self) -> str:
        """What the base was built from, such as "ratings", "events" or "graph"."""
        return self.base.origin["source"].split()[0] if self.base else "items"


def in_service(engine: sa.Engine, path: Path | None) -> Serving:
    """Without a file, a refit goes on from the live one, and stands in for the same file."""
    file = bases.File().reread(path)
    with engine.connect() as connection:
        live = ledger.standing(connection, "live")
        if live and file.checksum not in (None, live.file_checksum):
            live = None
        checksum = live.file_checksum if live else file.checksum
        seen, stored = ledger.last_seen(connection, checksum), item_store.everything(connection)
    base, seen_until = bases.refitted(engine, live.id) if live else file.base, -math.inf
    earlier = EarlierRows.of_refit(live, base) if live and base else EarlierRows()
    if path and base and not live:
        last_event = base.model.feedback.present
        seen_until = last_event if math.isfinite(last_event) else path.stat().st_mtime
        earlier = EarlierRows(base.origin.get("reactions", 0), seen_until)
    return Serving(
        live.id if live else None,
        checksum,
        file.base or (base if checksum else None),
        base,
        LiveCatalog.on(base, stored),
        Watermark(**seen) if seen else None,
        seen_until,
        earlier,
    )
