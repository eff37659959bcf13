"""One choice for each part of a page, and one outcome for the whole."""
