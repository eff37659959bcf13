"""How a graph and its basis are stored."""

from nearwise.semi_supervised.base.saving import Schema
from nearwise.semi_supervised.graphs.row_graph import RowGraph
from nearwise.semi_supervised.graphs.space import FeatureSpace
from nearwise.semi_supervised.graphs.spectral_basis import SpectralBasis

SPACE = Schema(FeatureSpace, "cosine centre scale axes")
GRAPH = Schema(RowGraph, "space nodes weights links reach spacing", {"space": SPACE})
SPECTRAL_BASIS = Schema(SpectralBasis, "graph coordinates values spanned plain", {"graph": GRAPH})
