"""The tables, as the last migration leaves them.

Item ids are stored as JSON, so that 7 and "7" come back as they went in. Times are microseconds
since 1970.
"""

import time

import sqlalchemy as sa

SECOND = 10**6
metadata = sa.MetaData()
_Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def now() -> int:
    return time.time_ns() // 1_000


def _tally(name: str) -> sa.Column:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


def _index_of_some(name: str, present: str, *columns: str) -> sa.Index:
    """Of the rows in which the column `present` is not NULL."""
    where = sa.text(f"{present} IS NOT NULL")
    return sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)


interactions = sa.Table(
    "nearwise_interactions",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("rated", sa.Boolean, nullable=False),  # a reaction and an event may share a key
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("kind", sa.Text),  # of an event
    sa.Column("reward", sa.Double),  # of a reaction
    sa.Column("time", sa.BigInteger),  # NULL if it was imported without one
    sa.Column("value", sa.Double),  # an amount of money
    sa.Column("session", sa.Text),  # or order
    sa.Column("at", sa.BigInteger, nullable=False),  # when it was stored
    sa.UniqueConstraint("person", "key", "rated", name="nearwise_interactions_key"),
    sa.Index("nearwise_interactions_order", "person", "id"),
)
people = sa.Table(  # `interaction_store` keeps this in step with the interactions
    "nearwise_people",
    metadata,
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("era", sa.BigInteger, nullable=False),  # changes whenever a record is removed
    sa.Column("size", sa.BigInteger, nullable=False),  # their reactions and events
    sa.Column("imported_until", sa.BigInteger),  # the latest time among their rows from files
    sqlite_with_rowid=False,
)
erasures = sa.Table(  # so that a history file cannot bring an erased person back
    "nearwise_erasures",
    metadata,
    sa.Column("person", sa.Text, primary_key=True),  # `digest_of` the name
    sa.Column("at", sa.BigInteger, nullable=False),
)
removals = sa.Table(  # the same for what a person took back about one item
    "nearwise_removals",
    metadata,
    sa.Column("person", sa.Text, primary_key=True),  # both are digests
    sa.Column("item", sa.Text, primary_key=True),
    sa.Column("rated", sa.Boolean, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
)
items = sa.Table(
    "nearwise_items",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("title", sa.Text),
    sa.Column("features", sa.JSON(none_as_null=True)),  # NULL if the item was only ever retired
    sa.Column("retired", sa.Boolean),  # NULL leaves it to the catalogue
    sa.Column("revision", sa.BigInteger, nullable=False),  # rises in the order of commits
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Index("nearwise_items_revision", "revision"),
)
probe = sa.Table(  # always empty: a row is written and deleted to see whether writes work
    "nearwise_probe",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("padding", sa.LargeBinary, nullable=False),
)
pages = sa.Table(
    "nearwise_pages",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("definition", sa.JSON, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),  # rises with any change to the counts
    sa.Column("unfaded", sa.BigInteger, nullable=False),  # pages counted since the counts faded
    _tally("edition"),  # rises with any change to the definition
    _tally("lessons"),  # rises with any change to its row in `taught`
    _tally("trial"),  # rises with each new control group
    _tally("counted"),  # served pages; like the next three, it never fades or expires
    _tally("visits"),  # those with a person or a context
    _tally("impressions"),
    _tally("clicks"),
    sa.Column("groups", sa.JSON(none_as_null=True)),  # each one's `Totals` in this trial
    _tally("surplus"),  # counted pages that taught nothing, being past a person's allowance
    sa.UniqueConstraint("name", name="nearwise_pages_name"),
    sqlite_autoincrement=True,  # a new page must not inherit a deleted one's stragglers
)
served = sa.Table(
    "nearwise_served",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("at", sa.BigInteger, primary_key=True),
    sa.Column("nonce", sa.BigInteger, primary_key=True),
    sa.Column("shown", sa.JSON, nullable=False),  # items and propensities, by slot
    sa.Column("clicks", sa.BigInteger, nullable=False),  # a bit per slot
    sa.Column("closes", sa.BigInteger),  # the end of the wait; NULL once counted
    sa.Column("person", sa.Text),
    sa.Column("context", sa.JSON(none_as_null=True)),
    sa.Column("expected", sa.JSON(none_as_null=True)),  # the person's chance of liking each item
    sa.Column("trial", sa.BigInteger),  # the page's, if it had a control group
    sa.Column("held", sa.Boolean),  # whether the visit was in that group
    sa.Column("untaught", sa.Boolean),  # true from being counted until it is part of `taught`
    _index_of_some("nearwise_served_waiting", "closes", "page", "closes"),
    _index_of_some("nearwise_served_untaught", "untaught", "page", "at"),
    _index_of_some("nearwise_served_person", "person", "person", "page", "at"),
)
counts = sa.Table(
    "nearwise_cells",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("slot", sa.Integer, primary_key=True),
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("clicks", sa.Double, nullable=False),
    sa.Column("impressions", sa.Double, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),  # the page's, when this last changed
)
taught = sa.Table(  # what contexts and people have taught a page
    "nearwise_taught",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("state", sa.LargeBinary, nullable=False),
)
allowances = sa.Table(
    "nearwise_allowances",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("latest", sa.JSON, nullable=False),  # `Allowance.latest`, as the starts of digests
)
units = sa.Table(  # each person's sums in a page's current trial
    "nearwise_units",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("person", sa.Text, primary_key=True),  # `digest_of` the name
    sa.Column("pages", sa.BigInteger, nullable=False),
    sa.Column("clicks", sa.BigInteger, nullable=False),
)
rates = sa.Table(
    "nearwise_rates",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("at", sa.BigInteger, primary_key=True),
    sa.Column("clicks", sa.BigInteger, nullable=False),
    sa.Column("impressions", sa.BigInteger, nullable=False),
)
refits = sa.Table(
    "nearwise_refits",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("started", sa.BigInteger, nullable=False),
    sa.Column("until", sa.BigInteger, nullable=False),  # the end of its lease, or when it ended
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("report", sa.JSON, nullable=False),  # the reason, scores and sizes
    sa.Column("standing", sa.Text),  # "live", "spare", or NULL if no catalogue is kept
    sa.Column("file_checksum", sa.Text),  # of the catalogue file that it stands in for
    sa.Column("seen", sa.JSON),  # how far its catalogue has read the traffic
    sa.Column("bytes", sa.BigInteger),
    sa.Index("nearwise_refits_standing", "standing"),
    sa.Index(  # the lease
        "nearwise_refits_running",
        "outcome",
        unique=True,
        sqlite_where=sa.text("outcome = 'running'"),
        postgresql_where=sa.text("outcome = 'running'"),
    ),
    sqlite_autoincrement=True,  # processes tell catalogues apart by this id
)
catalog_pieces = sa.Table(
    "nearwise_catalog_pieces",
    metadata,
    sa.Column("refit", sa.BigInteger, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)
