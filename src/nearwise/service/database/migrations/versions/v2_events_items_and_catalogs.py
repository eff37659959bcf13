"""Dated events, live items, refitted catalogues, and pages for visitors."""

import sqlalchemy as sa
from alembic import op

from nearwise.service.database.migrations.columns import BIG, SERIAL, key, optional, required

revision, down_revision = "2", "1"


def upgrade() -> None:
    _people()
    _items()
    op.create_table("nearwise_probe", *key(id=BIG), *required(padding=sa.LargeBinary))
    _refits()


def _people() -> None:
    op.create_table(
        "nearwise_events",
        *key(id=SERIAL),
        *required(person=sa.Text, key=sa.Text, item=sa.Text, kind=sa.Text, happened=BIG, at=BIG),
        sa.UniqueConstraint("person", "key", name="nearwise_events_key"),
        sa.Index("nearwise_events_order", "person", "id"),
    )
    op.create_index("nearwise_reactions_order", "nearwise_reactions", ["person", "id"])
    op.create_table(
        "nearwise_people",
        *key(person=sa.Text),
        *required(era=BIG, size=BIG),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO nearwise_people (person, era, size) "
        "SELECT person, 1, count(*) FROM nearwise_reactions GROUP BY person"
    )
    op.create_table("nearwise_erasures", *key(person=sa.Text), *required(at=BIG))


def _items() -> None:
    op.create_table(
        "nearwise_items",
        *key(digest=sa.Text),
        *required(item=sa.Text),
        *optional(title=sa.Text, features=sa.JSON),
        *required(retired=sa.Boolean, revision=BIG, at=BIG),
        sa.Index("nearwise_items_revision", "revision"),
    )


def _refits() -> None:
    running = sa.text("outcome = 'running'")
    op.create_table(
        "nearwise_refits",
        *key(id=SERIAL),
        *required(started=BIG, until=BIG, outcome=sa.Text, report=sa.JSON),
        *optional(standing=sa.Text, file_checksum=sa.Text, seen=sa.JSON, bytes=BIG),
        sa.Index("nearwise_refits_standing", "standing"),
        sa.Index(
            "nearwise_refits_running",
            "outcome",
            unique=True,
            sqlite_where=running,
            postgresql_where=running,
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "nearwise_catalog_pieces", *key(refit=BIG, start=BIG), *required(content=sa.LargeBinary)
    )
