"""The reports of `evaluate --log`: a policy against the log, or a group against its control."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from nearwise.reports import wording
from nearwise.reports.report import Part, Report, ReportTable, Result, Section, Span, Spans, Tone
from nearwise.reports.wording import Titles, item_label, percent, percent_range, quoted

UNDECIDED = "The log supports no conclusion. Keep what you have for now."
TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "no conclusion": "unsure"}
ESTIMATORS = {
    "doubly robust": "Corrects a model of items and slots with the weighted clicks. It is usually "
    "the steadiest estimate, and gives the answer above.",
    "inverse propensity": "Counts a click for more the less likely its item was to be shown.",
    "self-normalised": "Inverse propensity, divided by the sum of its weights to steady it.",
    "replay": "Keeps only the rows where the log happened to show what the policy would.",
    "position model": "Takes a click's chance to be the item's attraction times how often its "
    "slot is looked at.",
}
TERMS = {
    "Impression": wording.IMPRESSION,
    "Click rate": "Clicks divided by impressions.",
    "95% interval": wording.INTERVAL,
}


class Measure(NamedTuple):
    """What a log is judged by, and how that is worded."""

    noun: str
    rate: str
    shown: Callable[[float], str]
    ends: tuple[str, str]

    def range(self, low: float, high: float) -> str:
        return (
            percent_range(low, high)
            if self is CLICKS
            else f"{self.shown(low)} to {self.shown(high)}"
        )


CLICKS = Measure("clicks", "click rate", percent, ("fewer clicks", "more clicks"))
VALUE = Measure("value", "value per impression", wording.figure, ("less value", "more value"))
MEASURES = {"clicks": CLICKS, "value": VALUE}


def policy_report(result: Result, titles: Titles) -> Report:
    estimates, page = result["estimates"], result["page"]
    measure = MEASURES[result["measure"]]
    used = {one["estimator"] for one in estimates}
    names = [name for name in ESTIMATORS if name in used]  # the first gives the verdict
    deciding = [one for one in estimates if one["estimator"] == names[0]]
    subject, judged = "policy", f"The policy is {result['policy']}."
    sections = [
        Section(
            f"{measure.noun.capitalize()} with and without it", _comparison(result, deciding[0])
        )
    ]
    if page:
        placed = [(one["slot"], one["item"]) for one in page]
        subject, judged = "page", f"The page has {wording.page_phrase(placed, titles)}."
        rows = [[str(slot), item_label(item, titles)] for slot, item in placed]
        flag = shlex.join(f"{slot}={item}" for slot, item in placed)  # as --page takes it
        parts: list[Part] = [
            ReportTable(["slot", "item"], rows, 2, len(rows)),
            f"Slot by slot: {flag}",
        ]
        if not result["policy"].startswith("the page "):  # which the table has said
            parts.insert(0, f"This is {result['policy']}.")
        sections.insert(0, Section("The page that was judged", parts))
    others = [one for one in estimates if one not in deciding]
    by_slot: list[Part] = [_estimates(deciding, measure)]
    if others:
        overall = [one for one in others if one["slot"] is None]
        in_slots = _estimates([one for one in others if one["slot"] is not None], measure)
        by_slot = [_estimates([*deciding, *overall], measure)]
        by_slot.append(Section("The other estimates in each slot", [in_slots], True))
    sections.append(Section(f"The {subject}'s {measure.rate} in detail", by_slot))
    answer, sureness = _policy_answer(result, deciding[0], subject)
    terms = TERMS | {
        "Policy": "A rule for what to show, such as one fixed page.",
        "Propensity": "The chance that your site had of showing a row's item in that slot.",
        "Effective impressions": "How many impressions of the policy itself the log is worth. "
        "Effective clicks are counted in the same way.",
    }
    terms |= {name.capitalize(): ESTIMATORS[name] for name in names}
    title, tone = f"Would this {subject} get more {measure.noun}?", TONES[result["verdict"]]
    lines = [sureness, *result["notes"], judged]
    return Report(title, answer, lines, tone, sections, terms, result["read"])


def _policy_answer(result: Result, overall: Result, subject: str) -> tuple[str, str]:
    logged, verdict = result["logged_rate"], result["verdict"]
    noun, rate, shown, _ = MEASURES[result["measure"]]
    basis = f"The {subject} was judged on {wording.totals(result)}"
    if verdict == "no conclusion":
        return UNDECIDED, f"{basis}, where the {rate} was {shown(logged)}."
    advice = f"Try this {subject}." if verdict == "better" else "Keep what you have."
    answer = (
        f"{advice} It would have done {verdict}, with a {rate} of about "
        f"{shown(overall['estimate'])} against the {shown(logged)} in your log."
    )
    low, high = (_points(result["lead"][end]) for end in ("low", "high"))
    return answer, (
        f"{basis}, and the difference is beyond the noise: its 95% interval is {low} to {high} "
        f"{'in ' * (noun == 'value')}{noun} per 100 impressions."
    )


def _points(difference: float) -> str:
    return wording.figure(100 * difference, "+")


def _comparison(result: Result, overall: Result) -> list[Part]:
    logged, rate = result["logged_rate"], overall["estimate"]
    noun, name, shown, ends = MEASURES[result["measure"]]
    spans = [
        Span("as logged", logged, logged, logged, shown(logged)),
        Span("with this policy", rate, overall["low"], overall["high"], shown(rate)),
    ]
    charts: list[Part] = [Spans(f"{name.capitalize()}, with the policy's 95% interval", spans)]
    if lead := result["lead"]:
        tone, size = TONES[result["verdict"]], lead["estimate"]
        span = Span("over the log", size, lead["low"], lead["high"], _points(size), tone)
        heading = f"{noun.capitalize()} gained per 100 impressions, with the 95% interval"
        charts.insert(0, Spans(heading, [span], ends))
    return charts


def _estimates(estimates: list[Result], measure: Measure) -> ReportTable:
    rows = [
        [
            "all" if one["slot"] is None else str(one["slot"]),
            one["estimator"],
            measure.shown(one["estimate"]),
            measure.range(one["low"], one["high"]),
            f"{one['effective_impressions']:,.0f}",
        ]
        for one in estimates
    ]
    headings = ["slot", "estimate", measure.rate, "95% interval", "effective impressions"]
    return ReportTable(headings, rows, 2)


def lift_report(result: Result) -> Report:
    treated, control = (quoted(one["group"]) for one in result["groups"])
    estimate, low, high = (result["lift"][key] for key in ("estimate", "low", "high"))
    verdict, tone = result["verdict"], TONES[result["verdict"]]
    has_people, is_value = result["groups"][0]["people"] is not None, result["measure"] == "value"
    name = f"value per {'person' if has_people else 'row'}" if is_value else "click rate"
    means = [
        wording.figure(one["mean_value"]) if is_value else percent(one["rate"])
        for one in result["groups"]
    ]
    rates = f"{name}{'s' * (not is_value)}: {' against '.join(means)}"
    if verdict == "no conclusion":
        answer = (
            f"Keep the test running. The log supports no conclusion yet on whether group "
            f"{treated} does better than {control} ({rates})."
        )
    else:
        size = "" if estimate is None else f", by {abs(estimate):.1%}"
        answer = (
            f"Give everyone what group {treated if verdict == 'better' else control} saw. "
            f"Group {treated} did {verdict} than {control}{size} ({rates})."
        )
    span = f"{low:+.1%} or more" if high is None else f"{low:+.1%} to {high:+.1%}"
    sureness = (
        f"The difference is {'within' if verdict == 'no conclusion' else 'beyond'} the noise: "
        f"the 95% interval of the lift is {span}. It holds however often you look."
    )
    parts: list[Part] = []
    if estimate is not None and high is not None:
        lift = Span(f"{treated} over {control}", estimate, low, high, f"{estimate:+.1%}", tone)
        parts.append(Spans("The lift, with its 95% interval", [lift], ("worse", "better")))
    counts = ["clicks", "impressions", *["people"] * has_people]
    rows = [
        [str(one["group"]), mean, *(f"{one[key]:,.0f}" for key in counts)]
        for one, mean in zip(result["groups"], means, strict=True)
    ]
    parts.append(ReportTable(["group", name, *counts], rows))
    per_person = "Each person's clicks divided by their impressions, averaged over the people."
    terms = TERMS | ({"Click rate": per_person} if has_people else {})
    terms |= {
        "Control": "The group of visitors who kept the old page.",
        "Lift": f"How much higher the {name} is than the control's, as a share of the "
        "control's. From 4% to 5% is a lift of 25%.",
    }
    title, lines = "Did the change beat the control?", [sureness, *result["notes"]]
    sections = [Section("The two groups", parts)]
    return Report(title, answer, lines, tone, sections, terms, result["read"])
