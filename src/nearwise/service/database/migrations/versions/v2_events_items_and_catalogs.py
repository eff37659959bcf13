"""Dated events, live items, refitted catalogues, and pages for visitors."""

import json

import sqlalchemy as sa
from alembic import op

from nearwise.service.database.keys import digest_of
from nearwise.service.database.migrations.columns import BIG, SERIAL, key, optional, required

revision, down_revision = "2", "1"


def upgrade() -> None:
    _people()
    _items()
    _pages()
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


def _pages() -> None:
    for name in "edition", "lessons", "trial", "counted", "visits", "impressions", "clicks":
        op.add_column("nearwise_pages", sa.Column(name, BIG, nullable=False, server_default="0"))
    op.add_column("nearwise_pages", *optional(groups=sa.JSON))
    visitor = optional(person=sa.Text, context=sa.JSON, expected=sa.JSON)
    for column in *visitor, *optional(trial=BIG, held=sa.Boolean, untaught=sa.Boolean):
        op.add_column("nearwise_served", column)
    for present, columns in ("untaught", ["page", "at"]), ("person", ["person", "page", "at"]):
        where = sa.text(f"{present} IS NOT NULL")
        name = f"nearwise_served_{present}"
        op.create_index(
            name, "nearwise_served", columns, sqlite_where=where, postgresql_where=where
        )
    op.create_table("nearwise_taught", *key(page=BIG), *required(state=sa.LargeBinary))
    op.create_table(
        "nearwise_units", *key(page=BIG, person=sa.Text), *required(pages=BIG, clicks=BIG)
    )
    cells = op.create_table(
        "nearwise_cells",
        *key(page=BIG, digest=sa.Text, slot=sa.Integer),
        *required(item=sa.Text, clicks=sa.Double, impressions=sa.Double, revision=BIG),
    )
    listed = sa.text("SELECT id, definition FROM nearwise_pages").columns(definition=sa.JSON)
    for page, definition in op.get_bind().execute(listed).all():
        _move_counts(page, len(definition["slots"]), cells)
    op.drop_table("nearwise_counts")
    for table in "nearwise_served", "nearwise_rates":  # rows that came after their page's deletion
        op.execute(f"DELETE FROM {table} WHERE page NOT IN (SELECT id FROM nearwise_pages)")


def _move_counts(page: int, slots: int, cells: sa.Table) -> None:
    """Those of 7 and "7" are added up. Counts fade and rates expire, so totals take the fuller."""

    def run(statement: str, **values: int) -> sa.CursorResult:
        return op.get_bind().execute(sa.text(statement), {"page": page, **values})

    merged: dict[tuple[str, int], dict] = {}
    old = run("SELECT item, slot, clicks, impressions FROM nearwise_counts WHERE page = :page")
    for item, slot, clicks, impressions in old.all():
        digest = digest_of(json.loads(item))
        place = {"page": page, "digest": digest, "slot": slot, "item": item, "revision": 0}
        cell = merged.setdefault((digest, slot), place | {"clicks": 0.0, "impressions": 0.0})
        cell["clicks"] += clicks
        cell["impressions"] += impressions
    op.bulk_insert(cells, [*merged.values()])
    sums = (
        "SELECT coalesce(sum(impressions), 0), coalesce(sum(clicks), 0) FROM {} WHERE page = :page"
    )
    shown, clicked = max(
        [*map(round, run(sums.format(table)).one())] for table in (cells.name, "nearwise_rates")
    )
    run(
        "UPDATE nearwise_pages SET counted = :counted, impressions = :shown, clicks = :clicked "
        "WHERE id = :page",
        counted=shown // slots,
        shown=shown,
        clicked=clicked,
    )
