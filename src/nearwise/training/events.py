"""A dated log as faded likes, with its settings chosen by a split in time."""

import logging
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core import checks
from nearwise.core.compiling import in_threads
from nearwise.core.errors import InputError, did_you_mean
from nearwise.data.interactions import Interactions
from nearwise.evaluation.metrics import TOP, ndcg
from nearwise.evaluation.replay import Case
from nearwise.evaluation.splits import time_cut
from nearwise.models.feedback import FIRST_KIND, USUAL_WEIGHTS, FeedbackConfig, make_events
from nearwise.models.popularity import recent_popularity
from nearwise.models.sparse import entries
from nearwise.ranking import pipeline
from nearwise.ranking.linear import FOR_LIKES
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import GREEDY, Filter
from nearwise.training.fitting import FittedModels, Fitter, Tuned
from nearwise.training.linear import fit_weights, query_groups
from nearwise.training.matrices import FAINTEST, event_weights, faded_likes
from nearwise.training.outliers import time_span
from nearwise.training.tuning import FEWEST_USERS, MOST_USERS, Fold, search

log = logging.getLogger("nearwise")


class EventConfig(NamedTuple):
    """Half-lives are shares of the time that the log covers."""

    half_life: float = 0.5
    half_lives: tuple[float, ...] = (0.05, 0.15, 0.5, 2)
    trends: tuple[float, ...] = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 1, math.inf)
    weights: tuple[float, ...] = (0, 0.05, 0.2, 0.5, 1)  # tried for each weaker kind
    return_weights: tuple[float, ...] = (-1, -0.3, 0)


CONFIG = EventConfig()


class Decay(NamedTuple):
    kind_weights: dict[str, float]
    half_life: float  # of a person's events
    memory: float  # the half-life of what goes with what
    trend: float  # the half-life of popularity


def tune_on_events(
    events: Interactions, fitter: Fitter, weights: Any, half_life: float | None, calibrate: bool
) -> tuple[Decay, Tuned, list[Fold]]:
    """`weights` and `half_life` are what the user chose, if anything.

    The fit on all but the last tenth comes too, if it was made with the settings that won.
    """
    given, span = _checked_weights(weights, events.kind_names), time_span(events.times) or math.inf
    memory = half_life or CONFIG.half_life * span
    decay = Decay(_usual_weights(events.kind_names, given), memory, memory, half_life or memory / 4)
    tuned, folds, is_past = Tuned(), list[Fold](), events.times < time_cut(events.times)
    if calibrate and event_weights(events, decay.kind_weights)[is_past].max(initial=0) > 0:
        free = [kind for kind in events.kind_names if kind not in given]
        decay, tuned, folds = _calibrate(events, is_past, fitter, decay, free, half_life is None)
    for kind in events.kind_names:
        if kind not in USUAL_WEIGHTS and kind not in given:
            warnings.warn(
                f"events of the kind {kind!r} have no usual meaning, and count as "
                f"{decay.kind_weights[kind]:g} of a like; set that with --weights, or weights= in "
                "Python",
                stacklevel=2,
            )
    return decay, tuned, folds


def fit_events(events: Interactions, fitter: Fitter, decay: Decay) -> FittedModels:
    fit = fitter.fit(faded_likes(events, decay.kind_weights, decay.memory))
    recent = faded_likes(events, decay.kind_weights, decay.trend)
    implicit = replace(fit.implicit, popularity=recent_popularity(recent, fit.implicit.popularity))
    feedback = FeedbackConfig(decay.kind_weights, decay.half_life, float(events.times.max()))
    return fit._replace(implicit=implicit, feedback=feedback)


def _checked_weights(weights: Any, kinds: Sequence[str]) -> dict[str, float]:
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


def _usual_weights(kinds: Sequence[str], given: dict[str, float]) -> dict[str, float]:
    """In a log without a whole like, such as one of views, the strongest kind becomes one."""
    weights = dict.fromkeys(kinds, 0.0) | USUAL_WEIGHTS | given
    if len(kinds) == 1 and kinds[0] not in {*USUAL_WEIGHTS, *given}:
        weights[kinds[0]] = 1.0
    strongest = max(weights[kind] for kind in kinds)
    if strongest <= 0:
        raise InputError(
            f"no kind of event here ({', '.join(kinds[:20])}) is known to show interest; "
            "give each a weight with --weights, or weights= in Python"
        )
    free = [kind for kind in kinds if kind not in given and weights[kind] > 0]
    return weights | {kind: weights[kind] / min(strongest, 1) for kind in free if not given}


def _calibrate(
    events: Interactions,
    is_past: np.ndarray,
    fitter: Fitter,
    decay: Decay,
    free_kinds: list[str],
    is_half_life_free: bool,
) -> tuple[Decay, Tuned, list[Fold]]:
    """What is to be foreseen keeps its first weights, so that no setting moves its own goal."""
    past, span = events.take(is_past), time_span(events.times)
    goals = {kind: max(weight, 0) ** 2 for kind, weight in decay.kind_weights.items()}
    future = faded_likes(events.take(~is_past), goals, math.inf)
    active = np.flatnonzero(future.max(axis=1).toarray() > FAINTEST)
    if len(active) < FEWEST_USERS:
        return decay, Tuned(), []
    users = np.sort(fitter.rng().permutation(active)[:MOST_USERS])
    log.info("Calibrating: fitting without the latest events")
    trend = _best_trend(past, future, decay, span)
    decay = decay._replace(trend=trend if is_half_life_free else min(trend, decay.half_life))
    fold, first_weights = Fold(fit_events(past, fitter, decay), users), decay.kind_weights
    fitted, theirs = fitter.parameters(fold.fit, Tuned()), past.of_users(users)
    wanted = [
        dict(zip(*map(np.ndarray.tolist, row), strict=True)) for row in entries(future[users])
    ]

    def decay_with(values: Mapping[str | None, float]) -> Decay:
        weights = {kind: values.get(kind, old) for kind, old in decay.kind_weights.items()}
        return decay._replace(kind_weights=weights, half_life=values[None])

    def played_with(tried: Decay) -> tuple[ModelParameters, list[Case]]:
        feedback, starts = fitted.feedback._replace(half_life=tried.half_life), theirs.user_starts()
        likes = event_weights(theirs, tried.kind_weights)
        every = make_events(theirs.items, likes, 1.0, FIRST_KIND, theirs.times)
        histories = (every[starts[user] : starts[user + 1]] for user in users)
        model = replace(fitted, feedback=feedback, stored_index=fitted.index)
        return model, [*map(Case, histories, wanted)]

    # The key None stands for the half-life, and the others for kinds.
    steps: dict[str | None, Any] = {}
    if is_half_life_free:
        steps[None] = [share * span for share in CONFIG.half_lives]
    for kind in free_kinds[:10]:
        if (weight := decay.kind_weights[kind]) < 1:  # the strongest kind is the unit
            steps[kind] = CONFIG.return_weights if weight < 0 else CONFIG.weights
    start: dict[Any, float] = {kind: decay.kind_weights[kind] for kind in free_kinds}
    start[None] = decay.half_life

    def rewards(values: Mapping[str | None, float], some: slice) -> np.ndarray:
        model, cases = played_with(decay_with(values))
        return _accuracies(model, [cases[at] for at in shuffled[some]])

    shuffled = fitter.rng().permutation(len(users))  # the first users may differ from the rest
    decay = decay_with(search(start, steps, rewards))
    log.info("Calibrating: weighing the signals")
    volunteered, repeating = (
        fit_weights(query_groups(*played_with(decay), repeat), FOR_LIKES.volunteered)
        for repeat in (False, True)
    )
    linear = FOR_LIKES._replace(volunteered=volunteered, repeating=repeating)
    feedback = fold.fit.feedback._replace(half_life=decay.half_life)
    folds = [Fold(fold.fit._replace(feedback=feedback), users)]
    return (
        decay,
        Tuned(linear=linear, users=len(users)),
        folds * (decay.kind_weights == first_weights),
    )


def _accuracies(model: ModelParameters, cases: list[Case]) -> np.ndarray:
    """Each case's NDCG among new items, plus that among all."""

    def accuracy(case: Case) -> float:
        user, goals = case.user(model), {False: case.new_items(), True: case.wanted}
        picks = {at: pipeline.rank(user, TOP, Filter(repeat=at), GREEDY).items for at in goals}
        return np.nansum([ndcg(picks[at].tolist(), wanted) for at, wanted in goals.items()])

    return np.array(in_threads(accuracy, cases))


def _best_trend(past: Interactions, future: sp.csr_array, decay: Decay, span: float) -> float:
    """The half-life under which past popularity makes the future's choices likeliest."""
    chosen = np.bincount(future.indices, future.data, future.shape[1])
    lasting = np.log(faded_likes(past, decay.kind_weights, math.inf).mean(axis=0) + 1e-9) - 1

    def likelihood(share: float) -> float:
        recent = faded_likes(past, decay.kind_weights, share * span)
        return float(chosen @ recent_popularity(recent, lasting))

    return max(CONFIG.trends, key=likelihood) * span
