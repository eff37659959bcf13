"""The published algorithms, on arms numbered from 0."""

from nearwise.policies._diagram import Decision, Diagram, Node
from nearwise.policies._diagram_thompson import IdTSinc, IdTSvi
from nearwise.policies._policy import Policy
from nearwise.policies._side_observations import UCB1, UCBN, Exp3, Exp3IX
from nearwise.policies._spectral_eliminator import SpectralEliminator
from nearwise.policies._thompson import LinearTS, SpectralTS
from nearwise.policies._ucb import LinUCB, SpectralUCB
from nearwise.policies.rank_one import (
    UTS,
    CellKLUCB,
    CellTS,
    Rank1Elim,
    RankOneTS,
    rank_one_lower_bound,
)

__all__ = [
    "UCB1",
    "UCBN",
    "UTS",
    "CellKLUCB",
    "CellTS",
    "Decision",
    "Diagram",
    "Exp3",
    "Exp3IX",
    "IdTSinc",
    "IdTSvi",
    "LinUCB",
    "LinearTS",
    "Node",
    "Policy",
    "Rank1Elim",
    "RankOneTS",
    "SpectralEliminator",
    "SpectralTS",
    "SpectralUCB",
    "rank_one_lower_bound",
]
