"""Score nearwise and its baselines on users held out of a history."""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.catalog import Catalog, data_of
from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.subspace import leading_factors
from nearwise.core.vectors import side_by_side
from nearwise.data.interactions import Interactions
from nearwise.evaluation.replay import Newcomer
from nearwise.evaluation.splits import all_but, held_out_users
from nearwise.experiments.offline import returning
from nearwise.experiments.offline.history import RewardMatrix, as_table
from nearwise.experiments.offline.linucb import play_linucb
from nearwise.experiments.offline.scores import Score, Standing, mean_and_error
from nearwise.models.prior import Prior
from nearwise.models.regression import gram_operator
from nearwise.models.sparse import (
    entries,
    item_counts,
    per_entry,
    with_values,
)
from nearwise.people.recommender import Recommender

log = logging.getLogger("nearwise")

LINUCB_RANK = 32
LINUCB_WIDTHS = (0.0, 0.1, 0.3, 1.0)
LIKE_OFFER = 20_000  # the baselines pick from this many of the most liked items


class Comparison(NamedTuple):
    users: int
    newcomers: list[Score]  # of the reward per pick
    returning: list[Standing]


def compare(
    rows: Interactions, build: Callable[[Any], Catalog], picks: int, users: int, seed: int
) -> Comparison:
    """`build` makes a catalogue from a table.

    With ratings, a newcomer is offered only what they rated. Otherwise every item is on offer.
    """
    picks, users = checks.whole("picks", picks), checks.whole("users", users, least=2)
    rng = np.random.default_rng(checks.whole("seed", seed, least=0))
    history = RewardMatrix.of(rows)
    sizes = np.diff(history.matrix.indptr)
    least = 2 * picks if history.has_ratings else 1
    per_pick: dict[str, list[float]] = defaultdict(list)
    folds, shuffling = [], rng.spawn(1)[0]
    for fold, group in enumerate(held_out_users(sizes, least, users, rng), 1):
        others = all_but(group, len(sizes))
        rest, held_out = history.matrix[others], history.matrix[group]
        if not rest.nnz:
            break
        known = np.flatnonzero(item_counts(rest))
        part = history._replace(ids=history.ids[known], matrix=rest[:, known])
        catalog = build(as_table(rows.of_users(others)))
        log.info("Replaying held-out group %d", fold)
        for name, rewards in _play(part, catalog, held_out[:, known], picks, rng).items():
            per_pick[name].extend(rewards)
        folds.append(returning.score_fold(part, catalog, held_out[:, known], shuffling))
    ours = np.array(per_pick["nearwise"])
    if len(ours) < 2:
        need = f"with {least} ratings each; try fewer --picks" if history.has_ratings else "in all"
        raise InputError(f"a comparison needs at least two users {need}")
    widths = [name for name in per_pick if name.startswith("LinUCB")]
    per_pick["LinUCB"] = per_pick[max(widths, key=lambda name: sum(per_pick[name]))]
    low, high = history.reward_range
    scores = []
    for name in ("nearwise", "LinUCB", "popular", "random"):
        theirs = np.array(per_pick[name])
        mean, lead = low + (high - low) * theirs, (high - low) * (ours - theirs)
        scores.append(Score(name, *mean_and_error(mean), *mean_and_error(lead)))
    return Comparison(len(ours), scores, returning.by_length(folds))


def _play(
    history: RewardMatrix,
    catalog: Catalog,
    held_out: sp.csr_array,
    picks: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Each policy's reward per pick, from 0 to 1, for each held-out user."""
    prior, noise = _plain_prior(history, rng)
    popular = np.argsort(-item_counts(history.matrix), kind="stable")
    place = np.argsort(popular)
    newcomers, scores = [], defaultdict(list)
    for items, rewards in entries(held_out):
        if history.has_ratings and len(items) < 2:
            continue
        turns = min(picks, len(items) // 2 if history.has_ratings else len(popular))
        scores["nearwise"].append(_our_reward(history, catalog, items, rewards, turns))
        if history.has_ratings:
            order = np.argsort(place[items])
            newcomer = Newcomer(items[order], rewards[order], turns)
            scores["random"].append(rewards.mean())
        else:
            offer = popular[:LIKE_OFFER]
            newcomer = Newcomer(offer, np.isin(offer, items).astype(np.float32), turns)
            scores["random"].append(len(items) / len(popular))
        scores["popular"].append(newcomer.rewards[:turns].mean())
        newcomers.append(newcomer)
    for width in LINUCB_WIDTHS if newcomers else ():
        totals = play_linucb(prior, noise, width, newcomers)
        scores[f"LinUCB {width}"] = list(totals / [newcomer.picks for newcomer in newcomers])
    return scores


def _our_reward(
    history: RewardMatrix, catalog: Catalog, items: np.ndarray, rewards: np.ndarray, turns: int
) -> float:
    low, high = history.reward_range
    known = dict(
        zip(
            map(data_of(catalog).items.ids.resolve, history.ids[items]),
            rewards.tolist(),
            strict=True,
        )
    )
    # Among what a person chose to rate, only the rating is left to foresee.
    person = Recommender(catalog, seed=0, popularity=0 if history.has_ratings else None)
    total = 0.0
    for _ in range(turns):
        (item,) = person.recommend(among=known if history.has_ratings else None)
        total += known.get(item, 0)
        person.update(item, min(low + (high - low) * known.get(item, 0), high))
    return total / turns


def _plain_prior(history: RewardMatrix, rng: np.random.Generator) -> tuple[Prior, float]:
    """LinUCB as an engineer would set it up: truncated SVD around like rates or mean ratings."""
    matrix, counts = history.matrix, item_counts(history.matrix)
    users, items = matrix.shape
    mean, extra, noise = counts / users, [], 0.1**0.5
    if history.has_ratings:
        centred = matrix.data - per_entry(matrix, matrix.sum(axis=1) / np.diff(matrix.indptr))
        quality = np.bincount(matrix.indices, centred) / (counts + 5)
        spread = max(matrix.data.std(), 0.05)
        mean, noise = matrix.data.mean() + quality, float(spread / 2**0.5)
        extra = [quality / 2, np.full(items, spread / 2)]
        matrix = with_values(matrix, centred - quality[matrix.indices])
    factors = leading_factors(gram_operator(matrix), items, LINUCB_RANK, rng) / users**0.5
    own_variance = np.zeros(items, np.float32)
    return Prior(mean.astype(np.float32), side_by_side(factors, *extra), own_variance), noise
