"""Variational Thompson sampling on influence diagrams (Yu, Kveton, Wen, Zhang and Mengshoel 2020).

The E-step gives each round a joint distribution over the outcomes that fit its observation. The
M-step adds their expected counts to the Beta priors.
"""

import math
from typing import Any

import numpy as np
from scipy.special import betaln, digamma

from nearwise.core import checks
from nearwise.core.compiling import kernel
from nearwise.core.errors import InputError
from nearwise.policies._diagram import Diagram

Action = tuple[int, ...]
MOST_STEPS = 1_000


class _DiagramThompson:
    def __init__(self, diagram: Diagram, seed: int | None) -> None:
        self._diagram, self._rng = diagram, np.random.default_rng(seed)
        self._betas = diagram._priors.copy()
        self._action_at = {action: at for at, action in enumerate(diagram.actions)}

    def select(self) -> Action:
        chances = self._rng.beta(*self._betas.T)
        joint = np.c_[chances, 1 - chances].ravel()[self._diagram._factors].prod(axis=2)
        return self._diagram.actions[np.argmax((joint * self._diagram._rewards).sum(axis=1))]

    def marginals(self) -> dict[str, np.ndarray]:
        """For each table, Beta parameters of shape (*its parents' sizes, 2)."""
        return {
            name: self._betas[first : first + math.prod(shape)].reshape(*shape, 2).copy()
            for name, (first, shape) in self._diagram._tables.items()
        }

    def _checked(self, action: Any, observation: Any) -> tuple[int, int]:
        diagram = self._diagram
        at = self._action_at.get(tuple(np.ravel(action).tolist()))
        if at is None:
            raise InputError(f"{action!r} is not one of the diagram's actions")
        values = [checks.binary("an observation", one) for one in np.ravel(observation).tolist()]
        if len(values) != len(diagram._observed):
            raise InputError(f"an observation needs a value for each of {diagram._observed}")
        code = sum(value << bit for bit, value in enumerate(reversed(values)))
        if code not in diagram._observations[at]:
            raise InputError(f"the diagram's rules make the observation {observation!r} impossible")
        return at, code

    def _expect(
        self, rounds: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """Expected counts and the log evidence of rows of (action, observation, repeats)."""
        logs = digamma(self._betas) - digamma(self._betas.sum(axis=1, keepdims=True))
        tables = self._diagram._factors, self._diagram._observations
        counts, evidence = _expect(*tables, logs.ravel(), rounds, noise)
        return counts.reshape(-1, 2), evidence


class IdTSinc(_DiagramThompson):
    """One E-step on the newest round; earlier rounds stay as they were first explained.

    It plays on `diagram`. `seed` makes the draws repeatable.

    >>> policy = IdTSinc(Diagram.rank_one(4, 3), seed=0)
    >>> policy.update(policy.select(), observation=(1,))
    """

    def __init__(self, diagram: Diagram, *, seed: int | None = None) -> None:
        super().__init__(diagram, seed)

    def update(self, action: Action, observation: Any) -> None:
        """Learn that `action` led to `observation`, a value for each observed node."""
        self._betas += self._expect(np.array([[*self._checked(action, observation), 1]]))[0]


class IdTSvi(_DiagramThompson):
    """Refit all rounds after each one, until the bound rises by less than `tolerance`.

    Equal rounds are `grouped`, and a fit starts from the last. As printed, the algorithm has
    `grouped=False, restart=True`, and its cost grows with every round.

    It plays on `diagram`. With `restart`, each fit starts at random. `seed` makes the draws
    repeatable.

    >>> policy = IdTSvi(Diagram.rank_one(4, 3), seed=0)
    >>> policy.update(policy.select(), observation=(1,))
    """

    def __init__(
        self,
        diagram: Diagram,
        *,
        tolerance: float = 1e-3,
        grouped: bool = True,
        restart: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(diagram, seed)
        self._tolerance = checks.positive("tolerance", tolerance)
        self._grouped, self._restart = grouped, restart
        self._rounds: dict[tuple[int, int], int] = {}
        self.bounds: list[float] = []  # the evidence lower bound at each step of the last fit

    def update(self, action: Action, observation: Any) -> None:
        """Learn that `action` led to `observation`, a value for each observed node."""
        newest = self._checked(action, observation)
        self._rounds[newest] = self._rounds.get(newest, 0) + 1
        rounds, priors = (
            np.array([(*key, n) for key, n in self._rounds.items()]),
            self._diagram._priors,
        )
        if not self._grouped:
            rounds = np.repeat(rounds, rounds[:, 2], axis=0)
            rounds[:, 2] = 1
        if self._restart:
            noise = self._rng.exponential(size=(len(rounds), self._diagram._shape[1]))
            self._betas = priors + self._expect(rounds, noise)[0]
        self.bounds = []
        while len(self.bounds) < MOST_STEPS:
            counts, evidence = self._expect(rounds)
            self.bounds.append(evidence - self._divergence())
            self._betas = priors + counts
            if len(self.bounds) > 1 and self.bounds[-1] - self.bounds[-2] < self._tolerance:
                break

    def _divergence(self) -> float:
        betas, priors = self._betas, self._diagram._priors
        logs = digamma(betas) - digamma(betas.sum(axis=1, keepdims=True))
        return float(np.sum(betaln(*priors.T) - betaln(*betas.T)) + np.sum((betas - priors) * logs))


@kernel
def _expect(
    factors: np.ndarray,
    observations: np.ndarray,
    logs: np.ndarray,
    rounds: np.ndarray,
    noise: np.ndarray | None,
) -> tuple[np.ndarray, float]:
    """With `noise`, (rounds, outcomes), it weighs the outcomes in place of the Betas."""
    counts, evidence, weights = np.zeros(len(logs)), 0.0, np.empty(factors.shape[1])
    for at in range(len(rounds)):
        action, observation, repeats = rounds[at, 0], rounds[at, 1], rounds[at, 2]
        for outcome in range(len(weights)):
            weight = 0.0
            if observations[action, outcome] == observation:
                for node in range(factors.shape[2]):
                    weight += logs[factors[action, outcome, node]]
                weight = math.exp(max(weight, -700)) if noise is None else noise[at, outcome]
            weights[outcome] = weight
        total = weights.sum()
        evidence += repeats * math.log(total)
        for outcome in range(len(weights)):
            for node in range(factors.shape[2] if weights[outcome] else 0):
                counts[factors[action, outcome, node]] += repeats * weights[outcome] / total
    return counts, evidence
