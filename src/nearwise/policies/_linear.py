"""What the linear and spectral policies share: arms as features, under a diagonal penalty."""

import math
from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.graph import effective_dimension
from nearwise.inference.gaussian import GaussianPosterior, absorb

Basis = tuple[Any, Any]  # eigenvalues and (arms, J) eigenvectors, as `eigenbasis` returns them


def flat_basis(features: Any) -> Basis:
    """A linear policy is a spectral one whose eigenvalues are all zero."""
    features = checks.finite_matrix("features", features, np.float64)
    return np.zeros(features.shape[1]), features


class LinearPolicy:
    """Reward = xᵀα + noise, penalised by αᵀΛα with Λ = eigenvalues + regularization.

    `noise` (R) bounds the noise's deviation, `norm` (C) bounds √(αᵀΛα), and the theory's
    guarantees fail with chance `risk` (δ). A `width` replaces the theory's.
    """

    def __init__(
        self,
        basis: Basis,
        horizon: int,
        regularization: float,
        noise: float,
        norm: float,
        risk: float,
        width: float | None,
    ) -> None:
        if not isinstance(basis, tuple | list) or len(basis) != 2:
            raise InputError("basis must be (values, vectors), as graph.eigenbasis returns it")
        vectors = checks.finite_matrix("the basis", basis[1], np.float64)
        values = np.asarray(basis[0], np.float64)
        if values.shape != vectors.shape[1:] or not np.all(values > -1e-6):
            raise InputError(f"{vectors.shape[1]} vectors need as many eigenvalues, none negative")
        self.dimension = effective_dimension(values, horizon, regularization=regularization)
        self._arms, self._horizon, self._regularization = len(vectors), horizon, regularization
        self._noise = checks.number("noise", noise, least=0)
        self._norm = checks.number("norm", norm, least=0)
        self._risk = checks.positive("risk", risk, most=1)
        self._chosen_width = None if width is None else checks.number("width", width, least=0)
        self._features = vectors / np.sqrt(values.clip(0) + regularization)
        self._rounds = 0
        self._forget()

    @property
    def width(self) -> float:
        """The multiple of the posterior deviation that the next round explores with."""
        return self._theory_width() if self._chosen_width is None else self._chosen_width

    @property
    def means(self) -> np.ndarray:
        """Each arm's estimated reward."""
        return self._means.copy()

    def update(self, arm: int, reward: float) -> None:
        """Learn that `arm` earned `reward`."""
        arm = checks.whole("arm", arm, 0, self._arms - 1)
        reward = checks.number("reward", reward)
        gain, surprise = self._posterior.observe(self._features[arm], reward, 1.0)
        absorb(self._features, gain, surprise, self._means, self._variances)
        self._rounds += 1

    def _theory_width(self) -> float:
        raise NotImplementedError

    def _forget(self) -> None:
        self._posterior = GaussianPosterior(self._features.shape[1])
        self._means = np.zeros(self._arms)
        self._variances = np.einsum("ij,ij->i", self._features, self._features)

    def _information(self, rounds: int) -> float:
        """d ln(1 + t/λ)."""
        return self.dimension * math.log1p(rounds / self._regularization)
