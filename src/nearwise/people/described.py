"""Picks as JSON shows them."""

from typing import Any

from nearwise.core.ids import Id
from nearwise.people.recommender import Reason, Recommender, person_of


def describe_picks(person: Recommender, items: list[Id], reasons: int = 3) -> list[dict[str, Any]]:
    inner = person_of(person)
    known = inner.catalog.items

    def title(item: Id) -> str | None:
        return known.title_at(known.ids.position(item))

    positions = known.ids.positions(items, "items")
    rows = zip(
        items, map(known.title_at, positions.tolist()), inner.estimates(positions), strict=True
    )
    picks: list[dict[str, Any]] = [
        {"item": item, "title": name, "mean": mean, "deviation": deviation, "reasons": []}
        for item, name, (mean, deviation) in rows
    ]
    for pick, strongest in zip(
        picks, inner.reasons(positions, reasons) if reasons else (), strict=False
    ):
        pick["reasons"] = [Reason(*why)._asdict() | {"title": title(why[0])} for why in strongest]
    return picks
