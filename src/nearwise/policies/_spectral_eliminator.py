"""SpectralEliminator (Valko, Munos, Kveton and Kocák 2014)."""

import math

import numpy as np

from nearwise.core import checks
from nearwise.policies._linear import Basis, LinearPolicy


class SpectralEliminator(LinearPolicy):
    """In phases of doubling length, play the least known nodes, then drop the clearly worse.

    Each phase estimates from its own rounds alone. `smoothing` (γ) multiplies the eigenvalues.

    `basis` is (values, vectors), as `graph.eigenbasis` returns it. `horizon` is the number of
    rounds, and `regularization` the penalty λ. `noise` bounds the noise's deviation and `norm` the
    penalised length of the true weights. The theory's guarantees fail with chance `risk`. A `width`
    replaces the theory's.

    >>> basis = eigenbasis([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    >>> policy = SpectralEliminator(basis, horizon=100)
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
        smoothing: float = 1.0,
        noise: float = 0.01,
        norm: float = 1.0,
        risk: float = 0.001,
        width: float | None = None,
    ) -> None:
        scaled = checks.positive("smoothing", smoothing) * np.asarray(basis[0]), basis[1]
        super().__init__(scaled, horizon, regularization, noise, norm, risk, width)
        self._alive = np.arange(self._arms)

    @property
    def surviving(self) -> list[int]:
        return self._alive.tolist()

    def select(self) -> int:
        return int(self._alive[np.argmax(self._variances[self._alive])])

    def update(self, arm: int, reward: float) -> None:
        super().update(arm, reward)
        if (self._rounds + 1).bit_count() == 1:  # phases start at rounds 1, 2, 4, …
            means = self._means[self._alive]
            margins = self.width * np.sqrt(self._variances[self._alive])
            self._alive = self._alive[means + margins >= np.max(means - margins)]
            self._forget()

    def _theory_width(self) -> float:
        events = 2 * self._arms * (1 + math.log2(self._horizon))
        return self._noise * math.sqrt(2 * math.log(events / self._risk)) + self._norm
