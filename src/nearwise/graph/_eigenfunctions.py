"""Pickled estimators name this module."""

from nearwise.graph.eigenfunctions import EigenfunctionBasis

__all__ = ["EigenfunctionBasis"]
