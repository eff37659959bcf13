"""Held-out users bring part of their history, and the rest is to be found."""

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.evaluation.metrics import TOP
from nearwise.experiments.offline import ranking
from nearwise.experiments.offline.history import RewardMatrix
from nearwise.experiments.offline.scores import Results, Standing, standings
from nearwise.models.sparse import entries, per_entry
from nearwise.people.recommender import Recommender

COUNTS = (1, 3, 10)
HIGH = 0.749  # of the scale: 4 stars of 5, allowing for rounding


def score_fold(
    history: RewardMatrix, catalog: Catalog, held_out: sp.csr_array, rng: np.random.Generator
) -> dict[str, Results]:
    """By how much users show. `catalog` is built on `history`, whose columns `held_out` shares."""
    sizes = per_entry(held_out, np.diff(held_out.indptr))
    turns = np.concatenate([rng.permutation(size) for size in np.diff(held_out.indptr)])
    counts = {str(count): np.full_like(sizes, count) for count in COUNTS}
    counts["four fifths"] = sizes * 4 // 5
    is_high, tasks = held_out.data >= HIGH, []
    for count in counts.values():
        takes_part = (count > 0) & (count < sizes)
        is_shown, is_hidden = takes_part & (turns < count), takes_part & (turns >= count)
        shown, wanted = (_likes(held_out, part & is_high) for part in (is_shown, is_hidden))
        tasks.append(ranking.Task(shown, _only(held_out, is_shown), wanted))
    likes = _likes(history.matrix, history.matrix.data >= HIGH)
    popularity = likes.sum(axis=0)
    rivals = ranking.score_item_to_item(likes, popularity, tasks)
    return {
        name: {
            "nearwise": {"": _score_ours(history, catalog, task)},
            "item-to-item": tried,
            "popular": {"": ranking.score_popular(popularity, task)},
        }
        for name, task, tried in zip(counts, tasks, rivals, strict=True)
    }


def by_length(folds: list[dict[str, Results]]) -> list[Standing]:
    """The folds' results together."""
    found = []
    for name, first in folds[0].items():
        results = {
            policy: {
                setting: np.concatenate([fold[name][policy][setting] for fold in folds])
                for setting in tried
            }
            for policy, tried in first.items()
        }
        found += standings(results, {name: np.ones(len(results["nearwise"][""]), bool)})
    return found


def _score_ours(history: RewardMatrix, catalog: Catalog, task: ranking.Task) -> np.ndarray:
    (low, high), resolve = history.reward_range, ids_of(catalog).resolve
    column_of, picks = ranking.columns_by_id(catalog, history.ids), []
    for (items, shares), wants in zip(
        entries(task.barred), np.diff(task.wanted.indptr), strict=True
    ):
        person = Recommender(catalog, seed=0)
        rewards = (low + (high - low) * shares.astype(np.float64)).clip(low, high)
        person.update_many(zip(map(resolve, history.ids[items].tolist()), rewards, strict=True))
        picks.append([column_of[item] for item in person.recommend(TOP if wants else 0)])
    return ranking.ndcg_by_row(picks, task.wanted)


def _only(matrix: sp.csr_array, is_kept: np.ndarray) -> sp.csr_array:
    """Some of the entries, stored zeros included."""
    starts = np.r_[0, np.cumsum(is_kept)][matrix.indptr].astype(matrix.indptr.dtype)
    return sp.csr_array((matrix.data[is_kept], matrix.indices[is_kept], starts), matrix.shape)


def _likes(matrix: sp.csr_array, is_liked: np.ndarray) -> sp.csr_array:
    likes = _only(matrix, is_liked)
    likes.data[:] = 1
    return likes
