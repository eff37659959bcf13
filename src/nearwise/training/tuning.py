"""Choose a catalogue's settings by replaying held-out users.

They are played twice: as newcomers who answer our picks, and as people who bring their own likes.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from nearwise.evaluation.replay import Newcomer, replay
from nearwise.models.feedback import make_events
from nearwise.models.sparse import Interactions, entries, split_users
from nearwise.ranking.linear import LinearWeights
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Exploration
from nearwise.ranking.user_state import UserState
from nearwise.training import linear as blending
from nearwise.training.fitting import FittedModels, Fitter, Tuned

log = logging.getLogger("nearwise")
Key = TypeVar("Key")

MOST_USERS, FEWEST_USERS = 1_000, 30
LIKE_USERS, LIKE_PICKS = 60, 20
RATING_PICKS, RATING_OFFER = 20, 300
MOST_CASES = 1_500
# Held-out likes overrate popular items, which users were shown most. Weighing those a fifth less
# costs half a percent of accuracy, and keeps picks closer to the person's own taste.
EXPOSURE = LinearWeights(reward=0.8, popularity=0.8, direction=1, ease_scores=1, had=1, strength=1)
# Multiples of each default, tried one setting after another.
Steps = Mapping[str, tuple[float, ...]]
RATING_STEPS: Steps = {"noise": (0.35, 0.6, 1.6), "mix": (0, 0.5, 1.5), "width": (0, 3, 6)}
LIKE_STEPS: Steps = {"noise": (0.35, 3), "mix": (0, 2)}


class Fold(NamedTuple):
    fit: FittedModels
    held_out: sp.csr_array


def calibrate(history: Interactions, fitter: Fitter) -> Tuned:
    least, rng = 10 if history.has_ratings else 2, fitter.rng()
    if np.sum(np.diff(history.matrix.indptr) >= least) < FEWEST_USERS:
        return Tuned()
    folds: list[Fold] = []
    for rest, held_out in split_users(history.matrix, least, MOST_USERS, rng):
        log.info("Calibrating: fitting without held-out group %d", len(folds) + 1)
        folds.append(Fold(fitter.fit(rest), held_out))
        if (
            sum(fold.held_out.shape[0] for fold in folds) >= MOST_USERS / 2
            and not history.has_ratings
        ):
            break
    users = sum(fold.held_out.shape[0] for fold in folds)
    settings = Tuned(users=users)
    settings = settings._replace(multiples=_for_newcomers(folds, fitter, users, rng))
    log.info("Calibrating: weighing the signals")
    played = []
    for fold in folds:
        model = fitter.knowledge(fold.fit, settings)
        cases = _cases(fold.held_out, model, MOST_CASES // users, rng)
        played += blending.contests(model, cases, repeat=False)
    linear = folds[0].fit.implicit.linear
    volunteered = blending.fit_weights(played, linear.volunteered)
    volunteered = volunteered * (1 if history.has_ratings else np.array(EXPOSURE))
    answering = volunteered if history.has_ratings else linear.answering
    return settings._replace(
        linear=linear._replace(volunteered=volunteered, repeating=volunteered, answering=answering)
    )


def search(
    start: Mapping[Key, float],
    steps: Mapping[Key, Iterable[float]],
    rewards: Callable[[dict[Key, float]], np.ndarray],
) -> dict[Key, float]:
    """Try each setting's steps in turn. `rewards` gives one for each user.

    A value gives way only to one that beats it by a standard error, so that a small history does
    not tune on noise.
    """
    best = dict(start)
    to_beat = rewards(best) if steps else np.empty(0)
    for name, values in steps.items() if len(to_beat) > 1 else ():
        log.info("Calibrating: trying values of %s", name)
        rivals = {value: rewards(best | {name: value}) for value in values if value != best[name]}
        gains = {value: _sure_gain(found - to_beat) for value, found in rivals.items()}
        winner = max(gains, key=gains.__getitem__)
        if gains[winner] > 0:
            best[name], to_beat = winner, rivals[winner]
    return best


def _sure_gain(gains: np.ndarray) -> float:
    return float(gains.mean() - gains.std(ddof=1) / np.sqrt(len(gains)))


def _for_newcomers(
    folds: list[Fold], fitter: Fitter, users: int, rng: np.random.Generator
) -> dict[str, float]:
    if fitter.has_ratings:
        steps, groups = RATING_STEPS, [_raters(fold.held_out, rng) for fold in folds]
    else:
        share = min(LIKE_USERS / users, 1)
        steps, groups = LIKE_STEPS, [_likers(fold.held_out, share) for fold in folds]
    unused = {*fitter.fixed, *["mix"] * (folds[0].fit.prior_fit.tentative is None)}

    @cache
    def mixed(fold: int, mix: float) -> ModelParameters:
        return fitter.knowledge(folds[fold].fit, Tuned({"mix": mix}))

    def rewards(multiples: dict[str, float]) -> np.ndarray:
        totals = []
        for fold, newcomers in enumerate(groups):
            tuning = fitter.tuning(folds[fold].fit, multiples)
            model = replace(mixed(fold, multiples["mix"]), tuning=tuning)
            for newcomer in newcomers:
                taste = UserState(model, popularity=0 if fitter.has_ratings else 1)
                totals.append(replay(taste, Exploration(tuning.width), newcomer))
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
    held_out: sp.csr_array, model: ModelParameters, each: int, rng: np.random.Generator
) -> Iterator[blending.Case]:
    """Each user shows up to `each` random parts of their history, of different lengths."""
    neutral, full = model.feedback.neutral, model.feedback.full
    for items, values in entries(held_out):
        most = len(items) * 4 // 5
        lengths = [*(length for length in (0, 1, 3, 10, 30) if length < most), most]
        for length in rng.permutation(lengths)[:each]:
            shown, rest = np.split(rng.permutation(len(items)), [length])
            kind_weights = ((values[rest] - neutral) / (full - neutral)).clip(0, 1) ** 2
            yield blending.Case(make_events(items[shown], values[shown]), items[rest], kind_weights)
