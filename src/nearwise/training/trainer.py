"""From what people did to a catalogue's parameters."""

import logging
from typing import Any, NamedTuple

from nearwise.core.errors import InputError
from nearwise.data.interactions import Interactions
from nearwise.models.feedback import USUAL_WEIGHTS
from nearwise.ranking.parameters import ModelParameters
from nearwise.training.events import fit_events, tune_on_events
from nearwise.training.fitting import Fitter, Tuned
from nearwise.training.matrices import of_one_feedback, reward_matrix
from nearwise.training.outliers import without_outliers
from nearwise.training.tuning import tune_on_users

log = logging.getLogger("nearwise")


class Trained(NamedTuple):
    model: ModelParameters
    facts: dict[str, Any]  # for `Catalog.info`


def train(
    history: Interactions, fitter: Fitter, weights: Any, half_life: float | None, calibrate: bool
) -> Trained:
    """`weights` and `half_life` are what the user chose for events, if anything."""
    is_events = history.feedback == "events"
    history = of_one_feedback(history, USUAL_WEIGHTS | ({} if is_events else weights or {}))
    if not len(history):
        raise InputError("no row of the history shows interest in an item")
    facts: dict[str, Any] = {}
    history = without_outliers(history).without_idle_users().in_order()
    if is_events:
        decay, tuned = tune_on_events(history, fitter, weights, half_life, calibrate)
        log.info("Fitting on all %s users", f"{len(history.user_ids):,}")
        fit, rows = fit_events(history, fitter, decay), len(history)
        facts["weights"] = {kind: decay.kind_weights[kind] for kind in history.kind_names}
    else:
        matrix = reward_matrix(history)
        tuned = tune_on_users(matrix, fitter) if calibrate else Tuned()
        log.info("Fitting on all %s users", f"{len(history.user_ids):,}")
        fit, rows = fitter.fit(matrix), int(matrix.nnz)
    counts = {"users": len(history.user_ids), "reactions": rows, "calibrated_on": tuned.users}
    return Trained(fitter.parameters(fit, tuned), counts | facts)
