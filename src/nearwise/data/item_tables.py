"""Tables that describe items: their column of ids, their variants' rows, and their titles."""

import re
import warnings
from contextlib import suppress

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io import shape
from nearwise.data.io.id_damage import lost_zeros
from nearwise.data.io.roles import columns_for, may_hold_ids, naming, role_of
from nearwise.data.io.table import Table

LONGEST_DESCRIPTION = 100  # characters of it that stand for a title
USUAL_TITLE = 0.8  # the share of a log's rows that must have their item's commonest title
_VARIANT = re.compile(r"(?i)varia(nt|tion)|option|sku|size|colou?r|title|name|descr|image|handle")


def name_in(table: Table, name: str | None, other: Table | None) -> str | None:
    """A column that was named for two tables is that of whichever has it."""
    is_elsewhere = name is not None and other is not None and other.has(name)
    return None if is_elsewhere and not table.has(str(name)) else name


def item_column(table: Table, name: str | None, known: np.ndarray | None = None) -> int:
    """The column of ids, after which the table has one row for each item.

    It is the one that is named, or holds most of the `known` ids, or has a usual name, or is first.
    """
    key = _best_match(table, known) if name is None and known is not None else None
    key = _by_name(table, name) if key is None else key
    if is_guess := key is None:
        if not table.from_file or (misfit := table.misfit("id", 0)):
            table.refuse_without("item", misfit if table.from_file else None)
        key = 0
    assert key is not None
    table.used.pop("id", None)
    shape.refuse_total(table, table.use("item", key))
    handles = [at for at, column in enumerate(table.columns) if column.lower() == "handle"]
    if handles and handles[0] != key:  # Shopify writes what variants share in the first row only
        shared = (
            f"OVER (PARTITION BY coalesce(c{handles[0]}::VARCHAR, '#' || rowid) ORDER BY rowid)"
        )
        columns = {*range(len(table.columns))} - {key}
        table.rewrite({at: f"coalesce(c{at}, first(c{at}) {shared})" for at in columns})
    if known is not None:
        table.leave_out_blanks(key)
        _warn_of_lost_zeros(table, key, known)
    table.leave_out_missing(None, key)
    is_further = f"rowid NOT IN (SELECT min(rowid) FROM t GROUP BY c{key})"
    if is_guess and table.any(is_further):
        table.refuse_any(key, is_further, f"is in an earlier row too. {naming('item')}")
    if not any(map(_VARIANT.search, table.columns)):
        table.unique_ids(key)  # nothing suggests products, so a repeated id is a mistake
    table.leave_out(is_further, f"{table.columns[key]!r} repeats; each item has its first row")
    return key


def earlier_item_column(table: Table, features: list[str], known: np.ndarray) -> str | None:
    """The ids' column in a build that kept these `features`, if a usual name would mislead.

    A build may have chosen it by a history, and it is the one likely column that was not kept.
    """
    usual = _usually_named(table)
    if not usual or table.columns[usual[0]] not in features:
        return None
    others = [name for name in table.columns if may_hold_ids(name) and name not in features]
    if len(others := [name for name in others if role_of(name) != "title"]) != 1:
        return None
    return table.columns[item_column(table, others[0], known)]


def titles_of(table: Table, name: str | None) -> list[str | None]:
    """Each row's title, in a table of titles whose `item_column` is known."""
    if table.find("title", name, loosely=True) is None and (titles := described(table)):
        return titles
    return table.texts(table.require(item=table.used["item"], title=name)[1])


def described(table: Table) -> list[str | None] | None:
    """Each row's description, cut to serve as a title in a table that has none."""
    if not (found := columns_for("description", table.columns, loosely=True)):
        return None
    table.used.setdefault("title", table.columns[found[0]])
    return [text and _shortened(text) for text in table.texts(found[0])]


def titles_in_log(log: Table, ids: list[object], name: str | None) -> list[str | None] | None:
    """Each item's commonest title. A column that nobody named must give one title to each item."""
    item = log.columns.index(log.used["item"])
    likely = [at for role in ("title", "description") for at in _free(log, role)]
    for column in [log.find("title", name)] if name else likely:
        counted = log.query(
            f"""SELECT item, first(title ORDER BY n DESC, title), max(n), sum(n) FROM (
                SELECT c{item}::VARCHAR AS item, trim(c{column}::VARCHAR) AS title, count(*) AS n
                FROM t WHERE c{column} IS NOT NULL GROUP BY ALL) GROUP BY item"""
        )
        titles = {key: title for key, title, *_ in counted}
        usual, rows = (sum(row[at] for row in counted if row[3] > 1) for at in (2, 3))
        if name or (usual >= USUAL_TITLE * rows and len({*titles.values()}) > len(titles) / 2):
            log.use("title", column)  # type: ignore[arg-type]
            found = (titles.get(str(one)) or titles.get(f"{one}.0") for one in ids)
            return [title and _shortened(title) for title in found]
    return None


def _free(log: Table, role: str) -> list[int]:
    """Beside users, a bare `name` may well be theirs."""
    taken = {name.lower() for other, name in log.used.items() if other != "title"}
    taken |= {"name"} if "user" in log.used else set()
    names = ["" if name.lower() in taken else name for name in log.columns]
    parent = log.used["item"].partition(".")[0] + "."
    inner = [name.rpartition(".")[2] if name.startswith(parent) else "" for name in names]
    found = columns_for(role, names, loosely=True) or columns_for(role, inner, loosely=True)
    return [at for at in found if not log.is_list(at)]


def _shortened(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= LONGEST_DESCRIPTION else f"{words[: LONGEST_DESCRIPTION - 1]}…"


def _by_name(table: Table, name: str | None) -> int | None:
    """An inner object's id, such as `parent.sku`, comes after the record's own."""
    for role, loosely in ("item", False), ("item", True), ("id", False):
        matches = columns_for(role, table.columns, loosely)
        if name is not None or any("." not in table.columns[at] for at in matches):
            return table.find(role, name, loosely)
    return table.find("item", loosely=True)


def _usually_named(table: Table) -> list[int]:
    return [at for role in ("item", "id") for at in columns_for(role, table.columns, True)]


def _best_match(table: Table, known: np.ndarray) -> int | None:
    """Ties go to the column with the usual name."""
    usual = _usually_named(table)
    others = [at for at, name in enumerate(table.columns) if may_hold_ids(name) or not at]
    wanted, counts = {*map(str, known.tolist())}, {}
    for at in dict.fromkeys([*usual, *others]):
        with suppress(InputError):  # such as fractions
            counts[at] = len(wanted.intersection(map(str, table.ids(at, blanks=True)[0].tolist())))
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best is not None and counts[best] else None


def _warn_of_lost_zeros(table: Table, key: int, known: np.ndarray) -> None:
    own = table.ids(key)[0]
    for ids, others in (own, known), (known, own):
        if ids.dtype == object:
            padded = {one for one in ids.tolist() if one.startswith("0")} - {*others.tolist()}
            if damage := lost_zeros(sorted(padded), others):
                warnings.warn(f"{table.name}: {damage.id!r} {damage.problem}", stacklevel=2)
