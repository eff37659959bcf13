"""From an experiment's runs to its table, curves and report."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from nearwise.experiments.simulation.drift import drift_remark
from nearwise.experiments.simulation.experiment import Experiment, Problem, Run, checkpoints_of
from nearwise.reports import plots
from nearwise.reports.report import Report
from nearwise.reports.simulated import Outcome, simulation_report

Row = dict[str, Any]


def summarize(
    experiment: Experiment, runs: dict[Any, Run], quick: bool
) -> tuple[list[Row], list[Any], Report]:
    rows: list[Row] = []
    curves: list[Any] = [("problem", "policy", "round", "regret", "low", "high")]
    outcomes = []
    for at, problem in enumerate(experiment.problems):
        by_policy = {
            name: [runs[at, place, run] for run in range(problem.runs)]
            for place, name in enumerate(problem.policies)
        }
        own = [_row(problem, name, some) for name, some in by_policy.items()]
        bands = {name: _band(some) for name, some in by_policy.items()}
        rounds, lower = checkpoints_of(problem), own[0]["lower_bound"]
        rows += own
        for name, band in bands.items():
            curves += [(problem.name, name, *point) for point in zip(rounds, *band, strict=True)]
        floor = lower and lower * np.log(rounds) / np.log(problem.rounds)
        picture = plots.regret_curves(rounds, bands, problem.published, floor)
        finals = {
            name: np.array([run.regrets[-1] for run in some]) for name, some in by_policy.items()
        }
        outcomes.append(Outcome(problem.name, own, finals, picture, drift_remark(problem)))
    return rows, curves, simulation_report(experiment.name, experiment.description, outcomes, quick)


def _row(problem: Problem, name: str, runs: list[Run]) -> Row:
    finals = np.array([run.regrets[-1] for run in runs])
    return {
        "problem": problem.name,
        "policy": name,
        "rounds": problem.rounds,
        "runs": problem.runs,
        "regret": float(finals.mean()),
        "error": float(finals.std(ddof=1) / len(runs) ** 0.5) if len(runs) > 1 else None,
        "median": float(np.median(finals)),
        "percentile_95": float(np.quantile(finals, 0.95)),
        "worst": float(finals.max()),
        "microseconds_per_round": 1e6
        * float(np.median([run.seconds for run in runs]))
        / problem.rounds,
        "published": problem.published.get(name),
        "upper_bound": _mean([run.upper_bound for run in runs]),
        "lower_bound": _mean([run.lower_bound for run in runs]),
    }


def _mean(bounds: list[Any]) -> float | None:
    return None if None in bounds else float(np.mean(bounds))


def _band(runs: list[Run]) -> np.ndarray:
    """Rows of the mean and the ends of its interval."""
    regrets, freedom = np.array([run.regrets for run in runs]), max(len(runs) - 1, 1)
    reach = stdtrit(freedom, 0.975) * regrets.std(axis=0) / freedom**0.5
    return regrets.mean(axis=0) + np.outer([0, -1, 1], reach)
