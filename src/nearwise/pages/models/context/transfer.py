"""Carries what context has taught over to another description of the items.

A rebuilt catalogue has other factors, on which the old weights mean nothing. But the weights say
what each column does to each item, and new weights can be fitted to say the same.
"""

from typing import Any, NamedTuple

import numpy as np

from nearwise.pages.models.config import CONTEXT
from nearwise.pages.models.context.kernels import (
    FIELD,
    NATURAL,
    PRECISION,
    SHARED,
    VARYING,
    Weights,
)


class Anchors(NamedTuple):
    """Items that the old weights know well."""

    items: np.ndarray  # their positions today, with −1 for any that have gone
    loads: np.ndarray  # (items, units) how the old factors described them


def plain_loads(items: int) -> np.ndarray:
    """Without a catalogue, each item is a unit."""
    return np.c_[np.ones(items), np.eye(items)]


def prior_precisions(weights: Weights) -> np.ndarray:
    fields = weights.fields[weights.columns[:, FIELD].astype(int)]
    is_shared = np.arange(weights.sites.shape[2]) == 0
    return 1 / np.where(is_shared, fields[:, [SHARED]], fields[:, [VARYING]])


def posterior(weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Every weight's mean and variance, as (columns, units)."""
    variances = 1 / (prior_precisions(weights) + weights.sites[:, PRECISION])
    return variances * weights.sites[:, NATURAL], variances


def transfer(
    old: Weights, before: np.ndarray, after: np.ndarray, exposure: np.ndarray, levels: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The sites on the new units, and what those miss of each anchor's level.

    `before` and `after` are the anchors' loads, and `exposure` is how much is known of each.
    `levels` is what the new units must say of each besides what the old ones did.
    """
    shares = exposure / exposure.sum()
    effects = before @ posterior(old)[0].T
    effects[:, 0] += levels
    joint = (after.T * shares) @ after
    # What all items have in common stays with the shared unit, so that is not held back.
    ridge = (
        CONTEXT.ridge * joint.diagonal()[1:].mean().clip(1e-9) * np.diag(np.arange(len(joint)) > 0)
    )
    means = np.linalg.solve(joint + ridge, (after.T * shares) @ effects).T
    # A unit's precision grows with the squares of its loads, and the first load is always 1.
    sites = np.zeros((len(old.sites), 2, len(joint)))
    evidence = old.sites[:, PRECISION].sum(axis=1) / np.sum(shares @ before**2)
    sites[:, PRECISION] = np.outer(evidence, joint.diagonal())
    priors = prior_precisions(old._replace(sites=sites))
    sites[:, NATURAL] = means * (priors + sites[:, PRECISION])
    return sites, effects[:, 0] - after @ means[0]
