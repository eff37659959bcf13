"""What people call each column that nearwise reads."""

import re
from collections.abc import Sequence
from functools import lru_cache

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
# Likeliest first. Other tables have features with these names, so they count only on request.
_LOOSE = {
    "user": ["(user|customer|client|member)(no|number|code|key)|(buyer|shopper)(id)?"],
    "item": [
        "(stock|item|product|article)(code|no|number|key)|stockid",
        "(business|venue|artist|album|video|recipe|anime|news|app|place|course|joke)id",
    ],
    "title": ["(item|product|movie|film|book|song|track|game|article)(title|name)"],
    "rating": [".*rating|overall"],
    "time": [
        "(event|invoice|order|purchase|transaction)(time|timestamp|date|datetime)",
        "ts|when|day|tdat|(occurred|ordered|purchased)at|.*(timestamp|datetime)(ms|utc)?",
        "(unix|epoch|created|click|view|action|visit|review).*(time|date)",
    ],
    "event": [
        "event(type|kind|name)",
        "event|kind|(action|behaviou?r|interaction|activity)(type)?",
        "type",
    ],
    "value": ["(event|line)?value|revenue"],
    "quantity": ["quantity|qty"],
    "session": ["(order|invoice|basket|cart|transaction)(id|no|number)", "(ga)?session(id|key)?"],
}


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
    """Without a type after a colon, as in `user_id:token`."""
    return re.sub(r":(token|float|int|str|string)(_seq)?$|[\W_]", "", column.casefold())
