"""Run an experiment over cores or Dask, and write its results."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.cluster import dask_client
from nearwise.core.compiling import thread_count
from nearwise.core.errors import InputError, import_extra
from nearwise.data.io.source import Source
from nearwise.data.io.writer import write_csv
from nearwise.experiments.simulation import folder as _folder
from nearwise.experiments.simulation import summary as _summary
from nearwise.experiments.simulation.definitions import read_experiment
from nearwise.experiments.simulation.drift import with_drift_in_reach
from nearwise.experiments.simulation.experiment import (
    Experiment,
    Problem,
    Run,
    loop_of,
    one_thread,
    play,
    start,
)
from nearwise.experiments.simulation.studies import STUDIES
from nearwise.reports.html_page import save_html
from nearwise.reports.report import Report
from nearwise.storage.atomic import PathLike

log = logging.getLogger("nearwise")
QUICK_RUNS, QUICK_ROUNDS = 2, 2_000
Key = tuple[int, int, int]  # problem, policy, run


def simulate(
    experiment: Experiment | PathLike,
    out: PathLike,
    *,
    quick: bool = False,
    seed: int | None = None,
    ratings: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Run an `Experiment`, a built-in name or a TOML file. Returns the rows of results.csv.

    Runs already in `out` are kept, unless `overwrite`. `quick` plays at most 2 runs of 2,000
    rounds, which is too few to rank policies. `ratings` is a file for the experiments on films.

    `experiment` is what to run, and `seed` replaces its own. It runs on so many `workers`, by
    default one for each core, or on the Dask cluster at the address `scheduler`.
    """
    return run_experiment(experiment, out, quick, seed, ratings, workers, scheduler, overwrite)[0]


def run_experiment(
    experiment: Experiment | PathLike,
    out: PathLike,
    quick: bool,
    seed: int | None,
    ratings: Any,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> tuple[list[dict[str, Any]], Report]:
    """As `simulate`, and also returns the report."""
    import_extra("matplotlib", "plot")
    workers = thread_count() if workers is None else checks.whole("workers", workers, most=1_024)
    seed = None if seed is None else checks.whole("seed", seed, least=0)
    if isinstance(experiment, str) and experiment in STUDIES:
        folder = _folder.Folder(
            out, {"name": experiment, "quick": quick, "seed": seed or 0}, overwrite
        )
        rows, report = STUDIES[experiment](quick, seed or 0)
        curves = None
        folder.claim()
    else:
        is_ours = not isinstance(experiment, Experiment)
        experiment = _resolve(experiment, quick, seed, ratings)
        outdated = _settings(experiment)
        if quick:
            problems = [*map(with_drift_in_reach, experiment.problems)]
            experiment = replace(experiment, problems=problems)
        folder = _folder.Folder(out, _settings(experiment), overwrite, outdated)
        _rehearse(experiment, is_ours)
        with dask_client(scheduler) as client:
            folder.claim()
            runs = _all_runs(experiment, folder, workers, client)
        rows, curves, report = _summary.summarize(experiment, runs, quick)
    with folder.writing_results():
        if curves:
            write_csv(folder.path / _folder.CURVES, curves)
        write_csv(folder.path / _folder.RESULTS, [[*rows[0]], *([*row.values()] for row in rows)])
        save_html(report, folder.path / _folder.REPORT)
    return rows, report


def _settings(experiment: Experiment) -> dict[str, Any]:
    return vars(experiment) | {"problems": [*map(vars, experiment.problems)]}


def _resolve(experiment: Any, quick: bool, seed: int | None, ratings: Any) -> Experiment:
    if not isinstance(experiment, Experiment):
        if ratings is not None and not isinstance(ratings, Source):
            ratings = Path(ratings).resolve()
        experiment = read_experiment(experiment, ratings, quick)
    if quick:
        experiment = replace(experiment, problems=[*map(_shortened, experiment.problems)])
    return experiment if seed is None else replace(experiment, seed=seed)


def _shortened(problem: Problem) -> Problem:
    rounds, runs = min(problem.rounds, QUICK_ROUNDS), min(problem.runs, QUICK_RUNS)
    return replace(problem, rounds=rounds, runs=runs, published={})


def _rehearse(experiment: Experiment, is_ours: bool) -> None:
    """Make everything once, so that a bad setting stops us before the work.

    Our own policies also warm up, so that kernels compile here and not again in each worker.
    """
    log.info("Checking the experiment")
    for problem in experiment.problems:
        for name in problem.policies:
            try:
                with one_thread():
                    environment, policy = start(problem, name, experiment.seed, 0)
                    if is_ours:
                        loop_of(environment, policy)(np.ones(1, np.int64))
            except InputError as error:
                raise InputError(f"{name} in {problem.name}: {error}") from error


def _all_runs(
    experiment: Experiment, folder: _folder.Folder, workers: int, client: Any
) -> dict[Key, Any]:
    tasks = {
        (at, place, run): (problem, name, experiment.seed, run)
        for at, problem in enumerate(experiment.problems)
        for run in range(problem.runs)
        for place, name in enumerate(problem.policies)
    }
    runs = {key: folder.read(key) for key in tasks}
    left = [(key, *task) for key, task in tasks.items() if runs[key] is None]
    for done, (key, run) in enumerate(_spread(left, workers, client), len(tasks) - len(left) + 1):
        folder.write(key, run)
        runs[key] = run
        log.info("Finished %d of %d runs", done, len(tasks))
    return runs


def _spread(tasks: list[tuple], workers: int, client: Any) -> Iterator[tuple[Key, Run]]:
    if client is not None:
        from distributed import as_completed

        futures = [client.submit(_play, *task, pure=False) for task in tasks]
        return (future.result() for future in as_completed(futures))
    from joblib import Parallel, delayed

    pool = Parallel(max(min(workers, len(tasks)), 1), return_as="generator_unordered", batch_size=1)
    return pool(delayed(_play)(*task) for task in tasks)


def _play(key: Key, problem: Problem, name: str, seed: int, run: int) -> tuple[Key, Run]:
    return key, play(problem, name, seed, run)
