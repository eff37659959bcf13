"""What a second process compiles during a command's first run.

It works on a blank model, so that it need not wait for the kernels that fit a real one.
"""

import gc
import sys
from dataclasses import replace

import numpy as np

from nearwise.data.interactions import Interactions
from nearwise.evaluation.replay import Case
from nearwise.models.edges import Edges
from nearwise.models.feedback import reaction
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import Prior, Tuning
from nearwise.models.transition_fit import fit_transitions
from nearwise.ranking import pipeline
from nearwise.ranking.candidates import compile_scan
from nearwise.ranking.estimates import estimates
from nearwise.ranking.explanations import strongest_effects
from nearwise.ranking.features import FEATURES
from nearwise.ranking.linear import FOR_LIKES
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import Exploration, Filter
from nearwise.ranking.user_state import UserState
from nearwise.training.network import Groups, fit_network
from nearwise.training.ranker import query_groups

ITEMS, EXPLORING = 8, Exploration(1.0)


def picks() -> None:
    """The scan takes longest, and the command needs it last but for the list's rules."""
    compile_scan(model := _blank_model())
    _pick(UserState(model))


def build() -> None:
    """The command compiles the fit and the person, so this takes the scan, the ranker and picks."""
    model, rng = _blank_model(), np.random.default_rng(0)
    compile_scan(model)
    ids = np.arange(ITEMS)
    history = Interactions.of("likes", ids[:2], ids, users=ids // (ITEMS // 2), items=ids)
    model = replace(model, transitions=fit_transitions(history, np.ones(ITEMS), 0, rng))
    case = Case(reaction(0, 1.0), {1: 1.0})
    query_groups(model, [(0, case)], repeat=False)
    features = np.zeros((2, FEATURES), np.int16)
    groups = Groups(features, np.ones(2, np.float32), np.zeros(2, bool), np.array([0, 2]))
    fit_network(groups, np.arange(1), 0.1, 0).log_odds(features.astype(np.float32))
    items = _pick(user := case.user(model))
    estimates(user, items)
    strongest_effects(user, items, 1, 0.0)


def _pick(user: UserState) -> np.ndarray:
    return pipeline.recommend(user, 2, Filter(), EXPLORING, diverse=True).items


def _blank_model() -> ModelParameters:
    numbers, vectors = np.full(ITEMS, 0.5, np.float32), np.eye(ITEMS, dtype=np.float32)
    implicit = ImplicitModel(numbers, vectors, Edges.none(ITEMS))
    prior = Prior(numbers, vectors, numbers)
    return ModelParameters(prior, implicit, Tuning(None, 0.5, 0.5), FOR_LIKES)


if __name__ == "__main__":
    gc.disable()
    {"picks": picks, "build": build}[sys.argv[1]]()
