"""Reactions, pages, their log and their counts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None


def upgrade() -> None:
    serial, big = sa.BigInteger().with_variant(sa.Integer(), "sqlite"), sa.BigInteger
    op.create_table(
        "nearwise_reactions",
        *_key(id=serial),
        *_required(person=sa.Text, key=sa.Text, item=sa.Text, reward=sa.Double, at=big),
        sa.UniqueConstraint("person", "key", name="nearwise_reactions_key"),
    )
    op.create_table(
        "nearwise_pages",
        *_key(id=serial),
        *_required(name=sa.Text, definition=sa.JSON, revision=big, unfaded=big),
        sa.UniqueConstraint("name", name="nearwise_pages_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "nearwise_served",
        *_key(page=big, at=big, nonce=big),
        *_required(shown=sa.JSON, clicks=big),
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
        *_key(page=big, item=sa.Text, slot=sa.Integer),
        *_required(clicks=sa.Double, impressions=sa.Double),
    )
    op.create_table(
        "nearwise_rates", *_key(page=big, at=big), *_required(clicks=big, impressions=big)
    )


def _key(**kinds: Any) -> list[sa.Column]:
    return [sa.Column(name, kind, primary_key=True) for name, kind in kinds.items()]


def _required(**kinds: Any) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]
