import math
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from nearwise.cli import inputs, review
from nearwise.cli.output import print_facts, print_json, print_table, printable, progress
from nearwise.core.cluster import dask_client
from nearwise.core.errors import InputError

if TYPE_CHECKING:
    from nearwise.data.labelled import Given, Rows
    from nearwise.semi_supervised.choosing import FittedMethod

SUMMARY = "label every row of a table, or every image in a folder, from a few labelled ones"
METHODS = ("auto", "spectral", "harmonic", "eigenfunctions")
MOST_DOUBTS, MOST_COLUMNS, WIDTH = 5, 6, 150


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rows", metavar="FILE", help="a table, .npy, or a folder of images")
    parser.add_argument("--labels", metavar="FILE", help="rows of id and label, if FILE has none")
    parser.add_argument("--out", metavar="FILE", help="CSV, or .parquet")
    inputs.add_ignore_flag(parser)
    inputs.add_embed_flag(parser)
    parser.add_argument(
        "--method", choices=METHODS, default="auto", help="default: what the labels bear out"
    )
    parser.add_argument("--suggest", type=int, metavar="N", help="show N rows to label next")
    parser.add_argument("--save", metavar="MODEL", help="keep the fitted estimator")
    parser.add_argument("--seed", type=int, default=0)
    inputs.add_scheduler_flag(parser)
    inputs.add_json_flag(parser)
    review.add_arguments(parser)
    inputs.add_file_flags(parser, "id", "label", "confidence")


def run(options: Namespace) -> None:
    if not (options.out or options.review or options.suggest or options.save):
        raise InputError("give --out FILE for the labels, --suggest N or --review")
    if options.out:
        from nearwise.data.io.writer import check_name

        inputs.check_output(options.out, options.rows, options.labels)
        check_name(options.out)
    if options.save:
        inputs.check_output(options.save, options.rows, options.labels, options.out)
    with progress("Reading"):
        rows, given = _read(options)
    if options.review:
        review.run(options, rows, given)
        return
    with progress("Learning"), dask_client(options.scheduler):
        facts, doubts, suggested = _label(options, rows, given)
    if options.json:
        print_json(facts | {"read": rows.read})
        return
    print(*map(printable, rows.read), sep="\n")
    _print_summary(facts)
    if doubts:
        print(f"\nGiven labels that look wrong ({len(doubts):,} in all):")
        worst = facts["doubted"][:MOST_DOUBTS]
        notes = {name: [doubt[name] for doubt in worst] for name in ("given", "likelier")}
        _print_rows(rows, doubts[:MOST_DOUBTS], notes)
    if suggested:
        print("\nLabel these next:")
        _print_rows(rows, suggested, {})


def _read(options: Namespace) -> tuple["Rows", "Given"]:
    from nearwise.data.labelled import LabelColumns, read_rows

    columns = LabelColumns(options.id_column, options.label_column, options.confidence_column)
    labels = options.labels and inputs.source(options.labels, options)
    may_start = options.review or (options.suggest and options.method == "auto")
    rows, given = read_rows(inputs.source(options.rows, options), labels, columns, not may_start)
    if len(given.classes) == 1 and not may_start:
        raise InputError(
            f"the labels hold one class, {given.classes.tolist()[0]!r}; two are needed"
        )
    if not len(given.classes) and not may_start:
        raise InputError("no row has a label; --review or --suggest helps to choose the first ones")
    return rows, given


def _label(
    options: Namespace, rows: "Rows", given: "Given"
) -> tuple[dict[str, Any], list[int], list[int]]:
    """The facts to report, and the positions of the doubted rows and of the suggested ones."""
    from nearwise.semi_supervised.choosing import fit_method

    on_dask = bool(options.scheduler)
    chosen = fit_method(options.method, rows.features, given, options.seed, on_dask)
    model, names, accuracy = chosen.model, given.classes.tolist(), chosen.accuracy
    doubts = model.doubts() if chosen.method == "auto" else []
    can_label = len(model.classes_) > 1
    if not (can_label or options.suggest):
        raise InputError("labels of two classes are needed, with a confidence above 0")
    facts = {
        "method": chosen.method,
        "rows": len(rows.ids),
        "labelled": int((given.codes >= 0).sum()),
        "classes": len(model.classes_),
        "saved_as": options.out if can_label else None,
        "cross_validated_accuracy": _known(accuracy.model),
        "standard_error": _known(accuracy.error),
        "commonest_class_accuracy": _known(accuracy.commonest),
        "supervised_accuracy": _known(accuracy.supervised),
        "doubted": [
            {
                "id": rows.ids[[doubt.row]].tolist()[0],
                "given": names[doubt.given],
                "likelier": names[doubt.likelier],
                "chance": round(doubt.chance, 3),
            }
            for doubt in doubts
        ],
    }
    suggested = []
    if options.suggest is not None:
        suggested = model.suggest(chosen.features, options.suggest)
        facts["label_next"] = rows.ids[suggested].tolist()
    if can_label:
        _write(options, rows, given, chosen)
    return facts, [doubt.row for doubt in doubts], suggested


def _write(options: Namespace, rows: "Rows", given: "Given", chosen: "FittedMethod") -> None:
    from nearwise.data.io.writer import write_columns
    from nearwise.data.label_marks import as_written

    model = chosen.model
    classes = given.classes.astype(object) if given.classes.dtype.kind == "U" else given.classes
    if options.out:
        scores = model.certainty_.astype("f4").round(3)
        results = {"label": as_written(classes)[model.transduction_], "score": scores}
        id_name = "id" if rows.id_name in results else rows.id_name
        write_columns(options.out, {id_name: rows.ids, **results})
    if options.save:
        model.classes_ = classes[model.classes_]
        model.save(options.save)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _print_summary(facts: dict[str, Any]) -> None:
    names = "method", "rows", "labelled", "classes", "saved_as"
    print_facts({name: facts[name] for name in names if facts[name] is not None})
    accuracy, error = facts["cross_validated_accuracy"], facts["standard_error"]
    commonest, supervised = facts["commonest_class_accuracy"], facts["supervised_accuracy"]
    if facts["classes"] < 2:
        print("No rows were labelled, since that takes labels of two classes.")
    elif accuracy is None:
        print_facts({"accuracy": "unknown, since no class has labels on two different rows"})
    else:
        noise = "" if error is None else f" ± {100 * error:.1f}"
        print_facts({"accuracy": f"{accuracy:.1%}{noise} of the given labels, by cross-validation"})
    if accuracy is None or supervised is None:
        return
    print_facts(
        {
            "labels_alone": f"{supervised:.1%} for a supervised model, without the other rows",
            "commonest_class": f"{commonest:.1%} for always guessing it",
        }
    )
    if accuracy < commonest + error:
        print("That is not clearly better than guessing. More labels or other columns may help.")
    elif accuracy <= supervised:
        print("The unlabelled rows did not help: the labelled ones alone do as well.")


def _print_rows(rows: "Rows", positions: list[int], notes: dict[str, list[Any]]) -> None:
    """Their ids, `notes` and first few cells. Where some cells are long texts, those come first."""
    from nearwise.data.labelled import shown

    cells = shown(rows, positions)
    is_long = {name: any(len(row[name]) > 30 for row in cells) for name in cells[0]}
    names = sorted(is_long, key=lambda name: not is_long[name])[:MOST_COLUMNS]
    width = WIDTH // max(sum(is_long[name] for name in names), 1)
    lines = (
        [str(key), *(str(column[at]) for column in notes.values())]
        + [text if len(text := row[name]) <= width else text[: width - 1] + "…" for name in names]
        for at, (key, row) in enumerate(zip(rows.ids[positions].tolist(), cells, strict=True))
    )
    print_table([rows.id_name, *notes, *names], lines)
