"""Estimates of a policy's click rate from impressions that another policy chose."""

from typing import NamedTuple

import numpy as np

from nearwise.inference.special import Z

BOOTSTRAPS = 200


class Impressions(NamedTuple):
    """One value per logged impression."""

    clicks: np.ndarray
    chances: np.ndarray  # that the policy would have shown this item there
    propensities: np.ndarray
    modelled: np.ndarray  # the model's click chance for this item there
    modelled_for_policy: np.ndarray  # and for the policy's items there


def influences(rows: Impressions) -> dict[str, np.ndarray]:
    """For each estimator, terms whose mean is the estimate and whose variance gives its error."""
    weights = rows.chances / rows.propensities
    return {
        "replay": _ratio(rows.clicks, rows.chances),
        "inverse propensity": weights * rows.clicks,
        "self-normalised": _ratio(rows.clicks, weights),
        "doubly robust": rows.modelled_for_policy + weights * (rows.clicks - rows.modelled),
    }


def interval(terms: np.ndarray, effective: float, clicked: bool) -> tuple[float, float, float]:
    """Wilson's interval at the sample size that has this variance, since rare clicks are skewed.

    Terms without spread, or without a click, say nothing of it, so the `effective` size stands in.
    """
    estimate, variance = float(terms.mean()), float(terms.var()) / max(len(terms) - 1, 1)
    rate = min(max(estimate, 0), 1)
    size = rate * (1 - rate) / variance if clicked and 0 < rate < 1 and variance else effective
    centre = (rate * size + Z**2 / 2) / (size + Z**2)
    reach = Z * (rate * (1 - rate) * size + Z**2 / 4) ** 0.5 / (size + Z**2)
    return estimate, max(centre - reach, 0), min(centre + reach, 1)


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def position_model(clicks: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """(items, slots) click chances of rank 1, by alternating fits of the margins.

    Each item starts with one click's worth of the average, which a flat prior would far exceed.
    """
    rate = (clicks.sum() + 0.5) / (shown.sum() + 1)
    by_item, by_slot, examination = clicks.sum(axis=1), clicks.sum(axis=0), np.ones(shown.shape[1])
    for _ in range(200):
        attraction, before = (by_item + 1) / (shown @ examination + 1 / rate), examination
        examination = (by_slot + 1) / (attraction @ shown + 1)
        examination /= np.average(examination, weights=shown.sum(axis=0) + 1)
        if np.abs(examination - before).max() < 1e-5:
            break
    return np.outer(attraction, examination).clip(max=1)


def model_rates(clicks: np.ndarray, shown: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The policy's rate in each slot under the position model, then refitted to redrawn clicks."""
    rng, rates = np.random.default_rng(0), clicks / shown.clip(1)
    redrawn = (rng.binomial(shown.astype(np.int64), rates) for _ in range(BOOTSTRAPS))
    return np.array(
        [(position_model(one, shown) * chances).sum(axis=0) for one in (clicks, *redrawn)]
    )


def _ratio(clicks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scale = max(weights.mean(), 1e-300)
    estimate = np.mean(weights * clicks) / scale
    return estimate + weights * (clicks - estimate) / scale
