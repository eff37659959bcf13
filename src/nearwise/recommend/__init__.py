"""Catalogues, and the recommenders and page bandits that work on their ids."""
