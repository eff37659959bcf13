"""The experiment runner: its compiled loops, its workers and its memory.

python benchmarks/experiments.py [loops] [workers] [memory]
"""

import tempfile
from functools import partial

from measure import in_fresh_process, report, run_named, timed

from nearwise.experiments import Experiment, Problem, simulate
from nearwise.experiments.simulation.click_environments import PageEnvironment, RankOne
from nearwise.experiments.simulation.experiment import checkpoints_of, play, start, step_by_step
from nearwise.experiments.simulation.registry import make_policy

CHANCES = [0.75] + [0.25] * 7
RANK_ONE = partial(RankOne, rows=CHANCES, columns=CHANCES)
PAGES = partial(
    PageEnvironment, attraction=[0.9, 0.8, 0.7, *[0.5] * 7], examination=[1, 0.75, 0.6, 0.3, 0.1]
)


def problem(environment, policy: str, rounds: int, runs: int = 1) -> Problem:
    return Problem(
        "", environment, {policy: partial(make_policy, policy)}, rounds=rounds, runs=runs
    )


def loops() -> None:
    for environment, policy in (RANK_ONE, "RankOneTS"), (RANK_ONE, "UTS"), (PAGES, "PageBandit"):
        one = problem(environment, policy, 100_000)
        step_by_step(*start(one, policy, 0, 0), [10])
        slow = timed(partial(step_by_step, *start(one, policy, 0, 0), checkpoints_of(one)))[0]
        fast = play(one, policy, 0, 0).seconds
        report(f"{policy}, compiled", one.rounds / fast, "/s", f"{slow / fast:.1f}× the Python API")


def workers() -> None:
    """Starting the workers is included."""
    experiment, seconds = Experiment("", [problem(RANK_ONE, "RankOneTS", 300_000, 80)]), []
    for count in 1, 2:
        with tempfile.TemporaryDirectory() as out:
            seconds.append(timed(partial(simulate, experiment, out, workers=count))[0])
        report(
            f"80 runs, {count} workers", seconds[-1], "s", f"{seconds[0] / seconds[-1]:.2f}× one"
        )


def memory() -> None:
    for rounds in 10**4, 10**7:
        code = f"from experiments import *\nplay(problem(RANK_ONE, 'UTS', {rounds}), 'UTS', 0, 0)"
        report(f"peak memory, {rounds:,} rounds", in_fresh_process(code)[1], "GB")


if __name__ == "__main__":
    run_named({work.__name__: work for work in (loops, workers, memory)})
