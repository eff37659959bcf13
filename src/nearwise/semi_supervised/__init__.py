"""scikit-learn estimators that label many rows from a few. −1 marks a row without a label."""

from nearwise.semi_supervised._auto import AutoClassifier
from nearwise.semi_supervised._eigenfunction import EigenfunctionClassifier, Eigenfunctions
from nearwise.semi_supervised._harmonic import HarmonicClassifier
from nearwise.semi_supervised._spectral import SpectralClassifier, SpectralRegressor

__all__ = [
    "AutoClassifier",
    "EigenfunctionClassifier",
    "Eigenfunctions",
    "HarmonicClassifier",
    "SpectralClassifier",
    "SpectralRegressor",
]
