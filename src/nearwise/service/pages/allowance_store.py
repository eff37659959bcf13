"""Which of the pages being counted are within their person's allowance, and so teach."""

from typing import Any

import sqlalchemy as sa

from nearwise.pages.allowance import Allowance
from nearwise.service.database.engines import upsert
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import allowances, served
from nearwise.service.pages import log_store

DIGITS = 8  # of a person's digest: enough to tell a thousand people apart

_LATEST = sa.select(allowances.c.latest).where(allowances.c.page == sa.bindparam("page"))
_PASS_OVER = served.update().where(log_store.ONE).values(untaught=None)


def admit(connection: sa.Connection, page: int, rows: list[Any]) -> list[Any]:
    """The rows that teach. The caller holds the page's lock."""
    if all(row.person is None for row in rows):
        return rows
    allowance = Allowance(connection.scalar(_LATEST, {"page": page}) or ())
    admitted, surplus = [], []
    for row in rows:
        if row.person is None or allowance.admit(digest_of(row.person)[:DIGITS]):
            admitted.append(row)
        elif row.untaught:
            surplus.append({"page_id": page, "served_at": row.at, "its_nonce": row.nonce})
    if surplus:
        connection.execute(_PASS_OVER, surplus)
    new = upsert(connection, allowances).values(page=page, latest=[*allowance.latest])
    again = {"index_elements": ["page"], "set_": {"latest": new.excluded.latest}}
    connection.execute(new.on_conflict_do_update(**again))
    return admitted
