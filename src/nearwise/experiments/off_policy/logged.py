"""Whether a policy would have done better, judged on a log of impressions."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.reader import read_table
from nearwise.experiments.off_policy import estimators as _estimators
from nearwise.experiments.off_policy.control_group import compare_groups
from nearwise.experiments.off_policy.estimators import (
    Impressions,
    RateInterval,
    effective_size,
    interval,
    position_model,
)
from nearwise.experiments.off_policy.log_gaps import absent_shares, missing_share
from nearwise.experiments.off_policy.log_policy import Target, read_policy
from nearwise.experiments.off_policy.log_rows import (
    as_clicks,
    counts,
    part,
    read_offers,
    read_propensities,
    read_rows,
    without_freaks,
)
from nearwise.inference.special import Z
from nearwise.pages.click_log import ClickRows, read_shares, read_values, surplus_notes
from nearwise.pages.estimates import unlinked_slots

FEWEST_CLICKS, MOST_UNSEEN = 50, 0.05
ASSUMED = (
    "The log has no propensities, so this is the position model's estimate. It assumes that a "
    "click chance is an item's attraction times a slot's examination, that neither drifts, and "
    "that what was shown did not depend on the visitor."
)
REPLAY = (
    "Replay is biased here, because the log's propensities differ, so its interval is stretched "
    "to hold the self-normalised one."
)


class Findings(NamedTuple):
    estimates: list[dict[str, Any]]
    gain: float  # the policy's rate less the logged one
    lead: tuple[float, float]  # an interval for that
    missing: float  # the share of the policy's choices that the log cannot speak for
    doubts: list[str]


def evaluate_log(
    table: Any,
    policy: Any = "best",
    *,
    item: str | None = None,
    slot: str | None = None,
    click: str | None = None,
    value: str | None = None,
    propensity: str | None = None,
    offered: str | None = None,
    chance: str | None = None,
    group: str | None = None,
    control: Any = None,
    user: str | None = None,
) -> dict[str, Any]:
    """A policy's click rate per impression, in each slot and overall, with 95% intervals.

    `policy` is "uniform"; "best", the best page of the log's first half, judged on the second; a
    page, as a mapping from slot to item or a list of ids in the order of the sorted slots; or a
    mapping from item to its chance in each slot, as `PageBandit.pool().chances()` gives. For a
    policy that differs by visitor, `chance` instead names a column with its chance of showing each
    row's item in that slot. The result is ready for JSON.

    `item`, `slot`, `click` and `propensity` name the columns of `table`. `offered` names one that
    lists the items on offer at the time. With `value`, a column of amounts of money, all rates are
    values per impression, and a lift is that of the value per person.

    With `group`, a column that says which of two groups saw each row, the result is instead the
    lift over the group called `control`, with an interval that holds however often you look.
    `user` names the column of people. Each then counts once in a lift, and for a policy, someone
    who has far more rows than the others counts only for a sample of them.
    """
    log = read_table(table, item, slot, click, value, propensity, offered, chance, group, user)
    has_policy = not (isinstance(policy, str) and policy == "best")
    if group is not None:
        if has_policy or chance is not None or offered is not None:
            raise InputError("groups are compared as they ran: give no policy, chances or offers")
        return compare_groups(log, group, control, click, user, value)
    if control is not None:
        raise InputError("a control needs a column of groups: --group-column, or group= in Python")
    rows = read_rows(log, item, slot, click)  # first, as it may leave rows out
    notes = [] if "slot" in log.used else ["The log has no slot column, so one slot is assumed."]
    clicks, unit = rows.clicks, 1.0
    if value is not None:
        values, lowered = without_freaks(read_values(log, value))
        (rows, unit), notes = as_clicks(rows, values), notes + lowered
    propensities = read_propensities(log, propensity)
    shares = read_shares(log, rows, user)
    kept, notes = np.flatnonzero(shares), notes + surplus_notes(rows, shares)
    if propensities is not None:
        propensities = propensities[kept]
    if chance is None:
        chances, known, first = read_policy(policy, part(rows, kept))
        whole = rows._replace(item_ids=known.item_ids)
        target = Target(chances, read_offers(log, offered, whole)).on(kept)
        result, judged = _judge(known, target, propensities, first, notes)
        return _measured(result, clicks[kept][judged], value and unit)
    if has_policy or offered is not None:
        raise InputError("a column of chances is the whole policy: give no other, and no offers")
    if propensities is None:
        log.refuse_without("propensity")
    own = log.numbers(log.require(chance=chance)[0], 0, 1)[kept]
    rows = part(rows, kept)
    result = _result(rows, _by_weights(rows, _by_row(rows, own, propensities)), notes, propensities)
    return _measured(result, clicks[kept], value and unit)


def _measured(result: dict[str, Any], clicks: np.ndarray, unit: Any) -> dict[str, Any]:
    """Rates back in money, if they were in a `unit` of it."""
    if unit:
        result["logged_rate"] *= unit
        for span in *result["estimates"], result["lead"] or {}:
            span |= {end: unit * span[end] for end in RateInterval._fields if end in span}
    return result | {"clicks": int(clicks.sum()), "measure": "value" if unit else "clicks"}


def _judge(
    rows: ClickRows, target: Target, propensities: np.ndarray | None, first: int, notes: list[str]
) -> tuple[dict[str, Any], np.ndarray]:
    """The result, and the rows that it rests on."""
    judged = first + np.flatnonzero(target.possible()[first:])
    if not len(judged):
        raise InputError("the policy's items were never on offer together, so no row can judge it")
    if left_out := len(rows.clicks) - first - len(judged):
        notes.append(f"Left out: {left_out:,} impressions when the policy was not on offer.")
    rows, target = part(rows, judged), target.on(judged)
    chances, shown = target.on_average(), counts(rows)[1]
    if propensities is None:
        found = _by_model(rows, chances)
    else:
        propensities = propensities[judged]
        found = _by_weights(rows, _with_model(rows, target, propensities))
    uses = chances * shown.sum(axis=0) / shown.sum()
    if (unseen := uses[shown == 0].sum()) > MOST_UNSEEN:
        found.doubts.append(
            f"{unseen:.0%} of what the policy would show never appears in that slot of the log."
        )
    # Weights that add up show that nothing is amiss, and a column of offers explains the gaps.
    if (propensities is None or found.missing) and target.offers.lists.shape[0] == 1:
        found.doubts.extend(_came_and_went(rows, uses.sum(axis=1)))
    return _result(rows, found, notes, propensities) | {"page": target.page(rows)}, judged


def _result(
    rows: ClickRows, found: Findings, notes: list[str], propensities: np.ndarray | None
) -> dict[str, Any]:
    doubts, low, high = found.doubts, found.lead[0], found.lead[1] + found.missing
    is_measured = not doubts and found.missing <= MOST_UNSEEN
    lead = {"estimate": float(found.gain), "low": float(low), "high": float(high)}
    if found.missing > MOST_UNSEEN:
        doubts.append(
            f"The log cannot speak for this policy: {found.missing:.0%} of what it would show had "
            "no chance of being shown at the time, so the rate could be anything. "
            "A control group can judge it."
        )
    elif low <= 0 <= high:
        doubts.append("The difference from the logged rate is within its noise.")
    if propensities is None:
        notes.append(ASSUMED)
    elif _differ(propensities):
        notes.append(REPLAY)
    return {
        "impressions": len(rows.clicks),
        "logged_rate": float(rows.clicks.mean()),
        "estimates": found.estimates,
        "lead": lead if is_measured else None,
        "verdict": "no conclusion" if doubts else "better" if low > 0 else "worse",
        "notes": doubts + notes,
        "page": None,
    }


def _with_model(rows: ClickRows, target: Target, propensities: np.ndarray) -> Impressions:
    modelled, for_policy = np.empty((2, len(propensities)))
    for half, model in cross_fitted(rows):
        modelled[half] = model[rows.items[half], rows.slots[half]]
        for_policy[half] = target.expected(model, rows)[half]
    return Impressions(rows.clicks, target.of_shown(rows), propensities, modelled, for_policy)


def _by_row(rows: ClickRows, chances: np.ndarray, propensities: np.ndarray) -> Impressions:
    """The policy's other choices are unknown, so the model gives all of a slot's items one rate."""
    alike = rows._replace(item_ids=rows.item_ids[:1], items=np.zeros_like(rows.items))
    modelled = np.empty(len(chances))
    for half, model in cross_fitted(alike):
        modelled[half] = model[0, rows.slots[half]]
    return Impressions(rows.clicks, chances, propensities, modelled, modelled)


def cross_fitted(rows: ClickRows) -> list[tuple[np.ndarray, np.ndarray]]:
    """Two halves, each with click chances fitted to the other, which keeps estimates unbiased."""
    halves = np.random.default_rng(0).random(len(rows.clicks)) < 0.5
    return [(half, position_model(*counts(part(rows, ~half)))) for half in (halves, ~halves)]


def _by_weights(rows: ClickRows, logged: Impressions) -> Findings:
    weights, labels = logged.chances / logged.propensities, rows.slot_ids.tolist()
    slots = {labels[at]: rows.slots == at for at in np.unique(rows.slots)}
    missing = {label: missing_share(weights[some]) for label, some in slots.items()}
    by_slot = sum(missing[label] * some.mean() for label, some in slots.items())
    missing[None] = float(max(missing_share(weights), by_slot))
    estimates = []
    for label, some in ({None: slice(None)} | slots).items():
        one = Impressions(*(column[some] for column in logged))
        size = effective_size(weights[some])
        spans = {
            name: interval(terms.mean(), terms.var() / max(len(terms) - 1, 1), size)
            for name, terms in _estimators.influences(one).items()
        }
        if _differ(one.propensities):
            spans["replay"] = spans["replay"].holding(spans["self-normalised"])
        estimates += [_estimate(label, *named, size, missing[label]) for named in spans.items()]
    terms = _estimators.influences(logged)["doubly robust"]
    lead = terms - rows.clicks
    reach = Z * lead.std() / len(lead) ** 0.5
    ends = lead.mean() - reach, lead.mean() + reach
    doubts = _too_few(effective_size(weights * rows.clicks))
    return Findings(estimates, lead.mean(), ends, missing[None], doubts)


def _by_model(rows: ClickRows, chances: np.ndarray) -> Findings:
    clicks, shown = counts(rows)
    rates, shares = _estimators.model_rates(clicks, shown, chances), shown.sum(axis=0) / shown.sum()
    # An item's impressions in any slot tell of it, in proportion to the policy's use of it.
    weights = ((chances @ shares) / shown.sum(axis=1).clip(1))[rows.items]
    size, missing = effective_size(weights), chances[~shown.any(axis=1)].sum(axis=0)
    labels, overall = [None, *rows.slot_ids.tolist()], float(missing @ shares)
    estimates = [
        _estimate(label, "position model", interval(draws[0], draws[1:].var()), size, share)
        for label, draws, share in zip(
            labels, [rates @ shares, *rates.T], [overall, *missing], strict=True
        )
    ]
    doubts = _too_few(effective_size(weights * rows.clicks))
    if unlinked_slots(shown):
        doubts.append(
            "Some slots share no item with the others, so items cannot be told from slots."
        )
    logged = interval(rows.clicks.mean(), 0, len(rows.clicks))
    lead = estimates[0]["low"] - logged.high, estimates[0]["high"] - logged.low
    return Findings(estimates, estimates[0]["estimate"] - logged.estimate, lead, overall, doubts)


def _estimate(
    slot: Any, name: str, span: RateInterval, size: float, missing: float
) -> dict[str, Any]:
    """What the log lacks might never be clicked, or always."""
    missing = 1.0 if missing > MOST_UNSEEN else float(missing)
    span = span._replace(low=span.low * (1 - missing), high=min(span.high + missing, 1.0))
    return {"slot": slot, "estimator": name, **span._asdict(), "effective_impressions": size}


def _came_and_went(rows: ClickRows, uses: np.ndarray) -> list[str]:
    absences = absent_shares(rows) * uses
    doubt = (
        f"It looks as if items came and went: {rows.item_ids.tolist()[absences.argmax()]!r} is "
        "absent from long stretches of the log, when visitors may have been different. If it was "
        "not on offer then, list each row's items in --offered-column, or offered= in Python."
    )
    return [doubt] if absences.sum() > MOST_UNSEEN else []


def _too_few(clicks: float) -> list[str]:
    doubt = (
        f"A conclusion takes {FEWEST_CLICKS} effective clicks, and this policy has {clicks:.0f}."
    )
    return [doubt] if clicks < FEWEST_CLICKS else []


def _differ(propensities: np.ndarray) -> bool:
    return bool(np.ptp(propensities) > 1e-9)
