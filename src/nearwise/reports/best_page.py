"""The report of `pages`: what to show in which slot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nearwise.pages.confidence import NEAR_BEST
from nearwise.pages.description import verdict
from nearwise.reports import wording
from nearwise.reports.report import (
    FIRST_ROWS,
    Part,
    Report,
    ReportTable,
    Result,
    Section,
    Span,
    Spans,
    Tone,
)
from nearwise.reports.wording import Titles, clipped, counted, item_label, percent, percent_range

SURE, LIKELY = 0.9, 0.6  # chances that a page is near the best
MOST_DRAWN, MOST_DETAILED, MOST_OPEN = 10, 100, 3
TERMS = {
    "Impression": wording.IMPRESSION,
    "Attraction": "An item's chance of a click if it stood in the best slot. Unlike its plain "
    "click rate, this does not depend on where it happened to be shown.",
    "Examination": "How often visitors look at a slot, where the best slot counts as 100%.",
    "95% interval": wording.INTERVAL,
}


class PageFit(NamedTuple):
    described: Result  # by `describe_page`
    counts: Mapping[tuple[Any, Any], Sequence[float]]  # clicks and impressions by item and slot


def page_report(fit: PageFit, titles: Titles, top: int | None, read: list[str]) -> Report:
    """`top` limits the items that are listed."""
    answer, sureness, tone = _answer(fit.described, titles)
    terms = TERMS if fit.described["separable"] else {"Impression": wording.IMPRESSION}
    sections = _evidence(fit, titles, top)
    return Report("What to show, and where", answer, sureness, tone, sections, terms, read)


def groups_report(
    by: str, fits: Mapping[Any, PageFit], titles: Titles, top: int | None, read: list[str]
) -> Report:
    """A line for each group, and the details of the largest."""
    labels = sorted(fits, key=lambda label: -fits[label].described["impressions"])
    results = [fits[label].described for label in labels]
    rows = [_group_row(*pair, titles) for pair in zip(labels, results, strict=True)]
    headings = [by, "show", "how sure", "clicks", "impressions"]
    details = []
    for label in labels[:MOST_DETAILED]:
        answer, sureness, _ = _answer(fits[label].described, titles)
        parts: list[Part] = [answer, *sureness, *_evidence(fits[label], titles, top)]
        details.append(Section(f"{by} {clipped(label)}", parts, len(fits) > MOST_OPEN))
    sections = [Section("The page for each group, largest first", [ReportTable(headings, rows, 2)])]
    if len(fits) > MOST_OPEN:
        which = "Each group" if len(details) == len(fits) else f"The {len(details)} largest groups"
        sections.append(Section("Details", [Section(which, details, is_folded=True)]))
    else:
        sections += details
    goal = results[0].get("goal", "clicks")
    how_sure = (
        f"The chance that a page gets at least {NEAR_BEST:.0%} of the {goal} that the best "
        "possible page would. It stays low while some items have hardly been shown."
    )
    title, terms = f"What to show for each {clipped(by)}", {"How sure": how_sure} | TERMS
    return Report(title, *_groups_answer(results), sections, terms, read)


def _has_page(result: Result) -> bool:
    return result["separable"] and not result["too_few_clicks"]


def _is_sure(result: Result) -> bool:
    return (
        _has_page(result)
        and result["best_page_confidence"] >= SURE
        and not result["unlinked_slots"]
    )


def _placed(result: Result) -> list[tuple[Any, Any]]:
    """Pairs of slot and item, from the best slot down."""
    pairs = zip(result["slots"], result["best_page"], strict=True)
    return [(slot["slot"], item) for slot, item in sorted(pairs, key=lambda p: -p[0]["estimate"])]


def _answer(result: Result, titles: Titles) -> tuple[str, list[str], Tone]:
    basis = f"The log has {wording.totals(result)}."
    if not result["separable"]:
        answer = "No item ever changed slot, so this log cannot tell items from slots."
        return answer, [f"{basis} Show some items in more than one slot, then ask again."], "unsure"
    warnings = []
    if unlinked := result["unlinked_slots"]:
        named = [*map(wording.slot_phrase, unlinked[:3])]
        named += [f"{len(unlinked) - 3:,} more"] * (len(unlinked) > 3)
        warnings.append(
            f"No item moved between {wording.listed(named)} and the rest, so the log cannot tell "
            "a good slot from a good item there. Swap items between them, and until then trust "
            "only the intervals."
        )
    if result["too_few_clicks"]:
        advice = "Keep showing a variety of items, and ask again when you have more clicks."
        return verdict(result), [f"{basis} {advice}", *warnings], "unsure"
    if _is_sure(result):
        trust = "You can rely on this page."
    elif result["best_page_confidence"] >= LIKELY and not unlinked:
        trust = "This is probably right, and more clicks would settle it."
    else:
        trust = "This is only the best guess so far, so keep trying other items too."
    answer = f"Show {wording.page_phrase(_placed(result), titles)}."
    tone: Tone = "good" if _is_sure(result) else "unsure"
    return answer, [f"{trust} {verdict(result)} {basis}", *warnings], tone


def _groups_answer(results: list[Result]) -> tuple[str, list[str], Tone]:
    groups = counted(len(results), "group")
    sure, named = sum(map(_is_sure, results)), sum(map(_has_page, results))
    unmoved = sum(not result["separable"] for result in results)
    if not named:
        answer = "The log is not enough to choose a page for any group."
    else:
        answer = (
            f"Give each group its own page, as listed below. You can rely on the page in {sure:,} "
            f"of {groups}."
        )
    others = {
        "the page is only the best guess so far, so keep trying other items too": named - sure,
        "there are too few clicks to choose a page": len(results) - named - unmoved,
        "no item ever changed slot, so the log cannot tell items from slots": unmoved,
    }
    lines = [f"In {counted(count, 'group')}, {why}." for why, count in others.items() if count]
    sums = {key: sum(result[key] for result in results) for key in ("clicks", "impressions")}
    lines.append(f"The log has {wording.totals(sums)}.")
    return answer, [" ".join(lines)], "good" if sure == len(results) else "unsure"


def _group_row(label: Any, result: Result, titles: Titles) -> list[str]:
    page, sure = "(too few clicks)" if result["separable"] else "(no item changed slot)", ""
    if _has_page(result):
        placed, chance = _placed(result), result["best_page_confidence"]
        page = wording.page_phrase(placed, titles, most=3, rest="{:,} more")
        page += " (some slots share no item)" * bool(result["unlinked_slots"])
        sure = "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"
    return [str(label), page, sure, *_counts([result["clicks"], result["impressions"]])]


def _evidence(fit: PageFit, titles: Titles, top: int | None) -> list[Section]:
    result, shown = fit.described, top or FIRST_ROWS
    if not result["separable"]:
        cells = [
            [item_label(item, titles), str(slot), *_counts(pair)]
            for (item, slot), pair in fit.counts.items()
        ]
        table = ReportTable(["item", "slot", "clicks", "impressions"], cells[:top], 2, shown)
        return [Section("The counts as they are", [table])]
    by_item, by_slot = _sums(fit, 0), _sums(fit, 1)
    items = [(one["item"], one, by_item[one["item"]]) for one in result["items"][:top]]
    best_first = sorted(result["slots"], key=lambda one: -one["estimate"])
    slots = [(one["slot"], one, by_slot[one["slot"]]) for one in best_first]
    order = "Items are ranked by the low end of their interval, so a few lucky clicks do not win."
    sections = [
        Section("Which items attract clicks", [order, *_estimates("item", items, titles, shown)]),
        Section("Which slots get looked at", _estimates("slot", slots, {}, FIRST_ROWS)),
    ]
    if result.get("goal") == "value":
        ends = ([one["value"][end] for end in ("estimate", "low", "high")] for _, one, _ in items)
        rows = [
            [item_label(item, titles), *map(wording.figure, own)]
            for (item, *_), own in zip(items, ends, strict=True)
        ]
        table = ReportTable(
            ["item", "value per impression", "at least", "at most"], rows, shown=shown
        )
        sections[0] = Section(
            "Which items attract clicks", _estimates("item", items, titles, shown)
        )
        sections.insert(0, Section("Which items earn most in the best slot", [order, table]))
    if _has_page(result):
        rows = [
            [str(slot), item_label(item, titles), *_counts(by_item[item])]
            for slot, item in _placed(result)
        ]
        table = ReportTable(["slot", "item", "its clicks", "its impressions"], rows, 2, len(rows))
        sections.insert(0, Section("The page, from the best slot down", [table]))
    return sections


def _estimates(
    kind: str, rows: list[tuple[Any, Result, list[float]]], titles: Titles, shown: int
) -> list[Part]:
    """`rows` hold an id, its estimate and its counts."""
    measure, spans, cells = "attraction" if kind == "item" else "examination", [], []
    for key, one, pair in rows:
        ends, said = (one["low"], one["high"]), percent(one["estimate"])
        spans.append(Span(clipped(titles.get(key, key)), one["estimate"], *ends, said))
        cells.append([item_label(key, titles), said, percent_range(*ends), *_counts(pair)])
    which = f"the first {MOST_DRAWN} {kind}s" if len(rows) > MOST_DRAWN else f"each {kind}"
    headings = [kind, measure, "95% interval", "clicks", "impressions"]
    return [
        Spans(f"{measure.capitalize()} of {which}, with its 95% interval", spans[:MOST_DRAWN]),
        ReportTable(
            headings, cells, shown=shown, fold=f"The figures for {counted(len(rows), kind)}"
        ),
    ]


def _sums(fit: PageFit, axis: int) -> dict[Any, list[float]]:
    """Clicks and impressions by item (axis 0) or by slot (axis 1)."""
    sums: dict[Any, list[float]] = defaultdict(lambda: [0, 0])
    for cell, (clicks, impressions) in fit.counts.items():
        sums[cell[axis]][0] += clicks
        sums[cell[axis]][1] += impressions
    return sums


def _counts(numbers: Sequence[float]) -> list[str]:
    return [f"{number:,.0f}" for number in numbers]
