"""scikit-learn estimators that label many rows from a few. −1 marks a row without a label."""

from nearwise.semi_supervised.auto.classifier import AutoClassifier
from nearwise.semi_supervised.auto.multi_label import AutoMultiLabelClassifier
from nearwise.semi_supervised.auto.regressor import AutoRegressor
from nearwise.semi_supervised.graphs.harmonic import HarmonicClassifier
from nearwise.semi_supervised.graphs.spectral import SpectralClassifier, SpectralRegressor
from nearwise.semi_supervised.streaming.estimators import EigenfunctionClassifier, Eigenfunctions

__all__ = [
    "AutoClassifier",
    "AutoMultiLabelClassifier",
    "AutoRegressor",
    "EigenfunctionClassifier",
    "Eigenfunctions",
    "HarmonicClassifier",
    "SpectralClassifier",
    "SpectralRegressor",
]

for _name in __all__:  # a pickle then names the public class, wherever its file moves
    globals()[_name].__module__ = __name__
