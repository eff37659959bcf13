"""Checks everything that an import brings, and then stores it in short transactions."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.data.interactions import Range
from nearwise.service.database import engines
from nearwise.service.database.keys import digest_of, key_of
from nearwise.service.database.schema import erasures, interactions, people, removals
from nearwise.service.items import admission, item_store
from nearwise.service.pages.storage import log_store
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
    is_export: bool = False  # if not, each person's records come together
    rewards: Range | None = None  # the extremes, if they must lie on the site's scale


def store(engine: sa.Engine, source: ImportSource) -> Counter[str]:
    """Whatever is there already counts once, so an import that was stopped can be run again."""
    _check(engine, source)
    totals = Counter(items=len(source.items), removed=_delete(engine, source.deletions))
    for items in _batches(source.items):
        with engines.transaction(engine) as connection:
            item_store.put(connection, items)
    for records in (_batches if source.is_export else _whole_people)(source.records()):
        with engine.connect() as connection:
            kept = erasing.not_deleted(connection, records)
            new, replaced = (kept, {}) if source.is_export else _reconciled(connection, kept)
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
        everyone = engines.all_rows(connection, people) if news else ()
        affected = [row.person for row in everyone if digest_of(row.person) in news]
    removed = 0
    for person in affected:
        own = news[digest := digest_of(person)]
        with engines.transaction(engine) as connection:
            if (digest,) in own:
                log_store.forget_person(connection, person)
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
    if removed and engine.name == "sqlite":
        with engine.connect() as connection:
            engines.empty_log(connection)
    return removed


def _reconciled(
    connection: sa.Connection, records: list[Interaction]
) -> tuple[list[Interaction], dict[str, list[int]]]:
    """A file's rows that are news, and for each person the ids of the ratings that they replace."""
    stored = _stored(connection, {one.person for one in records})
    new: list[Interaction] = []
    replaced: dict[str, list[int]] = defaultdict(list)
    for person, own in groupby(records, attrgetter("person")):
        unmatched, fresh, rated_at = defaultdict(list), [], dict[str, int]()
        for row in stored[person]:
            unmatched[occurrence(row)].append(row)
        for one in own:
            if one.rated:
                item = item_key(one.item)
                rated_at[item] = max(rated_at.get(item, 0), one.time or 0)
            if not (copies := unmatched and unmatched.get(occurrence(one))):
                fresh.append(one)
            else:
                copies.pop()
        others = [
            (item, row)
            for (item, *_), rows in unmatched.items()
            for row in rows
            if row.rated and item in rated_at
        ]
        outdated = {item for item, row in others if (row.time or 0) > rated_at[item]}
        if ids := [row.id for item, row in others if item not in outdated]:
            replaced[person] = ids
        new += (one for one in fresh if not (one.rated and item_key(one.item) in outdated))
    return new, replaced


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
