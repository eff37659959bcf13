"""Checks everything that an import brings, and then stores it in short transactions."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database import engines
from nearwise.service.database.keys import digest_of, key_of
from nearwise.service.database.schema import erasures, people
from nearwise.service.items import admission, item_store
from nearwise.service.people import erasing, event_store, person_store, reaction_store
from nearwise.service.refusals import Conflict

log = logging.getLogger("nearwise")
AT_ONCE = 1_000  # so that a running service's writes need not wait long
Record = event_store.Stored | reaction_store.Stored
Entry = TypeVar("Entry")


class Delivery(NamedTuple):
    items: Sequence[item_store.Stored]
    records: Callable[[], Iterable[Record]]  # called once to check, and once to store
    erased: Mapping[str, int]  # when, by digest


def store(engine: sa.Engine, delivery: Delivery) -> Counter[str]:
    """Whatever is there already counts once, so an import that was stopped can be run again."""
    _check(engine, delivery)
    totals = Counter({"items": len(delivery.items), "added": 0, "already there": 0, "erased": 0})
    for digests in _batches(delivery.erased):
        with engines.transaction(engine) as connection:
            erasing.note(connection, {digest: delivery.erased[digest] for digest in digests})
    for items in _batches(delivery.items):
        with engines.transaction(engine) as connection:
            item_store.put(connection, items)
    for batch in _batches(delivery.records()):
        with engines.transaction(engine) as connection:
            kept = _not_erased(connection, batch)
            (added,) = person_store.append(connection, [kept])
        totals.update({"added": added, "already there": len(kept) - added})
        totals["erased"] += len(batch) - len(kept)
        log.info("Stored %s events and reactions", f"{totals['added']:,}")
    return totals


def _check(engine: sa.Engine, delivery: Delivery) -> None:
    with engines.snapshot(engine) as connection:
        stored = {key_of(one.item): one for one in item_store.everything(connection)}
        admission.check_items(stored, delivery.items)
        for batch in _batches(delivery.records()):
            named = people.c.person.in_({one.person for one in batch})
            known = set(connection.scalars(sa.select(people.c.person).where(named)))
            try:
                person_store.check_keys(connection, [one for one in batch if one.person in known])
            except Conflict as conflict:
                raise InputError(f"nothing was imported, because {conflict}") from None


def _not_erased(connection: sa.Connection, batch: list[Record]) -> list[Record]:
    """What someone did after coming back is theirs again. A row without a time is taken as old."""
    digests = {one.person: digest_of(one.person) for one in batch}
    found = connection.execute(erasures.select().where(erasures.c.person.in_(digests.values())))
    erased = {row.person: row.at for row in found}
    return [one for one in batch if _dated(one) > erased.get(digests[one.person], -1)]


def _dated(record: Record) -> int:
    return record.at or (isinstance(record, event_store.Stored) and record.happened) or 0


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    entries = iter(entries)
    while batch := [*islice(entries, AT_ONCE)]:
        yield batch
