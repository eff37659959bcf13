"""Problems whose tastes are shuffled every so many rounds."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from nearwise.experiments.simulation.click_environments import PageEnvironment
from nearwise.experiments.simulation.experiment import Problem
from nearwise.reports.wording import counted

QUICK_SPELLS = 5  # of steady taste, in a run that is too short for the problem's own


def drift_of(problem: Problem) -> int:
    """The rounds between shuffles, or 0."""
    maker = problem.environment
    is_pages = isinstance(maker, partial) and maker.func is PageEnvironment
    drift = getattr(maker, "keywords", {}).get("drift") if is_pages else 0
    return drift if isinstance(drift, int) else 0  # the environment refuses anything else


def with_drift_in_reach(problem: Problem) -> Problem:
    """A shortened problem with shuffles that come in time, and a name that says so."""
    drift = drift_of(problem)
    if drift < problem.rounds:
        return problem
    sooner = max(problem.rounds // QUICK_SPELLS, 1)
    as_written = rf"(?<![\d,])({drift:,}|{drift})(?!,?\d)"
    name, found = re.subn(as_written, f"{sooner:,}", problem.name)
    name = name if found else f"{name}, shuffled every {counted(sooner, 'round')}"
    maker: Callable[..., Any] = problem.environment
    return replace(problem, name=name, environment=partial(maker, drift=sooner))


def drift_remark(problem: Problem) -> str:
    drift = drift_of(problem)
    if drift >= problem.rounds:
        return (
            f"Tastes never change here, because the first shuffle is due after round {drift:,}. "
            "To see one, raise rounds or lower drift."
        )
    return f"Tastes are shuffled every {counted(drift, 'round')}." if drift else ""
