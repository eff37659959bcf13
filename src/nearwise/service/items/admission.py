"""What a change of items must meet, checked before anything is stored."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from nearwise.catalog import records
from nearwise.core.errors import InputError
from nearwise.core.ids import Id
from nearwise.data.features.attributes import Numbers
from nearwise.data.features.cells import LARGEST
from nearwise.service.bodies import LONGEST_ID
from nearwise.service.database.keys import key_of
from nearwise.service.items import bodies
from nearwise.service.items.item_store import StoredItem, described
from nearwise.service.items.live_catalog import LiveCatalog

_UNWRITABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f]")


def change_of(item: Id, sent: bodies.Description) -> StoredItem:
    if sent.item is not None and key_of(sent.item) != key_of(item):
        raise InputError(f"the body names item {sent.item!r}, and the address {item!r}")
    title = (sent.title or "") if "title" in sent.model_fields_set else None
    return StoredItem(item, title, dict(sent.model_extra or {}), sent.retired)


def requested(item: Id, sent: bodies.Description) -> StoredItem:
    """A request that names the item and nothing else asks for it to be on offer."""
    change = change_of(item, sent)
    return change._replace(retired=False) if change == StoredItem(item, features={}) else change


def check(live: LiveCatalog, changes: Sequence[StoredItem]) -> None:
    check_items(live.stored, changes)
    _check_columns(live, described(changes))


def check_items(stored: Mapping[str, StoredItem], changes: Sequence[StoredItem]) -> None:
    """What can be checked without a catalogue."""
    keys: set[str] = set()
    for one in changes:
        if not (key := key_of(one.item)).strip() or _CONTROL.search(key):
            raise InputError(f"an item's id cannot be blank or hold a control character: {key!r}")
        if key in keys:
            raise InputError(f"item {one.item!r} is named twice")
        keys.add(key)
        _check_features(one, stored.get(key))
    new = sum(key not in stored for key in keys)
    if new and len(stored) + new > bodies.MOST_ITEMS:
        raise InputError(f"the limit is {bodies.MOST_ITEMS:,} items, retired ones included")


def _check_features(change: StoredItem, old: StoredItem | None) -> None:
    before, features = (old and old.features) or {}, change.features or {}
    if len(before.keys() | features.keys()) > max(bodies.MOST_FEATURES, len(before)):
        raise InputError(f"item {change.item!r} has over {bodies.MOST_FEATURES} features")
    for name, value in features.items():
        if problem := _problem_of_name(name) or _problem_of(value):
            raise InputError(f"item {change.item!r}: the feature {name[:LONGEST_ID]!r} {problem}")


def _problem_of_name(name: str) -> str | None:
    if name == "retired":
        return "cannot be set; DELETE retires an item, and PUT {} brings it back"
    if not name.strip() or len(name) > LONGEST_ID or "=" in name or _UNWRITABLE.search(name):
        return f"needs a name of 1 to {LONGEST_ID} characters, without ="
    return None


def _problem_of(value: Any) -> str | None:
    entries = value if isinstance(value, list) else [value]
    if len(entries) > bodies.MOST_CATEGORIES:
        return f"lists over {bodies.MOST_CATEGORIES} categories"
    if any(isinstance(entry, list | dict) for entry in entries):
        return "must be a number, text, true or false, a list of categories or null"
    if any(records.is_number(entry) and not abs(entry) <= LARGEST for entry in entries):
        return f"must be a number between {-LARGEST:g} and {LARGEST:g}"
    if len(text := records.as_text(value) or "") > bodies.LONGEST_TEXT:
        return f"is longer than {bodies.LONGEST_TEXT:,} characters"
    return "holds a character that is not valid in text" if _UNWRITABLE.search(text) else None


def _check_columns(live: LiveCatalog, sent: Sequence[records.ItemRecord]) -> None:
    attributes = live.data and live.data.attributes
    columns, names = attributes.columns if attributes else {}, records.names_in(sent)
    if len({*columns, *names}) > max(bodies.MOST_FEATURES, len(columns)):
        raise InputError(f"all items together can have {bodies.MOST_FEATURES} names of features")
    for name in names:
        values = [one.features.get(name) for one in sent]
        if isinstance(columns[name], Numbers) if name in columns else records.are_numbers(values):
            for one, value in zip(sent, values, strict=True):
                if not records.is_blank(value) and math.isnan(records.as_number(value)):
                    raise InputError(
                        f"item {one.item!r}: the feature {name!r} holds numbers, and "
                        f"{str(value)[:80]!r} is not one; send null if there is no value"
                    )
