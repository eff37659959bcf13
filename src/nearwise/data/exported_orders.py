"""Who the user is, and which orders never happened, in what shops and trackers export."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.data.io.literals import is_among
from nearwise.data.io.roles import columns_for
from nearwise.data.io.table import Table

VOID = "cancelled", "canceled", "refunded", "voided", "failed"


def filled_user(table: Table) -> str | None:
    """Gives guests another id of theirs. Returns the users' column, if the usual one is blank."""
    users = columns_for("user", table.columns, loosely=True)
    blank = [at for at in users if not table.sample(at, 1)]
    if not blank and len(users) == 1:
        _name_visitors(table, users[0])
        _name_guests(table, users[0])
    others = ["" if at in blank else name for at, name in enumerate(table.columns)]
    found = columns_for("user", others, loosely=True) if blank else []
    return others[found[0]] if len(found) == 1 else None


def user_ids(table: Any, column: int) -> tuple[np.ndarray, np.ndarray]:
    """In a file, 7.0 is the user 7, and an e-mail address in two letter cases is one person."""
    ids, (codes,) = table.ids(column)
    if ids.dtype != object or not table.from_file:
        return ids, codes
    names: list[Any] = [
        re.sub(r"^(0|-?[1-9][0-9]*)\.0$", r"\1", one) if one.endswith(".0") else one for one in ids
    ]
    spellings = Counter(one.lower() for one in names if "@" in one)
    if len(spellings) < spellings.total():
        names = [one.lower() if spellings[one.lower()] > 1 else one for one in names]
    if names == ids.tolist():
        return ids, codes
    are_numbers = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", one) for one in names)
    ids, merged = np.unique(
        np.array(names, np.int64 if are_numbers else object), return_inverse=True
    )
    return ids, merged[codes]


def leave_out_void_orders(table: Table, found: Mapping[str, int]) -> None:
    """In a log without kinds. Shopify gives an order's status only on its first line."""
    for at in columns_for("status", table.columns, loosely=True):
        is_void = is_among(f"replace(lower(c{at}::VARCHAR), 'wc-', '')", VOID)
        if table.any(is_void):
            if orders := columns_for("order", table.columns, loosely=True):
                order = f"c{found.get('session', orders[0])}"
                is_void += f" OR {order} IN (SELECT {order} FROM t WHERE {is_void})"
            reason = f"{table.columns[at]!r} says that the order was cancelled or refunded"
            table.leave_out(f"coalesce({is_void}, false)", reason)
    if "quantity" in found and not table.is_list(at := found["quantity"]):
        is_none = f"coalesce(try_cast(c{at} AS DOUBLE) = 0, false)"
        if table.any(is_none):
            table.leave_out(is_none, "the quantity is 0")


def _name_visitors(table: Table, at: int) -> None:
    """A tracker's user is blank until they sign in, so their visitor's id serves, or links them."""
    visitors = columns_for("visitor", table.columns, loosely=True)
    if len(visitors) == 1 and table.any(f"c{at} IS NULL AND c{visitors[0]} IS NOT NULL"):
        user, visitor = _as_text(at), f"c{visitors[0]}::VARCHAR"
        first, last = (f"{end}({user}) OVER (PARTITION BY {visitor})" for end in ("min", "max"))
        signed_in = f"if({visitor} IS NOT NULL AND {first} = {last}, {first}, NULL)"
        table.rewrite({at: f"coalesce({user}, {signed_in}, {visitor})"})
        table.notes.append(f"blank users are taken from {table.columns[visitors[0]]!r}")


def _name_guests(table: Table, at: int) -> None:
    """WooCommerce's customer 0 is every guest, as their different addresses show."""
    email, user = next(iter(columns_for("email", table.columns, loosely=True)), at), _as_text(at)
    if email != at and table.aggregate(f"count(DISTINCT c{email}) FILTER ({user} = '0')") > 1:
        table.rewrite({at: f"if({user} = '0', c{email}::VARCHAR, {user})"})
        table.notes.append(f"the guests with the id 0 are taken from {table.columns[email]!r}")


def _as_text(at: int) -> str:
    """pandas makes 7.0 of 7 in a column with gaps."""
    return rf"regexp_replace(c{at}::VARCHAR, '^(\d+)\.0$', '\1')"
