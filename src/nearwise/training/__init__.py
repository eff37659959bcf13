"""Fit the models to a history, tune them, and fit the ranker."""
