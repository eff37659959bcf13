"""A prior for new items, from the priors of the items that they resemble or link to.

Whatever the guess is expected to miss becomes the new item's own variance.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.ids import locate
from nearwise.core.vectors import side_by_side, squared_lengths
from nearwise.data.features.item_features import FeatureEncoder, ItemFeatures
from nearwise.graph.neighbors import find_neighbors
from nearwise.models.prior import Prior


class ColdStartConfig(NamedTuple):
    anchors: int = 10_000  # items whose features a catalogue keeps, to compare new ones with
    neighbors: int = 10  # the nearest anchors, whose residuals correct the regression
    judged: int = 500  # anchors that show how far those residuals can be trusted
    least_kept: float = 0.5  # of the anchors, when items whose features changed are dropped
    hops: int = 20  # rounds of averaging over edges, so that new nodes reach known ones
    most_words: int = 50  # of an item's text, in its random sketch


CONFIG = ColdStartConfig()


class ColdStartModel(NamedTuple):
    """What a catalogue keeps of its features: the encoder, and a sample of items as anchors."""

    encoder: FeatureEncoder
    anchor_vectors: np.ndarray
    anchor_rows: np.ndarray  # in the source's order

    @classmethod
    def of(
        cls, features: ItemFeatures, ids: np.ndarray, rng: np.random.Generator
    ) -> "ColdStartModel":
        some = rng.permutation(len(features.ids))[: CONFIG.anchors]
        vectors = features.vectors[some].astype(np.float32)
        return cls(features.encoder, vectors, locate(features.ids[some], ids))

    def without(self, rows: np.ndarray) -> "ColdStartModel":
        """Items whose features have changed are anchors no more, unless most have."""
        kept = ~np.isin(self.anchor_rows, rows)
        if kept.mean() < CONFIG.least_kept:
            return self
        return ColdStartModel(self.encoder, self.anchor_vectors[kept], self.anchor_rows[kept])


class FeatureMap(NamedTuple):
    """A regression on the anchors, plus as much of their nearest residuals as predicts anchors."""

    anchors: np.ndarray
    known: Prior  # the anchors'
    centre: np.ndarray
    level: np.ndarray
    slopes: np.ndarray
    residuals: np.ndarray
    trust: float
    missed: float

    @classmethod
    def fit(cls, anchors: np.ndarray, known: Prior) -> "FeatureMap":
        judged = CONFIG.judged
        targets, centre = side_by_side(known.mean, known.factors), anchors.mean(axis=0)
        centred, level = (anchors - centre).astype(np.float64), targets.mean(axis=0)
        gram = centred.T @ centred
        penalty = np.trace(gram) / len(anchors) + 1e-20
        slopes = np.linalg.solve(gram + penalty * np.eye(len(gram)), centred.T @ (targets - level))
        residuals = targets - level - centred @ slopes
        around = neighbor_means(anchors[:judged], anchors, leave_out=True) @ residuals
        trust = np.clip(np.sum(around * residuals[:judged]) / (np.sum(around**2) + 1e-20), 0, 1)
        missed = squared_lengths(residuals[:judged] - trust * around).mean()
        return cls(anchors, known, centre, level, slopes, residuals, trust, missed)

    def at(self, vectors: np.ndarray, near: sp.csr_array) -> Prior:
        """`near` is their `neighbor_means`."""
        guess = self.level + (vectors - self.centre) @ self.slopes
        guess += self.trust * (near @ self.residuals)
        mean = guess[:, 0].clip(self.known.mean.min(), self.known.mean.max())
        return _prior(mean, guess[:, 1:], near @ self.known.own_variance + self.missed)


def by_edges(weights: sp.csr_array, rows: np.ndarray, prior: Prior) -> Prior:
    """Each new node is the weighted mean of its neighbours; with none, it is an average item.

    `rows` gives each node's place in the prior, or −1 if it is new.
    """

    def moments(part: Prior) -> np.ndarray:
        return side_by_side(
            part.mean, part.factors, part.own_variance + squared_lengths(part.factors)
        )

    is_new, sample = rows < 0, np.arange(0, len(prior.mean), len(prior.mean) // CONFIG.anchors + 1)
    values = np.tile(moments(prior.take(sample)).mean(axis=0), (len(rows), 1))
    values[~is_new] = moments(prior.take(rows[~is_new]))
    degrees = weights.sum(axis=1)
    moving = is_new & (degrees > 0)
    averaging = sp.diags_array(1 / degrees[moving]) @ weights[moving]
    for _ in range(CONFIG.hops):
        values[moving] = averaging @ values
    new = values[is_new]
    return _prior(new[:, 0], new[:, 1:-1], (new[:, -1] - squared_lengths(new[:, 1:-1])).clip(0))


def neighbor_means(rows: np.ndarray, anchors: np.ndarray, leave_out: bool) -> sp.csr_array:
    """(rows, anchors) weights. With `leave_out` row i is anchor i, and skips itself."""
    count = min(CONFIG.neighbors + leave_out, len(anchors))
    found = find_neighbors(np.array(anchors), np.ascontiguousarray(rows, np.float32), count)[1]
    kept = (found >= 0) & ((found != np.arange(len(rows))[:, None]) | (not leave_out))
    shares = kept / kept.sum(axis=1, keepdims=True).clip(1)
    starts = np.arange(0, found.size + 1, count)
    return sp.csr_array((shares.ravel(), found.clip(0).ravel(), starts), (len(rows), len(anchors)))


def _prior(*arrays: np.ndarray) -> Prior:
    return Prior(*(array.astype(np.float32) for array in arrays))
