"""What is done to each chunk of rows, here or on a cluster. `first` is its first row's number."""

from typing import Any

import numpy as np
from scipy.special import softmax

from nearwise.core.compiling import kernel
from nearwise.data.chunks import as_floats, check_finite
from nearwise.graph.additive import Additive
from nearwise.graph.eigenfunctions import EigenfunctionBasis


def transformed(functions: EigenfunctionBasis, names: Any, chunk: np.ndarray, first: int) -> Any:
    chunk = as_floats(chunk)
    check_finite(chunk, range(first, first + len(chunk)), names)
    return functions.at(chunk)


def _log_odds(rule: Additive, names: Any, chunk: np.ndarray, first: int) -> np.ndarray:
    chunk = as_floats(chunk)
    odds, finite = rule.at(chunk)
    if not finite:
        check_finite(chunk, range(first, first + len(chunk)), names)
    return odds


def chances(rule: Additive, names: Any, chunk: np.ndarray, first: int) -> np.ndarray:
    odds = _log_odds(rule, names, chunk, first)
    return softmax(np.c_[np.zeros(len(odds)), odds], axis=1)


def winners(rule: Additive, names: Any, chunk: np.ndarray, first: int) -> tuple:
    odds = _log_odds(rule, names, chunk, first)
    codes, first_odds = _against_best(odds)
    totals = np.exp(first_odds, out=first_odds) + np.einsum("ij->i", np.exp(odds, out=odds))
    return codes.astype(np.min_scalar_type(odds.shape[1] + 1)), (1 / totals).astype(np.float16)


@kernel
def _against_best(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Restate log odds, in place, against each row's best class. Returns it and the first's."""
    codes, first_odds = np.empty(len(odds), np.int32), np.empty(len(odds), np.float32)
    for row in range(len(odds)):
        code, best = 0, np.float32(0)
        for at in range(odds.shape[1]):
            code, best = (at + 1, odds[row, at]) if odds[row, at] > best else (code, best)
        for at in range(odds.shape[1]):
            odds[row, at] -= best
        codes[row], first_odds[row] = code, -best
    return codes, first_odds
