"""Posteriors: what the reactions so far say about the parameters."""
