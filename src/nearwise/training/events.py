"""A dated log as faded likes, with its settings chosen by a split in time."""

import logging
import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core import checks
from nearwise.core.errors import InputError, did_you_mean
from nearwise.data.interactions import EventLog
from nearwise.models.feedback import FIRST_KIND, USUAL_WEIGHTS, FeedbackConfig, make_events
from nearwise.models.sparse import with_values
from nearwise.training import linear as blending
from nearwise.training.fitting import FittedModels, Fitter, Tuned
from nearwise.training.outliers import time_span, without_outliers
from nearwise.training.tuning import FEWEST_USERS, MOST_USERS, search

log = logging.getLogger("nearwise")

PAST_SHARE = 0.9  # of the events; the rest are what calibration tries to foresee
FAINTEST = 1e-4  # of a like, so that an item whose events have faded keeps its place
# Half-lives, as shares of the time that the log covers.
MEMORY, MEMORIES = 0.5, (0.05, 0.15, 0.5, 2)
TRENDS = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 1, math.inf)
WORTHS, RETURN_WORTHS = (0, 0.05, 0.2, 0.5, 1), (-1, -0.3, 0)


class Fading(NamedTuple):
    kind_weights: dict[str, float]  # by kind
    half_life: float  # of a person's events, and of what goes with what
    trend: float  # the half-life of popularity


def fit_events(
    events: EventLog, fitter: Fitter, weights: Any, half_life: float | None, calibrate: bool
) -> tuple[FittedModels, Tuned]:
    events = without_outliers(events)
    given, span = _checked_weights(weights, events.kind_names), time_span(events.times) or math.inf
    kind_weights = _usual_worth(events.kind_names, given)
    fading = Fading(kind_weights, half_life or MEMORY * span, half_life or MEMORY * span / 4)
    settings = Tuned()
    is_past = events.times < np.quantile(events.times, PAST_SHARE)
    if calibrate and _strengths(events, fading.kind_weights)[is_past].max(initial=0) > 0:
        free = [kind for kind in events.kind_names if kind not in given]
        fading, settings = _calibrate(events, is_past, fitter, fading, free, half_life is None)
    for kind in events.kind_names:
        if kind not in USUAL_WEIGHTS and kind not in given:
            warnings.warn(
                f"events of the kind {kind!r} have no usual meaning, and count as "
                f"{fading.worth[kind]:g} of a like; set that with --weights, or weights= in Python",
                stacklevel=2,
            )
    return _fit(events, fitter, fading), settings


def _checked_weights(weights: Any, kinds: list[str]) -> dict[str, float]:
    if not isinstance(weights, Mapping | None):
        raise InputError(f"weights must map each kind of event to a number, not {weights!r}")
    given = {
        str(kind).strip().lower(): checks.number(f"the weight of {kind!r}", weight, -1e6, 1e6)
        for kind, weight in (weights or {}).items()
    }
    for kind in given.keys() - {*kinds, *USUAL_WEIGHTS}:
        warnings.warn(
            f"no event is of the kind {kind!r}; {did_you_mean(kind, kinds)}", stacklevel=2
        )
    return given


def _usual_worth(kinds: list[str], given: dict[str, float]) -> dict[str, float]:
    """In a log without a whole like, such as one of views, the strongest kind becomes one."""
    kind_weights = dict.fromkeys(kinds, 0.0) | USUAL_WEIGHTS | given
    if len(kinds) == 1 and kinds[0] not in {*USUAL_WEIGHTS, *given}:
        kind_weights[kinds[0]] = 1.0
    strongest = max(kind_weights[kind] for kind in kinds)
    if strongest <= 0:
        raise InputError(
            f"no kind of event here ({', '.join(kinds[:20])}) is known to show interest; "
            "give each a weight with --weights, or weights= in Python"
        )
    free = [kind for kind in kinds if kind not in given and kind_weights[kind] > 0]
    return kind_weights | {
        kind: kind_weights[kind] / min(strongest, 1) for kind in free if not given
    }


def _strengths(events: EventLog, kind_weights: Mapping[str, float]) -> np.ndarray:
    return np.array([kind_weights[kind] for kind in events.kind_names])[events.kinds]


def _likes(events: EventLog, kind_weights: Mapping[str, float], half_life: float) -> sp.csr_array:
    """Users by items. A user's events of one item add up, to one like at most."""
    faded = _strengths(events, kind_weights) * 0.5 ** (
        (events.times.max() - events.times) / half_life
    )
    shape = events.users.max() + 1, len(events.item_ids)
    sums = sp.csr_array((faded, (events.users, events.items)), shape)
    return with_values(sums, sums.data.clip(FAINTEST, 1))


def _popularity(likes: sp.csr_array, lasting: np.ndarray) -> np.ndarray:
    """The log of the rates in `likes`, on the scale of the `lasting` ones and smoothed by them."""
    recent = np.bincount(likes.indices, likes.data, len(lasting))
    lasting = np.exp(lasting, dtype=np.float64)
    recent += lasting / lasting.sum() * (0.05 * recent.sum() + 0.2 * len(lasting))
    return np.log(recent / recent.sum() * lasting.sum(), dtype=np.float32).clip(max=0)


def _fit(events: EventLog, fitter: Fitter, fading: Fading) -> FittedModels:
    fit = fitter.fit(_likes(events, fading.kind_weights, fading.half_life))
    popularity = _popularity(
        _likes(events, fading.kind_weights, fading.trend), fit.implicit.popularity
    )
    feedback = FeedbackConfig(fading.kind_weights, fading.half_life, float(events.times.max()))
    return FittedModels(fit.prior_fit, replace(fit.implicit, popularity=popularity), feedback)


def _calibrate(
    events: EventLog,
    is_past: np.ndarray,
    fitter: Fitter,
    fading: Fading,
    free_kinds: list[str],
    is_half_life_free: bool,
) -> tuple[Fading, Tuned]:
    """What is to be foreseen keeps its first weights, so that no setting moves its own goal."""
    past, span = events.take(is_past), time_span(events.times)
    goals = {kind: max(kind_weights, 0) ** 2 for kind, kind_weights in fading.kind_weights.items()}
    future = _likes(events.take(~is_past), goals, math.inf)
    active = np.flatnonzero(future.max(axis=1).toarray() > FAINTEST)
    if len(active) < FEWEST_USERS:
        return fading, Tuned()
    users = np.sort(fitter.rng().permutation(active)[:MOST_USERS])
    log.info("Calibrating: fitting without the latest events")
    trend = _best_trend(past, future, fading, span)
    fading = fading._replace(trend=trend if is_half_life_free else min(trend, fading.half_life))
    model = fitter.knowledge(_fit(past, fitter, fading), Tuned())
    by_user = np.argsort(past.users, kind="stable")
    starts, ends = (np.searchsorted(past.users[by_user], users, side) for side in ("left", "right"))

    def cases(kind_weights: Mapping[str, float]) -> list[blending.Case]:
        every = make_events(past.items, _strengths(past, kind_weights), 1.0, FIRST_KIND, past.times)
        rows = (slice(*future.indptr[user : user + 2]) for user in users)
        return [
            blending.Case(every[by_user[start:end]], future.indices[row], future.data[row])
            for start, end, row in zip(starts, ends, rows, strict=True)
        ]

    def with_values_of(values: Mapping[str | None, float]) -> Fading:
        kind_weights = {kind: values.get(kind, old) for kind, old in fading.kind_weights.items()}
        return fading._replace(kind_weights=kind_weights, half_life=values[None])

    def reading_with(rival: Fading) -> Any:
        return replace(model, feedback=model.feedback._replace(half_life=rival.half_life))

    def accuracies(values: dict[str | None, float]) -> np.ndarray:
        return blending.accuracies(
            reading_with(with_values_of(values)), cases(with_values_of(values).kind_weights)
        )

    steps: dict[str | None, Any] = (
        {None: [share * span for share in MEMORIES]} if is_half_life_free else {}
    )
    for kind in free_kinds[:10]:
        if fading.kind_weights[kind] < 1:  # the strongest kind is the unit
            steps[kind] = RETURN_WORTHS if fading.kind_weights[kind] < 0 else WORTHS
    start: dict[str | None, float] = {None: fading.half_life} | {
        kind: fading.kind_weights[kind] for kind in free_kinds
    }
    fading = with_values_of(search(start, steps, accuracies))
    log.info("Calibrating: weighing the signals")
    volunteered, repeating = (
        blending.fit_weights(
            blending.contests(reading_with(fading), cases(fading.kind_weights), repeat),
            blending.FOR_LIKES.volunteered,
        )
        for repeat in (False, True)
    )
    return fading, Tuned(
        linear=blending.FOR_LIKES._replace(volunteered=volunteered, repeating=repeating),
        users=len(users),
    )


def _best_trend(past: EventLog, future: sp.csr_array, fading: Fading, span: float) -> float:
    """The half-life under which past popularity makes the future's choices likeliest."""
    chosen = np.bincount(future.indices, future.data, future.shape[1])
    lasting = np.log(_likes(past, fading.kind_weights, math.inf).mean(axis=0) + 1e-9) - 1

    def likelihood(share: float) -> float:
        return float(chosen @ _popularity(_likes(past, fading.kind_weights, share * span), lasting))

    return max(TRENDS, key=likelihood) * span
