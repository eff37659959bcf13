"""The rows that a catalogue was built from and that the database may not hold.

A catalogue does not keep them, so a refit would leave them out unless it is given them again.
Each refit hands the largest count on to the next, so that they cannot dwindle step by step either.
"""

import math
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from nearwise.catalog.data import CatalogData
from nearwise.core.errors import InputError

LEAST_KEPT = 0.5


class EarlierRows(NamedTuple):
    rows: int = 0
    until: float | None = None  # no row is later; None if they have no times

    @classmethod
    def of_refit(cls, refit: sa.Row, catalog: CatalogData) -> "EarlierRows":
        """Without a record, it is what the stored rows cannot account for."""
        stored = refit.seen["last_id"]
        rest = max(catalog.origin["reactions"] - stored, 0), refit.seen["history"]
        return cls(*refit.report.get("foundation", rest))

    def check(self, history_rows: int, stored_times: np.ndarray) -> None:
        """Raises if most of these rows are missing. Later traffic does not make up for them."""
        until = -math.inf if self.until is None else self.until
        found = history_rows + np.count_nonzero(~(stored_times > until))  # undated ones too
        if found < LEAST_KEPT * self.rows:
            raise InputError(
                f"the catalogue was built from {self.rows:,} earlier rows, and this refit has only "
                f"{found:,} of them; give them with --history FILE or import them, or else run "
                "`nearwise refit --drop-history` to go on without them"
            )
