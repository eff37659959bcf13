"""Policies played against simulated environments."""
