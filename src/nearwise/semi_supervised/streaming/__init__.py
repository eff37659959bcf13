"""The estimators on eigenfunctions, which read their rows in chunks."""
