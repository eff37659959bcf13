"""How `AutoClassifier` is stored. The names written out here are the format, and must stay."""

from typing import Any, NamedTuple

from nearwise.semi_supervised.base.saving import SPACE, SPECTRAL_BASIS, Record
from nearwise.semi_supervised.ensemble import forest as _forest
from nearwise.semi_supervised.ensemble.calibration import Calibration
from nearwise.semi_supervised.ensemble.learners import Kernel, Logistic, Members, OnGraph
from nearwise.semi_supervised.ensemble.stacking import Accuracy, Blend, HeldOut
from nearwise.semi_supervised.views.quantiles import Evening
from nearwise.semi_supervised.views.views import View


class Basis(NamedTuple):
    encoder: list[dict[str, Any]] | None  # as `TableEncoder.saved` gives it
    views: list[View]


VIEW = Record(
    View,
    "spaces shares basis evening",
    {"spaces": SPACE, "basis": SPECTRAL_BASIS, "evening": Record(Evening, "knots heights")},
)
AUTO_BASIS = Record(Basis, "encoder views", {"views": VIEW})

KERNEL = Record(Kernel, "stretch centres reach coefficients mean")
LOGISTIC = Record(Logistic, "slopes offset")
MEMBERS = Record(
    Members,
    "graph kernel logistic forest weighted_logistic weighted_kernel",
    {
        "graph": Record(OnGraph, "at_nodes slopes offset"),
        "kernel": KERNEL,
        "logistic": LOGISTIC,
        "forest": Record(_forest.Forest, "roots columns thresholds branches classes"),
        "weighted_logistic": LOGISTIC,
        "weighted_kernel": KERNEL,
    },
)
BLEND = Record(
    Blend,
    "members weights calibration labelled accuracy held_out",
    {
        "members": MEMBERS,
        "calibration": Record(Calibration, "offset slope"),
        "accuracy": Record(Accuracy, "model commonest supervised error"),
        "held_out": Record(HeldOut, "rows given chances likeliest"),
    },
)
