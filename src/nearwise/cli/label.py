import math
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from nearwise.cli import inputs
from nearwise.cli.output import print_facts, print_json, printable, progress
from nearwise.core.cluster import dask_client

if TYPE_CHECKING:
    from nearwise.tables.chunks import Chunks
    from nearwise.tables.encoder import Encoded

SUMMARY = "label every row of a table from a few labelled ones"
METHODS = ("auto", "spectral", "harmonic", "eigenfunctions")
MOST_SPECTRAL_ROWS = 2_000_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rows", metavar="FILE", help="a table, a Parquet folder or .npy")
    parser.add_argument("--labels", metavar="FILE", help="rows of id and label, if FILE has none")
    parser.add_argument("--out", required=True, metavar="FILE", help="CSV, or .parquet")
    inputs.add_ignore_flag(parser)
    parser.add_argument("--method", choices=METHODS, default="auto", help="default: by size")
    parser.add_argument("--suggest", type=int, metavar="N", help="list N rows to label next")
    parser.add_argument("--save", metavar="MODEL", help="keep the fitted estimator")
    parser.add_argument("--seed", type=int, default=0)
    inputs.add_scheduler_flag(parser)
    inputs.add_json_flag(parser)
    inputs.add_file_flags(parser, "id", "label", "confidence")


def run(options: Namespace) -> None:
    inputs.check_output(options.out, options.rows, options.labels)
    if options.save:
        inputs.check_output(options.save, options.rows, options.labels, options.out)
    with progress("Reading"), dask_client(options.scheduler):
        facts, read = _label(options)
    if options.json:
        print_json(facts | {"read": read})
        return
    print(*map(printable, read), sep="\n")
    accuracy = facts.pop("cross_validated_accuracy")
    facts["accuracy"] = (
        "unknown, since no class has two labels"
        if accuracy is None
        else f"{accuracy:.1%} of the given labels, by 5-fold cross-validation"
    )
    if options.suggest:
        facts["label_next"] = ", ".join(map(str, facts["label_next"]))
    print_facts(facts)


def _label(options: Namespace) -> tuple[dict[str, Any], list[str]]:
    import numpy as np

    from nearwise import InputError
    from nearwise.tables.labelled import Columns, read_rows
    from nearwise.tables.writer import write_columns

    columns = Columns(options.id_column, options.label_column, options.confidence_column)
    labels = options.labels and inputs.source(options.labels, options)
    rows, given = read_rows(inputs.source(options.rows, options), labels, columns)
    if len(given.classes) == 1:
        raise InputError(
            f"the labels hold one class, {given.classes.tolist()[0]!r}; two are needed"
        )
    method, model, features = _choose(options, rows.features, len(given.classes))
    model.fit(features, given.codes, given.confidence)
    accuracy = model.cross_validate(features)
    facts = {
        "method": method,
        "rows": len(rows.ids),
        "labelled": int(np.count_nonzero(given.codes >= 0)),
        "classes": len(model.classes_),
        "cross_validated_accuracy": None if math.isnan(accuracy) else accuracy,
        "saved_as": options.out,
    }
    if options.suggest is not None:
        facts["label_next"] = rows.ids[model.suggest(features, options.suggest)].tolist()
    classes = given.classes.astype(object) if given.classes.dtype.kind == "U" else given.classes
    results = {
        "label": classes[model.transduction_],
        "score": model.certainty_.astype("f4").round(3),
    }
    write_columns(
        options.out, {"id" if rows.id_name in results else rows.id_name: rows.ids, **results}
    )
    if options.save:
        model.classes_ = classes[model.classes_]
        model.save(options.save)
    return facts, rows.read


def _choose(options: Namespace, features: "Encoded | Chunks", classes: int) -> tuple[str, Any, Any]:
    """The method, its estimator, and the features as it takes them."""
    import numpy as np

    from nearwise import InputError, semi_supervised
    from nearwise.semi_supervised.sizing import check_memory
    from nearwise.tables.chunks import Chunks
    from nearwise.tables.encoder import Encoded

    if isinstance(features, Encoded):
        if not isinstance(matrix := features.matrix(), np.ndarray):
            return "spectral", semi_supervised.SpectralClassifier(seed=options.seed), matrix
        features = Chunks.of_array(matrix)
    method, size = options.method, features.shape[0]
    if options.scheduler and method not in ("auto", "eigenfunctions"):
        raise InputError("only --method eigenfunctions runs on Dask")
    if method != "eigenfunctions" and not options.scheduler:
        harmonic = method == "harmonic"
        kind = (
            semi_supervised.HarmonicClassifier if harmonic else semi_supervised.SpectralClassifier
        )
        model = kind(seed=options.seed)
        try:
            check_memory(model, features.shape, classes)
        except InputError as error:
            if method != "auto":
                raise InputError(f"{error} (--method eigenfunctions)") from error
        else:
            if method != "auto" or size <= MOST_SPECTRAL_ROWS:
                return "harmonic" if harmonic else "spectral", model, features.take(np.arange(size))
    model = semi_supervised.EigenfunctionClassifier(seed=options.seed)
    return "eigenfunctions", model, features.through_dask() if options.scheduler else features
