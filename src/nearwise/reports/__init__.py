"""HTML and plots, from plain results."""
