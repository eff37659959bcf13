"""A page's counts in memory, and how much of them is known by now."""

import json
from typing import Any

import numpy as np

from nearwise.pages.delays import Delays, recency
from nearwise.service.database.schema import SECOND
from nearwise.service.pages.storage.cell_store import recencies_of
from nearwise.service.pages.storage.page_store import Learned


class Evidence:
    """A row for each cell. `trials` counts a young impression as only part of one."""

    def __init__(self, learned: Learned, earlier: "Evidence | None" = None) -> None:
        """Rows hold their cells' whole counts, so taking one twice does no harm."""
        self._row_of: dict[tuple[str, int], int] = {} if earlier is None else dict(earlier._row_of)  # noqa: SLF001
        self.items: list[Any] = [] if earlier is None else [*earlier.items]
        rows = []
        for text, slot, *_ in learned.counts:
            rows.append(self._row_of.setdefault((text, slot), len(self.items)))
            if rows[-1] == len(self.items):
                self.items.append(json.loads(text))
        numbers = np.array([[*row[1:4], row.recency_at or 0] for row in learned.counts], float)
        news = np.c_[numbers.reshape(-1, 4), recencies_of([row.recency for row in learned.counts])]
        self._cells = np.zeros((len(self.items), news.shape[1]))
        if earlier is not None:
            self._cells[: len(earlier.items)] = earlier._cells  # noqa: SLF001
        self._cells[rows] = news
        slots, self.clicks, self.impressions, times = self._cells[:, :4].T
        self.slots = slots.astype(int)
        self.amounts = [
            (json.loads(text), band, max(sales, 0.0), value)  # a sale may have left its band
            for text, band, sales, value in learned.amounts
        ]
        self._discount(learned, self._cells[:, 4:] * recency((learned.at - times) / SECOND))

    def _discount(self, learned: Learned, recencies: np.ndarray) -> None:
        histograms, wait = learned.page.delays or {}, learned.page.definition["wait"]
        pending = self.impressions @ recencies / (self.impressions.sum() or 1)
        delays = Delays.fit(histograms.get("clicks"), pending, wait)
        known = delays.known(recencies)
        self.horizon = int(delays.horizon() * SECOND)
        self.trials = np.maximum(self.impressions * known, self.clicks)
        settled: Any = 1.0  # the share of the clicks whose sales, if any, should have come
        if "sales" in histograms:
            sold = Delays.fit(histograms["sales"], pending, wait).known(recencies)
            settled = (sold / known.clip(1e-9)).clip(1e-3, 1)
        self.settled_clicks, self.settled_trials = self.clicks * settled, self.trials * settled
