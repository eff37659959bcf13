"""What a person has lately passed over on a page, without which they would see it for ever.

Unclicked impressions are read from the log rather than kept as events, so they neither fill a
person's history nor reach exports and refits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic_core import from_json

from nearwise.pages.models.kernels import OPEN
from nearwise.pages.models.person import PersonalPages
from nearwise.people.person import Person
from nearwise.service.database.engines import from_sqlite
from nearwise.service.database.schema import served
from nearwise.service.pages.visitor_models import places

MOST_VISITS = 30


class VisitQuery(NamedTuple):
    person: str
    page: int
    before: int  # a later visit may yet be clicked


def _latest(person: Any, page: Any, before: Any) -> sa.Select:
    c = served.c
    rows = sa.select(sa.cast(c.shown, sa.Text).label("shown"), c.clicks)
    own = rows.where(c.person == person, c.page == page, c.at < before)
    return own.order_by(c.at.desc()).limit(sa.literal_column(str(MOST_VISITS)))


def _of_many() -> sa.Select:
    kinds = zip(VisitQuery._fields, (sa.Text, sa.BigInteger, sa.BigInteger), strict=True)
    columns = sa.func.unnest(*(sa.bindparam(name, type_=sa.ARRAY(kind)) for name, kind in kinds))
    queries = columns.table_valued(*VisitQuery._fields, with_ordinality="place").render_derived()
    visits = _latest(queries.c.person, queries.c.page, queries.c.before).lateral()
    return sa.select(queries.c.place, visits).join_from(queries, visits, sa.true())


_OF_ONE, _OF_MANY = str(_latest(*map(sa.bindparam, VisitQuery._fields))), _of_many()


def recent_visits(connection: sa.Connection, queries: list[VisitQuery]) -> list[Sequence[Any]]:
    """For each, rows of (what was shown as JSON, clicks). PostgreSQL answers all in one trip."""
    if connection.dialect.name == "sqlite":
        return [from_sqlite(connection, _OF_ONE, query._asdict()) for query in queries]
    found: list[Any] = [[] for _ in queries]
    columns = {name: [getattr(query, name) for query in queries] for name in VisitQuery._fields}
    for place, *visit in connection.execute(_OF_MANY, columns).all():
        found[place - 1].append(visit)
    return found


def with_unclicked(person: Person, visits: Sequence[Any], pages: PersonalPages) -> Person:
    """A copy of the person who has also passed over what they did not click in these visits."""
    if not visits:
        return person
    texts, bits = zip(*visits, strict=True)
    shown = [item for items, *_ in from_json(f"[{','.join(texts)}]") for item in items]
    items = places(person.catalog.items.ids, shown).reshape(len(visits), -1)
    is_clicked = np.array(bits)[:, None] >> np.arange(items.shape[1]) & 1
    skipped = np.nonzero((items != OPEN) & (is_clicked == 0))
    wiser = Person(person.catalog, person.config)
    wiser.state.observe(person.state.events)
    wiser.add_unclicked(
        items[skipped], pages.unclicked_weights(skipped[1], person.expected_rewards(items[skipped]))
    )
    return wiser
