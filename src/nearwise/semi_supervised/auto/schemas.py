"""How the automatic estimators are stored. The names written out here are the format."""

from typing import Any, NamedTuple

import numpy as np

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
from nearwise.semi_supervised.ensemble.strays import StrayModel
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows
from nearwise.semi_supervised.graphs.schemas import SPACE, SPECTRAL_BASIS
from nearwise.semi_supervised.jobs.gaussian_process import GaussianProcess
from nearwise.semi_supervised.jobs.linear import TextModel
from nearwise.semi_supervised.jobs.regression import MeanErrors, Regression, Regressors, TargetScale
from nearwise.semi_supervised.jobs.tagging import Tagger
from nearwise.semi_supervised.views.quantiles import QuantileTransform
from nearwise.semi_supervised.views.views import View, ViewRows
from nearwise.storage.archive import require


class ViewBasis(NamedTuple):
    encoder: list[dict[str, Any]] | None  # as `TableEncoder.saved` gives it
    views: list[View]
    probe: np.ndarray | None = None  # checksums of some of the fit's rows
    held_rows: np.ndarray | None = None  # that the graphs were made from, unless that is all


VIEW = Schema(
    View,
    "spaces shares basis evening",
    {
        "spaces": SPACE,
        "basis": SPECTRAL_BASIS,
        "evening": Schema(QuantileTransform, "knots heights"),
    },
)
AUTO_BASIS = Schema(ViewBasis, "encoder views probe held_rows", {"views": VIEW})

VIEW_ROWS = Schema(
    ViewRows, "anchored whole normalised words", {"anchored": Schema(AnchoredRows, "links points")}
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
    "members weights calibration labelled accuracy held_out strays",
    {
        "members": BASE_LEARNERS,
        "calibration": Schema(Calibration, "offset slope"),
        "accuracy": Schema(Accuracy, "model commonest supervised error"),
        "held_out": Schema(OutOfFold, "rows given chances likeliest"),
        "strays": Schema(StrayModel, "view share known centres fading"),
    },
)

TEXT_MODEL = Schema(TextModel, "words embedded offset")
PROCESS = Schema(GaussianProcess, "stretch sizes centres dual mean")
TAGGER = Schema(
    Tagger,
    "offsets text keywords process threshold tested held_out",
    {"text": TEXT_MODEL, "process": PROCESS},
)
REGRESSION = Schema(
    Regression,
    "regressors weights scale usual_variance width errors",
    {
        "regressors": Schema(
            Regressors,
            "process trees ridge",
            {"process": PROCESS, "trees": FOREST, "ridge": TEXT_MODEL},
        ),
        "scale": Schema(TargetScale, "takes_logs mean deviation lowest highest floor"),
        "errors": Schema(MeanErrors, "model median"),
    },
)
