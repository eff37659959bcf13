"""Estimates of a policy's click rate from impressions that another policy chose."""

from itertools import chain
from typing import Any, NamedTuple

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


class RateInterval(NamedTuple):
    estimate: float
    low: float
    high: float

    def holding(self, other: "RateInterval") -> "RateInterval":
        return RateInterval(self.estimate, min(self.low, other.low), max(self.high, other.high))


def influences(rows: Impressions) -> dict[str, np.ndarray]:
    """For each estimator, terms whose mean is the estimate and whose variance gives its error."""
    weights = rows.chances / rows.propensities
    return {
        "replay": _ratio(rows.clicks, rows.chances),
        "inverse propensity": weights * rows.clicks,
        "self-normalised": _ratio(rows.clicks, weights),
        "doubly robust": rows.modelled_for_policy + weights * (rows.clicks - rows.modelled),
    }


def interval(estimate: float, variance: float, effective: float | None = None) -> RateInterval:
    """Wilson's interval at the sample size that has this variance, since rare clicks are skewed.

    The variance looks too small while the heaviest rows have had no click, so the size is at most
    the `effective` one.
    """
    rate = min(max(float(estimate), 0.0), 1.0)
    sizes = [rate * (1 - rate) / float(variance)] if 0 < rate < 1 and variance else []
    size = min(sizes if effective is None else [*sizes, effective], default=0.0)
    centre = (rate * size + Z**2 / 2) / (size + Z**2)
    reach = Z * (rate * (1 - rate) * size + Z**2 / 4) ** 0.5 / (size + Z**2)
    return RateInterval(
        rate, min(max(centre - reach, 0.0), rate), max(min(centre + reach, 1.0), rate)
    )


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def position_model(clicks: np.ndarray, shown: np.ndarray, start: Any = 1.0) -> np.ndarray:
    """(items, slots) click chances of rank 1, by alternating fits of the margins.

    Each item has `start` clicks in the impressions that one click takes on average. A flat prior
    would far exceed that rate.
    """
    rate = (clicks.sum() + 0.5) / (shown.sum() + 1)
    by_item, by_slot, examination = clicks.sum(axis=1), clicks.sum(axis=0), np.ones(shown.shape[1])
    for _ in range(200):
        attraction, before = (by_item + start) / (shown @ examination + 1 / rate), examination
        examination = (by_slot + 1) / (attraction @ shown + 1)
        examination /= np.average(examination, weights=shown.sum(axis=0) + 1)
        if np.abs(examination - before).max() < 1e-5:
            break
    return np.outer(attraction, examination).clip(max=1)


def model_rates(clicks: np.ndarray, shown: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The policy's rate in each slot under the position model, then refitted to redrawn clicks.

    The starting clicks are redrawn too, or an item without a click would look certain.
    """
    rng, rates = np.random.default_rng(0), (clicks / shown.clip(1)).clip(max=1)
    models = (
        position_model(
            rng.binomial(shown.astype(int), rates), shown, rng.exponential(1, len(shown))
        )
        for _ in range(BOOTSTRAPS)
    )
    fitted = chain([position_model(clicks, shown)], models)
    return np.array([(model * chances).sum(axis=0) for model in fitted])


def _ratio(clicks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scale = max(weights.mean(), 1e-300)
    estimate = np.mean(weights * clicks) / scale
    return estimate + weights * (clicks - estimate) / scale
