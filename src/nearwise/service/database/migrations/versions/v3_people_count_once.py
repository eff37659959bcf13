"""One person's weight is bounded, in what a page learns and in its lift."""

import sqlalchemy as sa
from alembic import op

from nearwise.service.database.keys import digest_of
from nearwise.service.database.migrations.columns import BIG, key, required

revision, down_revision = "3", "2"

_pages = sa.table("nearwise_pages", *map(sa.column, ("id", "trial")), sa.column("groups", sa.JSON))
_MEMBERS = sa.text(
    "SELECT DISTINCT person, held FROM nearwise_served "
    "WHERE page = :page AND trial = :trial AND person IS NOT NULL"
)
_UNITS = sa.text("SELECT person, pages, clicks FROM nearwise_units WHERE page = :page")


def upgrade() -> None:
    op.add_column("nearwise_pages", sa.Column("surplus", BIG, nullable=False, server_default="0"))
    op.create_table("nearwise_allowances", *key(page=BIG), *required(latest=sa.JSON))
    _count_people_once()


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
