"""Picks as JSON shows them."""

from collections.abc import Iterable
from typing import Any

from nearwise.core.ids import Id
from nearwise.people.recommender import Pick, Reason, Recommender, person_of


def describe_picks(
    person: Recommender, picks: list[Pick], reasons: int = 3
) -> list[dict[str, Any]]:
    inner = person_of(person)
    known = inner.catalog.items
    positions = known.ids.positions([pick.item for pick in picks], "items")
    rows = zip(
        picks, map(known.title_at, positions.tolist()), inner.estimates(positions), strict=True
    )
    described: list[dict[str, Any]] = [
        {
            "item": item,
            "title": title,
            "score": score,
            "mean": mean,
            "deviation": deviation,
            "reasons": [],
        }
        for (item, score), title, (mean, deviation) in rows
    ]
    if reasons:
        for pick, strongest in zip(described, inner.reasons(positions, reasons), strict=True):
            pick["reasons"] = [
                Reason(*why)._asdict() | {"title": _title(person, why[0])} for why in strongest
            ]
    return described


def describe_reranked(person: Recommender, picks: Iterable[Pick]) -> list[dict[str, Any]]:
    return [{"item": item, "title": _title(person, item), "score": score} for item, score in picks]


def _title(person: Recommender, item: Id) -> str | None:
    known = person_of(person).catalog.items
    return known.title_at(known.ids.find(item))
