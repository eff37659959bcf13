"""What people did: the one record that files, frames, routes and the database all become."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

Feedback = Literal["likes", "ratings", "events"]
Range = tuple[float, float]
RATING, NO_SESSION = -1, -1  # the kind of a row that has a reward, and a blank session
LIKED = 0.5  # a reward out of 1, or a sum of events in likes, from which an item counts as liked
_BLANKS: dict[str, Any] = {
    "users": np.int32(0),
    "items": np.int32(0),
    "times": np.float64("nan"),
    "kinds": np.int32(RATING),
    "rewards": np.float64("nan"),
    "values": np.float64("nan"),
    "sessions": np.int32(NO_SESSION),
    "row_numbers": np.int32(0),
}


@dataclass(frozen=True, eq=False)
class Interactions:
    """A row for each thing that a user did with an item, held as columns.

    Users, items and kinds are codes, which index `user_ids`, `item_ids` and `kind_names`. A column
    that the source lacks takes no memory.
    """

    feedback: Feedback  # what the rows are taken for, which decides the models
    user_ids: np.ndarray
    item_ids: np.ndarray
    kind_names: Sequence[str]  # trimmed and in lower case
    reward_range: Range
    users: np.ndarray
    items: np.ndarray
    times: np.ndarray  # seconds since 1970, or NaN
    kinds: np.ndarray  # or RATING
    rewards: np.ndarray  # of ratings, within `reward_range`
    values: np.ndarray  # amounts of money, or NaN
    sessions: np.ndarray  # a code for each order or session, or NO_SESSION
    row_numbers: np.ndarray  # in the source, for messages; 0 if it has none

    @classmethod
    def of(
        cls,
        feedback: Feedback,
        user_ids: np.ndarray,
        item_ids: np.ndarray,
        kind_names: Sequence[str] = (),
        reward_range: Range = (0.0, 1.0),
        **columns: Any,
    ) -> "Interactions":
        """A column that is left out is blank, and a single value stands for a whole column."""
        size = len(columns["items"])
        for name, blank in _BLANKS.items():
            column = np.asarray(columns.get(name, blank), blank.dtype)
            columns[name] = column if column.ndim else _repeated(column, size)
        return cls(feedback, user_ids, item_ids, kind_names, reward_range, **columns)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    @property
    def is_dated(self) -> bool:
        return not np.isnan(self.times).any()

    @property
    def unit_rewards(self) -> np.ndarray:
        low, high = self.reward_range
        return ((self.rewards - low) / (high - low)).clip(0, 1)

    def take(self, rows: np.ndarray | slice) -> "Interactions":
        """Some of the rows, with the same codes."""
        size, taken = len(self.items[rows]), dict[str, Any]()
        for name in _BLANKS:
            column = getattr(self, name)
            is_constant = len(column) and not column.strides[0]
            taken[name] = _repeated(column[:1], size) if is_constant else column[rows]
        return replace(self, **taken)

    def of_users(self, users: np.ndarray) -> "Interactions":
        return self.take(np.isin(self.users, users))

    def without_idle_users(self) -> "Interactions":
        """Users without a row lose their code."""
        is_active = np.bincount(self.users, minlength=len(self.user_ids)) > 0
        if is_active.all():
            return self
        codes = np.cumsum(is_active, dtype=np.int32) - 1
        return replace(self, user_ids=self.user_ids[is_active], users=codes[self.users])

    def in_order(self) -> "Interactions":
        """By user and time. Ties go by item, so the source's order of rows means nothing."""
        order = np.argsort(self.users * np.int64(len(self.item_ids)) + self.items, kind="stable")
        if self.times.strides[0]:
            order = order[np.argsort(self.times[order], kind="stable")]
            order = order[np.argsort(self.users[order], kind="stable")]
        return self.take(order)

    def user_starts(self) -> np.ndarray:
        """Where each user's rows start once they are `in_order`, and where the last end."""
        return np.r_[0, np.bincount(self.users, minlength=len(self.user_ids)).cumsum()]

    def ratings_as_events(self) -> "Interactions":
        """With each rating as a like or a dislike."""
        if not (is_rated := self.kinds == RATING).any():
            return self
        names = [*dict.fromkeys([*self.kind_names, "like", "dislike"])]
        opinions = np.where(self.unit_rewards >= LIKED, *map(names.index, ("like", "dislike")))
        used, kinds = np.unique(np.where(is_rated, opinions, self.kinds), return_inverse=True)
        return replace(self, kind_names=[names[at] for at in used], kinds=kinds.astype(np.int32))

    def user_name(self, user: int) -> str:
        return f"user {self.user_ids.item(user)!r}"

    def row_name(self, row: int) -> str:
        place = f"row {self.row_numbers[row]}" if self.row_numbers[row] else "a row"
        return f"{place} of {self.user_name(self.users[row])}"


def _repeated(value: np.ndarray, size: int) -> np.ndarray:
    return np.ndarray(size, value.dtype, value.tobytes(), strides=(0,))
