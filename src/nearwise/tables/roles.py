"""What people call each column that nearwise reads."""

import re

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


def role_of(column: str) -> str | None:
    """The role that a name such as `userId`, `Product ID` or `rating` stands for."""
    word = re.sub(r"[\W_]", "", column).casefold()
    return _ROLES.get(word) or _ROLES.get(word.removesuffix("id"))
