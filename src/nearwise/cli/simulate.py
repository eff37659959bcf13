from argparse import ArgumentParser, Namespace
from pathlib import Path

from nearwise.cli import inputs
from nearwise.cli.output import print_json, progress
from nearwise.cli.reporting import print_report

SUMMARY = "compare policies in a built-in experiment or your own, and write a report"
BUILT_IN = (
    "spectral-synthetic, spectral-movies, reduced-basis, effective-dimension, rank1, pages, "
    "visitors, side-observations, eigenfunctions"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", metavar="EXPERIMENT", help=f"a TOML file, or {BUILT_IN}")
    parser.add_argument("--out", required=True, metavar="DIR", help="runs already there are kept")
    parser.add_argument("--overwrite", action="store_true", help="start afresh in DIR")
    parser.add_argument("--quick", action="store_true", help="2 short runs, too few to rank by")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--ratings", metavar="FILE", help="for films (default: the demo's)")
    parser.add_argument("--workers", type=int, help="processes (default: one per core)")
    inputs.add_scheduler_flag(parser)
    inputs.add_json_flag(parser)
    inputs.add_file_flags(parser)


def run(options: Namespace) -> None:
    from nearwise.experiments.simulation.runner import run_experiment

    names = ("quick", "seed", "workers", "scheduler", "overwrite")
    ratings = options.ratings and inputs.source(str(Path(options.ratings).resolve()), options)
    with progress("Starting"):
        settings = {name: getattr(options, name) for name in names}
        rows, report = run_experiment(options.experiment, options.out, ratings=ratings, **settings)
    if options.json:
        print_json({"results": rows})
    else:
        print_report(report, Path(options.out, "report.html"))
