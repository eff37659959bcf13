import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from nearwise.cli import inputs, label_report
from nearwise.cli.output import print_json, printable, progress
from nearwise.cli.serve import add_setting
from nearwise.core.errors import InputError, import_extra

SUMMARY = "label new rows with a model that `label --save` wrote, from a file or over HTTP"
PATIENCE, KEEP_ALIVE = 10, 75  # seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("rows", metavar="FILE", nargs="?", help="with the columns of the fit")
    parser.add_argument("--out", metavar="FILE", help="CSV, or .parquet")
    parser.add_argument("--suggest", type=int, metavar="N", help="show N of its rows to label next")
    parser.add_argument("--find", metavar="CLASS", help="suggest its likeliest rows")
    inputs.add_json_flag(parser)
    group = parser.add_argument_group("over HTTP; NEARWISE_PORT sets --port, and so on")
    group.add_argument("--serve", action="store_true", help="answer POST /v1/labels")
    add_setting(group, "host", "127.0.0.1", "any but a loopback address needs a token")
    add_setting(group, "port", 8000, "0 takes a free one", type=int)
    add_setting(group, "token", None, "what clients must send")
    inputs.add_file_flags(parser, "id")


def run(options: Namespace) -> None:
    from nearwise.data.io.writer import check_name
    from nearwise.semi_supervised.targets import load_any

    has_work = bool(options.out or options.suggest)
    if (options.rows or has_work) if options.serve else not (options.rows and has_work):
        raise InputError("give either FILE with --out FILE or --suggest N, or --serve")
    if options.find is not None and not options.suggest:
        raise InputError("--find goes with --suggest N")
    if options.out:
        inputs.check_output(options.out, options.rows, options.model)
        check_name(options.out)
    (_serve if options.serve else _label)(load_any(options.model), options)


def _label(model: Any, options: Namespace) -> None:
    import numpy as np

    from nearwise.data.chunks import Chunks
    from nearwise.data.labelled import write_results
    from nearwise.semi_supervised.new_rows import read_new_rows
    from nearwise.semi_supervised.targets import results_of

    is_automatic = hasattr(model, "encoder")
    if options.suggest and not is_automatic:
        raise InputError("only a model of the default --method suggests rows from a new file")
    if options.find is not None and not hasattr(model, "search"):
        raise InputError("--find is for classes, and this model gives numbers")
    with progress("Labelling"):
        source = inputs.source(options.rows, options)
        rows = read_new_rows(source, options.id_column, model)
        facts, shown = {"rows": len(rows.ids), "saved_as": options.out}, {}
        features: Any = rows.features
        if isinstance(features, Chunks) and not (is_automatic or hasattr(model, "bins")):
            features = features.take(np.arange(len(rows.ids)))  # a graph takes no chunks
        if options.suggest:
            more, shown["label_next"] = label_report.suggested(model, rows, features, options)
            facts |= more
        if options.out:
            write_results(options.out, rows.id_name, rows.ids, results_of(model, features))
    if options.json:
        print_json(facts | {"read": rows.read})
        return
    print(*map(printable, rows.read), sep="\n")
    label_report.print_report(rows, facts, shown)


def _serve(model: Any, options: Namespace) -> None:
    for module in "fastapi", "uvicorn":
        import_extra(module, "serve")
    from nearwise.service.labelling import make_labelling_app
    from nearwise.service.listening import address_of, listen, run_until_stopped

    app = make_labelling_app(model, options.token)
    with listen(options.host, options.port, options.token) as listener:
        said = f"Labelling at {address_of(options.host, listener)}/v1/labels"
        run_until_stopped(
            app, listener, PATIENCE, lambda: print(said, file=sys.stderr, flush=True), KEEP_ALIVE
        )
