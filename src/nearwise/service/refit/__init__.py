"""Rebuilding the catalogue from the stored traffic."""
