"""Score top picks from the whole catalogue by NDCG."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.catalog.catalog import Catalog, ids_of
from nearwise.core.compiling import slices
from nearwise.core.ids import Id
from nearwise.evaluation.metrics import TOP, ndcg
from nearwise.experiments.offline import baselines
from nearwise.models.sparse import entries

MOST_CELLS = 2**22  # of the scores held at once
TIE_BREAK = 1e-4  # of popularity, which also answers for people with no history


class Task(NamedTuple):
    """People by items. A stored entry of `barred` or `wanted` counts whatever its value."""

    shown: sp.csr_array  # the likes that a baseline goes by
    barred: sp.csr_array
    wanted: sp.csr_array
    bonus: sp.csr_array | None = None  # added to item-to-item scores, whose largest is 1


def ndcg_by_row(picks: Iterable[Any], wanted: sp.csr_array) -> np.ndarray:
    """For each person's list of columns, best first. NaN for someone who wants nothing."""
    goals = (dict.fromkeys(columns.tolist(), 1.0) for columns, _ in entries(wanted))
    return np.array([ndcg(own, goal) for own, goal in zip(picks, goals, strict=True)])


def columns_by_id(catalog: Catalog, ids: np.ndarray) -> dict[Id, int]:
    """The column of each of the catalogue's ids, or −1 if only its features list the item."""
    resolved = map(ids_of(catalog).resolve, ids.tolist())
    return dict.fromkeys(catalog.ids, -1) | {item: column for column, item in enumerate(resolved)}


def score_popular(popularity: np.ndarray, task: Task) -> np.ndarray:
    order = np.argsort(-popularity, kind="stable")
    heads = ((order[: TOP + len(barred)], barred) for barred, _ in entries(task.barred))
    return ndcg_by_row((head[~np.isin(head, barred)][:TOP] for head, barred in heads), task.wanted)


def score_item_to_item(
    likes: sp.csr_array,
    popularity: np.ndarray,
    tasks: Sequence[Task],
    shares: Sequence[float] = (0,),
    scorers: Iterable[tuple[str, baselines.Scorer]] | None = None,
) -> list[dict[str, np.ndarray]]:
    """For each task, each setting's NDCGs, with each of these `shares` of `popularity` added.

    Other `scorers` than the usual ones must offer the `most_liked` items too.
    """
    offer = baselines.most_liked(popularity)
    popular = (popularity[offer] / (popularity.max() or 1)).astype(np.float32)
    size = max(MOST_CELLS // max(len(offer), likes.shape[0]), 1)
    results: list[dict[str, np.ndarray]] = [{} for _ in tasks]
    for name, scorer in scorers or baselines.item_to_item(likes, offer):
        for task, result in zip(tasks, results, strict=True):
            picks: dict[float, list[np.ndarray]] = defaultdict(list)
            for rows in slices(task.shown.shape[0], size):
                scores = _adjusted(scorer(task.shown[rows]), task, rows, offer)
                for share in shares:
                    picks[share] += [
                        offer[at] for at in _top(scores + (share + TIE_BREAK) * popular)
                    ]
            for share, lists in picks.items():
                result[name + f", popularity {share:g}" * bool(share)] = ndcg_by_row(
                    lists, task.wanted
                )
    return results


def _adjusted(scores: np.ndarray, task: Task, rows: slice, offer: np.ndarray) -> np.ndarray:
    barred = task.barred[rows][:, offer].tocoo().coords
    scores[barred] = 0
    largest = scores.max(axis=1, keepdims=True)
    scores /= np.where(largest > 0, largest, 1)
    if task.bonus is not None:
        scores += task.bonus[rows][:, offer].toarray()
    scores[barred] = -np.inf
    return scores


def _top(scores: np.ndarray) -> list[np.ndarray]:
    count, found = min(TOP, scores.shape[1]), []
    for row in scores:
        best = np.argpartition(-row, count - 1)[:count]
        best = best[np.lexsort((best, -row[best]))]
        found.append(best[row[best] > -np.inf])
    return found
