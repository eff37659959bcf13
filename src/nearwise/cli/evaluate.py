from argparse import ArgumentParser, Namespace
from typing import Any

from nearwise import InputError
from nearwise.cli import build, evaluate_log, inputs
from nearwise.cli.output import print_json, print_table, printable, progress

SUMMARY = "score picks on held-out users of your history, or a page policy on your log"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "catalog", nargs="?", metavar="CATALOG", help="use this catalogue's settings"
    )
    sources = build.add_history(parser)
    sources.add_argument("--log", metavar="FILE", help="rows of item, slot, click and propensity")
    parser.add_argument("--picks", type=int, default=20, help="per user (default: %(default)s)")
    parser.add_argument("--users", type=int, default=500, help="at most (default: %(default)s)")
    inputs.add_json_flag(parser)
    inputs.add_report_flag(parser)
    evaluate_log.add_arguments(parser)
    build.add_settings(parser)
    inputs.add_file_flags(parser, "user", "item", "rating", "slot", "click", "propensity")


def run(options: Namespace) -> None:
    files = ("catalog", "likes", "ratings", "features", "log", "policy", "state")
    inputs.check_report(options.report, *(getattr(options, name) for name in files))
    if options.log:
        evaluate_log.run(options)
        return
    if not (options.likes or options.ratings):
        raise InputError(
            "give --likes, --ratings or --log: a catalogue does not keep its users' history"
        )
    with progress("Reading"):
        result = _evaluate(options)
    measure = "likes per pick" if options.likes else "rating per pick"
    if options.report:
        from nearwise.reports.result_pages import held_out_report

        held_out_report(result, measure).save(options.report)
    if options.json:
        print_json(result)
        return
    print(*map(printable, result["read"]), sep="\n")
    print(f"{result['users']} held-out users, {options.picks} picks each; ± is a standard error\n")
    print_table(
        ["policy", measure, "nearwise's lead"],
        (
            [
                score["policy"],
                "{mean:.3f} ± {error:.3f}".format(**score),
                "{lead:+.3f} ± {lead_error:.3f}".format(**score) * (score["policy"] != "nearwise"),
            ]
            for score in result["scores"]
        ),
    )


def _evaluate(options: Namespace) -> dict[str, Any]:
    from functools import partial

    from nearwise import Catalog
    from nearwise.catalog.build.history import read_likes, read_ratings
    from nearwise.experiments.held_out import compare

    settings = build.settings_of(options)
    if options.catalog:
        stored = Catalog.load(options.catalog).info()
        settings |= {name: stored.get(name) for name in settings if settings[name] is None}
    table = inputs.table(options.likes or options.ratings, options)
    features = build.read_features(options)
    columns = options.user_column, options.item_column
    if options.likes:
        history = read_likes(table, *columns)
    else:
        history = read_ratings(table, *columns, options.rating_column, options.reward_range)
        settings["reward_range"] = history.reward_range
    from_history = Catalog.from_likes if options.likes else Catalog.from_ratings
    make = partial(from_history, features=features, **settings)
    scores, users = compare(history, make, options.picks, options.users, options.seed)
    return {
        "read": inputs.describe(table, features),
        "users": users,
        "picks": options.picks,
        "scores": [score._asdict() for score in scores],
    }
