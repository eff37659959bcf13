"""How many directions of a spectrum a horizon can explore."""

import math
import warnings
from typing import Any

import numpy as np

from nearwise.core import checks

ZERO = 1e-10  # eigenvalues below this count as components


def effective_dimension(
    eigenvalues: Any,
    horizon: int,
    *,
    regularization: float = 0.01,
    form: str = "threshold",
    nodes: int | None = None,
) -> int:
    """The effective dimension of a Laplacian with these eigenvalues.

    `form` is "threshold" (Valko et al. 2014) or "water-filling" (Kocák et al. 2020). If the
    eigenvalues are only the smallest of a graph, give its number of `nodes`: a warning then says
    when the missing ones could raise the result.

    `eigenvalues` are the Laplacian's, `horizon` is T, the number of rounds, and `regularization` is
    the λ that is added to each eigenvalue.
    """
    horizon = checks.whole("horizon", horizon)
    regularization = checks.positive("regularization", regularization)
    checks.one_of("form", form, ("threshold", "water-filling"))
    values = checks.finite_matrix("eigenvalues", np.reshape(eigenvalues, (-1, 1)), np.float64)
    spectrum = np.sort(values[:, 0]).clip(0) + regularization
    if form == "threshold":
        budget = horizon / math.log1p(horizon / regularization)
        dimension = used = int(np.sum(np.arange(len(spectrum)) * spectrum <= budget))
    else:
        levels = (horizon + np.cumsum(spectrum)) / np.arange(1, len(spectrum) + 1)
        used = int(np.sum(levels > spectrum))
        information = np.log(levels[used - 1] / spectrum[:used]).sum()
        components = max(1, int(np.sum(values < ZERO)))
        per_dimension = math.log1p(horizon / (components * regularization))
        dimension = math.ceil(information / per_dimension - 1e-9)
    if nodes is not None and used == len(spectrum) < nodes:
        warnings.warn(
            f"{dimension} is only a lower bound: the horizon reaches past the "
            f"{len(spectrum)} eigenvalues given",
            stacklevel=2,
        )
    return dimension
