"""A file of earlier events, ratings or likes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nearwise.data.interaction_tables import read_interactions
from nearwise.data.interactions import Feedback, Interactions, Range
from nearwise.data.io.reader import read_table
from nearwise.data.io.table import Table


class HistoryFile(NamedTuple):
    source: Any
    options: Mapping[str, Any] = {}  # the columns' names by role, and `time_format`

    def read(self, base_kind: str, reward_range: Range | None) -> Interactions:
        """Ratings must lie within the range, if there is one."""
        names = (name for role, name in self.options.items() if role != "time_format")
        table = read_table(self.source, *names)
        feedback = self._feedback(table, base_kind)
        return read_interactions(table, feedback, reward_range=reward_range, **self.options)

    def _feedback(self, table: Table, base_kind: str) -> Feedback:
        """By the columns' names or, where those do not tell, as the catalogue was built."""

        def has(role: str) -> bool:
            return table.find(role, self.options.get(role), loosely=True) is not None

        is_unnamed = table.columns[:3] == ["1", "2", "3"]
        if base_kind not in ("likes", "events") and has("rating"):
            return "ratings"
        if has("time") or (is_unnamed and base_kind == "events"):
            return "events"
        return "ratings" if is_unnamed and base_kind == "ratings" else "likes"
