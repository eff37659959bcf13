"""Scores that put the rows of one rare class first.

Texts are scored by a support vector machine in which the rare class weighs heavily, and plain
columns by the classifier's ensemble.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit
from scipy.stats import rankdata

from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.ensemble.stacking import Ensemble, fit_ensemble
from nearwise.semi_supervised.jobs.linear import TextDesign, TextModel, dual_ridge
from nearwise.semi_supervised.views.views import View, ViewRows


class FindingConfig(NamedTuple):
    most_labels: int = 3_000  # that are learnt from, whose cost is their cube
    ridge: float = 4.5
    wanted_weight: float = 10  # of all the wanted rows together, beside 1 for all the others
    embedded_share: float = 0.4
    passes: int = 3  # of finding the rows inside the margin


CONFIG = FindingConfig()


class Finder(NamedTuple):
    text: TextModel | None
    columns: Ensemble | None
    weights: np.ndarray  # of the two

    def predict(self, views: list[View], rows: list[ViewRows]) -> np.ndarray:
        scores = np.zeros(len(rows[0].normalised))
        if self.text:
            design = TextDesign.of(views[0], rows[0], CONFIG.embedded_share)
            scores += self.weights[0] * self.text.predict(design)[:, 0]
        if self.columns:
            scores += self.weights[1] * _log_odds(self.columns.predict(views[-1:], rows[-1:])[:, 1])
        return scores


def fit_finder(
    views: list[View], rows: list[ViewRows], labels: LabelSet, typical: list[ViewRows], seed: int
) -> tuple[Finder, np.ndarray]:
    """The labels are 1 for a wanted row, else 0. Also scores each of them from the others."""
    is_wanted, held_out = labels.values == 1, np.zeros((2, len(labels.rows)))
    finder = Finder(None, None, np.ones(2))
    if views[0].is_text:
        design = TextDesign.of(views[0], rows[0], CONFIG.embedded_share)
        dual, held_out[0] = squared_hinge(design.gram(), is_wanted, labels.weights)
        finder = finder._replace(text=TextModel.of(design, dual, dual.sum(axis=0)))
    if not views[-1].is_text:
        ensemble = fit_ensemble(views[-1:], rows[-1:], labels, typical[-1:], seed)
        tested, given, chances, _ = ensemble.held_out
        odds = _log_odds(chances[:, 0]) * (2 * given - 1)
        held_out[1, np.searchsorted(labels.rows, tested)] = odds
        finder = finder._replace(columns=ensemble)
    if len(views) > 1:  # each counts by how well it has ordered the labelled rows
        spreads = [finder._replace(weights=one).predict(views, typical).std() for one in np.eye(2)]
        skills = [max(_auc(scores, is_wanted) - 0.5, 0.05) ** 2 for scores in held_out]
        finder = finder._replace(weights=skills / np.maximum(spreads, 1e-9))
    return finder, finder.weights @ held_out


def squared_hinge(
    gram: np.ndarray, is_wanted: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Dual coefficients and leave-one-out scores. It is ridge on the rows inside the margin."""
    balance = is_wanted.sum() / (CONFIG.wanted_weight * np.sum(~is_wanted))
    weights = weights * np.where(is_wanted, 1, balance)
    noise, signs = CONFIG.ridge * weights.mean() / weights, 2.0 * is_wanted[:, None] - 1
    gram, inside = gram + 1, np.ones(len(gram), bool)
    for _ in range(CONFIG.passes):
        used, dual = inside, np.zeros(signs.shape)
        dual[used], left_out = dual_ridge(gram[np.ix_(used, used)], signs[used], noise[used])
        scores = gram @ dual
        if np.array_equal(inside := (signs * scores < 1)[:, 0], used):
            break
    scores[used] = left_out
    return dual, scores[:, 0]


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return logit(chances.astype(np.float64).clip(1e-6, 1 - 1e-6))


def _auc(scores: np.ndarray, is_wanted: np.ndarray) -> float:
    return (rankdata(scores)[is_wanted].mean() - (is_wanted.sum() + 1) / 2) / np.sum(~is_wanted)
