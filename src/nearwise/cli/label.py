from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from nearwise.cli import inputs, label_report, review
from nearwise.cli.output import print_json, printable, progress
from nearwise.core.cluster import dask_client
from nearwise.core.errors import InputError

if TYPE_CHECKING:
    from nearwise.data.labelled import Given, Rows

SUMMARY = "label every row of a table, or every image in a folder, from a few labelled ones"
METHODS = ("auto", "spectral", "harmonic", "eigenfunctions")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rows", metavar="FILE", help="a table, .npy, or a folder of images")
    parser.add_argument("--labels", metavar="FILE", help="rows of id and label, if FILE has none")
    parser.add_argument("--out", metavar="FILE", help="CSV, or .parquet")
    inputs.add_ignore_flag(parser)
    inputs.add_embed_flag(parser)
    parser.add_argument(
        "--method", choices=METHODS, default="auto", help="default: what the labels bear out"
    )
    job = parser.add_argument_group("what a label is, if not one class a row")
    kinds = job.add_mutually_exclusive_group()
    kinds.add_argument("--multi-label", action="store_true", help="several, as a|b; [] for none")
    kinds.add_argument("--regression", action="store_true", help="a number")
    kinds.add_argument(
        "--single-label", action="store_true", help="one class, whatever it looks like"
    )
    parser.add_argument(
        "--closed-set", action="store_true", help="every row has one of the labelled classes"
    )
    parser.add_argument(
        "--find", metavar="CLASS", help="suggest or review its likeliest rows first"
    )
    parser.add_argument("--suggest", type=int, metavar="N", help="show N rows to label next")
    parser.add_argument("--save", metavar="MODEL", help="keep the model, for `nearwise predict`")
    parser.add_argument("--seed", type=int, default=0)
    inputs.add_scheduler_flag(parser)
    inputs.add_json_flag(parser)
    review.add_arguments(parser)
    inputs.add_file_flags(parser, "id", "label", "confidence")


def run(options: Namespace) -> None:
    if not (options.out or options.review or options.suggest or options.save):
        raise InputError("give --out FILE for the labels, --suggest N or --review")
    if options.find is not None and not (options.review or options.suggest):
        raise InputError("--find goes with --suggest N or --review")
    if options.regression and (options.review or options.find is not None):
        raise InputError("--review and --find are for classes; with --regression, use --suggest N")
    if options.find is not None and options.method != "auto":
        raise InputError("--find uses the default method, so it takes no --method")
    if options.out:
        from nearwise.data.io.writer import check_name

        inputs.check_output(options.out, options.rows, options.labels)
        check_name(options.out)
    if options.save:
        inputs.check_output(options.save, options.rows, options.labels, options.out)
    with progress("Reading"):
        rows, given = _read(options)
    if options.review:
        review.run(options, rows, given, _estimator(options))
        return
    with progress("Learning"), dask_client(options.scheduler):
        facts, shown = _label(options, rows, given)
    if options.json:
        print_json(facts | {"read": rows.read})
        return
    print(*map(printable, rows.read), sep="\n")
    label_report.print_report(rows, facts, shown)


def _read(options: Namespace) -> tuple["Rows", "Given"]:
    from nearwise.data.label_lists import ask_if_lists, ask_if_numbers
    from nearwise.data.labelled import LabelColumns, read_rows
    from nearwise.semi_supervised.targets import as_label_lists, with_usual_spellings

    names = options.id_column, options.label_column, options.confidence_column
    labels = options.labels and inputs.source(options.labels, options)
    may_start = options.review or (
        options.suggest and options.method == "auto" and not options.regression
    )
    source = inputs.source(options.rows, options)
    columns = LabelColumns(*names, options.regression, options.multi_label)
    rows, given = read_rows(source, labels, columns, not may_start)
    if not len(given.classes) and not may_start:
        hint = "; --review or --suggest helps to choose the first ones" * (not options.regression)
        raise InputError(f"no row has a label{hint}")
    if options.multi_label:
        ask_if_lists(given.classes, options.list_separator, is_multi_label=True)
        return rows, as_label_lists(given, options.list_separator)
    if not (options.regression or options.single_label):
        ask_if_numbers(given.classes, int((given.codes >= 0).sum()))
        ask_if_lists(given.classes, options.list_separator, is_multi_label=False)
        given = with_usual_spellings(given)
    if len(given.classes) == 1 and not (may_start or options.regression):
        raise InputError(
            f"the labels hold one class, {given.classes.tolist()[0]!r}; two are needed"
        )
    return rows, given


def _estimator(options: Namespace) -> Any:
    from nearwise.semi_supervised import AutoClassifier, AutoMultiLabelClassifier, AutoRegressor

    if options.regression or options.multi_label:
        return (AutoRegressor if options.regression else AutoMultiLabelClassifier)(
            seed=options.seed
        )
    # A search reads only rows like the wanted ones, so all the others would look like strays.
    return AutoClassifier(
        open_set=not options.closed_set and options.find is None, seed=options.seed
    )


def _label(
    options: Namespace, rows: "Rows", given: "Given"
) -> tuple[dict[str, Any], dict[str, list[int]]]:
    """The facts to report, and the positions of the rows that some of them list."""
    from nearwise.data.labelled import write_results
    from nearwise.semi_supervised.choosing import fit_method
    from nearwise.semi_supervised.new_rows import keep_reading
    from nearwise.semi_supervised.targets import can_label, results_of, with_class_names

    on_dask, may_stream = bool(options.scheduler), options.find is None
    fitted = fit_method(
        options.method, _estimator(options), rows.features, given, on_dask, may_stream
    )
    model = with_class_names(fitted.model, given)
    if not (can_label(model) or options.suggest):
        needed = "two different rows" if options.multi_label else "two classes"
        raise InputError(f"labels of {needed} are needed, with a confidence above 0")
    facts = {
        "method": fitted.method,
        "rows": len(rows.ids),
        "labelled": int((given.codes >= 0).sum()),
        "saved_as": options.out if can_label(model) else None,
    }
    quality, shown = label_report.quality(rows, fitted._replace(model=model), given)
    facts |= quality
    if options.suggest is not None:
        more, shown["label_next"] = label_report.suggested(model, rows, fitted.features, options)
        facts |= more
    if options.out and can_label(model):
        write_results(options.out, rows.id_name, rows.ids, results_of(model))
    if options.save and can_label(model):
        keep_reading(model, rows)
        model.save(options.save)
    return facts, shown
