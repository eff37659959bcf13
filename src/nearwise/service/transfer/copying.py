"""A whole site, from one database into an empty one."""

import logging
from itertools import islice

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database import engines, schema

log = logging.getLogger("nearwise")


def copy(source: sa.Engine, target: sa.Engine) -> int:
    """Every row as it is, in one transaction. Returns how many there were."""
    total, tables = 0, schema.metadata.tables.values()
    with engines.snapshot(source) as reading, engines.transaction(target) as writing:
        if any(writing.scalar(sa.select(sa.exists(table.select()))) for table in tables):
            raise InputError(
                "a whole site can be copied only into an empty database; "
                "to add its people and items to this one, import an export of it"
            )
        for table in tables:
            log.info("Copying %s", table.name)
            rows = engines.all_rows(reading, table)
            while batch := [row._asdict() for row in islice(rows, engines.rows_at_once(table))]:
                for row in batch if table is schema.items else ():
                    # PostgreSQL cannot hold a NUL, which earlier releases let into a title.
                    row["title"] = row["title"] and row["title"].replace("\0", "")
                writing.execute(table.insert(), batch)
                total += len(batch)
            if target.name == "postgresql" and (serial := table.autoincrement_column) is not None:
                counter = sa.func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(sa.select(sa.func.setval(counter, sa.func.max(serial))))
    return total
