"""From what people did to a catalogue's parameters."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.interactions import Interactions
from nearwise.evaluation.splits import HELD_OUT, all_but, time_cut
from nearwise.models.feedback import USUAL_WEIGHTS
from nearwise.models.sequence import ANY_RATING
from nearwise.models.transition_fit import fit_transitions
from nearwise.ranking.network import LearnedRanker
from nearwise.ranking.parameters import ModelParameters
from nearwise.training import network, ranker
from nearwise.training.cases import held_out_cases, next_cases
from nearwise.training.events import fit_events, tune_on_events
from nearwise.training.fitting import FittedModels, Fitter, Tuned
from nearwise.training.matrices import event_weights, of_one_feedback, reward_matrix
from nearwise.training.outliers import time_span, without_outliers
from nearwise.training.tuning import Fold, tune_on_users

log = logging.getLogger("nearwise")
SELDOM = 0.005  # of the rows; if fewer are repeats, the ranker does not learn about those


class Trained(NamedTuple):
    model: ModelParameters
    facts: dict[str, Any]  # for `Catalog.info`


def train(
    history: Interactions, fitter: Fitter, weights: Any, half_life: float | None, calibrate: bool
) -> Trained:
    """`weights` and `half_life` are what the user chose for events, if anything."""
    is_events = history.feedback == "events"
    history = of_one_feedback(history, USUAL_WEIGHTS | ({} if is_events else weights or {}))
    if not len(history):
        raise InputError("no row of the history shows interest in an item")
    history = without_outliers(history).without_idle_users().in_order()
    facts: dict[str, Any] = {"users": len(history.user_ids), "reactions": len(history)}
    folds: list[Fold] = []
    if is_events:
        decay, tuned, folds = tune_on_events(history, fitter, weights, half_life, calibrate)
        facts["weights"] = {kind: decay.kind_weights[kind] for kind in history.kind_names}
    else:
        matrix = reward_matrix(history)
        tuned, folds = tune_on_users(matrix, fitter) if calibrate else (Tuned(), [])
        facts["reactions"] = int(matrix.nnz)
        del matrix

    def fit(part: Interactions, fitted: FittedModels | None = None) -> ModelParameters:
        if fitted is None and is_events:
            fitted = fit_events(part, fitter, decay)
        fitted = fitted or fitter.fit(reward_matrix(part.without_idle_users()))
        return _with_transitions(fitter.parameters(fitted, tuned), part, fitter)

    unordered = ordered = None
    if folds and not is_events:
        unordered = _unordered_ranker(history, folds, fit, fitter.seed)
    if calibrate and history.is_dated:
        ordered = _ordered_ranker(history, folds, fit, fitter.seed)
    log.info("Fitting on all %s users", f"{len(history.user_ids):,}")
    model = replace(fit(history), ordered=ordered, unordered=unordered)
    is_learned = any(each and each.network for each in (ordered, unordered))
    facts |= {"calibrated_on": tuned.users, "ranker": "learned" if is_learned else "linear"}
    return Trained(model, facts)


def _with_transitions(
    model: ModelParameters, history: Interactions, fitter: Fitter
) -> ModelParameters:
    strengths = np.ones(len(history))
    if history.feedback == "events":
        strengths = event_weights(history, model.feedback.kind_weights)
    elif history.feedback == "ratings":
        strengths = ANY_RATING + (1 - ANY_RATING) * model.feedback.liking(history.unit_rewards)
    span = time_span(history.times) if history.is_dated else 0
    return replace(model, transitions=fit_transitions(history, strengths, span, fitter.rng()))


def _unordered_ranker(
    history: Interactions, folds: list[Fold], fit: Callable, seed: int
) -> LearnedRanker | None:
    """On the users that tuning held out. It uses up `folds`."""
    rng = np.random.default_rng(seed)
    each = -(-ranker.CONFIG.unordered_cases // sum(len(fold.users) for fold in folds))
    groups: list[ranker.Candidates | None] = []
    while folds:
        fitted, users = folds.pop()
        log.info("Ranking for held-out users")
        model = fit(history.of_users(all_but(users, len(history.user_ids))), fitted)
        cases = held_out_cases(history.of_users(users), model.feedback, each, rng)
        groups += ranker.query_groups(model, cases, repeat=False)
    return ranker.fit_ranker(groups, network.CONFIG.unordered_anchor, seed)


def _ordered_ranker(
    history: Interactions, folds: list[Fold], fit: Callable, seed: int
) -> LearnedRanker | None:
    """On the last tenth of the log, and on earlier tenths until there are enough cases.

    Features must come from before each tenth, or the ranker would trust edges that hold the answer.
    """
    rng = np.random.default_rng(seed)
    config, repeat, rest = ranker.CONFIG, _has_repeats(history), history
    groups: list[ranker.Candidates | None] = []
    for fold in range(1, config.most_folds + 1):
        cut = time_cut(history.times, fold * HELD_OUT)
        past = rest.take(rest.times < cut)
        if not len(past) or len(past) == len(rest):
            continue
        log.info("Ranking for later events, split %d", fold)
        model = fit(past, folds.pop().fit if folds else None)
        cases = next_cases(rest, model.feedback, cut, config.most_cases - len(groups), rng)
        groups, rest = groups + ranker.query_groups(model, cases, repeat), past
        if len(groups) >= config.enough_cases:
            break
    return ranker.fit_ranker(groups, network.CONFIG.ordered_anchor, seed)


def _has_repeats(history: Interactions) -> bool:
    sample = history.take(history.users % (len(history) // 1_000_000 + 1) == 0)
    order = np.lexsort((sample.items, sample.users))
    users, items, times = sample.users[order], sample.items[order], sample.times[order]
    again = (users[1:] == users[:-1]) & (items[1:] == items[:-1]) & (times[1:] != times[:-1])
    return bool(again.sum() > SELDOM * len(sample))
