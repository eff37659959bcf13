from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from nearwise import InputError
from nearwise.cli import build, evaluate_log, inputs
from nearwise.cli.output import progress
from nearwise.cli.reporting import save_report, show

SUMMARY = "score picks on held-out users or events of your history, or a page policy on your log"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "catalog", nargs="?", metavar="CATALOG", help="use this catalogue's settings"
    )
    sources = build.add_history(parser)
    sources.add_argument("--log", metavar="FILE", help="rows of item, slot, click and propensity")
    parser.add_argument("--picks", type=int, default=20, help="per user (default: %(default)s)")
    parser.add_argument("--users", type=int, default=500, help="at most (default: %(default)s)")
    parser.add_argument(
        "--split", metavar="DATE", help="hold out --events from then on (default: the last tenth)"
    )
    inputs.add_json_flag(parser)
    inputs.add_report_flag(parser)
    evaluate_log.add_arguments(parser)
    build.add_settings(parser)
    build.add_event_flags(parser)
    inputs.add_file_flags(parser, "user", "item", "rating", "slot", "click", "propensity", "title")


def run(options: Namespace) -> None:
    files = ("catalog", "likes", "ratings", "events", "features", "log", "policy", "state")
    inputs.check_report(options.report, options.titles, *(getattr(options, name) for name in files))
    for flag in ("time_column", "session_column", "time_format"):
        if getattr(options, flag) is not None and options.log:
            raise InputError(f"--{flag.replace('_', '-')} goes with --events, --ratings or --likes")
    for flag in ("split", "weights", "half_life", "event_column", "quantity_column"):
        if getattr(options, flag) is not None and not options.events:
            raise InputError(f"--{flag.replace('_', '-')} goes with --events")
    for flag in evaluate_log.OWN_FLAGS:
        if getattr(options, flag) is not None and not options.log:
            raise InputError(f"--{flag.replace('_', '-')} goes with --log")
    if options.log:
        evaluate_log.run(options)
    elif options.events:
        _run_on_events(options)
    elif options.likes or options.ratings:
        _run_on_users(options)
    else:
        raise InputError(
            "give --likes, --ratings, --events or --log: "
            "a catalogue does not keep its users' history"
        )


def _run_on_users(options: Namespace) -> None:
    from nearwise.reports.picks import held_out_report

    with progress("Reading"):
        result = _evaluate_users(options)
    report = held_out_report(result, is_rated=not options.likes)
    save_report(report, options)
    show(report, result, options)


def _run_on_events(options: Namespace) -> None:
    from nearwise.reports.picks import events_report

    with progress("Reading"):
        result = _evaluate_events(options)
    report = events_report(result)
    save_report(report, options)
    show(report, result, options)


def _settings(options: Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags, with gaps filled from the catalogue if one is named, and that one's facts."""
    from nearwise import Catalog

    stored = Catalog.load(options.catalog).info() if options.catalog else {}
    settings = build.settings_of(options)
    return settings | {
        name: stored.get(name) for name in settings if settings[name] is None
    }, stored


def _evaluate_users(options: Namespace) -> dict[str, Any]:
    from nearwise import Catalog
    from nearwise.data.interaction_tables import read_interactions
    from nearwise.evaluation.metrics import TOP
    from nearwise.experiments.offline.held_out import compare

    settings, _ = _settings(options)
    table = inputs.table(options.likes or options.ratings, options)
    features = build.read_features(options)
    columns = {role: getattr(options, f"{role}_column") for role in ("user", "item", "rating")}
    columns |= inputs.event_columns(options)
    if options.likes:
        history = read_interactions(table, "likes", **columns)
    else:
        history = read_interactions(table, "ratings", reward_range=options.reward_range, **columns)
        settings["reward_range"] = history.reward_range
    from_history = Catalog.from_likes if options.likes else Catalog.from_ratings
    make = partial(from_history, features=features, **settings)
    found = compare(history, make, options.picks, options.users, options.seed)
    return {
        "read": inputs.describe(table, features),
        "users": found.users,
        "picks": options.picks,
        "scores": _plain(found.newcomers),
        "top": TOP,
        "by_history": _plain(found.returning),
    }


def _evaluate_events(options: Namespace) -> dict[str, Any]:
    from nearwise import Catalog
    from nearwise.data.interaction_tables import read_interactions
    from nearwise.data.io.times import moment
    from nearwise.evaluation.metrics import TOP
    from nearwise.experiments.offline.time_split import compare

    split = None if options.split is None else moment("--split", options.split)
    settings, stored = _settings(options)
    reading = {"user": options.user_column, "item": options.item_column}
    reading |= build.event_settings(options)
    weights, half_life = reading.pop("weights", None), reading.pop("half_life", None)
    settings["weights"] = stored.get("weights", {}) | (weights or {}) or None
    settings["half_life"] = stored.get("half_life_days") if half_life is None else half_life
    table, features = inputs.table(options.events, options), build.read_features(options)
    events = read_interactions(table, "events", **reading)
    make = partial(Catalog.from_events, features=features, **settings)
    found = compare(events, make, split, weights, options.users, options.seed)
    return {"read": inputs.describe(table, features), "top": TOP} | _plain(found)


def _plain(value: Any) -> Any:
    """With named tuples as dictionaries, at any depth."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list) else value
