"""Similarity graphs and their spectra."""

from nearwise.graph._dimension import effective_dimension
from nearwise.graph._eigenbasis import eigenbasis
from nearwise.graph.adjacency import laplacian, smoothness
from nearwise.graph.neighbors import neighbor_graph

__all__ = ["effective_dimension", "eigenbasis", "laplacian", "neighbor_graph", "smoothness"]
