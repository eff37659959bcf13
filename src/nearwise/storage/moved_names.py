"""Where the classes went that users' pickles of earlier releases name.

A pickle imports a module and asks it for a class. For each module below that no longer exists,
the import gives an empty one that answers from the table.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The module that a release named, and each of its classes' module and name today, all within
# `nearwise`. A named tuple is pickled by position, so its fields keep their order, and any new
# one comes last and has a default.
MOVED = {
    "graph._additive": {"Additive": "graph.additive.Additive"},
    "graph._eigenfunctions": {"EigenfunctionBasis": "graph.eigenfunctions.EigenfunctionBasis"},
    "semi_supervised._auto": {
        "Doubt": "semi_supervised.auto.searching.Doubt",
        "Taken": "semi_supervised.auto.estimator.MultiViewRows",
        "AutoClassifier": "semi_supervised.auto.classifier.AutoClassifier",
    },
    "semi_supervised._auto_saving": {"Basis": "semi_supervised.auto.schemas.ViewBasis"},
    "semi_supervised._blend": {
        "Accuracy": "semi_supervised.ensemble.stacking.Accuracy",
        "HeldOut": "semi_supervised.ensemble.stacking.OutOfFold",
        "Blend": "semi_supervised.ensemble.stacking.Ensemble",
    },
    "semi_supervised._calibration": {
        "Calibration": "semi_supervised.ensemble.calibration.Calibration"
    },
    "semi_supervised._eigenfunction": {
        "Basis": "semi_supervised.streaming.estimators.SampleBasis",
        "Taken": "semi_supervised.streaming.estimators.DenseRows",
        "Eigenfunctions": "semi_supervised.streaming.estimators.Eigenfunctions",
        "EigenfunctionClassifier": "semi_supervised.streaming.estimators.EigenfunctionClassifier",
    },
    "semi_supervised._evening": {"Evening": "semi_supervised.views.quantiles.QuantileTransform"},
    "semi_supervised._forest": {"Forest": "semi_supervised.ensemble.forest.Forest"},
    "semi_supervised._harmonic": {
        "Basis": "semi_supervised.graphs.harmonic.HarmonicBasis",
        "Solution": "semi_supervised.graphs.harmonic.HarmonicSolution",
        "HarmonicClassifier": "semi_supervised.graphs.harmonic.HarmonicClassifier",
    },
    "semi_supervised._labels": {"Labels": "semi_supervised.base.labels.LabelSet"},
    "semi_supervised._members": {
        "OnGraph": "semi_supervised.ensemble.learners.GraphRidge",
        "Kernel": "semi_supervised.ensemble.learners.KernelRidge",
        "Logistic": "semi_supervised.ensemble.learners.LogisticModel",
        "Members": "semi_supervised.ensemble.learners.BaseLearners",
    },
    "semi_supervised._row_graph": {
        "Placed": "semi_supervised.graphs.row_graph.AnchoredRows",
        "RowGraph": "semi_supervised.graphs.row_graph.RowGraph",
    },
    "semi_supervised._space": {"Space": "semi_supervised.graphs.space.FeatureSpace"},
    "semi_supervised._spectral": {
        "Solution": "semi_supervised.graphs.spectral.SpectralSolution",
        "SpectralClassifier": "semi_supervised.graphs.spectral.SpectralClassifier",
        "SpectralRegressor": "semi_supervised.graphs.spectral.SpectralRegressor",
    },
    "semi_supervised._spectral_basis": {
        "Rule": "semi_supervised.graphs.spectral_basis.SpectralWeights",
        "SpectralBasis": "semi_supervised.graphs.spectral_basis.SpectralBasis",
    },
    "semi_supervised._views": {
        "Seen": "semi_supervised.views.views.ViewRows",
        "View": "semi_supervised.views.views.View",
    },
    "tables": {},
    "tables.column_kinds": {
        "Categories": "data.features.column_kinds.OneHot",
        "Codes": "data.features.column_kinds.Codes",
        "Dates": "data.features.column_kinds.Dates",
        "Embedded": "data.features.column_kinds.Embedded",
        "Numbers": "data.features.column_kinds.Quantities",
        "Scale": "data.features.column_kinds.Scale",
        "Words": "data.features.column_kinds.Words",
    },
    "tables.encoder": {"TableEncoder": "data.features.encoder.TableEncoder"},
    "tables.terms": {"Vocabulary": "data.features.terms.Vocabulary"},
}


class _MovedModules:
    """A finder and loader for Python's imports, asked only after the usual ones have failed."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != "nearwise" or module not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name, place in MOVED[module.__name__.partition(".")[2]].items():
            home, _, new_name = place.rpartition(".")
            setattr(module, name, getattr(import_module(f"nearwise.{home}"), new_name))


def install() -> None:
    sys.meta_path.append(_MovedModules())
