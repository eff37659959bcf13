"""From a blend's scores to chances that mean what they say."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax


class CalibrationConfig(NamedTuple):
    """The prior, which is the middle of what texts, images and measurements gave."""

    rivals: float = 3.3  # classes among which a tie is shared
    slope: float = 3.0  # the log-odds that a lead of usual size is worth
    offset_deviation: float = 0.25
    log_slope_deviation: float = 0.6


CONFIG = CalibrationConfig()


class Calibration(NamedTuple):
    """The log-odds that the leading class is right are offset + slope × its lead on the next."""

    offset: float
    slope: float

    @classmethod
    def fit(
        cls, scores: np.ndarray, is_right: np.ndarray, weights: np.ndarray, typical: np.ndarray
    ) -> "Calibration":
        """`scores` are those of held-out rows, and `typical` those of any rows."""
        classes, leads = typical.shape[1], _leads(scores)
        size = max(float(np.sqrt(np.square(typical - 1 / classes).sum(axis=1).mean())), 0.05)
        offset, slope = (
            -math.log(min(classes, CONFIG.rivals) - 1),
            CONFIG.slope * (1 - 1 / classes) / size,
        )

        def moved(steps: np.ndarray) -> "Calibration":
            factor = math.exp(CONFIG.log_slope_deviation * steps[1])
            return cls(offset + CONFIG.offset_deviation * float(steps[0]), slope * factor)

        def loss(steps: np.ndarray) -> float:
            odds = np.where(is_right, 1, -1) * moved(steps).log_odds(leads)
            return steps @ steps / 2 - weights @ log_expit(odds)

        return moved(minimize(loss, np.zeros(2), bounds=[(-8, 8)] * 2).x)

    def log_odds(self, leads: np.ndarray) -> np.ndarray:
        return self.offset + self.slope * leads

    def predict(self, scores: np.ndarray) -> np.ndarray:
        """The other classes share the rest, in the order of their scores."""
        leader = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
        rest = softmax(np.where(leader, -np.inf, 2 * self.slope * scores), axis=1)
        runner_up = 1.001 * rest.max(axis=1)
        top = np.maximum(expit(self.log_odds(_leads(scores))), runner_up / (1 + runner_up))[:, None]
        return np.where(leader, top, (1 - top) * rest)


def _leads(scores: np.ndarray) -> np.ndarray:
    return np.diff(np.partition(scores, -2, axis=1)[:, -2:], axis=1)[:, 0]
