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
    "id": "id key node row rowid index",
}
_ROLES = {word: role for role, words in _SPELLINGS.items() for word in words.split()}
# Likeliest first. Other tables have features with these names, so they count only on request.
_LOOSE = {
    "user": ["(user|customer|client|member)(no|number|code|key)|(buyer|shopper)(id)?"],
    "item": ["(stock|item|product|article)(code|no|number|key)|stockid"],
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
    "quantity": ["quantity|qty"],
}


def role_of(column: str) -> str | None:
    """The role that a name such as `userId`, `Product ID` or `rating` stands for."""
    word = _word(column)
    return _ROLES.get(word) or _ROLES.get(word.removesuffix("id"))


def columns_for(role: str, columns: Sequence[str], loosely: bool = False) -> list[int]:
    """The columns whose names suggest the role best. Several are a tie."""
    matches = [at for at, column in enumerate(columns) if role_of(column) == role]
    for preferred in (role, "id"):  # `item` over `movieId`, and `movieId` over `movie`
        matches = [at for at in matches if columns[at].lower().endswith(preferred)] or matches
    for pattern in _LOOSE.get(role, ()) if loosely else ():
        matches = matches or [
            at for at, column in enumerate(columns) if re.fullmatch(pattern, _word(column))
        ]
    return matches


@lru_cache(maxsize=1024)
def _word(column: str) -> str:
    return re.sub(r"[\W_]", "", column).casefold()
