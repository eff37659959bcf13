from argparse import ArgumentParser, Namespace
from pathlib import Path

from nearwise.cli import inputs
from nearwise.cli.output import print_json, print_table, printable, progress

SUMMARY = "compare policies in a built-in experiment or your own, and write a report"
BUILT_IN = (
    "spectral-synthetic, spectral-movies, reduced-basis, effective-dimension, rank1, pages, "
    "visitors, side-observations, eigenfunctions"
)
UNPRINTED = ("rounds", "runs", "worst", "upper_bound", "lower_bound")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", metavar="EXPERIMENT", help=f"a TOML file, or {BUILT_IN}")
    parser.add_argument("--out", required=True, metavar="DIR", help="runs already there are kept")
    parser.add_argument("--overwrite", action="store_true", help="start afresh in DIR")
    parser.add_argument("--quick", action="store_true", help="at most 2 runs of 2,000 rounds")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--ratings", metavar="FILE", help="for films (default: the demo's)")
    parser.add_argument("--workers", type=int, help="processes (default: one per core)")
    inputs.add_scheduler_flag(parser)
    inputs.add_json_flag(parser)
    inputs.add_file_flags(parser)


def run(options: Namespace) -> None:
    from nearwise.experiments import simulate

    names = ("quick", "seed", "workers", "scheduler", "overwrite")
    ratings = options.ratings and inputs.source(str(Path(options.ratings).resolve()), options)
    with progress("Starting"):
        settings = {name: getattr(options, name) for name in names}
        rows = simulate(options.experiment, options.out, ratings=ratings, **settings)
    if options.json:
        print_json({"results": rows})
        return
    keys = [
        key for key in rows[0] if key not in UNPRINTED and any(row[key] is not None for row in rows)
    ]
    print_table(
        [key.replace("_", " ") for key in keys], ([row[key] for key in keys] for row in rows)
    )
    print(f"\nThe report is {printable(Path(options.out, 'report.html'))}")
