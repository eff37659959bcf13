"""The report of `simulate`: which policy lost least in each problem."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from nearwise.reports import wording
from nearwise.reports.leads import FEWEST_PAIRS, NOISE, Lead, deciding
from nearwise.reports.report import Part, Picture, Report, ReportTable, Result, Section, Spans, Tone
from nearwise.reports.wording import counted, figure, listed, quoted

COLUMNS = {
    "regret": "mean regret",
    "error": "standard error",
    "median": "median",
    "percentile_95": "95th percentile",
    "worst": "worst",
    "microseconds_per_round": "µs a round",
    "published": "published",
    "upper_bound": "upper bound",
}
TERMS = {
    "Policy": "A rule that chooses what to show and learns from the result.",
    "Round, run": "A round is one choice. A run is many rounds, played from a fresh start.",
    "Regret": "The reward, such as clicks, that a policy lost by not always making the best "
    "choice. Lower is better, and a curve that flattens has finished learning.",
    "Lead": "How much less regret the best policy had than another in the same run, on average.",
    "95% interval": f"{wording.INTERVAL} Charts draw it as a band.",
    "Noise": NOISE,
    "Standard error": "The usual distance between a mean of these runs and the true mean.",
    "Median, 95th percentile": "The regrets that half, and 95%, of the runs stayed under.",
    "µs a round": "The millionths of a second that a round took.",
}
RARE_TERMS = {
    "published": "The regret that a paper reports, drawn as a diamond.",
    "upper_bound": "The most regret that the policy's theory allows.",
}


class Outcome(NamedTuple):
    """Of one problem."""

    name: str
    rows: list[Result]  # of results.csv
    finals: dict[str, np.ndarray]  # by policy, each run's regret at its end
    curves: Picture
    remark: str

    @property
    def runs(self) -> int:
        return self.rows[0]["runs"]

    @property
    def best(self) -> Result:
        return min(self.rows, key=lambda row: row["regret"])

    @property
    def leads(self) -> list[Lead]:
        """The best policy's over each of the others, if there are runs enough to rank them."""
        best = self.best["policy"]
        gaps = {name: each - self.finals[best] for name, each in self.finals.items()}
        leads = [
            Lead(name, float(gap.mean()), float(gap.std(ddof=1)) / self.runs**0.5, self.runs)
            for name, gap in gaps.items()
            if name != best and self.runs >= FEWEST_PAIRS
        ]
        return sorted(leads, key=lambda lead: lead.mean)

    @property
    def winner(self) -> str | None:
        return self.best["policy"] if self.leads and deciding(self.leads).tone == "good" else None


def simulation_report(name: str, description: str, outcomes: list[Outcome], quick: bool) -> Report:
    sections = [_section(outcome) for outcome in outcomes]
    if description:
        sections.append(Section("About this experiment", [" ".join(description.split())]))
    rows = [row for outcome in outcomes for row in outcome.rows]
    terms = TERMS | {
        COLUMNS[key].capitalize(): meaning
        for key, meaning in RARE_TERMS.items()
        if any(row[key] is not None for row in rows)
    }
    if not any(outcome.leads for outcome in outcomes):
        del terms["Lead"], terms["Noise"]
    return Report(f"Simulation: {name}", *_answer(outcomes, quick), sections, terms)


def _answer(outcomes: list[Outcome], quick: bool) -> tuple[str, list[str], Tone]:
    runs = max(outcome.runs for outcome in outcomes)
    if quick:
        rounds = max(outcome.rows[0]["rounds"] for outcome in outcomes)
        why = (
            f"With at most {counted(runs, 'run')} of {counted(rounds, 'round')}, it only shows "
            "that the experiment works. For an answer, run it without --quick, in another folder."
        )
        return "This quick run is too small to rank policies.", [why], "unsure"
    if runs < FEWEST_PAIRS:
        why = f"Give each problem at least {FEWEST_PAIRS} runs, and 20 if you can."
        return f"With {counted(runs, 'run')}, this is too small to rank policies.", [why], "unsure"
    paired = "Policies met the same luck in each run, and are compared run by run."
    if len(outcomes) == 1:
        finding, sureness = _finding(outcomes[0])
        return finding, [f"{sureness} {paired}"], "good" if outcomes[0].winner else "unsure"
    contested, wins = [outcome for outcome in outcomes if outcome.leads], defaultdict(list)
    for outcome in contested:
        wins[outcome.winner].append(outcome.name)
    ties = wins.pop(None, [])
    if not contested:
        return "No problem has two policies with runs enough to rank them.", [], "unsure"
    clauses = [
        f"{quoted(policy)} wins in {_some(names, len(outcomes))}"
        for policy, names in sorted(wins.items(), key=lambda pair: -len(pair[1]))
    ]
    said = [f"{listed(clauses)}."] if wins else []
    said += [f"There is no clear winner in {_some(ties, len(outcomes))}."] * bool(ties)
    rule = f"A winner has less regret than every other policy, beyond the noise. {paired}"
    return " ".join(said), [rule], "good" if wins else "unsure"


def _some(names: list[str], problems: int) -> str:
    if len(names) == problems:
        return "every problem"
    return quoted(names[0]) if len(names) == 1 else f"{len(names)} of the {problems} problems"


def _finding(outcome: Outcome) -> tuple[str, str]:
    """Who won and by how much, and how sure that is."""
    best, regret = quoted(outcome.best["policy"]), outcome.best["regret"]
    if len(outcome.rows) == 1:
        return f"{best} has a mean regret of {figure(regret)}.", "It has no rival here."
    if not outcome.leads:
        return "That is too few runs to rank the policies.", ""
    lead = deciding(outcome.leads)
    rival, means = quoted(lead.rival), f"{figure(regret)} against {figure(regret + lead.mean)}"
    interval = f"the noise: its 95% interval is {lead.interval}."
    if outcome.winner:
        finding = f"{best} wins, with a mean regret of {means} for the next best, {rival}."
        return finding, f"Its lead of {lead.rounded(lead.mean)} is beyond {interval}"
    finding = f"{best} and {rival} are too close to call, with mean regrets of {means}."
    return finding, f"The lead is within {interval}"


def _section(outcome: Outcome) -> Section:
    rows = sorted(outcome.rows, key=lambda row: row["regret"]) if outcome.leads else outcome.rows
    runs, rounds = counted(outcome.runs, "run"), counted(rows[0]["rounds"], "round")
    size = f"Each policy played {runs} of {rounds}."
    parts: list[Part] = [" ".join(filter(None, [size, *_finding(outcome), outcome.remark]))]
    if outcome.leads:
        heading = f"The lead of {quoted(outcome.best['policy'])}, with its 95% interval"
        spans = [lead.span(f"over {lead.rival}") for lead in outcome.leads]
        parts.append(Spans(heading, spans, ("worse", "better")))
    keys = [key for key in COLUMNS if any(row[key] is not None for row in rows)]
    cells = [[row["policy"], *(figure(row[key]) for key in keys)] for row in rows]
    table = ReportTable(["policy", *map(COLUMNS.__getitem__, keys)], cells, shown=len(cells))
    return Section(outcome.name, [*parts, outcome.curves, table])
