"""Checks everything that an import brings, and then stores it in short transactions."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.data.interactions import Range
from nearwise.service.database import engines
from nearwise.service.database.keys import digest_of, is_imported, key_of
from nearwise.service.database.schema import (
    erasures,
    interactions,
    people,
    picks_members,
    removals,
    served,
)
from nearwise.service.items import admission, item_store
from nearwise.service.people import erasing, interaction_store
from nearwise.service.people.erasing import Deletions
from nearwise.service.people.interaction_store import Interaction, item_key, occurrence
from nearwise.service.refit import ledger
from nearwise.service.refusals import Conflict

log = logging.getLogger("nearwise")
AT_ONCE = 1_000  # so that a running service's writes need not wait long
T = TypeVar("T")


class ImportSource(NamedTuple):
    items: Sequence[item_store.StoredItem]
    records: Callable[[], Iterable[Interaction]]  # called once to check, and once to store
    deletions: Deletions = MappingProxyType({})
    is_export: bool = False  # whose keys may have been posted, and so can conflict
    rewards: Range | None = None  # the extremes, if they must lie on the site's scale


def store(engine: sa.Engine, source: ImportSource) -> Counter[str]:
    """Whatever is there already counts once, so an import that was stopped can be run again."""
    _check(engine, source)
    totals = Counter(items=len(source.items), removed=_delete(engine, source.deletions))
    for items in _batches(source.items):
        with engines.transaction(engine) as connection:
            item_store.put(connection, items)
    for records in _whole_people(source.records()):
        with engine.connect() as connection:
            kept = erasing.not_deleted(connection, records)
            new, replaced = _reconciled(connection, kept)
        totals["deleted"] += len(records) - len(kept)
        totals["already there"] += len(kept)
        if replaced:
            with engines.transaction(engine) as connection:
                for person in sorted(replaced):
                    totals["replaced"] += _remove(connection, person, replaced[person])
        for batch in _batches(new):
            with engines.transaction(engine) as connection:
                batch = erasing.not_deleted(
                    connection, batch
                )  # the service may just have erased someone
                (added,) = interaction_store.append(connection, [batch])
                interaction_store.note_imported(connection, batch)
            totals.update({"added": added, "already there": -added})
        log.info("Stored %s events and reactions", f"{totals['added']:,}")
    return totals


def _check(engine: sa.Engine, source: ImportSource) -> None:
    with engines.snapshot(engine) as connection:
        stored = {key_of(one.item): one for one in item_store.everything(connection)}
        admission.check_items(stored, source.items)
        live = ledger.standing(connection, "live")
        low, high = (live.report.get("reward_range") if live else None) or (0, 1)
        for reward in source.rewards if source.rewards and (low, high) != (0, 1) else ():
            if not low <= reward <= high:
                raise InputError(
                    f"nothing was imported, because the rating {reward:g} is not on this site's "
                    f"scale of {low:g} to {high:g}. If it means no rating, give --missing "
                    f"{reward:g}; to change the scale, give --reward-range here and to `refit`"
                )
        for batch in _batches(source.records() if source.is_export else ()):
            named = people.c.person.in_({one.person for one in batch})
            known = set(connection.scalars(sa.select(people.c.person).where(named)))
            own = erasing.not_deleted(connection, [one for one in batch if one.person in known])
            try:
                interaction_store.check_keys(connection, own)
            except Conflict as conflict:
                raise InputError(f"nothing was imported, because {conflict}") from None


def _delete(engine: sa.Engine, deletions: Deletions) -> int:
    """Erases and takes back here what the export's site has. Returns how many rows went."""
    news: dict[str, dict[tuple, int]] = defaultdict(dict)  # by person
    with engine.connect() as connection:
        for names in _batches(deletions):
            known = erasing.deletions_of(connection, {name[0] for name in names})
            for name in names:
                if deletions[name] > known.get(name, -1):
                    news[name[0]][name] = deletions[name]
        named = sa.union(*(sa.select(table.c.person) for table in (people, served, picks_members)))
        everyone = connection.scalars(named.execution_options(yield_per=AT_ONCE)) if news else ()
        affected = [person for person in everyone if person and digest_of(person) in news]
    removed = 0
    for person in affected:
        own = news[digest := digest_of(person)]
        with engines.transaction(engine) as connection:
            if (digest,) in own:
                erasing.forget_visits(connection, person)
            rows = _stored(connection, [person])[person]
            gone = [
                row.id for row in rows if min(row.at, row.time or 0) <= erasing.deleted_at(own, row)
            ]
            removed += _remove(connection, person, gone)
            if (digest,) in own:
                erasing.note_erased(connection, person, own[digest,])
    for table in erasures, removals:
        fields = [column.name for column in table.primary_key]
        for names in _batches(name for name in deletions if len(name) == len(fields)):
            noted = [dict(zip(fields, name, strict=True), at=deletions[name]) for name in names]
            with engines.transaction(engine) as connection:
                erasing.note(connection, table, noted)
    if affected and engine.name == "sqlite":
        with engine.connect() as connection:
            engines.empty_log(connection)
    return removed


def _reconciled(
    connection: sa.Connection, records: list[Interaction]
) -> tuple[list[Interaction], dict[str, list[int]]]:
    """The records that are news, and for each person the ids of the rows that they replace.

    What was posted is known by its key. What came from a file is known by its content.
    """
    from_files = defaultdict(list)
    for one in records:
        if is_imported(one.key):
            from_files[one.person].append(one)
    stored, replaced = _stored(connection, from_files), {}
    news: dict[Interaction, Interaction] = {}
    for person, own in from_files.items():
        fresh, ids = _matched(own, stored[person])
        news |= fresh
        if ids:
            replaced[person] = ids
    kept = (news.get(one) if is_imported(one.key) else one for one in records)
    return [*filter(None, kept)], replaced


def _matched(own: list[Interaction], stored: list[Any]) -> tuple[dict, list[int]]:
    """Of one person: what to store for each record that is news, and the rows that give way."""
    unmatched, keys = defaultdict(list), {row.key for row in stored}
    for row in stored:
        unmatched[occurrence(row)].append(row)
    fresh, replaced = {}, []
    for one in own:
        copies = unmatched.get(occurrence(one), []) if unmatched else []
        suited = (row for row in copies if not one.session or row.session in (None, one.session))
        if (copy := next(suited, None)) is None:
            fresh[one] = one
            if one.key in keys and one.session:  # another order of the same moment has it
                fresh[one] = one._replace(key=f"{digest_of(one.key + one.session)[:20]}-1")
            continue
        copies.remove(copy)
        value, session = (
            one.value if copy.value is None else copy.value,
            copy.session or one.session,
        )
        if is_imported(copy.key) and (value, session) != (copy.value, copy.session):
            fresh[one] = one._replace(key=copy.key, value=value, session=session)
            replaced.append(copy.id)
    outdated, older = _other_ratings(own, chain.from_iterable(unmatched.values()))
    return {old: new for old, new in fresh.items() if old not in outdated}, replaced + older


def _other_ratings(own: list[Interaction], stored: Iterable[Any]) -> tuple[set, list[int]]:
    """Where both rate an item, the latest wins. Returns the records and the rows' ids that lose."""
    ratings, latest = [(item_key(one.item), one) for one in own if one.rated], dict[str, tuple]()
    for item, one in ratings:
        latest[item] = max(latest.get(item, ()), _recency(one))
    rivals = [(item, row) for row in stored if row.rated and (item := item_key(row.item)) in latest]
    kept = {item for item, row in rivals if _recency(row) > latest[item]}
    losers = {one for item, one in ratings if item in kept}
    return losers, [row.id for item, row in rivals if item not in kept]


def _recency(one: Any) -> tuple[int, float]:
    """A row without a time is old. Among equals, the one that was stored last is the latest."""
    return one.time or 0, one.at or math.inf


def _stored(connection: sa.Connection, names: Iterable[str]) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for row in connection.execute(interactions.select().where(interactions.c.person.in_(names))):
        found[row.person].append(row)
    return found


def _remove(connection: sa.Connection, person: str, ids: list[int]) -> int:
    chosen = map(interactions.c.id.in_, _batches(ids))
    return sum(interaction_store.remove(connection, person, some) for some in chosen)


def _whole_people(records: Iterable[Interaction]) -> Iterator[list[Interaction]]:
    batch: list[Interaction] = []
    for _, own in groupby(records, attrgetter("person")):
        batch += own
        if len(batch) >= AT_ONCE // 2:
            yield batch
            batch = []
    yield batch


def _batches(entries: Iterable[T]) -> Iterator[list[T]]:
    entries = iter(entries)
    while batch := [*islice(entries, AT_ONCE)]:
        yield batch
