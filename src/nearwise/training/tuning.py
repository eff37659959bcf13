"""Choose a catalogue's settings by replaying held-out users.

They are played twice: as newcomers who answer our picks, and as people who bring their own likes.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from nearwise.evaluation.metrics import sure_gain
from nearwise.evaluation.replay import Case, Newcomer, replay
from nearwise.evaluation.splits import all_but, held_out_users
from nearwise.models.feedback import FeedbackConfig, make_events
from nearwise.models.sparse import entries
from nearwise.ranking.linear import LinearRanker, LinearWeights
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Exploration
from nearwise.ranking.user_state import UserState
from nearwise.training.fitting import FittedModels, Fitter, Tuned
from nearwise.training.linear import fit_weights, query_groups

log = logging.getLogger("nearwise")
Key = TypeVar("Key")

MOST_USERS, FEWEST_USERS = 1_000, 30
LIKE_USERS, LIKE_PICKS = 60, 20
RATING_PICKS, RATING_OFFER = 20, 300
MOST_CASES = 1_500
# Held-out likes overrate popular items, which users were shown most. Weighing those a fifth less
# costs half a percent of accuracy, and keeps picks closer to the person's own taste.
EXPOSURE = LinearWeights(reward=0.8, popularity=0.8, affinity=1, ease=1, had=1, strength=1)
# Multiples of each default, tried one setting after another.
Steps = Mapping[str, tuple[float, ...]]
RATING_STEPS: Steps = {"noise": (0.35, 0.6, 1.6), "mix": (0, 0.5, 1.5), "width": (0, 3, 6)}
LIKE_STEPS: Steps = {"noise": (0.35, 3), "mix": (0, 2)}
# Shares of the users, and the lead in standard errors that a value needs by then to go on.
HEATS = (0.25, -0.5), (0.5, 0.0), (1.0, 1.0)


class Fold(NamedTuple):
    fit: FittedModels
    users: np.ndarray  # whose rows, or whose later rows, it has not seen


def tune_on_users(matrix: sp.csr_array, fitter: Fitter) -> tuple[Tuned, list[Fold]]:
    least, rng, sizes = 10 if fitter.is_rated else 2, fitter.rng(), np.diff(matrix.indptr)
    if np.sum(sizes >= least) < FEWEST_USERS:
        return Tuned(), []
    folds, users = list[Fold](), 0
    for group in held_out_users(sizes, least, MOST_USERS, rng):
        log.info("Calibrating: fitting without held-out group %d", len(folds) + 1)
        folds.append(Fold(fitter.fit(matrix[all_but(group, len(sizes))]), group))
        users += len(group)
        if users >= MOST_USERS / 2 and not fitter.is_rated:
            break
    tuned, groups = Tuned(_for_newcomers(matrix, folds, fitter, rng), users=users), []
    log.info("Calibrating: weighing the signals")
    for fold in folds:
        model = fitter.parameters(fold.fit, tuned)
        cases = _cases(matrix[fold.users], model.feedback, MOST_CASES // users, rng)
        groups += query_groups(model, cases, repeat=False)
    linear = folds[0].fit.linear
    weights = fit_weights(groups, linear.volunteered) * (
        1 if fitter.is_rated else np.array(EXPOSURE)
    )
    answering = weights if fitter.is_rated else linear.answering
    return tuned._replace(linear=LinearRanker(weights, weights, answering)), folds


def search(
    start: Mapping[Key, float],
    steps: Mapping[Key, Iterable[float]],
    rewards: Callable[[dict[Key, float], slice], np.ndarray],
) -> dict[Key, float]:
    """Try each setting's steps in turn. `rewards` gives one for each user of a slice.

    A value gives way only to one that beats it by a standard error, so that a small history does
    not tune on noise.
    """
    best = dict(start)
    to_beat = rewards(best, slice(None)) if steps else np.empty(0)
    for name, values in steps.items() if len(to_beat) > 1 else ():
        log.info("Calibrating: trying values of %s", name or "the half-life")
        rivals = [value for value in values if value != best[name]]
        played = {value: _race(partial(rewards, best | {name: value}), to_beat) for value in rivals}
        winners = {value: found for value, found in played.items() if found is not None}
        if winners:
            best[name] = max(winners, key=lambda value: sure_gain(winners[value] - to_beat))
            to_beat = winners[best[name]]
    return best


def _race(rewards: Callable[[slice], np.ndarray], to_beat: np.ndarray) -> np.ndarray | None:
    """Every user's reward, or None as soon as the lead falls short of one of the `HEATS`."""
    found = np.empty(0)
    for share, errors in HEATS:
        end = max(round(share * len(to_beat)), min(FEWEST_USERS, len(to_beat)))
        found = np.r_[found, rewards(slice(len(found), end))]
        if sure_gain(found - to_beat[:end], errors) <= 0:
            return None
    return found


def _for_newcomers(
    matrix: sp.csr_array, folds: list[Fold], fitter: Fitter, rng: np.random.Generator
) -> dict[str, float]:
    if fitter.is_rated:
        steps, groups = RATING_STEPS, [_raters(matrix[fold.users], rng) for fold in folds]
    else:
        share = min(LIKE_USERS / sum(len(fold.users) for fold in folds), 1)
        steps, groups = LIKE_STEPS, [_likers(matrix[fold.users], share) for fold in folds]
    unused = {*fitter.fixed, *["mix"] * (folds[0].fit.prior_fit.tentative is None)}

    @cache
    def mixed(fold: int, mix: float) -> ModelParameters:
        return fitter.parameters(folds[fold].fit, Tuned({"mix": mix}))

    everyone = [(fold, newcomer) for fold, group in enumerate(groups) for newcomer in group]

    def rewards(multiples: dict[str, float], some: slice) -> np.ndarray:
        totals = []
        for fold, newcomers in groupby(everyone[some], itemgetter(0)):
            tuning = fitter.tuning(folds[fold].fit, multiples)
            model = mixed(fold, multiples["mix"])
            model = replace(model, tuning=tuning, stored_index=model.index)
            for _, newcomer in newcomers:
                user = UserState(model, popularity=0 if fitter.is_rated else 1)
                totals.append(replay(user, Exploration(tuning.width), newcomer))
        return np.array(totals)

    tried = {name: values for name, values in steps.items() if name not in unused}
    return search(dict.fromkeys(steps, 1.0), tried, rewards)


def _likers(held_out: sp.csr_array, share: float) -> list[Newcomer]:
    some, picks = (
        held_out[: round(share * held_out.shape[0])],
        min(LIKE_PICKS, held_out.shape[1] // 2),
    )
    return [Newcomer(items, likes, picks, is_all=False) for items, likes in entries(some)]


def _raters(held_out: sp.csr_array, rng: np.random.Generator) -> list[Newcomer]:
    """A rating is known only for what the user rated, so that is all they are offered."""
    newcomers = []
    for items, ratings in entries(held_out):
        some = rng.permutation(len(items))[:RATING_OFFER]
        newcomers.append(Newcomer(items[some], ratings[some], min(RATING_PICKS, len(some) // 2)))
    return newcomers


def _cases(
    held_out: sp.csr_array, feedback: FeedbackConfig, each: int, rng: np.random.Generator
) -> Iterator[Case]:
    """Each user shows up to `each` random parts of their history, of different lengths."""
    for items, rewards in entries(held_out):
        most = len(items) * 4 // 5
        lengths = [*(length for length in (0, 1, 3, 10, 30) if length < most), most]
        for length in rng.permutation(lengths)[:each]:
            shown, rest = np.split(rng.permutation(len(items)), [length])
            gains = feedback.liking(rewards[rest]) ** 2
            wanted = dict(zip(items[rest].tolist(), gains.tolist(), strict=True))
            yield Case(make_events(items[shown], rewards[shown]), wanted)
