"""A site's own files of events, ratings and items, as rows to store."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearwise.catalog.records import features_at
from nearwise.core.errors import InputError
from nearwise.data.features import cells
from nearwise.data.features.attributes import Attributes
from nearwise.data.features.column_fitting import has_code_name
from nearwise.data.features.item_features import item_column
from nearwise.data.interaction_tables import read_interactions
from nearwise.data.io import shape
from nearwise.data.io.table import Table
from nearwise.service.bodies import LONGEST_ID
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import SECOND, now
from nearwise.service.items import item_store
from nearwise.service.items.bodies import LONGEST_TITLE
from nearwise.service.people import event_store, reaction_store
from nearwise.service.people.bodies import MOST_RECORDS
from nearwise.service.people.records import EARLIEST, MOST_AHEAD

LONGEST_ITEM = 2_000


def items_in(table: Table, item: str | None, title: str | None) -> list[item_store.Stored]:
    """A blank cell clears that feature, so that the latest file says what an item is."""
    key, titled = item_column(table, item), table.find("title", title, loosely=True)
    shape.refuse_total(table, key)
    _check_text(table, key, LONGEST_ITEM)
    ids = table.unique_ids(key).tolist()
    titles = [None] * len(ids) if titled is None else [one or "" for one in table.texts(titled)]
    if titled is not None:
        fits = np.array([len(one or "") <= LONGEST_TITLE for one in titles])
        table.check(fits, titled, f"is longer than {LONGEST_TITLE:,} characters")
    if unknown := set(table.source.ignore) - set(table.columns):
        raise InputError(f"{table.name} has no column {min(unknown)!r} to ignore")
    table.features = [
        at
        for at, name in enumerate(table.columns)
        if name and at not in (key, titled) and name not in table.source.ignore
    ]
    attributes = Attributes.of(table, table.features, _codes_among(table))
    blanks = dict.fromkeys(attributes.names)
    return [
        item_store.Stored(one, titles[at], blanks | features_at(attributes, at))
        for at, one in enumerate(ids)
    ]


def _codes_among(table: Table) -> dict[str, str]:
    """Columns that only look numeric, such as ISBNs. Text among real numbers is refused."""
    codes = {}
    for at in table.features:
        table.mark_missing(at)
        if has_code_name(table.columns[at]):
            codes[table.columns[at]] = table.source.list_separator or "|"
        elif table.is_numeric(at):
            cells.numbers(table, at)
    return codes


class Events:
    """Oldest first, as the service would have received them."""

    def __init__(self, table: Table, **columns: Any) -> None:
        self._log = log = read_interactions(table, "events", **columns)
        user, item, time = (_column_of(table, role) for role in ("user", "item", "time"))
        self._people, self._times = _people(table, user), (log.times * SECOND).round()
        _check_text(table, item, LONGEST_ITEM)
        if "event" in table.used:
            _check_text(table, _column_of(table, "event"), LONGEST_ID)
        is_timely = (self._times >= EARLIEST) & (self._times <= now() + MOST_AHEAD)
        table.check(is_timely, time, "does not lie between 1980 and a day from now")

    def __iter__(self) -> Iterator[event_store.Stored]:
        log, keys, last = self._log, _Keys(), None
        items = [*map(json.dumps, log.item_ids.tolist())]
        for row in np.argsort(self._times, kind="stable"):
            if (time := int(self._times[row])) != last:
                keys, last = _Keys(), time
            person, item, kind = self._people[row], log.items[row], log.kind_names[log.kinds[row]]
            key = keys.of(person, log.item_ids[item], kind, time)
            yield event_store.Stored(person, key, items[item], kind, time)


class Ratings:
    def __init__(self, table: Table, **columns: Any) -> None:
        shape.refuse_matrix(table, columns["item"])
        user, item, rating = table.require(**columns)
        shape.tidy_history(table, user, item, rating)
        _check_text(table, item, LONGEST_ITEM)
        self._people, self._rewards = _people(table, user), table.numbers(rating)
        self._ids, (self._items,) = table.ids(item)

    def __iter__(self) -> Iterator[reaction_store.Stored]:
        ids, keys = self._ids.tolist(), _Keys()
        for person, at, reward in zip(self._people, self._items, self._rewards, strict=True):
            key = keys.of(person, ids[at], reward)
            yield reaction_store.Stored(person, key, json.dumps(ids[at]), float(reward))


class _Keys:
    """A row's key comes from its content, so that files which overlap count it once."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def of(self, *row: Any) -> str:
        digest = digest_of("\n".join(map(str, row)))[:20]
        self._seen[digest] += 1
        return f"{digest}-{self._seen[digest]}"


def _people(table: Table, column: int) -> np.ndarray:
    """Each row's person, by the name that the routes use."""
    _check_text(table, column, LONGEST_ID)
    ids, (codes,) = table.ids(column)
    fits = np.bincount(codes)[codes] <= MOST_RECORDS
    table.check(fits, column, f"has over {MOST_RECORDS:,} rows, which is the limit for a person")
    return np.array([*map(str, ids.tolist())], object)[codes]


def _check_text(table: Table, column: int, longest: int) -> None:
    texts, rows = table.distinct_texts(column)
    fits = np.array([len(text) <= longest and min(text, default="") >= " " for text in texts])
    table.check(fits[rows], column, f"holds a control character or over {longest:,} characters")


def _column_of(table: Table, role: str) -> int:
    return table.columns.index(table.used[role])
