"""SpectralTS (Kocák, Valko, Munos and Agrawal 2014) and LinearTS (Agrawal and Goyal 2013)."""

import math
from typing import Any

import numpy as np

from nearwise.policies._linear import Basis, LinearPolicy, flat_basis


class _Sampling(LinearPolicy):
    _rng: np.random.Generator

    def select(self) -> int:
        return int(np.argmax(self._features @ self._posterior.sample(self._rng, self.width)))

    def _theory_width(self) -> float:
        logarithm = math.log((1 + self._horizon / self._regularization) / self._risk)
        return self._noise * math.sqrt(6 * self.dimension * logarithm) + self._norm


class SpectralTS(_Sampling):
    """Draw a smooth reward function from the posterior, and play its best node.

    `basis` is (values, vectors), as `graph.eigenbasis` returns it. `horizon` is the number of
    rounds, and `regularization` the penalty λ. `noise` bounds the noise's deviation and `norm` the
    penalised length of the true weights. The theory's guarantees fail with chance `risk`. A `width`
    replaces the theory's. `seed` makes the draws repeatable.

    >>> basis = eigenbasis([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    >>> policy = SpectralTS(basis, horizon=100)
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
        seed: int | None = None,
    ) -> None:
        super().__init__(basis, horizon, regularization, noise, norm, risk, width)
        self._rng = np.random.default_rng(seed)

    def regret_bound(self) -> float:
        """Regret over the horizon at the theory's width, with probability 1 − risk."""
        horizon, penalty, risk = self._horizon, self._regularization, self._risk
        logarithm = math.log((1 + horizon / penalty) * horizon**2 / risk)
        reach = (
            self._theory_width() * math.sqrt(4 * math.log(horizon * self._arms))
            + self._noise * math.sqrt(2 * self.dimension * logarithm)
            + self._norm
        )
        optimism = 1 / (4 * math.e * math.sqrt(math.pi))
        learning = 11 * math.sqrt((4 + 4 / penalty) * horizon * self._information(horizon))
        luck = (11 / math.sqrt(penalty) + 2) * math.sqrt(2 * horizon * math.log(2 / risk))
        return reach / optimism * (learning + luck) + 1 / horizon


class LinearTS(_Sampling):
    """Draw a linear reward function from the posterior, and play its best arm.

    `features` has a row for each arm. `horizon` is the number of rounds, and `regularization` the
    penalty λ. `noise` bounds the noise's deviation and `norm` the penalised length of the true
    weights. The theory's guarantees fail with chance `risk`. A `width` replaces the theory's.
    `seed` makes the draws repeatable.

    >>> policy = LinearTS([[1, 0], [1, 1], [0, 1]], horizon=100)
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
        seed: int | None = None,
    ) -> None:
        super().__init__(flat_basis(features), horizon, regularization, noise, norm, risk, width)
        self._rng = np.random.default_rng(seed)
