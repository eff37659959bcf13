"""Dated events, live items, refitted catalogues, and pages for visitors."""

import sqlalchemy as sa
from alembic import op

from nearwise.service.database.migrations.columns import BIG, SERIAL, key, optional, required

revision, down_revision = "2", "1"


def upgrade() -> None:
    _people()
    _items()


def _people() -> None:
    op.create_table(
        "nearwise_events",
        *key(id=SERIAL),
        *required(person=sa.Text, key=sa.Text, item=sa.Text, kind=sa.Text, happened=BIG, at=BIG),
        sa.UniqueConstraint("person", "key", name="nearwise_events_key"),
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
