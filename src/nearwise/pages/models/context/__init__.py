"""Attraction that depends on the visitor's context."""
