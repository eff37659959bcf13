"""A Gaussian process that learns how much each column matters (automatic relevance determination).

Its kernel is a constant, a linear part and Matérn's of smoothness 3/2, on columns that are each
multiplied by the root of their relevance.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from nearwise.semi_supervised.base.matrices import evenly_spaced, squared_distances
from nearwise.semi_supervised.jobs.linear import dual_ridge, inverse_of


class ProcessConfig(NamedTuple):
    most_tuning_rows: int = 300  # each step of the search costs their cube
    steps: int = 25
    # Log-normal priors, for targets of variance 1: the medians, and the deviations of the logs.
    # In order: the linear part, the smooth part, the smooth part's curvature, and the noise.
    medians: tuple[float, ...] = (0.5, 0.3, 0.3, 0.1)
    deviations: tuple[float, ...] = (1.5, 1.5, 1.5, 2.0)
    relevance_deviation: float = 1.5
    least_noise: float = 1e-4


CONFIG = ProcessConfig()


class GaussianProcess(NamedTuple):
    stretch: np.ndarray  # the root of each column's relevance
    sizes: np.ndarray  # in the order of `CONFIG.medians`
    centres: np.ndarray  # the labelled rows, stretched
    dual: np.ndarray
    mean: np.ndarray

    @classmethod
    def fit(
        cls, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, relevance: np.ndarray
    ) -> tuple["GaussianProcess", np.ndarray]:
        """Also gives each row's prediction from the others. `relevance` is the prior's median."""
        rows, mean = rows.astype(np.float64), np.average(targets, axis=0, weights=weights)
        some = evenly_spaced(len(rows), CONFIG.most_tuning_rows)
        scaled = (targets - mean)[some] / ((targets - mean).std() or 1)
        centre = np.log(np.r_[relevance, CONFIG.medians])
        spread = np.r_[np.full(len(relevance), CONFIG.relevance_deviation), CONFIG.deviations]

        def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
            value, slopes = surprise(centre + spread * steps, rows[some], scaled, weights[some])
            return value + steps @ steps / 2, slopes * spread + steps

        bounds, options = [(-5, 5)] * len(centre), {"maxiter": CONFIG.steps}
        steps = minimize(loss, 0 * centre, jac=True, bounds=bounds, options=options).x
        relevance, sizes = np.split(np.exp(centre + spread * steps), [-4])
        centres = rows * np.sqrt(relevance)
        noise = (sizes[3] + CONFIG.least_noise) / weights
        dual, left_out = dual_ridge(_kernel(centres, centres, sizes), targets - mean, noise)
        return cls(np.sqrt(relevance), sizes, centres, dual, mean), left_out + mean

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return _kernel(rows * self.stretch, self.centres, self.sizes) @ self.dual + self.mean


def surprise(
    logs: np.ndarray, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the log marginal likelihood, and its slope in the log of each relevance and size."""
    relevance, (linear, smooth, curvature, noise) = np.split(np.exp(logs), [-4])
    rows, outputs = rows * np.sqrt(relevance), targets.shape[1]
    distances = np.sqrt(3 * curvature * squared_distances(rows, rows))
    decay, of_lines = smooth * np.exp(-distances), linear * rows @ rows.T
    of_curves = (1 + distances) * decay
    gram = 1 + of_lines + of_curves + np.diag((noise + CONFIG.least_noise) / weights)
    inverse, log_determinant = inverse_of(gram)
    dual = inverse @ targets
    by_entry = (outputs * inverse - dual @ dual.T) / 2
    by_square = -1.5 * curvature * by_entry * decay
    by_relevance = ((linear * by_entry - 2 * by_square) @ rows * rows).sum(axis=0)
    by_relevance += 2 * by_square.sum(axis=1) @ np.square(rows)
    by_size = [
        np.sum(by_entry * of_lines),
        np.sum(by_entry * of_curves),
        np.sum(by_square * np.square(distances)) / (3 * curvature),
        noise * np.sum(by_entry.diagonal() / weights),
    ]
    return (np.sum(targets * dual) + outputs * log_determinant) / 2, np.r_[by_relevance, by_size]


def _kernel(rows: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    distances = np.sqrt(3 * sizes[2] * squared_distances(rows, centres))
    return 1 + sizes[0] * rows @ centres.T + sizes[1] * (1 + distances) * np.exp(-distances)
