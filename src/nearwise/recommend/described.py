"""A pick as the command line's JSON shows it."""

from typing import Any

from nearwise.recommend.ids import Id
from nearwise.recommend.recommender import Recommender


def describe_pick(person: Recommender, item: Id, reasons: int = 3) -> dict[str, Any]:
    title = person._catalog.title
    because = [why._asdict() | {"title": title(why.item)} for why in person.reasons(item, reasons)]
    return {
        "item": item,
        "title": title(item),
        **person.estimate(item)._asdict(),
        "reasons": because,
    }
