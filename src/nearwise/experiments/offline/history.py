"""Likes or ratings as the comparisons take them."""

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
