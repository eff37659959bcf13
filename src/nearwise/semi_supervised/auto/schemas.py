"""How `AutoClassifier` is stored. The names written out here are the format, and must stay."""

from typing import Any, NamedTuple

from nearwise.semi_supervised.base.saving import Schema
from nearwise.semi_supervised.ensemble import forest
from nearwise.semi_supervised.ensemble.calibration import Calibration
from nearwise.semi_supervised.ensemble.learners import (
    BaseLearners,
    GraphRidge,
    KernelRidge,
    LogisticModel,
)
from nearwise.semi_supervised.ensemble.stacking import Accuracy, Ensemble, OutOfFold
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows
from nearwise.semi_supervised.graphs.schemas import SPACE, SPECTRAL_BASIS
from nearwise.semi_supervised.views.quantiles import QuantileTransform
from nearwise.semi_supervised.views.views import View, ViewRows
from nearwise.storage.archive import require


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

VIEW_ROWS = Schema(
    ViewRows, "anchored whole normalised", {"anchored": Schema(AnchoredRows, "links points")}
)

KERNEL = Schema(KernelRidge, "stretch centres reach coefficients mean")
LOGISTIC = Schema(LogisticModel, "slopes offset")
FOREST = Schema(
    forest.Forest,
    "roots columns thresholds branches classes",
    check=lambda forest, _: require(forest.is_sound(), "its forest is broken"),
)
BASE_LEARNERS = Schema(
    BaseLearners,
    "graph kernel logistic forest weighted_logistic weighted_kernel",
    {
        "graph": Schema(GraphRidge, "at_nodes slopes offset"),
        "kernel": KERNEL,
        "logistic": LOGISTIC,
        "forest": FOREST,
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
