"""The reports of `evaluate` and `pages`, from what those commands print as JSON."""

from typing import Any

from nearwise.inference.special import Z
from nearwise.reports.plots import intervals
from nearwise.reports.report import Report

MOST_DRAWN = 30
Result = dict[str, Any]


def held_out_report(result: Result, measure: str) -> Report:
    report = Report(
        "Picks for held-out users", "{users:,} users, {picks} picks each.".format(**result)
    )
    report.text(*result["read"])
    scores = result["scores"]
    ends = [
        (one["policy"], *(one["mean"] + side * Z * one["error"] for side in (0, -1, 1)))
        for one in scores
    ]
    report.figure(intervals(ends, f"{measure}, with 95% intervals"), measure)
    headings = ["policy", measure, "standard error", "nearwise's paired lead", "its standard error"]
    report.table(headings, [[*one.values()] for one in scores])
    return report


def log_summary(result: Result) -> list[str]:
    counts = "{clicks:,} clicks in {impressions:,} impressions: a logged rate of {logged_rate:.3g}."
    verdict = result["verdict"]
    said = (
        "The log supports no conclusion."
        if verdict == "no conclusion"
        else f"The policy would have done {verdict}."
    )
    return [f"Policy: {result['policy']}.", counts.format(**result), said, *result["notes"]]


def log_table(result: Result) -> tuple[list[str], list[list[Any]]]:
    headings = ["slot", "estimator", "click rate", "95% interval", "effective impressions"]
    return headings, [
        ["all" if slot is None else slot, name, estimate, [low, high], round(size)]
        for slot, name, estimate, low, high, size in map(dict.values, result["estimates"])
    ]


def log_report(result: Result) -> Report:
    report, (headings, rows) = Report("A policy judged on a log"), log_table(result)
    report.text(*result["read"], *log_summary(result))
    ends = [(f"{name} ({slot})", estimate, *span) for slot, name, estimate, span, _ in rows]
    measure = "clicks per impression; the dotted line is the logged rate"
    report.figure(
        intervals(ends[:MOST_DRAWN], measure, result["logged_rate"]), "Estimated click rates"
    )
    report.table(headings, rows)
    return report


def pages_report(results: dict[str, Result], read: list[str]) -> Report:
    """`results` are by heading, which is empty for a log without groups."""
    report = Report("Items and slots")
    report.text(*read)
    for heading, result in results.items():
        if heading:
            report.heading(heading)
        report.text("{clicks:,.0f} clicks in {impressions:,.0f} impressions.".format(**result))
        if not result["separable"]:
            report.text("No item ever changed slot, so this log cannot tell items from slots.")
            continue
        if unlinked := ", ".join(map(str, result["unlinked_slots"])):
            report.text(
                f"No item moved between slot {unlinked} and the rest, so trust only the intervals."
            )
        items, slots = ([[*one.values()] for one in result[kind]] for kind in ("items", "slots"))
        report.figure(
            intervals(items[:MOST_DRAWN], "attraction in the best slot, with 95% intervals"),
            "Items",
        )
        report.figure(intervals(slots[:MOST_DRAWN], "examination over the best slot's"), "Slots")
        placed = [[*row, item] for row, item in zip(slots, result["best_page"], strict=True)]
        report.table(["slot", "examination", "low", "high", "best page"], placed)
        report.table(["item", "attraction", "low", "high"], items)
    return report
