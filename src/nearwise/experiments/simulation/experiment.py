"""What an experiment is, and one run of it."""

import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.policies import Policy

CHECKPOINTS = 100
PolicyMaker = Callable[[Any, int, int], Policy]  # from the environment, the rounds and a seed


class Environment(Protocol):
    """To give every policy the same luck, draw as many random numbers whatever is played.

    >>> class TwoArms:
    ...     def play(self, arm):
    ...         return float(arm), 1.0 - arm
    """

    def play(self, arm: Any, /) -> tuple[Any, float]:
        """What the policy's `update` is told about `arm`, and this round's regret."""


@dataclass(frozen=True)
class Problem:
    """`environment` makes a run's environment from a NumPy generator.

    Each of `policies` makes a policy from that environment, the number of rounds and a seed.
    `published` gives final regrets to show beside ours, by policy.

    Each policy plays so many `runs` of so many `rounds`. `name` heads the results.

    >>> policies = {"UCB1": lambda environment, rounds, seed: UCB1(2)}
    >>> problem = Problem("two arms", lambda rng: ..., policies, rounds=100)
    """

    name: str
    environment: Callable[[np.random.Generator], Environment]
    policies: Mapping[str, PolicyMaker]
    _: KW_ONLY
    rounds: int
    runs: int = 20
    published: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.whole("rounds", self.rounds, most=10**10)
        checks.whole("runs", self.runs, most=100_000)
        if not self.policies:
            raise InputError(f"problem {self.name!r} has no policy")
        for name, regret in self.published.items():
            checks.one_of("policy", name, self.policies)
            checks.number("a published regret", regret)


@dataclass(frozen=True)
class Experiment:
    """Some `problems` to simulate together.

    `name` and `description` head the report, and `seed` decides every random number.

    >>> policies = {"UCB1": lambda environment, rounds, seed: UCB1(2)}
    >>> problem = Problem("two arms", lambda rng: ..., policies, rounds=100)
    >>> experiment = Experiment("a first try", [problem])
    """

    name: str
    problems: Sequence[Problem]
    _: KW_ONLY
    description: str = ""
    seed: int = 0

    def __post_init__(self) -> None:
        checks.whole("seed", self.seed, least=0)
        names = [problem.name for problem in self.problems]
        if not names or len(set(names)) < len(names):
            raise InputError(f"an experiment needs problems with different names, not {names}")


class Run(NamedTuple):
    regrets: list[float]  # at the checkpoints
    seconds: float
    upper_bound: float | None
    lower_bound: float | None


def checkpoints_of(problem: Problem) -> np.ndarray:
    return np.unique(np.linspace(0, problem.rounds, CHECKPOINTS + 1).astype(np.int64).clip(1))


def start(problem: Problem, name: str, seed: int, run: int) -> tuple[Any, Any]:
    """A run's environment is the same for every policy, and for any other problems beside it."""
    setting, player = np.random.SeedSequence([seed, zlib.crc32(problem.name.encode()), run]).spawn(
        2
    )
    environment = problem.environment(np.random.default_rng(setting))
    return environment, problem.policies[name](
        environment, problem.rounds, int(player.generate_state(1)[0])
    )


def play(problem: Problem, name: str, seed: int, run: int) -> Run:
    with one_thread():
        environment, policy = start(problem, name, seed, run)
        loop = loop_of(environment, policy)
        loop(np.zeros(0, np.int64))  # loads any machine code before the clock starts
        checkpoints, began = checkpoints_of(problem), time.perf_counter()
        regrets = loop(checkpoints)
        seconds = time.perf_counter() - began
    upper = policy.regret_bound() if hasattr(policy, "regret_bound") else None
    lower = environment.lower_bound(problem.rounds) if hasattr(environment, "lower_bound") else None
    return Run([*map(float, regrets)], seconds, upper, lower)


def loop_of(environment: Environment, policy: Policy) -> Callable[[np.ndarray], Any]:
    """What plays up to some checkpoints and gives the regret at each: compiled, if it can be."""
    compiled = getattr(environment, "compiled_loop", lambda _: None)(policy)
    return compiled or partial(step_by_step, environment, policy)


def step_by_step(environment: Environment, policy: Policy, checkpoints: np.ndarray) -> list[float]:
    regrets, total = [], 0.0
    for rounds in np.diff(checkpoints, prepend=0):
        for _ in range(rounds):
            arm = policy.select()
            feedback, regret = environment.play(arm)
            policy.update(arm, feedback)
            total += regret
        regrets.append(total)
    return regrets


def one_thread() -> Any:
    """BLAS rounds differently on more threads, which would make results depend on the workers."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
