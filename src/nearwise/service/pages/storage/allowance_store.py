"""Which of the pages being counted are within their person's allowance, and so teach."""

from typing import Any

import sqlalchemy as sa

from nearwise.pages.allowance import Allowance
from nearwise.service.database.engines import upsert
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import allowances

DIGITS = 8  # of a person's digest: enough to tell a thousand people apart

_LATEST = sa.select(allowances.c.latest).where(allowances.c.page == sa.bindparam("page"))


def admit(connection: sa.Connection, page: int, rows: list[Any]) -> list[Any]:
    """The rows that teach. The caller holds the page's lock."""
    if all(row.person is None for row in rows):
        return rows
    allowance = Allowance(connection.scalar(_LATEST, {"page": page}) or ())
    admitted = [
        row for row in rows if row.person is None or allowance.admit(digest_of(row.person)[:DIGITS])
    ]
    new = upsert(connection, allowances).values(page=page, latest=[*allowance.latest])
    again = {"index_elements": ["page"], "set_": {"latest": new.excluded.latest}}
    connection.execute(new.on_conflict_do_update(**again))
    return admitted
