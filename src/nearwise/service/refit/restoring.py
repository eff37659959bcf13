"""Going back to the catalogue that was in service before the present one."""

from pathlib import Path

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database.schema import refits
from nearwise.service.items import item_store
from nearwise.service.refit import catalog_store, ledger
from nearwise.service.refit.training_data import Watermark, last_id


def restore(engine: sa.Engine, catalog: Path | None = None) -> sa.Row:
    """The live catalogue and the spare change places, and a refit that is running is cut off.

    All traffic so far counts as seen, so it cannot vouch again for what was just taken out.
    """
    checksum = catalog and catalog_store.checksum_of(catalog)
    with ledger.locked(engine) as connection:
        live, spare = (ledger.standing(connection, name) for name in ("live", "spare"))
        if (either := live or spare) is None:
            raise InputError("no refit has gone live, so there is nothing to restore")
        if checksum not in (None, either.file_checksum):
            raise InputError(f"no refit stands in for {catalog}, so there is nothing to restore")
        if spare:
            restored = f"The catalogue of refit {spare.id}"
        elif either.file_checksum:
            restored = "The catalogue file"
        elif item_store.latest(connection):
            restored = "The catalogue that is built from the items alone"
        else:
            raise InputError("there was no catalogue before this one, so none can be restored")
        ledger.interrupt(connection)
        ledger.set_standings(connection, spare.id if spare else None, live.id if live else None)
        history = (ledger.last_seen(connection, either.file_checksum) or {}).get("history")
        added = ledger.add(
            connection,
            outcome="restored",
            report={"reason": f"{restored} is live again. The next test uses only later traffic."},
            file_checksum=either.file_checksum,
            seen=Watermark(last_id(connection), history)._asdict(),
        )
        return connection.execute(refits.select().where(refits.c.id == added)).one()
