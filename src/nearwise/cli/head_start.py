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
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import GREEDY, Filter
from nearwise.training.network import Groups, fit_network
from nearwise.training.ranker import query_groups

ITEMS = 8


def picks() -> None:
    """The scan takes as long to compile as the rest of a pick."""
    compile_scan(_blank_model())


def build() -> None:
    """The command fits and tunes first, so this takes the scan and the ranker, and then picks."""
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
    user = case.user(model)
    items = pipeline.recommend(user, 3, Filter(), GREEDY, diverse=True).items
    estimates(user, items)
    strongest_effects(user, items, 1, 0.0)


def _blank_model() -> ModelParameters:
    numbers, vectors = np.full(ITEMS, 0.5, np.float32), np.eye(ITEMS, 2, dtype=np.float32)
    implicit = ImplicitModel(numbers, vectors, Edges.none(ITEMS))
    return ModelParameters(Prior(numbers, vectors, numbers), implicit, Tuning(None, 0.5, 0.5))


if __name__ == "__main__":
    gc.disable()
    {"picks": picks, "build": build}[sys.argv[1]]()
