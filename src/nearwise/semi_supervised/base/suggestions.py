"""Which rows to label next."""

import numpy as np

NOISE = 0.1  # a label's variance, beside a row's prior variance of about 1


def v_optimal(
    offered: np.ndarray, known: np.ndarray, weights: np.ndarray, doubt: np.ndarray, count: int
) -> list[int]:
    """Greedily, the offered rows whose labels would remove most variance from the doubtful ones.

    That is V-optimal design (Ji and Han 2012), with each row weighted by its doubt.
    """
    precision = np.eye(known.shape[1]) + (known.T * weights) @ known / NOISE
    spread = np.linalg.solve(np.linalg.cholesky(precision), offered.T).T
    # The rows' covariance is spread · spreadᵀ, less the outer product of each row of `removed`.
    count = min(count, len(offered))
    variances, removed = np.square(spread).sum(axis=1), np.zeros((count, len(offered)))
    reaches = np.sum(
        spread @ ((spread.T * doubt) @ spread) * spread, axis=1
    )  # Σ doubt · covariance²
    picks: list[int] = []
    for step in range(count):
        gains = doubt * reaches / (variances + NOISE)
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        before = removed[:step]
        column = spread @ spread[pick] - before[:, pick] @ before
        column /= np.sqrt(variances[pick] + NOISE)
        weighted = doubt * column
        carried = spread @ (weighted @ spread) - (before @ weighted) @ before
        reaches += column * (column * (column @ weighted) - 2 * carried)
        variances -= np.square(column)
        removed[step] = column
    return picks
