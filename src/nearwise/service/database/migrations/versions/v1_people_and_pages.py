"""Reactions, pages, their log and their counts."""

import sqlalchemy as sa
from alembic import op

from nearwise.service.database.migrations.columns import key, required

revision, down_revision = "1", None


def upgrade() -> None:
    serial, big = sa.BigInteger().with_variant(sa.Integer(), "sqlite"), sa.BigInteger
    op.create_table(
        "nearwise_reactions",
        *key(id=serial),
        *required(person=sa.Text, key=sa.Text, item=sa.Text, reward=sa.Double, at=big),
        sa.UniqueConstraint("person", "key", name="nearwise_reactions_key"),
    )
    op.create_table(
        "nearwise_pages",
        *key(id=serial),
        *required(name=sa.Text, definition=sa.JSON, revision=big, unfaded=big),
        sa.UniqueConstraint("name", name="nearwise_pages_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "nearwise_served",
        *key(page=big, at=big, nonce=big),
        *required(shown=sa.JSON, clicks=big),
        sa.Column("closes", big),
    )
    waiting = sa.text("closes IS NOT NULL")
    op.create_index(
        "nearwise_served_waiting",
        "nearwise_served",
        ["page", "closes"],
        sqlite_where=waiting,
        postgresql_where=waiting,
    )
    op.create_table(
        "nearwise_counts",
        *key(page=big, item=sa.Text, slot=sa.Integer),
        *required(clicks=sa.Double, impressions=sa.Double),
    )
    op.create_table(
        "nearwise_rates", *key(page=big, at=big), *required(clicks=big, impressions=big)
    )
