"""From likes, ratings, features or a graph to a calibrated prior."""
