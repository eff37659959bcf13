"""What `nearwise label` and `nearwise predict` say about their results."""

import math
from argparse import Namespace
from collections import Counter
from typing import TYPE_CHECKING, Any

from nearwise.cli.output import print_facts, print_table, printable

if TYPE_CHECKING:
    from nearwise.data.labelled import Given, Rows
    from nearwise.semi_supervised.choosing import FittedMethod

MOST_SHOWN, MOST_CLASSES, MOST_COLUMNS, WIDTH = 5, 8, 6, 150
LOW_RECALL, FEWEST_TESTED = 0.3, 3

Facts = dict[str, Any]


def quality(
    rows: "Rows", fitted: "FittedMethod", given: "Given"
) -> tuple[Facts, dict[str, list[int]]]:
    """How far to trust the results, and the positions of the rows that those facts list."""
    from nearwise.semi_supervised import AutoClassifier, AutoMultiLabelClassifier, AutoRegressor

    model, accuracy = fitted.model, fitted.accuracy
    if isinstance(model, AutoRegressor):
        errors = model.errors_
        return {"cross_validated_error": errors.model, "median_guess_error": errors.median}, {}
    is_multi_label = isinstance(model, AutoMultiLabelClassifier)
    measure, doubts = "f1" if is_multi_label else "accuracy", []
    facts: Facts = {
        "classes": len(model.classes_),
        f"cross_validated_{measure}": _known(accuracy.model),
        "standard_error": _known(accuracy.error),
        f"commonest_class_{measure}": _known(accuracy.commonest),
        "supervised_accuracy": _known(accuracy.supervised),
    }
    if fitted.method == "auto":
        doubts, facts["by_class"] = model.doubts(), _by_class(model, given)
    shown = {"doubted": [doubt.row for doubt in doubts]}
    facts["doubted"] = [
        {"id": key, "given": one.given, "likelier": one.likelier, "chance": round(one.chance, 3)}
        for key, one in zip(rows.ids[shown["doubted"]].tolist(), doubts, strict=True)
    ]
    if isinstance(model, AutoClassifier):
        facts["stray_share"] = _known(model.stray_share_)
        shown["strays"] = model.strays(fitted.features, MOST_SHOWN) if facts["stray_share"] else []
        facts["strays"] = rows.ids[shown["strays"]].tolist()
    return facts, shown


def suggested(
    model: Any, rows: "Rows", features: Any, options: Namespace
) -> tuple[Facts, list[int]]:
    from nearwise.semi_supervised.targets import class_named

    if options.find is None:
        positions = model.suggest(features, options.suggest)
        return {"label_next": rows.ids[positions].tolist()}, positions
    positions, found, left, may_stop = model.search(
        features, class_named(model, options.find), options.suggest
    )
    search = {"class": options.find, "found": found, "left": _known(left), "may_stop": may_stop}
    return {"label_next": rows.ids[positions].tolist(), "search": search}, positions


def print_report(rows: "Rows", facts: Facts, shown: dict[str, list[int]]) -> None:
    names = "method", "rows", "labelled", "classes", "saved_as"
    print_facts({name: facts[name] for name in names if facts.get(name) is not None})
    if "cross_validated_error" in facts:
        _print_errors(facts["cross_validated_error"], facts["median_guess_error"])
    elif "classes" in facts:
        _print_accuracy(facts)
        _print_classes(facts.get("by_class", []))
    if doubts := shown.get("doubted"):
        print(f"\nGiven labels that look wrong ({len(doubts):,} in all):")
        worst = facts["doubted"][:MOST_SHOWN]
        notes = {name: [doubt[name] for doubt in worst] for name in ("given", "likelier")}
        _print_rows(rows, doubts[:MOST_SHOWN], notes)
    if shown.get("strays"):
        print("\nTypical rows that seem to be of no known class. Label some, or give --closed-set:")
        _print_rows(rows, shown["strays"], {})
    if "search" in facts:
        _print_search(*facts["search"].values())
    if shown.get("label_next"):
        print("\nLabel these next:")
        _print_rows(rows, shown["label_next"], {})


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _by_class(model: Any, given: "Given") -> list[Facts]:
    is_given, names = given.codes >= 0, model.classes_.tolist()
    if not names:
        return []
    if model.transduction_.ndim == 2:
        counts = [model.transduction_[some].sum(axis=0).tolist() for some in (is_given, ~is_given)]
    else:
        tallies = (Counter(model.transduction_[some].tolist()) for some in (is_given, ~is_given))
        counts = [[tally[name] for name in names] for tally in tallies]
    return [
        {"class": name, "labelled": labelled, "predicted": predicted, "recall": _known(recall)}
        for name, labelled, predicted, recall in zip(names, *counts, model.recall_, strict=True)
    ]


def _print_errors(model: float, median: float) -> None:
    model_text, median_text = (
        f"{one:,.0f}" if one >= 100 else f"{one:.3g}" for one in (model, median)
    )
    print_facts(
        {
            "mean_error": f"{model_text} on the given numbers, by cross-validation",
            "the_median": f"{median_text} for always guessing it",
        }
    )
    if model > 0.9 * median:
        print("That is not clearly better than guessing. More labels or other columns may help.")


def _print_accuracy(facts: Facts) -> None:
    measure = "f1" if "cross_validated_f1" in facts else "accuracy"
    accuracy, commonest = facts[f"cross_validated_{measure}"], facts[f"commonest_class_{measure}"]
    error, supervised = facts["standard_error"], facts["supervised_accuracy"]
    if accuracy is None:
        if measure == "f1":
            print("No rows were labelled, since that takes labels on two different rows.")
        elif facts["classes"] < 2:
            print("No rows were labelled, since that takes labels of two classes.")
        else:
            print_facts({"accuracy": "unknown, since no class has labels on two different rows"})
        return
    noise = "" if error is None else f" ± {100 * error:.1f}"
    lines = {
        measure.replace("f", "F"): f"{accuracy:.1%}{noise} of the given labels, by cross-validation"
    }
    if share := facts.get("stray_share"):
        lines["no_known_class"] = (
            f"about {share:.0%} of the other rows, which the accuracy cannot see"
        )
    elif share == 0:
        lines["no_known_class"] = "no sign of such rows"
    if supervised is not None:
        lines["labels_alone"] = f"{supervised:.1%} for a supervised model, without the other rows"
    if commonest is not None:
        lines["commonest_class"] = f"{commonest:.1%} for always guessing it"
    print_facts(lines)
    if commonest is not None and accuracy < commonest + error:
        print("That is not clearly better than guessing. More labels or other columns may help.")
    elif supervised is not None and accuracy <= supervised:
        print("The unlabelled rows did not help: the labelled ones alone do as well.")


def _print_classes(classes: list[Facts]) -> None:
    """The classes of lowest recall. Those with few labels come last, as theirs is mostly noise."""
    tested = [one for one in classes if one["recall"] is not None]
    tested.sort(key=lambda one: (one["labelled"] < FEWEST_TESTED, one["recall"]))
    if not tested:
        return
    some = (
        f"the {MOST_CLASSES} lowest; --json has all"
        if len(tested) > MOST_CLASSES
        else "of each class"
    )
    print(f"\nRecall, the share of a class's labels that the others recover ({some}):")
    lines = (
        [one["class"], one["labelled"], one["predicted"], f"{one['recall']:.0%}"]
        for one in tested[:MOST_CLASSES]
    )
    print_table(["class", "labelled", "predicted", "recall"], lines)
    others = sum(one["predicted"] for one in classes) / sum(one["labelled"] for one in classes)
    missed = [
        one["class"]
        for one in tested
        if one["labelled"] >= FEWEST_TESTED
        and one["recall"] < LOW_RECALL
        and one["predicted"] <= 2 * LOW_RECALL * others * one["labelled"]
    ]
    if missed:
        listed = ", ".join(map(repr, missed[:MOST_SHOWN])) + ", …" * (len(missed) > MOST_SHOWN)
        print(printable(f"Hardly ever predicted: {listed}. Try --suggest N --find CLASS."))


def _print_search(name: str, found: int, left: float | None, may_stop: bool) -> None:
    if left is None:
        estimate = "More labels are needed to tell how many are left."
    else:
        estimate = (
            f"About {left:,.0f} are probably left."
            if left >= 1.5
            else "Probably one or none is left."
        )
    verdict = (
        "You may stop: 95% of them are very likely found."
        if may_stop
        else "Keep going to find 95% of them."
    )
    print(f"\nFound {found:,} of '{printable(name)}'. {estimate} {verdict}")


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
