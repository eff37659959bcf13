"""What a page's counts and amounts gain from the log, and how they fade."""

import json
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearwise.pages.delays import SCALES, recency
from nearwise.pages.models.amounts import band_of
from nearwise.service.database.keys import digest_of
from nearwise.service.database.schema import SECOND, amounts, counts
from nearwise.service.pages.storage.log_store import AT_ONCE, News
from nearwise.service.pages.storage.page_store import Page

FADED_AWAY = 1e-9  # impressions
SMALLEST_SHARE = 1e-30  # PostgreSQL refuses to underflow
RECENCY = np.dtype("<f4")
Weighted = list[tuple[News, float]]

_c = counts.c
_EARLIER = sa.select(_c.digest, _c.slot, _c.impressions, _c.recency, _c.recency_at).where(
    _c.page == sa.bindparam("page"), _c.digest.in_(sa.bindparam("digests", expanding=True))
)


def fade(connection: sa.Connection, page: Page, share: float) -> None:
    """A cell's recency is a mean, so it stays as it is."""

    def faded(column: sa.Column) -> Any:
        return sa.case(
            (sa.func.abs(column) > FADED_AWAY, column * max(share, SMALLEST_SHARE)), else_=0.0
        )

    own, c = _c.page == page.id, amounts.c
    change = {"clicks": faded(_c.clicks), "impressions": faded(_c.impressions)}
    connection.execute(counts.update().where(own).values(change | {"revision": page.revision}))
    connection.execute(counts.delete().where(own, _c.impressions < FADED_AWAY))
    own = c.page == page.id
    connection.execute(
        amounts.update().where(own).values(sales=faded(c.sales), value=faded(c.value))
    )
    connection.execute(amounts.delete().where(own, c.sales == 0, c.value == 0))


def cell_gains(connection: sa.Connection, page: Page, news: Weighted) -> list[dict[str, Any]]:
    cells: dict[tuple[str, int], dict[str, Any]] = {}
    latest = max((one.at for one, _ in news), default=0)
    shown: dict[tuple[str, int], list[int]] = {}
    for number, (one, weight) in enumerate(news):
        for slot, item in enumerate(one.items):
            is_clicked = one.clicks >> slot & 1
            if item is None or not (one.is_new or is_clicked):
                continue
            if (cell := cells.get(key := (str(item), slot))) is None:
                cell = cells[key] = _row(page, item) | {"slot": slot, "revision": page.revision}
                cell["clicks"], shown[key] = 0.0, []
            cell["clicks"] += weight * is_clicked
            if one.is_new:
                shown[key].append(number)
    weights = np.array([weight for _, weight in news])
    recencies = recency(np.array([latest - one.at for one, _ in news]) / SECOND)
    earlier = _earlier(connection, page, [*{cell["digest"] for cell in cells.values()}])
    for key, cell in cells.items():
        own = weights[shown[key]]
        cell["impressions"] = total = float(own.sum())
        pending, at = own @ recencies[shown[key]], latest
        if (old := earlier.get((cell["digest"], cell["slot"]))) is not None:
            total += old.impressions
            if old.recency is not None:
                at = max(latest, old.recency_at)
                ours, theirs = recency(np.array([at - latest, at - old.recency_at]) / SECOND)
                pending = (
                    pending * ours + old.impressions * np.frombuffer(old.recency, RECENCY) * theirs
                )
        cell["recency"] = (pending / (total or 1)).astype(RECENCY).tobytes()
        cell["recency_at"] = at
    return [*cells.values()]


def amount_gains(page: Page, news: Weighted) -> list[dict[str, Any]]:
    """All that one impression earned is one sale, so neither repeats nor refunds escape its cap."""
    sums: dict[tuple[str, int], dict[str, Any]] = {}
    for one, weight in news:
        for slot in {slot for slot, _ in one.credited}:
            item = one.items[slot]
            for share, own in (-weight, one.counted_amounts), (weight, one.row.amounts):
                if net := _net([value for at, value in own if at == slot]):
                    blank = _row(page, item) | {"band": band_of(net), "sales": 0.0, "value": 0.0}
                    row = sums.setdefault((str(item), band_of(net)), blank)
                    row["sales"] += share * (net > 0)
                    row["value"] += share * net
    return [*sums.values()]


def _net(values: list[float]) -> float:
    """A refund takes back no more than its sale, and leaves no rounding error of it."""
    net, largest = sum(values), max(values, default=0)
    return 0.0 if largest > 0 and net < 1e-9 * largest else net


def recencies_of(stored: list[bytes | None]) -> np.ndarray:
    """A cell without one has no young impression."""
    none = bytes(len(SCALES) * RECENCY.itemsize)
    return np.frombuffer(b"".join(one or none for one in stored), RECENCY).reshape(-1, len(SCALES))


def _row(page: Page, item: Any) -> dict[str, Any]:
    return {"page": page.id, "digest": digest_of(item), "item": json.dumps(item)}


def _earlier(connection: sa.Connection, page: Page, digests: list[str]) -> dict[tuple, Any]:
    return {
        (row.digest, row.slot): row
        for at in range(0, len(digests), AT_ONCE)
        for row in connection.execute(
            _EARLIER, {"page": page.id, "digests": digests[at : at + AT_ONCE]}
        ).all()
    }
