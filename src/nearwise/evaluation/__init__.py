"""Splits and ranking metrics, for training, experiments and refits alike."""
