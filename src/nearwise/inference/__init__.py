"""Posteriors: what the reactions so far say about the parameters."""

from nearwise.inference._rank_one import RankOnePosterior

__all__ = ["RankOnePosterior"]
