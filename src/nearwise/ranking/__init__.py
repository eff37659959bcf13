"""Picking as a pipeline: user state, candidates, features, ranker and rules."""
