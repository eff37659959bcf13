"""Whether a policy would have done better, judged on a log of impressions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import as_list, locate
from nearwise.experiments import _estimators
from nearwise.experiments._estimators import Impressions, effective_size, interval, position_model
from nearwise.inference.special import Z
from nearwise.pages.click_log import ClickRows, read_clicks
from nearwise.pages.estimates import unlinked_slots
from nearwise.pages.kernels import OPEN, arrange
from nearwise.tables.reader import read_table

FEWEST_CLICKS, MOST_UNSEEN = 50, 0.05
ASSUMED = (
    "The log has no propensities, so this is the position model's estimate. It assumes that a "
    "click chance is an item's attraction times a slot's examination, that neither drifts, and "
    "that what was shown did not depend on the visitor."
)


def evaluate_log(
    table: Any,
    policy: Any = "best",
    *,
    item: str | None = None,
    slot: str | None = None,
    click: str | None = None,
    propensity: str | None = None,
) -> dict[str, Any]:
    """A policy's click rate per impression, in each slot and overall, with 95% intervals.

    `policy` is "uniform"; "best", the best page of the log's first half, judged on the second; a
    page, as a list of ids in the order of the sorted slots; or a mapping from item to its chance in
    each slot, as `PageBandit.pool().chances()` gives. The result is ready for JSON.

    `item`, `slot`, `click` and `propensity` name the columns of `table`.
    """
    rows, propensities = _read(table, {"item": item, "slot": slot, "click": click}, propensity)
    chances, judged = _policy_chances(policy, rows)
    rows = _part(rows, judged)
    clicks, shown = _counts(rows)
    shares = shown.sum(axis=0) / shown.sum()
    unseen = 1 - (chances * (shown > 0)).sum(axis=0) @ shares
    if propensities is None:
        estimates, lead, doubts = _by_model(rows, chances)
    else:
        estimates, lead, doubts = _by_weights(rows, chances, propensities[judged])
    if unseen > MOST_UNSEEN:
        doubts.append(
            f"{unseen:.0%} of what the policy would show never appears in that slot of the log."
        )
    if lead[0] <= 0 <= lead[1]:
        doubts.append("The difference from the logged rate is within its noise.")
    verdict = "no conclusion" if doubts else "better" if lead[0] > 0 else "worse"
    if propensities is None:
        doubts.append(ASSUMED)
    elif np.ptp(propensities) > 1e-9:
        doubts.append("Replay is biased here, because the log's propensities differ.")
    return {
        "impressions": len(rows.clicks),
        "clicks": int(clicks.sum()),
        "logged_rate": float(rows.clicks.mean()),
        "estimates": estimates,
        "verdict": verdict,
        "notes": doubts,
    }


def _read(source: Any, columns: dict[str, Any], propensity: str | None) -> tuple[ClickRows, Any]:
    table = read_table(source, *columns.values(), propensity)
    column = table.find("propensity", propensity)
    rows = read_clicks(table, columns | {"impressions": None}, cap_clicks=False)
    if np.any(rows.impressions != 1):
        raise InputError(f"{table.name} holds counts, and a log needs one row per impression")
    if column is None:
        return rows, None
    propensities = table.numbers(column)
    table.check((propensities > 0) & (propensities <= 1), column, "is not in (0, 1]")
    return rows, propensities


def _policy_chances(policy: Any, rows: ClickRows) -> tuple[np.ndarray, slice]:
    """The chance of each logged item in each slot, and the rows that may judge it."""
    items, slots = len(rows.item_ids), len(rows.slot_ids)
    chances, half = np.zeros((items, slots)), len(rows.clicks) // 2
    if isinstance(policy, str):
        if checks.one_of("policy", policy, ("best", "uniform")) == "uniform":
            return chances + 1 / items, slice(None)
        if items < slots:
            raise InputError(f"{items} items are too few to fill {slots} slots")
        model = position_model(*_counts(_part(rows, slice(half))))
        best = arrange(
            model.mean(axis=1), model.mean(axis=0), np.ones(items, bool), np.full(slots, OPEN)
        )
        chances[best, np.arange(slots)] = 1
        return chances, slice(half, None)
    if not isinstance(policy, Mapping):
        page = as_list(policy, "a page")
        if len(set(page)) != slots or len(page) != slots:
            raise InputError(f"the log has {slots} slots, so a page needs {slots} different items")
        policy = dict(zip(page, np.eye(slots), strict=True))
    given = checks.finite_matrix("the policy's chances", [*policy.values()], np.float64)
    if (
        given.shape[1] != slots
        or given.min() < 0
        or not np.allclose(given.sum(axis=0), 1, atol=1e-3)
    ):
        raise InputError(
            f"the policy's chances must add up to 1 in each of the log's {slots} slots"
        )
    places = locate(np.array([*policy], object), rows.item_ids)
    if np.all(places < 0):
        raise InputError(
            f"the log shows none of the policy's items, such as {next(iter(policy))!r}"
        )
    chances[places[places >= 0]] = given[places >= 0]
    return chances, slice(None)


def _by_weights(rows: ClickRows, chances: np.ndarray, propensities: np.ndarray) -> tuple:
    """The estimates, an interval for the lead over the logged rate, and reasons for doubt."""
    modelled, for_policy = np.empty((2, len(propensities)))
    for half, model in cross_fitted(rows):
        modelled[half] = model[rows.items[half], rows.slots[half]]
        for_policy[half] = (model * chances).sum(axis=0)[rows.slots[half]]
    logged = Impressions(
        rows.clicks, chances[rows.items, rows.slots], propensities, modelled, for_policy
    )
    weights, estimates = logged.chances / propensities, []
    for label, some in [
        (None, slice(None)),
        *((rows.slot_ids.tolist()[at], rows.slots == at) for at in np.unique(rows.slots)),
    ]:
        part = Impressions(*(one[some] for one in logged))
        size, clicked = effective_size(weights[some]), bool(part.chances @ part.clicks)
        for name, terms in _estimators.influences(part).items():
            estimates.append(_estimate(label, name, interval(terms, size, clicked), size))
    lead = _estimators.influences(logged)["doubly robust"] - rows.clicks
    ends = lead.mean() + np.array([-Z, Z]) * lead.std() / len(lead) ** 0.5
    return estimates, ends, _too_few(effective_size(weights * rows.clicks))


def cross_fitted(rows: ClickRows) -> list[tuple[np.ndarray, np.ndarray]]:
    """Two halves, each with click chances fitted to the other, which keeps estimates unbiased."""
    halves = np.random.default_rng(0).random(len(rows.clicks)) < 0.5
    return [(half, position_model(*_counts(_part(rows, ~half)))) for half in (halves, ~halves)]


def _by_model(rows: ClickRows, chances: np.ndarray) -> tuple:
    clicks, shown = _counts(rows)
    rates, shares = _estimators.model_rates(clicks, shown, chances), shown.sum(axis=0) / shown.sum()
    # An item's impressions in any slot tell of it, in proportion to the policy's use of it.
    weights = ((chances @ shares) / shown.sum(axis=1).clip(1))[rows.items]
    estimates = []
    for label, draws in zip(
        [None, *rows.slot_ids.tolist()], [rates @ shares, *rates.T], strict=True
    ):
        ends = (draws[0] + np.array([0, -Z, Z]) * draws[1:].std()).clip(0, 1)
        estimates.append(_estimate(label, "position model", ends.tolist(), effective_size(weights)))
    doubts = _too_few(effective_size(weights * rows.clicks))
    if unlinked_slots(shown):
        doubts.append(
            "Some slots share no item with the others, so items cannot be told from slots."
        )
    overall, (_, low, high) = estimates[0], interval(rows.clicks, len(rows.clicks), True)
    return estimates, (overall["low"] - high, overall["high"] - low), doubts


def _estimate(slot: Any, estimator: str, ends: Any, size: float) -> dict[str, Any]:
    found = dict(zip(("estimate", "low", "high"), ends, strict=True))
    return {"slot": slot, "estimator": estimator, **found, "effective_impressions": size}


def _too_few(clicks: float) -> list[str]:
    doubt = (
        f"A conclusion takes {FEWEST_CLICKS} effective clicks, and this policy has {clicks:.0f}."
    )
    return [doubt] if clicks < FEWEST_CLICKS else []


def _part(rows: ClickRows, some: Any) -> ClickRows:
    return ClickRows(rows.item_ids, rows.slot_ids, *(column[some] for column in rows[2:]))


def _counts(rows: ClickRows) -> tuple[np.ndarray, np.ndarray]:
    counts = rows.counts()
    return counts[..., 0], counts.sum(axis=2)
