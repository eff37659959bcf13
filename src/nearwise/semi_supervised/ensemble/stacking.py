"""How far each model is trusted, and how sure the result is, both judged on held-out labels."""

import logging
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from nearwise.semi_supervised.base.duplicates import assign_folds
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.ensemble.calibration import Calibration
from nearwise.semi_supervised.ensemble.learners import BaseLearners, fit_learners
from nearwise.semi_supervised.ensemble.strays import StrayModel
from nearwise.semi_supervised.graphs.remoteness import strongest, trust
from nearwise.semi_supervised.views.views import View, ViewRows

log = logging.getLogger("nearwise")


class StackingConfig(NamedTuple):
    folds: int = 5
    enough_held_out: int = 10_000  # labels; later folds are then skipped
    # What each of `BaseLearners` weighs before the labels say otherwise, given plenty of labels:
    text_weights: tuple[float, ...] = (1.5, 0.3, 1, 0, 0, 0)
    column_weights: tuple[float, ...] = (1, 0.3, 1, 1, 1, 1)
    prior_labels: float = 3  # how many labels that belief is worth
    few_columns: int = 16  # with so many the graph's weight doubles, as little noise can hide
    negligible: float = 0.01  # a learner of less weight is dropped


CONFIG = StackingConfig()


class Accuracy(NamedTuple):
    """Shares of the given labels, each predicted without it. All are NaN unless a class has two."""

    model: float = math.nan
    commonest: float = math.nan  # always guessing the commonest class
    supervised: float = math.nan  # the blend of the models that use labelled rows alone
    error: float = math.nan  # the standard error of `model`


class OutOfFold(NamedTuple):
    rows: np.ndarray
    given: np.ndarray
    chances: np.ndarray  # (rows, 2) of the given class, and of the likeliest
    likeliest: np.ndarray


class Ensemble(NamedTuple):
    learners: list[BaseLearners]  # for each view
    weights: np.ndarray  # (views, learners), adding up to 1
    calibration: Calibration
    labelled: np.ndarray  # (views, labels) the node closest to each labelled row
    accuracy: Accuracy | None
    held_out: OutOfFold
    strays: StrayModel | None = None

    def predict(self, views: list[View], rows: list[ViewRows]) -> np.ndarray:
        """A row far from all others keeps its likeliest class, but ends near an even chance."""
        each = zip(views, rows, self.labelled, strict=True)
        trusts = np.max([trust(v.basis.graph, at.anchored, nodes) for v, at, nodes in each], axis=0)
        chances = self.calibration.predict(_mixed(self.learners, self.weights, rows))
        trusts = trusts.clip(1e-3)[:, None]
        return trusts * chances + (1 - trusts) / chances.shape[1]


def fit_ensemble(
    views: list[View], rows: list[ViewRows], labels: LabelSet, typical: list[ViewRows], seed: int
) -> Ensemble:
    """`rows` are the labelled ones, and `typical` a sample of all."""
    prior = _prior_weights(views, labels)
    supervised = bool(prior[:, 1:].any())

    def fit(some: np.ndarray) -> list[BaseLearners]:
        each = zip(views, rows, strict=True)
        return [
            fit_learners(v, at.take(some), labels.take(some), supervised, seed) for v, at in each
        ]

    fold_of = folds_of(labels, np.random.default_rng(seed))
    tested = np.flatnonzero(fold_of >= 0)
    predictions = np.zeros((prior.size, len(tested), labels.classes), np.float32)
    for fold in np.unique(fold_of[tested]):
        log.info("Cross-validating %s labels", f"{len(labels.rows):,}")
        learners, left = fit(np.flatnonzero(fold_of != fold)), np.flatnonzero(fold_of == fold)
        for at, (learner, seen) in enumerate(_each(learners, [one.take(left) for one in rows])):
            if learner is not None:
                predictions[at, fold_of[tested] == fold] = learner.predict(seen)
    part = labels.take(tested)
    weights = stack(predictions, part, prior.ravel()).reshape(prior.shape)
    weights = np.where(weights > CONFIG.negligible, weights, 0)
    weights /= weights.sum()
    learners = [
        BaseLearners._make(one if weight else None for one, weight in zip(found, own, strict=True))
        for found, own in zip(fit(np.arange(len(labels.rows))), weights, strict=True)
    ]
    scores = _stack_without_own(predictions, part, prior.ravel())
    is_right, of_typical = scores.argmax(axis=1) == part.values, _mixed(learners, weights, typical)
    calibration = Calibration.fit(scores, is_right, part.weights, of_typical)
    alone = _stack_without_own(predictions, part, (prior * (np.arange(prior.shape[1]) > 0)).ravel())
    chances = calibration.predict(scores)
    of_given = chances[np.arange(len(tested)), part.values]
    return Ensemble(
        learners,
        weights,
        calibration,
        np.array([strongest(seen.anchored.links) for seen in rows]),
        _accuracy(scores, alone, part, int(labels.mean().argmax())),
        OutOfFold(
            part.rows, part.values, np.c_[of_given, chances.max(axis=1)], scores.argmax(axis=1)
        ),
    )


def _each(learners: list[BaseLearners], rows: list[ViewRows]) -> list[tuple[Any, ViewRows]]:
    return [(learner, seen) for own, seen in zip(learners, rows, strict=True) for learner in own]


def _mixed(learners: list[BaseLearners], weights: np.ndarray, rows: list[ViewRows]) -> np.ndarray:
    each = zip(_each(learners, rows), weights.ravel().tolist(), strict=True)
    return np.sum([weight * one.predict(seen) for (one, seen), weight in each if weight], axis=0)


def _prior_weights(views: list[View], labels: LabelSet) -> np.ndarray:
    """With one label a class the graph has no rival, and the others gain as labels come."""
    weights = np.array(
        [CONFIG.column_weights if view.quantiles else CONFIG.text_weights for view in views], float
    )
    weights[:, 0] *= [1 + CONFIG.few_columns / view.basis.graph.nodes.shape[1] for view in views]
    per_class = max(len(labels.groups()[0]) / labels.classes, 1)
    weights[:, 1:] *= ((per_class - 1) / (per_class + 1)) ** 2
    return weights / weights.sum()


def folds_of(labels: LabelSet, rng: np.random.Generator) -> np.ndarray:
    """Each label's fold, or −1 if it is never held out, as a class's only label cannot be."""
    classes = labels.values[labels.groups()[0]]
    # With no more folds than labels in a class, every class loses about as many as the others.
    folds = int(np.clip(np.median(np.bincount(classes)[classes]), 2, CONFIG.folds))
    fold_of = assign_folds(labels, folds, rng)
    fold_of[fold_of * labels.shares()[fold_of >= 0].sum() >= CONFIG.enough_held_out * folds] = -1
    return fold_of


def stack(predictions: np.ndarray, labels: LabelSet, prior: np.ndarray) -> np.ndarray:
    """The weights of least squared error, drawn towards the prior as by a Dirichlet's mode."""
    used = np.flatnonzero(prior)
    if len(used) < 2 or not len(labels.rows):
        return prior / (prior.sum() or 1)
    errors = (predictions[used] - labels.targets()) * np.sqrt(labels.weights)[:, None]
    errors, belief = errors.reshape(len(used), -1), prior[used] / prior.sum()
    products = errors @ errors.T
    products *= labels.weights.sum() / (products.diagonal().min() + 0.1)  # in the best's variance

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(logs)
        slopes, value = products @ weights, weights @ products @ weights
        gradient = weights * (slopes - value) + CONFIG.prior_labels * (weights - belief)
        return value / 2 - CONFIG.prior_labels * belief @ log_softmax(logs), gradient

    weights = np.zeros(len(prior))
    weights[used] = softmax(minimize(loss, np.log(belief), jac=True, method="L-BFGS-B").x)
    return weights


def _stack_without_own(predictions: np.ndarray, labels: LabelSet, prior: np.ndarray) -> np.ndarray:
    """Blended scores whose weights did not see the row either, so that they flatter nothing."""
    scores = np.zeros(predictions.shape[1:])
    firsts, group_of = labels.groups()
    part_of = np.argsort(np.argsort(labels.values[firsts], kind="stable"))[group_of] % CONFIG.folds
    for part in np.unique(part_of):
        own = part_of == part
        weights = stack(predictions[:, ~own], labels.take(~own), prior)
        scores[own] = np.tensordot(weights, predictions[:, own], 1)
    return scores


def _accuracy(
    scores: np.ndarray, alone: np.ndarray, labels: LabelSet, commonest: int
) -> Accuracy | None:
    if not (count := len(labels.groups()[0])):
        return None
    guesses = scores.argmax(axis=1), commonest, alone.argmax(axis=1)
    shares = labels.shares()
    model, *rivals = (float(np.average(one == labels.values, weights=shares)) for one in guesses)
    likely = (model * count + 2) / (count + 4)  # after Agresti and Coull, so 100% has an error too
    return Accuracy(model, rivals[0], rivals[1], math.sqrt(likely * (1 - likely) / (count + 4)))
