"""Simulations, offline evaluation and their reports."""
