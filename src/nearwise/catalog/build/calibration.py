"""Choose a prior's settings by replaying held-out users as newcomers."""

import logging
from collections.abc import Callable
from functools import cache

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.build.history import Interactions, entries, split_users
from nearwise.taste.belief import Belief
from nearwise.taste.index import SearchIndex
from nearwise.taste.model import Exploration
from nearwise.taste.prior import Draft, Prior, Tuning
from nearwise.taste.replay import Newcomer, replay

log = logging.getLogger("nearwise")

MOST_USERS, FEWEST_USERS = 1_000, 30
LIKE_PICKS, LIKE_OFFER = (
    30,
    600,
)  # picks come from the most liked items, so the rest can be left out
RATING_PICKS, RATING_OFFER = 20, 300
# Multiples of each default, tried one setting after another.
STEPS = {"noise": (0.35, 0.6, 1.6), "mix": (0, 0.5, 1.5), "width": (0, 3, 6)}

Fold = tuple[Draft, list[Newcomer]]


def calibrate(
    history: Interactions,
    draft_from: Callable[[sp.csr_array], Draft],
    rank: int,
    fixed: dict[str, float],
    rng: np.random.Generator,
) -> tuple[Tuning, int]:
    """Multiples of a draft's default settings, and the number of users who decided them.

    A default gives way only to a value that beats it by a standard error, so that a small history
    does not tune on noise. Tuning in `fixed` are left alone.
    """
    best = Tuning(1.0, 1.0, 1.0)
    least = 10 if history.has_ratings else 2
    if np.sum(np.diff(history.matrix.indptr) >= least) < FEWEST_USERS or len(fixed) == len(STEPS):
        return best, 0
    folds: list[Fold] = []
    for rest, held_out in split_users(history.matrix, least, MOST_USERS, rng):
        log.info("Calibrating: fitting without held-out group %d", len(folds) + 1)
        offer = _rated_offer if history.has_ratings else _popular_offer
        folds.append(offer(draft_from(rest), held_out, rng))

    @cache
    def prior(fold: int, mix: float) -> tuple[Prior, SearchIndex]:
        mixed = folds[fold][0].prior(mix, rank)
        return mixed, SearchIndex.of(mixed)

    @cache
    def rewards(multiples: Tuning) -> np.ndarray:
        totals = []
        for fold, (draft, newcomers) in enumerate(folds):
            tuning = apply(draft.defaults, multiples, fixed)
            for newcomer in newcomers:
                model = Belief(*prior(fold, tuning.mix), tuning)
                totals.append(replay(model, Exploration(tuning.width), newcomer))
        return np.array(totals)

    for name, steps in STEPS.items():
        if name in fixed or (name == "mix" and folds[0][0].tentative is None):
            continue
        log.info("Calibrating: trying values of %s", name)
        rivals = [best._replace(**{name: step}) for step in steps]
        margins = [_sure_gain(rewards(rival) - rewards(best)) for rival in rivals]
        if max(margins) > 0:
            best = rivals[int(np.argmax(margins))]
    return best, len(rewards(best))


def apply(defaults: Tuning, multiples: Tuning, fixed: dict[str, float]) -> Tuning:
    scaled = Tuning(*(value * times for value, times in zip(defaults, multiples, strict=True)))
    return scaled._replace(**fixed)


def _sure_gain(gains: np.ndarray) -> float:
    return float(gains.mean() - gains.std(ddof=1) / np.sqrt(len(gains)))


def _popular_offer(draft: Draft, held_out: sp.csr_array, rng: np.random.Generator) -> Fold:
    offer = np.argsort(-draft.mean, kind="stable")[:LIKE_OFFER]
    items, picks = np.arange(len(offer)), min(LIKE_PICKS, len(offer) // 2)
    return draft.take(offer), [Newcomer(items, row, picks) for row in held_out[:, offer].toarray()]


def _rated_offer(draft: Draft, held_out: sp.csr_array, rng: np.random.Generator) -> Fold:
    """A rating is known only for what the user rated, so that is all they are offered."""
    offer, newcomers = np.unique(held_out.indices), []
    for items, ratings in entries(held_out):
        some = rng.permutation(len(items))[:RATING_OFFER]
        picks = min(RATING_PICKS, len(some) // 2)
        newcomers.append(Newcomer(np.searchsorted(offer, items[some]), ratings[some], picks))
    return draft.take(offer), newcomers
