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
    sa.Column("value", sa.Double, nullable=False, server_default="0"),  # all that was credited
    sa.Column("delays", sa.JSON(none_as_null=True)),  # histograms, for "clicks" and "sales"
    sa.UniqueConstraint("name", name="nearwise_pages_name"),
    sqlite_autoincrement=True,  # a new page must not inherit a deleted one's stragglers
)
served = sa.Table(
    "nearwise_served",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("at", sa.BigInteger, primary_key=True),
    sa.Column("nonce", sa.BigInteger, primary_key=True),
    sa.Column("shown", sa.JSON, nullable=False),  # items and propensities by slot, and any pins
    sa.Column("clicks", sa.BigInteger, nullable=False),  # a bit per slot
    sa.Column("due", sa.BigInteger),  # when it last gained something; NULL once that is counted
    sa.Column("person", sa.Text),
    sa.Column("context", sa.JSON(none_as_null=True)),
    sa.Column("expected", sa.JSON(none_as_null=True)),  # the person's chance of liking each item
    sa.Column("trial", sa.BigInteger),  # the page's, if it had a control group
    sa.Column("held", sa.Boolean),  # whether the visit was in that group
    sa.Column("untaught", sa.Boolean),  # true from being counted until it is part of `taught`
    sa.Column("amounts", sa.JSON(none_as_null=True)),  # [slot, value] pairs, only ever appended
    sa.Column("counted_clicks", sa.BigInteger),  # NULL until the page itself is counted
    sa.Column("counted_amounts", sa.Integer),
    sa.Column("taught_clicks", sa.BigInteger),  # NULL until it is first part of `taught`
    sa.Column("number", sa.BigInteger),  # among the pages that teach, by which it fades
    _index_of_some("nearwise_served_waiting", "due", "page", "due"),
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
    sa.Column("recency", sa.LargeBinary),  # its impressions' mean: see `pages.delays`
    sa.Column("recency_at", sa.BigInteger),
)
amounts = sa.Table(  # each item's sales and refunds on a page, by size: see `pages.models.amounts`
    "nearwise_amounts",
    metadata,
    sa.Column("page", sa.BigInteger, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("band", sa.Integer, primary_key=True),
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("sales", sa.Double, nullable=False),
    sa.Column("value", sa.Double, nullable=False),
)
credits = sa.Table(  # where each amount went, so that it counts once and its refund can follow
    "nearwise_credits",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),  # like the next two, a digest
    sa.Column("person", sa.Text),
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("value", sa.Double, nullable=False),
    sa.Column("stored", sa.BigInteger, nullable=False),
    sa.Column("page", sa.BigInteger),  # with the next three, NULL if no page led to it
    sa.Column("at", sa.BigInteger),
    sa.Column("nonce", sa.BigInteger),
    sa.Column("slot", sa.Integer),
    sa.Index("nearwise_credits_person", "person", "item"),
    sa.Index("nearwise_credits_stored", "stored"),
)
picks_trials = sa.Table(  # each control group that picks have had
    "nearwise_picks_trials",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("share", sa.Double, nullable=False),
    sa.Column("ended", sa.BigInteger),
)
picks_members = sa.Table(
    "nearwise_picks_members",
    metadata,
    sa.Column("person", sa.Text, primary_key=True),
    sa.Column("trial", sa.BigInteger, primary_key=True),
    sa.Column("held", sa.Boolean, nullable=False),
    sa.Column("at", sa.BigInteger, nullable=False),  # of their first picks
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
    sa.Column("value", sa.Double, nullable=False, server_default="0"),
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
