"""A history as the comparisons take them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.data.interactions import Interactions, Range
from nearwise.training.matrices import reward_matrix


class RewardMatrix(NamedTuple):
    ids: np.ndarray  # of the items
    matrix: sp.csr_array  # rewards from 0 to 1; a stored 0 is a rating, not a gap
    reward_range: Range
    has_ratings: bool

    @classmethod
    def of(cls, history: Interactions) -> "RewardMatrix":
        is_rated = history.feedback == "ratings"
        return cls(history.item_ids, reward_matrix(history), history.reward_range, is_rated)


def summed(rows: Interactions, values: np.ndarray) -> sp.csr_array:
    """Users by items."""
    return sp.csr_array((values.astype(np.float32), (rows.users, rows.items)), rows.shape)


def as_table(rows: Interactions) -> dict[str, np.ndarray]:
    """For a build, with the users' codes as their ids."""
    table = {"user": rows.users, "item": rows.item_ids[rows.items]}
    if rows.feedback == "ratings":
        table["rating"] = rows.rewards
    if rows.feedback == "events":
        table["event"] = np.array(rows.kind_names, object)[rows.kinds]
    if rows.is_dated:
        table["time"] = rows.times
    if (has_session := rows.sessions >= 0).any():
        table["session"] = np.where(has_session, rows.sessions.astype(object), np.array(None))
    return table
