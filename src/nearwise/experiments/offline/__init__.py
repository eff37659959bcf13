"""Picks scored on held-out history, beside baselines."""
