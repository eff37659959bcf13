"""One table of interactions, a bound on one person's weight, late outcomes, and money."""

import sqlalchemy as sa
from alembic import op

from nearwise.service.database.keys import IMPORTED_KEY, digest_of
from nearwise.service.database.migrations.columns import BIG, SERIAL, key, optional, required

revision, down_revision = "3", "2"

_pages = sa.table("nearwise_pages", *map(sa.column, ("id", "trial")), sa.column("groups", sa.JSON))
_MEMBERS = sa.text(
    "SELECT DISTINCT person, held FROM nearwise_served "
    "WHERE page = :page AND trial = :trial AND person IS NOT NULL"
)
_UNITS = sa.text("SELECT person, pages, clicks FROM nearwise_units WHERE page = :page")


def upgrade() -> None:
    _interactions()
    op.create_table(
        "nearwise_removals", *key(person=sa.Text, item=sa.Text, rated=sa.Boolean), *required(at=BIG)
    )
    with op.batch_alter_table("nearwise_items") as items:
        items.alter_column("retired", nullable=True)
    op.add_column("nearwise_pages", sa.Column("surplus", BIG, nullable=False, server_default="0"))
    op.create_table("nearwise_allowances", *key(page=BIG), *required(latest=sa.JSON))
    _count_people_once()
    _outcomes()


def _outcomes() -> None:
    op.alter_column("nearwise_served", "closes", new_column_name="due")
    json = sa.JSON(none_as_null=True)
    for table, columns in {
        "served": optional(
            amounts=json,
            counted_clicks=BIG,
            counted_amounts=sa.Integer,
            taught_clicks=BIG,
            number=BIG,
        ),
        "pages": [
            sa.Column("value", sa.Double, nullable=False, server_default="0"),
            *optional(delays=json),
        ],
        "units": [sa.Column("value", sa.Double, nullable=False, server_default="0")],
        "cells": optional(recency=sa.LargeBinary, recency_at=BIG),
    }.items():
        for column in columns:
            op.add_column(f"nearwise_{table}", column)
    op.execute(
        "UPDATE nearwise_served SET counted_clicks = clicks, "
        "taught_clicks = CASE WHEN untaught IS NULL THEN clicks END WHERE due IS NULL"
    )
    op.create_table(
        "nearwise_amounts",
        *key(page=BIG, digest=sa.Text, band=sa.Integer),
        *required(item=sa.Text, sales=sa.Double, value=sa.Double),
    )
    op.create_table(
        "nearwise_credits",
        *key(key=sa.Text),
        *optional(person=sa.Text),
        *required(item=sa.Text, value=sa.Double, stored=BIG),
        *optional(page=BIG, at=BIG, nonce=BIG, slot=sa.Integer),
    )
    op.create_index("nearwise_credits_person", "nearwise_credits", ["person", "item"])
    op.create_index("nearwise_credits_stored", "nearwise_credits", ["stored"])
    op.create_table(
        "nearwise_picks_trials", *key(id=SERIAL), *required(share=sa.Double), *optional(ended=BIG)
    )
    op.create_table(
        "nearwise_picks_members",
        *key(person=sa.Text, trial=BIG),
        *required(held=sa.Boolean, at=BIG),
    )


def _interactions() -> None:
    table = op.create_table(
        "nearwise_interactions",
        *key(id=SERIAL),
        *required(person=sa.Text, key=sa.Text, rated=sa.Boolean, item=sa.Text),
        *optional(kind=sa.Text, reward=sa.Double, time=BIG, value=sa.Double, session=sa.Text),
        *required(at=BIG),
        sa.UniqueConstraint("person", "key", "rated", name="nearwise_interactions_key"),
    )
    _copy_interactions()
    op.drop_table("nearwise_events")
    op.drop_table("nearwise_reactions")
    op.create_index("nearwise_interactions_order", table.name, ["person", "id"])
    # Imported ratings bore the time of their import, which says nothing of their order.
    is_imported = table.c.key.regexp_match(IMPORTED_KEY)
    op.execute(table.update().where(table.c.rated, is_imported).values(time=None))
    op.add_column("nearwise_people", *optional(imported_until=BIG))
    people = sa.table("nearwise_people", sa.column("person"), sa.column("imported_until"))
    own = sa.select(sa.func.max(table.c.time)).where(table.c.person == people.c.person, is_imported)
    op.execute(people.update().values(imported_until=own.scalar_subquery()))


def _copy_interactions() -> None:
    """What each refit had read comes before the rest, so that one id says how far that was."""
    run, done = op.get_bind().execute, {"events": 0, "reactions": 0}
    refits = sa.table("nearwise_refits", sa.column("id"), sa.column("seen", sa.JSON))
    read = [row for row in run(refits.select().order_by(refits.c.id)).all() if row.seen]
    for refit, seen in *read, (None, dict.fromkeys(done, 2**63 - 1)):
        for name, rated, what, source in (
            ("events", "FALSE", "kind", "kind, happened"),
            ("reactions", "TRUE", "reward", "reward, at"),
        ):
            copy = sa.text(
                f"INSERT INTO nearwise_interactions (person, key, rated, item, {what}, time, at) "
                f"SELECT person, key, {rated}, item, {source}, at FROM nearwise_{name} "
                "WHERE id > :done AND id <= :seen ORDER BY id"
            )
            run(copy, {"done": done[name], "seen": seen[name]})
            done[name] = max(done[name], seen[name])
        if refit is not None:
            last = run(sa.text("SELECT max(id) FROM nearwise_interactions")).scalar() or 0
            watermark = {"last_id": last, "history": seen["history"]}
            run(refits.update().where(refits.c.id == refit).values(seen=watermark))


def _count_people_once() -> None:
    run = op.get_bind().execute
    for page, trial, groups in run(_pages.select().where(_pages.c.groups.is_not(None))).all():
        members = run(_MEMBERS, {"page": page, "trial": trial}).all()
        group_of = {digest_of(name): "control" if held else "learned" for name, held in members}
        units = run(_UNITS, {"page": page}).all()
        for group, sums in groups.items():
            own = [counts for person, *counts in units if group_of.get(person) == group]
            groups[group] = _sums_of_rates(sums, own)
        run(_pages.update().where(_pages.c.id == page).values(groups=groups))


def _sums_of_rates(old: list[float], people: list[list[int]]) -> list[float]:
    """Exact for the `people` whom the log still names, and for visits without a person.

    The others are known only by their sums, so each is taken to have had as many pages.
    """
    units, pages, clicks, pages_squared, clicks_squared, products = old
    rates = squares = noise = 0.0
    for shown, clicked in people:
        units, pages, clicks = units - 1, pages - shown, clicks - clicked
        pages_squared, clicks_squared = pages_squared - shown**2, clicks_squared - clicked**2
        products -= shown * clicked
        rate = clicked / shown
        rates, squares, noise = rates + rate, squares + rate**2, noise + rate / shown
    if units > 0 and pages > 0:
        rate, each = clicks / pages, pages / units
        scatter = clicks_squared - 2 * rate * products + rate**2 * pages_squared
        rates, noise = rates + units * rate, noise + clicks / each**2
        squares += units * rate**2 + scatter / each**2
    return [*old[:3], old[0], rates, old[0], squares, rates, noise]
