"""The reports of `evaluate` on a history: whether nearwise's picks beat the usual methods."""

from collections.abc import Mapping
from typing import NamedTuple

from nearwise.reports import wording
from nearwise.reports.leads import FEWEST_PAIRS, NOISE, Lead, deciding
from nearwise.reports.report import Part, Report, ReportTable, Result, Section, Spans, Tone
from nearwise.reports.wording import counted, figure, listed

TITLE = "Does nearwise pick better than the usual methods?"
RATING = "rating per pick"
SMALL_GROUP = 30
SIDES = "worse", "better"
RIVALS = {
    "LinUCB": "A standard method that learns from each reaction. It gets its best setting in "
    "hindsight.",
    "popular": "The same widely chosen items for everyone.",
    "random": "Items picked blindly.",
    "item-to-item": "“People who chose this also chose that.” It gets the best of several "
    "methods and settings in hindsight.",
    "recent best sellers": "What has sold most lately, for everyone.",
}
GOALS = {
    "new to them": "items that a person has not had before",
    "new or again": "all items, repeats included",
    "the next event": "what a person chooses next, given all that they did until then",
}


class Contest(NamedTuple):
    """The policies' scores on one set of users. The first is nearwise's."""

    scores: list[Result]
    users: int

    @property
    def leads(self) -> list[Lead]:
        return [
            Lead(score["policy"], score["lead"], score["lead_error"], self.users)
            for score in self.scores[1:]
        ]

    @property
    def lead(self) -> Lead:
        return deciding(self.leads)


class Finding(NamedTuple):
    """A contest, as the report's opening tells it."""

    setting: str  # the words that start its sentence
    contest: Contest
    measure: str = "ranking score"

    def outcome(self) -> str:
        lead, ours = self.contest.lead, self.contest.scores[0]["mean"]
        rival, loser = _phrase(lead.rival), min(ours, ours - lead.mean)
        margin = lead.rounded(abs(lead.mean))
        if self.measure == RATING:  # a share means nothing on a scale of ratings
            margin += " rating points"
        elif loser > 0:
            margin = f"{abs(lead.mean) / loser:.{0 if abs(lead.mean) > loser / 10 else 1}%}"
        said = {
            "good": f"nearwise beats the best rival, {rival}, by {margin}",
            "bad": f"nearwise loses to {rival} by {margin}",
            "unsure": f"nearwise and {rival} are too close to call",
        }
        return f"{self.setting}, {said[lead.tone]}."

    def sureness(self) -> str:
        lead, ours = self.contest.lead, self.contest.scores[0]["mean"]
        users = counted(lead.pairs, "user")
        if lead.pairs < FEWEST_PAIRS:
            return f"{users} are too few to tell a real difference from noise."
        return (
            f"The difference is {'within' if lead.tone == 'unsure' else 'beyond'} the noise. "
            f"Over {users}, nearwise's {self.measure} is {lead.rounded(ours)} against "
            f"{lead.rounded(ours - lead.mean)}, and the 95% interval of its lead is "
            f"{lead.interval}."
        )


def held_out_report(result: Result, is_rated: bool) -> Report:
    measure = RATING if is_rated else "share of picks liked"
    newcomers, standings = Contest(result["scores"], result["users"]), result["by_history"]
    findings = [Finding("For new visitors", newcomers, measure)]
    if standings:  # the longest history speaks for the rest, unless nearwise loses with another
        lost = [standing for standing in standings if _contest(standing).lead.tone == "bad"]
        told = (lost or standings)[-1]
        findings.append(Finding(f"For returning visitors with {_history(told)}", _contest(told)))
    offer = "from the items that they had rated" if is_rated else "from all the items"
    method = (
        f"{counted(result['users'], 'user')} were hidden while nearwise learned from the others. "
        f"Each then came as a stranger, and reacted to {counted(result['picks'], 'pick')} {offer}."
    )
    spans = [lead.span(f"over {lead.rival}") for lead in newcomers.leads]
    chart = Spans(f"nearwise's lead in {measure}, with its 95% interval", spans, SIDES)
    table = ReportTable(["method", measure, "lead", "95% interval"], _rows(newcomers))
    returning = (
        "The same users then brought a part of their history. Each method listed "
        f"{result['top']} items from the whole catalogue, to find the other items that they liked."
    )
    sections = [
        Section("New visitors", [method, chart, table]),
        Section("Returning visitors", [returning, *_rankings(standings)]),
    ]
    terms = _terms([newcomers, *map(_contest, standings)], result["top"])
    return Report(TITLE, *_opening(findings), sections, terms, result["read"])


def events_report(result: Result) -> Report:
    split = result["split"].removesuffix("+00:00").removesuffix("T00:00:00").replace("T", " ")
    method = (
        f"Each method learned from the {result['events_before']:,} events before {split} (UTC). "
        f"It then listed {result['top']} items for each of {counted(result['users'], 'user')}, to "
        f"foresee what they chose in the {result['events_after']:,} later events. The kinds of "
        f"event that count are: {', '.join(result['kinds'])}. Of those, "
        f"{result['unseen_share']:.1%} are left out, because their item had no earlier event. "
        "For the next event, one of each user's later choices is drawn, and each method is also "
        "told that user's events up to it. Repeats are allowed there if they are common."
    )
    contests: list[Contest] = []
    sections, findings = [], []
    for goal, standings in result["goals"].items():
        sections.append(Section(f"{goal.capitalize()}: {GOALS[goal]}", _rankings(standings)))
        contests += map(_contest, standings)
        if standings:  # the first holds all users
            findings.append(Finding(f"On {GOALS[goal]}", _contest(standings[0])))
    sections.append(Section("How this was measured", [method]))
    terms = _terms(contests, result["top"])
    return Report(TITLE, *_opening(findings), sections, terms, result["read"])


def _opening(findings: list[Finding]) -> tuple[str, list[str], Tone]:
    """The advice and the finding behind it, then the other findings."""
    first, *others = sorted(findings, key=lambda one: one.contest.lead.tone == "unsure")
    tone = first.contest.lead.tone
    advice = {
        "good": "Use nearwise.",
        "bad": "Another method suits this data better.",
        "unsure": "There is no clear winner, though more users may show one.",
    }[tone]
    if {"good", "bad"} <= {one.contest.lead.tone for one in findings}:
        advice, tone = "The winner depends on the case.", "unsure"
    rest = [f"{one.outcome()} {one.sureness()}" for one in others]
    return f"{advice} {first.outcome()}", [first.sureness(), *rest], tone


def _contest(standing: Result) -> Contest:
    return Contest(standing["scores"], standing["users"])


def _phrase(rival: str) -> str:
    return f"{rival} picks" if rival in ("popular", "random") else rival


def _history(standing: Result) -> str:
    length = standing["history"]
    special = {
        "any": "all users",
        "0": "no known items",
        "1": "1 known item",
        "four fifths": "four fifths of their history known",
    }
    return special.get(length, f"{length} known items")


def _rows(contest: Contest) -> list[list[str]]:
    ours, *rivals = contest.scores
    return [[ours["policy"], figure(ours["mean"]), "", ""]] + [
        [lead.rival, figure(score["mean"]), lead.rounded(lead.mean, "+"), lead.interval]
        for score, lead in zip(rivals, contest.leads, strict=True)
    ]


def _rankings(standings: list[Result]) -> list[Part]:
    if not standings:
        return ["Too few users have anything left to find."]
    contests = {_history(standing): _contest(standing) for standing in standings}
    policies = [score["policy"] for score in standings[0]["scores"]]
    charts = [
        Spans(
            f"nearwise's lead over {_phrase(rival)} in ranking score, with its 95% interval",
            [contest.leads[at].span(history) for history, contest in contests.items()],
            SIDES,
        )
        for at, rival in enumerate(policies[1:])
    ]
    rows = [
        [history, f"{contest.users:,}", *(f"{score['mean']:.3f}" for score in contest.scores)]
        for history, contest in contests.items()
    ]
    table = ReportTable(
        ["ranking score for", "users", *policies], rows, fold="The scores themselves"
    )
    setting = f"The best item-to-item setting was {standings[0]['setting']}."
    return [_by_history(contests), *charts, table, Section("The rival's setting", [setting], True)]


def _by_history(contests: Mapping[str, Contest]) -> str:
    verdicts = {
        "good": "ahead of every rival",
        "unsure": "level with the best rival, within the noise",
        "bad": "behind",
    }
    sentences = []
    for tone, verdict in verdicts.items():
        names = [name for name, contest in contests.items() if contest.lead.tone == tone]
        if len(names) == len(contests):
            return f"At every length of history, nearwise is {verdict}."
        if names := [name for name in names if name != "all users"]:
            sentences.append(f"With {listed(names)}, nearwise is {verdict}.")
    if any(contest.users < SMALL_GROUP for contest in contests.values()):
        sentences.append(f"Some of these groups have under {SMALL_GROUP} users, so may be flukes.")
    return " ".join(sentences)


def _terms(contests: list[Contest], top: int) -> dict[str, str]:
    rivals = {lead.rival: RIVALS[lead.rival] for contest in contests for lead in contest.leads}
    return {
        "Lead": "nearwise's result less a rival's for the same user, averaged over the users. "
        "Comparing user by user shows a difference far more sharply than two averages do.",
        "95% interval": wording.INTERVAL,
        "Noise": NOISE,
        "Ranking score": f"How well a list of {top} items foresaw what a person chose, from 0 for "
        "none of it to 1 for a perfect list. Hits near the top count more. It is known as NDCG.",
    } | rivals
