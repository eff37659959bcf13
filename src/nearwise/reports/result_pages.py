"""The reports of `evaluate` and `pages`, from what those commands print as JSON."""

from typing import Any, NamedTuple

from nearwise.inference.special import Z
from nearwise.pages.described import verdict
from nearwise.reports.plots import intervals
from nearwise.reports.report import Report

MOST_DRAWN = 30
Result = dict[str, Any]


class RankingTable(NamedTuple):
    title: str
    caption: str
    headings: list[str]
    rows: list[list[str]]
    standings: list[Result]


def held_out_report(result: Result, measure: str) -> Report:
    report = Report(
        "Picks for held-out users", "{users:,} users, {picks} picks each.".format(**result)
    )
    report.text(*result["read"])
    scores = result["scores"]
    ends = [(one["policy"], *_interval(one)) for one in scores]
    report.figure(intervals(ends, f"{measure}, with 95% intervals"), measure)
    headings = ["policy", measure, "standard error", "nearwise's paired lead", "its standard error"]
    report.table(headings, [[*one.values()] for one in scores])
    _add_rankings(report, result)
    return report


def events_report(result: Result) -> Report:
    report = Report("Picks after a split in time")
    report.text(*result["read"], *events_summary(result))
    _add_rankings(report, result)
    return report


def events_summary(result: Result) -> list[str]:
    counts = "Built on {events_before:,} events before {split}, with {events_after:,} held out."
    goal = f"To foresee for {result['users']:,} users: {', '.join(result['kinds'])}."
    unseen = "Left out: the {unseen_share:.1%} of these events whose item has no earlier event."
    return [counts.format(**result), goal, unseen.format(**result)]


def ranking_tables(result: Result) -> list[RankingTable]:
    measure = f"NDCG of the top {result['top']} from the whole catalogue"
    if "by_history" in result:
        parts = [("By length of history", "items shown", result["by_history"])]
    else:
        parts = [
            (goal.capitalize(), "earlier items", rows) for goal, rows in result["goals"].items()
        ]
    tables = []
    for title, length, standings in parts:
        rows = [row for standing in standings for row in _ranking_rows(standing)]
        headings = [
            length,
            "users",
            "policy",
            "NDCG",
            "nearwise's lead",
            "best setting in hindsight",
        ]
        caption = measure if rows else "too few users have anything left to find"
        tables.append(RankingTable(title, caption, headings, rows, standings))
    return tables


def _ranking_rows(standing: Result) -> list[list[str]]:
    rows = []
    for score in standing["scores"]:
        policy, mean = score["policy"], "{mean:.3f} ± {error:.3f}".format(**score)
        if policy == "nearwise":
            rows.append([standing["history"], f"{standing['users']:,}", policy, mean, "", ""])
        else:
            lead = "{lead:+.3f} ± {lead_error:.3f}".format(**score)
            rows.append(
                ["", "", policy, mean, lead, standing["setting"] * (policy == "item-to-item")]
            )
    return rows


def _add_rankings(report: Report, result: Result) -> None:
    for table in ranking_tables(result):
        report.heading(table.title)
        if not table.rows:
            report.text(f"{table.caption.capitalize()}.")
            continue
        report.text(f"{table.caption}; ± is a standard error.")
        ends = [
            (f"{standing['history']}: {one['policy']}", *_interval(one))
            for standing in table.standings
            for one in standing["scores"]
        ]
        measure = f"NDCG by {table.headings[0]}, with 95% intervals"
        report.figure(intervals(ends, measure), table.title)
        report.table(table.headings, table.rows)


def _interval(score: Result) -> list[float]:
    return [score["mean"] + side * Z * score["error"] for side in (0, -1, 1)]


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
        headings = ["slot", "examination", "low", "high"]
        if not result["too_few_clicks"]:
            headings.append("best page")
            slots = [[*row, item] for row, item in zip(slots, result["best_page"], strict=True)]
        report.table(headings, slots)
        report.text(verdict(result))
        report.table(["item", "attraction", "low", "high"], items)
    return report
