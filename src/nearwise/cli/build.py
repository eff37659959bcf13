from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from nearwise import InputError
from nearwise.cli import inputs
from nearwise.cli.output import print_facts, print_json, printable, progress

if TYPE_CHECKING:
    from nearwise import Catalog

SUMMARY = "build a catalogue from likes, ratings, events, features or a graph"
DEFAULT_OUT = "catalog.nearwise"
SETTINGS = ("rank", "noise", "width", "mix", "neighbors", "metric", "basis", "seed", "calibrate")


def add_arguments(parser: ArgumentParser) -> None:
    sources = add_history(parser)
    sources.add_argument("--graph", metavar="FILE", help="edges, MatrixMarket or GraphML")
    parser.add_argument("--titles", metavar="FILE", help="rows of item and title")
    parser.add_argument(
        "--retired-from", metavar="CATALOG", help="retire what this one has retired"
    )
    parser.add_argument("--out", metavar="CATALOG", help=f"default: {DEFAULT_OUT}")
    inputs.add_json_flag(parser)
    add_event_flags(parser)
    add_settings(parser)
    inputs.add_file_flags(parser, "user", "item", "rating", "title", "source", "target", "weight")


def add_history(parser: ArgumentParser) -> Any:
    """Returns the group of sources that exclude each other."""
    parser.add_argument("--features", metavar="FILE", help="a row per item; may join a history")
    inputs.add_ignore_flag(parser)
    inputs.add_embed_flag(parser)
    sources = parser.add_mutually_exclusive_group()
    sources.add_argument("--likes", metavar="FILE", help="rows of user and item")
    sources.add_argument("--ratings", metavar="FILE", help="rows of user, item and rating")
    sources.add_argument("--events", metavar="FILE", help="rows of user, item, time and any kind")
    return sources


def add_event_flags(parser: ArgumentParser) -> None:
    group = inputs.add_event_columns(parser)
    group.add_argument(
        "--weights",
        nargs="+",
        action="extend",
        metavar="KIND=NUMBER",
        help="the likes that each kind is worth, such as view=0.1 return=-1",
    )
    group.add_argument("--half-life", metavar="TIME", help="of an event, such as 30d or 12h")


def add_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("settings, chosen for you unless given")
    group.add_argument("--rank", type=int, help="the most factors per item (default: 64)")
    group.add_argument("--reward-range", type=float, nargs=2, metavar=("LOW", "HIGH"))
    group.add_argument("--noise", type=float, help="deviation of a reaction, in reward units")
    group.add_argument("--width", type=float, help="posterior deviations to explore with")
    group.add_argument("--mix", type=float, help="weight of a history's less certain factors")
    group.add_argument("--neighbors", type=int, help="in the graph of features (default: 10)")
    group.add_argument("--metric", choices=("euclidean", "cosine"), help="between features")
    group.add_argument("--basis", choices=("graph", "eigenfunctions"), help="for features alone")
    group.add_argument("--no-calibration", dest="calibrate", action="store_false")
    group.add_argument("--seed", type=int, default=0)


def run(options: Namespace) -> None:
    from nearwise.cli.first_run import compiled_meanwhile

    files = options.likes, options.ratings, options.events, options.graph, options.features
    if not any(files) or (options.graph and options.features):
        raise InputError(
            "give --likes, --ratings or --events, with or without --features; "
            "or --features or --graph alone"
        )
    for flag in ("weights", "half_life", "event_column", "quantity_column"):
        if getattr(options, flag) is not None and not options.events:
            raise InputError(f"--{flag.replace('_', '-')} goes with --events")
    if options.out is None:
        options.out = DEFAULT_OUT
        inputs.check_default_output(options.out, "catalogue")
    inputs.check_output(options.out, *files, options.titles)
    with progress("Reading"), compiled_meanwhile("build"):
        catalog, read = _build(options)
        catalog.save(options.out)
    if options.json:
        print_json(catalog.info() | {"read": read})
        return
    print(*map(printable, read), sep="\n")
    print_facts(catalog.info() | {"saved as": options.out})


def settings_of(options: Namespace) -> dict[str, Any]:
    settings = {name: getattr(options, name) for name in SETTINGS}
    if options.reward_range:
        if options.likes:
            raise InputError("--reward-range does not apply to likes, which are 0 or 1")
        if options.events:
            raise InputError("--reward-range does not apply to events; see --weights")
        settings["reward_range"] = tuple(options.reward_range)
    return settings


def event_settings(options: Namespace) -> dict[str, Any]:
    """What `add_event_flags` was given, as keywords of `Catalog.from_events`."""
    weights = {}
    for typed in options.weights or ():
        try:
            kind, weight = typed.rsplit("=", 1)
            weights[kind] = float(weight)
        except ValueError:
            raise InputError(
                f"--weights takes KIND=NUMBER, such as view=0.1, not {typed!r}"
            ) from None
    fading = {"weights": weights or None, "half_life": options.half_life}
    return inputs.event_columns(options) | fading


def read_features(options: Namespace) -> Any:
    from nearwise.data.features.item_features import is_feature_table

    path = options.features
    if path and is_feature_table(path):
        return inputs.table(path, options)
    if options.ignore:
        raise InputError("--ignore goes with a table of --features")
    if getattr(options, "embed", None):
        raise InputError("--embed goes with a table or a folder of images as --features")
    return path


def read_edges(path: str | None, options: Namespace) -> Any:
    from nearwise.data.graphs import is_edge_table

    return inputs.table(path, options) if path and is_edge_table(path) else path


def _build(options: Namespace) -> tuple["Catalog", list[str]]:
    from nearwise import Catalog

    main, features = None, read_features(options)
    titles = options.titles and inputs.table(options.titles, options)
    shared: dict[str, Any] = settings_of(options) | {
        "titles": titles,
        "title": options.title_column,
    }
    if options.retired_from:
        shared["retire"] = Catalog.load(options.retired_from).retired
    if options.graph:
        main = read_edges(options.graph, options)
        ends = {role: getattr(options, f"{role}_column") for role in ("source", "target", "weight")}
        catalog = Catalog.from_graph(main, **ends, **shared)
    elif history := options.likes or options.ratings or options.events:
        main = inputs.table(history, options)
        shared |= {"user": options.user_column, "item": options.item_column, "features": features}
        dated = {
            name: inputs.event_columns(options)[name] for name in ("time", "session", "time_format")
        }
        if options.likes:
            catalog = Catalog.from_likes(main, **dated, **shared)
        elif options.events:
            catalog = Catalog.from_events(main, **event_settings(options), **shared)
        else:
            catalog = Catalog.from_ratings(main, rating=options.rating_column, **dated, **shared)
    else:
        catalog = Catalog.from_features(features, item=options.item_column, **shared)
    return catalog, inputs.describe(main, features, titles)
