"""SpectralUCB (Valko, Munos, Kveton and Kocák 2014) and LinUCB (Li et al. 2010)."""

import math
from typing import Any

import numpy as np

from nearwise.policies._linear import Basis, LinearPolicy, flat_basis


class _UpperBound(LinearPolicy):
    def select(self) -> int:
        return int(np.argmax(self._means + self.width * np.sqrt(self._variances)))

    def _theory_width(self) -> float:
        return 2 * self._radius(self._rounds + 1) + self._norm

    def _radius(self, rounds: int) -> float:
        return self._noise * math.sqrt(self._information(rounds) - 2 * math.log(self._risk))


class SpectralUCB(_UpperBound):
    """Play the node whose reward could be highest, if rewards are smooth on the graph.

    `basis` is (values, vectors), as `graph.eigenbasis` returns it. `horizon` is the number of
    rounds, and `regularization` the penalty λ. `noise` bounds the noise's deviation and `norm` the
    penalised length of the true weights. The theory's guarantees fail with chance `risk`. A `width`
    replaces the theory's.

    >>> basis = eigenbasis([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    >>> policy = SpectralUCB(basis, horizon=100)
    >>> policy.update(policy.select(), reward=0.5)
    >>> policy.means.shape
    (3,)
    """

    def __init__(
        self,
        basis: Basis,
        *,
        horizon: int,
        regularization: float = 0.01,
        noise: float = 0.01,
        norm: float = 1.0,
        risk: float = 0.001,
        width: float | None = None,
    ) -> None:
        super().__init__(basis, horizon, regularization, noise, norm, risk, width)

    def regret_bound(self) -> float:
        """Regret over the horizon at the theory's width, with probability 1 − risk."""
        horizon = self._horizon
        factor = 8 * self._radius(horizon) + 4 * self._norm + 4
        return factor * math.sqrt(horizon * self._information(horizon))


class LinUCB(_UpperBound):
    """Play the arm whose reward could be highest, if rewards are linear in its row of features.

    `features` has a row for each arm. `horizon` is the number of rounds, and `regularization` the
    penalty λ. `noise` bounds the noise's deviation and `norm` the penalised length of the true
    weights. The theory's guarantees fail with chance `risk`. A `width` replaces the theory's.

    >>> policy = LinUCB([[1, 0], [1, 1], [0, 1]], horizon=100)
    >>> policy.update(policy.select(), reward=0.5)
    >>> policy.means.shape
    (3,)
    """

    def __init__(
        self,
        features: Any,
        *,
        horizon: int,
        regularization: float = 1.0,
        noise: float = 0.01,
        norm: float = 1.0,
        risk: float = 0.001,
        width: float | None = None,
    ) -> None:
        super().__init__(flat_basis(features), horizon, regularization, noise, norm, risk, width)
