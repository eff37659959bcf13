"""What people call each column that nearwise reads."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nearwise.data.io.literals import is_number
from nearwise.data.io.scale import look_like_times

_SPELLINGS = {
    "user": "user uid customer person visitor member viewer reviewer account client",
    "item": "item iid movie film product article book song track game sku asin isbn url",
    "rating": "rating ratings score stars reward grade",
    "title": "title name",
    "source": "source src from fromnode srcn node1 id1",
    "target": "target dst to tonode dstn node2 id2",
    "weight": "weight weights value similarity",
    "slot": "slot position pos rank placement",
    "click": "click clicks clicked",
    "impressions": "impression impressions views shown",
    "time": "time timestamp date datetime createdat",
    "label": "label labels class",
    "confidence": "confidence",
    "propensity": "propensity propensityscore pscore",
    "chance": "chance probability",
    "id": "id key node row rowid index rownames unnamed0",
}
_ROLES = {word: role for role, words in _SPELLINGS.items() for word in words.split()}
ID_NAMES = tuple(word + end for word in _ROLES for end in ("", "id", "_id"))
_QUANTITIES = ("rating", "click", "impressions", "propensity", "weight")
_EMAIL_NAME = "(user|customer|billing)?email(address|billing)?"
# Likeliest first. Other tables have features with these names, so they count only on request.
_LOOSE = {
    "user": [
        "(user|customer|client|member)(no|number|code|key)|(buyer|shopper)(id)?",
        _EMAIL_NAME,
        "userpseudoid|anonymousid|distinctid",
    ],
    "visitor": ["userpseudoid|anonymousid"],
    "email": [_EMAIL_NAME],
    "status": ["(order|financial|payment)?status"],
    "order": ["(order|invoice)(id|no|number)?", "name"],
    "item": [
        "(stock|item|product|article)(code|no|number|key)|stockid",
        "(business|venue|artist|album|video|recipe|anime|news|app|place|course|joke)id",
        "handle",
        "(lineitem|(product)?variant|item|product)sku",
    ],
    "title": ["(item|lineitem|product|movie|film|book|song|track|game|article)(title|name)"],
    "description": ["(item|product|short)?(description|desc)"],
    "rating": [".*rating|overall"],
    "time": [
        "(event|invoice|order|purchase|transaction)(time|timestamp|datetime)",
        "(event|invoice|order|purchase|transaction)date",
        "datecreated",
        "ts|when|day|tdat|(occurred|ordered|purchased)at|.*(timestamp|datetime)(ms|utc)?",
        "(unix|epoch|utc|created|click|view|action|visit|review).*(time|date)",
    ],
    "event": [
        "event(type|kind|name)",
        "event|kind|(action|behaviou?r|interaction|activity)(type)?",
        "type",
    ],
    "value": ["(event|line)?value|revenue"],
    "quantity": ["quantity|qty", "((line)?item|product)(quantity|qty)|quantityrefund"],
    "session": ["(order|invoice|basket|cart|transaction)(id|no|number)", "(ga)?session(id|key)?"],
}
_INNER_ROLES = ("user", "item", "rating", "time", "quantity")
_MOMENT = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?(\b|T)|\d\d?[-/.]\d\d?[-/.]\d{4}\b|.*\b\d\d?:\d\d\b")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+$")
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*$")
_UNFIT = {  # what a column is not, if it is taken by its position
    "times": (_MOMENT, ("user", "item", "id", "slot", "rating", "source", "target")),
    "e-mail addresses": (_EMAIL, ("item", "slot")),
    "fractions": (_FRACTION, ("user", "item", "id")),
}
EARLIEST = 1e7  # a smaller number is a count or a place, more likely than a time in 1970


def role_of(column: str) -> str | None:
    """The role that a name such as `userId`, `Product ID` or `rating` stands for."""
    word = _word(column)
    return _ROLES.get(word) or _ROLES.get(word.removesuffix("id"))


def columns_for(role: str, columns: Sequence[str], loosely: bool = False) -> list[int]:
    """The columns whose names suggest the role best. Several are a tie."""
    matches = [at for at, column in enumerate(columns) if role_of(column) == role]
    for preferred in (role, "id"):  # `item` over `movieId`, and `movieId` over `movie`
        matches = [at for at in matches if _word(columns[at]).endswith(preferred)] or matches
    for pattern in _LOOSE.get(role, ()) if loosely else ():
        matches = matches or [
            at for at, column in enumerate(columns) if re.fullmatch(pattern, _word(column))
        ]
    if not matches and loosely and role in _INNER_ROLES and any("." in name for name in columns):
        return _inner_columns_for(role, columns)
    return matches


def misfit(role: str, cells: list[str]) -> str | None:
    """What the first cells of a column are, if that does not suit the role."""
    numbers = np.array([float(cell) for cell in cells if is_number(cell) and cell.isdecimal()])
    if role == "time":
        if all(map(is_number, cells)):
            whole = [len(re.split("[.,]", cell)[0]) > np.log10(EARLIEST) for cell in cells]
            return None if any(whole) or "e+" in "".join(cells).lower() else "small numbers"
        return None if any(re.search(r"\d", cell) for cell in cells) else "words"
    for what, (pattern, roles) in _UNFIT.items():
        if role in roles and sum(bool(pattern.match(cell)) for cell in cells) > len(cells) / 2:
            return what
    is_whole = 0 < len(numbers) == len(cells) and not any(cell[0] == "0" for cell in cells)
    is_epoch = role in ("user", "item", "rating") and is_whole and look_like_times(numbers)
    return "times" if is_epoch else None


def may_hold_ids(column: str) -> bool:
    """Whether a history could name its items by this column of a table of items."""
    is_code = re.search("(id|sku|code|isbn|ean|upc|gtin|slug|handle|no|number)\\d*$", _word(column))
    return bool(is_code) or role_of(column) in ("item", "id", "title")


def _inner_columns_for(role: str, columns: Sequence[str]) -> list[int]:
    """By the end of a dotted name: `properties.product_id`, or `items.id` for `item_id`."""
    paths = [name.split(".") if "." in name else [""] for name in columns]
    ends = [
        (path[-2].removesuffix("s") if path[-1].lower() == "id" else "") + path[-1]
        for path in paths
    ]
    ends = ["" if _word(end) == "url" else end for end in ends]  # of the page, most often
    matches = columns_for(role, ends, loosely=True)
    if len({_word(ends[at]) for at in matches}) == 1:  # one field, in an object and in its lists
        depth = min(len(paths[at]) for at in matches)
        return [at for at in matches if len(paths[at]) == depth]
    return matches


def is_free_for(role: str, column: str, is_any_id: bool = False) -> bool:
    """Whether a column may be taken by its position: its name says nothing against that."""
    if role != "time" and columns_for("time", [column], loosely=True):
        return False
    if is_any_id:
        return role_of(column) not in ("weight", "rating")
    is_id = role_of(column) == "id" or re.search(r"(?i:[\W_]id)$|[a-z]I[Dd]$|(?i:_id:)", column)
    return role_of(column) in (None, "id") and not (is_id and role in _QUANTITIES)


def naming(role: str) -> str:
    return f"Name it with --{role}-column, or {role}= in Python"


@lru_cache(maxsize=1024)
def _word(column: str) -> str:
    """Without a type, as in `user_id:token`, or the number of a repeated name."""
    ending = r":(token|float|int|str|string)(_seq)?$| \(\d+\)$"
    name = re.sub(r"^item ?#$", "itemno", column.casefold())  # which may count an order's lines
    return re.sub(rf"{ending}|[\W_]", "", name)
