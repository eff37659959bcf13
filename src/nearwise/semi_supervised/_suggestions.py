"""Which rows to label next."""

import numpy as np

NOISE = 0.5  # a label's variance, beside a row's prior variance of about 1


def most_telling(
    offered: np.ndarray, known: np.ndarray, weights: np.ndarray, doubt: np.ndarray, count: int
) -> list[int]:
    """Greedily, the offered rows whose labels would remove most variance from the doubtful ones.

    That is V-optimal design (Ji and Han 2012), with each row weighted by its doubt.
    """
    precision = np.eye(known.shape[1]) + (known.T * weights) @ known / NOISE
    spread = np.linalg.solve(np.linalg.cholesky(precision), offered.T).T
    picks: list[int] = []
    for _ in range(min(count, len(offered))):
        variances = np.square(spread).sum(axis=1) + NOISE
        gains = doubt * np.sum(spread @ ((spread.T * doubt) @ spread) * spread, axis=1) / variances
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        row, variance = spread[picks[-1]], variances[picks[-1]]
        spread = spread - np.outer(spread @ row, row) / (variance + np.sqrt(NOISE * variance))
    return picks
