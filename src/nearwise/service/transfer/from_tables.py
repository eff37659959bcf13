"""A site's own files of likes, ratings, events and items, as rows to store."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearwise.catalog.records import features_at
from nearwise.core.errors import InputError
from nearwise.data.features import cells
from nearwise.data.features.attributes import Attributes
from nearwise.data.features.column_fitting import has_code_name
from nearwise.data.interaction_tables import read_interactions
from nearwise.data.interactions import NO_SESSION, RATING, Feedback
from nearwise.data.io.table import Table
from nearwise.data.item_tables import item_column
from nearwise.service.bodies import LONGEST_ID
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import SECOND, now
from nearwise.service.items import item_store
from nearwise.service.items.bodies import LONGEST_TITLE
from nearwise.service.people.bodies import MOST_RECORDS
from nearwise.service.people.interaction_store import Interaction
from nearwise.service.people.records import EARLIEST, MOST_AHEAD

LONGEST_ITEM = 2_000


def items_in(table: Table, item: str | None, title: str | None) -> list[item_store.StoredItem]:
    """A blank cell clears that feature, so that the latest file says what an item is."""
    key, titled = item_column(table, item), table.find("title", title, loosely=True)
    _check_text(table, key, LONGEST_ITEM)
    ids = table.unique_ids(key).tolist()
    titles = [None] * len(ids) if titled is None else [one or "" for one in table.texts(titled)]
    if titled is not None:
        fits = np.array([len(one or "") <= LONGEST_TITLE for one in titles])
        table.check(fits, titled, f"is longer than {LONGEST_TITLE:,} characters")
        table.check(np.array(["\0" not in (one or "") for one in titles]), titled, "holds a NUL")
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
        item_store.StoredItem(one, titles[at], blanks | features_at(attributes, at))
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


class InteractionFile:
    """Each person's rows together, and oldest first."""

    def __init__(self, table: Table, feedback: Feedback, **options: Any) -> None:
        self.rows = rows = read_interactions(table, feedback, needs_scale=False, **options)
        used = {role: table.columns.index(name) for role, name in table.used.items()}
        for role in ("user", "item", "event") if "event" in used else ("user", "item"):
            _check_text(table, used[role], LONGEST_ITEM if role == "item" else LONGEST_ID)
        fits = np.bincount(rows.users)[rows.users] <= MOST_RECORDS
        problem = f"has over {MOST_RECORDS:,} rows, which is the limit for a person"
        table.check(fits, used["user"], problem)
        if rows.is_dated:
            is_timely = (rows.times >= EARLIEST / SECOND) & (
                rows.times <= (now() + MOST_AHEAD) / SECOND
            )
            table.check(is_timely, used["time"], "does not lie between 1980 and a day from now")
        self._sessions: list[str] = []
        if "session" in used:
            self._sessions = [*map(str, table.ids(used["session"], blanks=True)[0].tolist())]
            _check_cells(table, used["session"], [*self._sessions, " "], rows.sessions, LONGEST_ID)

    def __iter__(self) -> Iterator[Interaction]:
        """A row's key comes from its content, and from how many such rows came before it."""
        rows, is_dated, copies, last = self.rows, self.rows.is_dated, Counter[str](), None
        people, ids = [*map(str, rows.user_ids.tolist())], rows.item_ids.tolist()
        items = [*map(json.dumps, ids)]
        for at in np.lexsort((rows.times, rows.users)):
            if (person := people[rows.users[at]]) != last:
                copies, last = Counter(), person
            time = round(rows.times[at] * SECOND) if is_dated else None
            kind = None if rows.kinds[at] == RATING else rows.kind_names[rows.kinds[at]]
            reward, value = (_or_none(column.item(at)) for column in (rows.rewards, rows.values))
            session = None if rows.sessions[at] == NO_SESSION else self._sessions[rows.sessions[at]]
            content = person, ids[rows.items[at]], kind, reward, time
            digest = digest_of("\n".join(str(part) for part in content if part is not None))[:20]
            copies[digest] += 1
            key, item = f"{digest}-{copies[digest]}", items[rows.items[at]]
            yield Interaction(person, key, item, kind, reward, time, value, session, None, is_dated)


def _or_none(number: float) -> float | None:
    return None if math.isnan(number) else number


def _check_text(table: Table, column: int, longest: int) -> None:
    _check_cells(table, column, *table.distinct_texts(column), longest)


def _check_cells(
    table: Table, column: int, texts: list[str], rows: np.ndarray, longest: int
) -> None:
    fits = np.array([len(text) <= longest and min(text, default="") >= " " for text in texts])
    table.check(fits[rows], column, f"holds a control character or over {longest:,} characters")
