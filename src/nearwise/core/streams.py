"""Random draws inside kernels, from a stream that is one uint64 in an array.

Handing NumPy's generator to a kernel takes longer than a whole page round. This stream is
SplitMix64 (Steele, Lea and Flood 2014), and is saved with a model like any other array.
"""

import math

import numpy as np

from nearwise.core import checks
from nearwise.core.compiling import kernel


def new_stream(seed: int | None) -> np.ndarray:
    seed = None if seed is None else checks.whole("seed", seed, least=0)
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)


@kernel
def uniform(stream: np.ndarray) -> float:
    """Strictly between 0 and 1."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float((bits >> np.uint64(11)) | np.uint64(1)) * 2.0**-53


@kernel
def normal(stream: np.ndarray) -> float:
    """Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        square = x * x + y * y
        if square < 1:
            return x * math.sqrt(-2 * math.log(square) / square)


@kernel
def gamma(stream: np.ndarray, shape: float) -> float:
    """Marsaglia and Tsang 2000."""
    boost = 1.0
    if shape < 1:
        boost, shape = max(uniform(stream) ** (1 / shape), 1e-300), shape + 1
    d = shape - 1 / 3
    while True:
        x, u = normal(stream), uniform(stream)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return d * v * boost


@kernel
def beta(stream: np.ndarray, a: float, b: float) -> float:
    x = gamma(stream, a)
    return x / (x + gamma(stream, b))


@kernel
def binomial(stream: np.ndarray, trials: int, chance: float) -> int:
    """Count uniforms below `chance`: place the one nearest to it, then recurse (Devroye 1986)."""
    below = 0
    while trials * min(chance, 1 - chance) > 20:
        rank = int(trials * chance)
        split = beta(stream, float(rank), trials + 1.0 - rank)
        if split < chance:
            below, trials, chance = below + rank, trials - rank, (chance - split) / (1 - split)
        else:
            trials, chance = rank - 1, chance / split
    rare = min(chance, 1 - chance)
    count, left, mass = 0, uniform(stream), math.exp(trials * math.log1p(-rare))
    while left > mass and count < trials and mass > 0:
        left -= mass
        count += 1
        mass *= (trials - count + 1) / count * rare / (1 - rare)
    return below + (count if chance <= 0.5 else trials - count)
