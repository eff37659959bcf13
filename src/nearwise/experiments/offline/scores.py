"""Per-user results as means with standard errors."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

# Each user's result, by policy and then by that policy's setting.
Results = dict[str, dict[str, np.ndarray]]


class Score(NamedTuple):
    """A policy's mean result, and nearwise's paired lead, each with its standard error."""

    policy: str
    mean: float
    error: float
    lead: float
    lead_error: float


class Standing(NamedTuple):
    """How the policies did for the users with some length of history."""

    history: str
    users: int
    scores: list[Score]
    setting: str  # the item-to-item baseline's best


def mean_and_error(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))


def standings(results: Results, groups: Mapping[str, np.ndarray]) -> list[Standing]:
    """A standing for each mask in `groups` that leaves two users whose result is not NaN.

    A policy gets the setting that did best over all users: in a small group, luck would choose.
    """
    settings = {policy: _best_setting(tried) for policy, tried in results.items()}
    best = {policy: results[policy][name] for policy, name in settings.items()}
    ours, found = best["nearwise"], []
    for history, members in groups.items():
        rows = np.flatnonzero(members & ~np.isnan(ours))
        if len(rows) >= 2:
            scores = [
                Score(policy, *mean_and_error(theirs[rows]), *mean_and_error((ours - theirs)[rows]))
                for policy, theirs in best.items()
            ]
            found.append(Standing(history, len(rows), scores, settings["item-to-item"]))
    return found


def _best_setting(tried: Mapping[str, np.ndarray]) -> str:
    return max(tried, key=lambda name: float(np.nansum(tried[name])))
