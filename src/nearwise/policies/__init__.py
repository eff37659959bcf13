"""The published algorithms, on arms numbered from 0."""

from nearwise.policies._eliminator import SpectralEliminator
from nearwise.policies._policy import Policy
from nearwise.policies._thompson import LinearTS, SpectralTS
from nearwise.policies._ucb import LinUCB, SpectralUCB

__all__ = ["LinUCB", "LinearTS", "Policy", "SpectralEliminator", "SpectralTS", "SpectralUCB"]
