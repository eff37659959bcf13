"""Train the learned ranker on query groups, and keep it if it beats the linear weights."""

import logging
import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nearwise.core.compiling import in_threads, slices
from nearwise.evaluation.metrics import TOP, discounted, ideal, sure_gain
from nearwise.evaluation.replay import Case
from nearwise.models.sequence import scrambled
from nearwise.ranking import pipeline
from nearwise.ranking.candidates import from_scan
from nearwise.ranking.estimates import calibration_terms
from nearwise.ranking.features import (
    HAD,
    IS_NEW,
    LINEAR,
    PAUSE,
    USER,
    linear_features,
    network_features,
)
from nearwise.ranking.linear import LOG_ODDS
from nearwise.ranking.network import LearnedRanker, Network
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import GREEDY, Filter, Query
from nearwise.ranking.ranker import linear_score, usual_weights
from nearwise.training.network import FEATURE_UNIT, Groups, fit_network

log = logging.getLogger("nearwise")


class RankerConfig(NamedTuple):
    enough_cases: int = 20_000  # with fewer, a dated history is split again
    most_cases: int = 26_000  # twice as many add about 1%, and take half as long again
    unordered_cases: int = 8_000
    most_folds: int = 4
    fewest_groups: int = 100  # with a gain among their candidates
    few_groups: int = 2_500  # a network that saw fewer tends to lose, so it must win clearly
    held_out: int = 6  # one user in this many is kept from the network, to judge it
    newton_steps: int = 12
    outsiders: int = 8  # random candidates, since a rerank or a filter may bring any item
    disguised: int = 16  # one scanned item in this many is shown as if it had no history


CONFIG = RankerConfig()


class Candidates(NamedTuple):
    """One case's candidates."""

    user: int
    features: np.ndarray  # as `Groups` holds them
    gains: np.ndarray
    is_had: np.ndarray
    is_disguised: np.ndarray
    linear: np.ndarray  # (2, candidates): log-odds by the linear weights, without and with repeats
    terms: tuple[float, ...]  # for the calibration


def query_groups(
    model: ModelParameters, cases: Iterable[tuple[int, Case]], repeat: bool
) -> list[Candidates | None]:
    """Each case through the first three stages. `repeat` says whether users choose items again.

    None stands for a case that would neither train the ranker nor judge it.
    """
    asked = [(user, case, case.wanted if repeat else case.new_items()) for user, case in cases]

    def work(some: slice) -> list[Candidates | None]:
        return [_candidates(model, *each, repeat) for each in asked[some] if each[2]]

    return [group for part in in_threads(work, slices(len(asked), 256)) for group in part]


def _candidates(
    model: ModelParameters, name: int, case: Case, wanted: dict[int, float], repeat: bool
) -> Candidates | None:
    user = case.user(model)
    query = Query.of(user, 1, Filter(repeat=repeat), GREEDY)._replace(is_wide=True)
    scanned = from_scan(user, query)
    listed = pipeline.pool(user, query, lambda *_: scanned).tolist()
    if wanted.keys().isdisjoint(listed) and not _is_held_out(name):
        return None
    drawn = random.Random(name << 16 | len(case.events)).choices(
        range(len(model)), k=CONFIG.outsiders
    )
    outsiders = sorted({*drawn}.difference(listed, query.barred.tolist()))
    items = np.array(listed := listed + outsiders, np.int64)
    # The other sources propose an item for its history, and without that it would look lucky.
    hidden = {item for item in scanned.tolist() if (item + name) % CONFIG.disguised == 0}
    hidden.update(outsiders[::2])
    gains = np.array([wanted.get(item, 0.0) for item in listed], np.float32)
    gains *= max(wanted.values()) / ideal(wanted)
    linear = linear_features(user, items)
    features = np.rint(network_features(user, items, linear).clip(-31, 31) / FEATURE_UNIT)
    scores = [linear_score(linear, usual_weights(user, again)) for again in (False, True)]
    flags = linear[:, HAD] != 0, np.array([item in hidden for item in listed])
    judged = LOG_ODDS * np.array(scores, np.float32), calibration_terms(user)
    return Candidates(name, features.astype(np.int16), gains, *flags, *judged)


def _is_held_out(user: int) -> bool:
    return scrambled(user) * CONFIG.held_out < 2**32


def fit_ranker(groups: list[Candidates | None], anchor: float, seed: int) -> LearnedRanker | None:
    """A trial network is judged on held-out users. The one that is kept sees all."""
    useful = [group for group in groups if group and group.gains.any()]
    is_held = np.array([_is_held_out(group.user) for group in useful], bool)
    if min(is_held.sum() * CONFIG.held_out, len(useful) - is_held.sum()) < CONFIG.fewest_groups:
        return None
    log.info("Training the ranker on %s groups", f"{len(useful):,}")
    table, held = _stacked(useful), [one for one in groups if one and _is_held_out(one.user)]
    seen = np.flatnonzero(~is_held), np.arange(len(useful))
    trial, network = in_threads(lambda chosen: fit_network(table, chosen, anchor, seed), seen)
    if not _is_better(held, trial, len(useful) < CONFIG.few_groups):
        return LearnedRanker(None, _calibration(held, [group.linear[1] for group in held]))
    # Each network's log-odds have their own level, so the trial's cannot stand in for these.
    return LearnedRanker(network, _calibration(held, [_log_odds(network, one) for one in held]))


def _log_odds(network: Network, group: Candidates) -> np.ndarray:
    return network.log_odds(group.features * np.float32(FEATURE_UNIT))


def _stacked(groups: list[Candidates]) -> Groups:
    """Disguised items teach the network what to make of one that is added after the build."""
    features, gains, is_had, is_disguised = map(np.concatenate, [*zip(*groups, strict=True)][1:5])
    features[is_disguised, : LINEAR + 1], features[is_disguised, IS_NEW] = 0, 1 / FEATURE_UNIT
    # A newcomer's pause of 0 must not pass for one that the network has learned about.
    pauses = features[:, PAUSE]
    pauses.clip(pauses[features[:, USER] > 0].min(initial=pauses.max()), out=pauses)
    return Groups(features, gains, is_had, np.cumsum([0, *(len(group.gains) for group in groups)]))


def _is_better(groups: list[Candidates], network: Network, is_doubted: bool) -> bool:
    """By the likelihood of what was chosen, unless NDCG, which is noisier, is surely worse.

    A network that `is_doubted` must lead in NDCG by 2.5 standard errors.
    """
    judged = ((group, _log_odds(network, group)) for group in groups if group.gains.any())
    leads = np.array(
        [_merits(group, scores, scores) - _merits(group, *group.linear) for group, scores in judged]
    )
    log.info("The ranker's lead in NDCG on held-out users: %+.4f", leads[:, 1].mean() / 2)
    likelihoods, gains = leads.T
    return bool(likelihoods.mean() > 0 and sure_gain(gains, 2.5 if is_doubted else -1) >= 0)


def _merits(group: Candidates, for_new: np.ndarray, for_all: np.ndarray) -> np.ndarray:
    """Log-likelihood and NDCG, each among the new candidates plus among all."""
    merits, is_new = np.zeros(2), ~group.is_had
    for scores, gains in (for_new[is_new], group.gains[is_new]), (for_all, group.gains):
        if gains.any():
            likelihood = gains @ (scores - np.logaddexp.reduce(scores))
            merits += likelihood, discounted(gains[np.argsort(-scores)[:TOP]].tolist())
    return merits


def _calibration(groups: list[Candidates], scores: list[np.ndarray]) -> np.ndarray:
    """A logistic regression of which candidates were chosen, by Newton's method."""
    terms = np.repeat([group.terms for group in groups], [*map(len, scores)], axis=0)
    design = np.c_[np.concatenate(scores), terms]
    chosen = np.concatenate([group.gains for group in groups]) > 0
    weights = np.zeros(design.shape[1])
    for _ in range(CONFIG.newton_steps):
        chances = expit(design @ weights)
        curvature = (design.T * (chances * (1 - chances))) @ design + np.eye(len(weights))
        weights += np.linalg.solve(curvature, (chosen - chances) @ design - weights)
    return weights
