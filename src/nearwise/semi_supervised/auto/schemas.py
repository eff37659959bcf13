"""How `AutoClassifier` is stored. The names written out here are the format, and must stay."""

from typing import Any, NamedTuple

from nearwise.semi_supervised.base.saving import SPACE, SPECTRAL_BASIS, Schema
from nearwise.semi_supervised.ensemble import forest as _forest
from nearwise.semi_supervised.ensemble.calibration import Calibration
from nearwise.semi_supervised.ensemble.learners import (
    BaseLearners,
    GraphRidge,
    KernelRidge,
    LogisticModel,
)
from nearwise.semi_supervised.ensemble.stacking import Accuracy, Ensemble, OutOfFold
from nearwise.semi_supervised.views.quantiles import QuantileTransform
from nearwise.semi_supervised.views.views import View


class ViewBasis(NamedTuple):
    encoder: list[dict[str, Any]] | None  # as `TableEncoder.saved` gives it
    views: list[View]


VIEW = Schema(
    View,
    "spaces shares basis evening",
    {
        "spaces": SPACE,
        "basis": SPECTRAL_BASIS,
        "evening": Schema(QuantileTransform, "knots heights"),
    },
)
AUTO_BASIS = Schema(ViewBasis, "encoder views", {"views": VIEW})

KERNEL = Schema(KernelRidge, "stretch centres reach coefficients mean")
LOGISTIC = Schema(LogisticModel, "slopes offset")
BASE_LEARNERS = Schema(
    BaseLearners,
    "graph kernel logistic forest weighted_logistic weighted_kernel",
    {
        "graph": Schema(GraphRidge, "at_nodes slopes offset"),
        "kernel": KERNEL,
        "logistic": LOGISTIC,
        "forest": Schema(_forest.Forest, "roots columns thresholds branches classes"),
        "weighted_logistic": LOGISTIC,
        "weighted_kernel": KERNEL,
    },
)
ENSEMBLE = Schema(
    Ensemble,
    "members weights calibration labelled accuracy held_out",
    {
        "members": BASE_LEARNERS,
        "calibration": Schema(Calibration, "offset slope"),
        "accuracy": Schema(Accuracy, "model commonest supervised error"),
        "held_out": Schema(OutOfFold, "rows given chances likeliest"),
    },
)
