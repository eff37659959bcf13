"""The words, table and report of `evaluate --log`, from what it prints as JSON."""

import shlex
from typing import Any

from nearwise.reports.plots import intervals
from nearwise.reports.report import Report
from nearwise.reports.result_pages import MOST_DRAWN, Result

UNDECIDED = "The log supports no conclusion."


def log_summary(result: Result) -> list[str]:
    if "lift" in result:
        return _lift_summary(result)
    lines = [f"Policy: {result['policy']}."]
    if result["page"]:  # quoted so that it can be given to --page
        words = ("{slot}={item}".format(**placed) for placed in result["page"])
        lines.append(f"Slot by slot: {shlex.join(words)}")
    counts = "{clicks:,} clicks in {impressions:,} impressions: a logged rate of {logged_rate:.3g}."
    verdict = result["verdict"]
    said = UNDECIDED if verdict == "no conclusion" else f"The policy would have done {verdict}."
    return [*lines, counts.format(**result), said, *result["notes"]]


def _lift_summary(result: Result) -> list[str]:
    treated, control = (repr(one["group"]) for one in result["groups"])
    estimate, low, high = result["lift"].values()
    size = "unknown" if estimate is None else f"{estimate:+.1%}"
    span = f"{low:+.1%} or more" if high is None else f"{low:+.1%} to {high:+.1%}"
    verdict = result["verdict"]
    return [
        f"The lift of group {treated} over {control} is {size}, with a 95% interval of {span}.",
        "The interval holds however often you look.",
        UNDECIDED if verdict == "no conclusion" else f"Group {treated} did {verdict}.",
        *result["notes"],
    ]


def log_table(result: Result) -> tuple[list[str], list[list[Any]]]:
    if "lift" in result:
        headings = ["group", "people", "impressions", "clicks", "click rate"]
        return headings, [[*one.values()] for one in result["groups"]]
    headings = ["slot", "estimator", "click rate", "95% interval", "effective impressions"]
    return headings, [
        ["all" if slot is None else slot, name, estimate, [low, high], round(size)]
        for slot, name, estimate, low, high, size in map(dict.values, result["estimates"])
    ]


def log_report(result: Result) -> Report:
    title = "The lift over a control group" if "lift" in result else "A policy judged on a log"
    report, (headings, rows) = Report(title), log_table(result)
    report.text(*result["read"], *log_summary(result))
    if "lift" not in result:
        ends = [(f"{name} ({slot})", estimate, *span) for slot, name, estimate, span, _ in rows]
        measure = "clicks per impression; the dotted line is the logged rate"
        report.figure(
            intervals(ends[:MOST_DRAWN], measure, result["logged_rate"]), "Estimated click rates"
        )
    report.table(headings, rows)
    return report
