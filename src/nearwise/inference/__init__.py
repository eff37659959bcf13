"""Posteriors: what the reactions so far say about the parameters."""

from nearwise.inference.rank_one import RankOnePosterior

__all__ = ["RankOnePosterior"]
