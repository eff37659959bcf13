"""Pickled estimators name this module."""

from nearwise.graph.additive import Additive

__all__ = ["Additive"]
