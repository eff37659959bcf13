"""Columns, texts and images as features."""
