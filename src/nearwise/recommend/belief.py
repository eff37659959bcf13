"""One person's posterior over a catalogue, by position and on a scale of 0 to 1."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.inference._gaussian import GaussianPosterior
from nearwise.recommend import variety
from nearwise.recommend.batch import Query
from nearwise.recommend.catalog import Catalog
from nearwise.recommend.scan import Variances, best_items


class Offer(NamedTuple):
    """The items that one call may pick."""

    among: np.ndarray | None  # distinct, and not empty
    excluded: set[int]
    repeat: bool  # whether items with reactions are allowed


class Belief:
    def __init__(self, catalog: Catalog) -> None:
        low, high = catalog.reward_range
        self._catalog, self._prior = catalog, catalog._prior
        self._noise = (catalog._facts["noise"] / (high - low)) ** 2
        self._variances = Variances(len(catalog), catalog.rank)
        self.posterior = GaussianPosterior(catalog.rank)
        self.seen: dict[int, tuple[int, float]] = {}  # reactions, and their sum above the prior

    def observe(self, item: int, reward: float) -> None:
        """A repeated reaction shares the item's own term with the earlier ones, so teaches less."""
        surplus = reward - self._prior.mean.item(item)
        pull, own_mean, own_variance = self._own_term(item)
        noise = own_variance + self._noise
        gain, _ = self.posterior.observe(
            self._prior.factors[item], (surplus - own_mean) / (1 - pull), noise / (1 - pull) ** 2
        )
        self._variances.add(gain)
        count, total = self.seen.get(item, (0, 0.0))
        self.seen[item] = count + 1, total + surplus

    def estimate(self, item: int, theta: np.ndarray | None = None) -> tuple[float, float, float]:
        """The mean, the variance shared with other items, and the item's own variance."""
        pull, own_mean, own_variance = self._own_term(item)
        row = (1 - pull) * self._prior.factors[item].astype(np.float64)
        taste = float(row @ (self.posterior.mean if theta is None else theta))
        spread = self.posterior.spread(row)
        return self._prior.mean.item(item) + own_mean + taste, float(spread @ spread), own_variance

    def effects(self, item: int) -> dict[int, float]:
        """How far the reactions to each item moved this one's mean, beyond the average item's."""
        seen = np.fromiter(self.seen, np.int64, len(self.seen))
        counts, totals = np.array([*self.seen.values()]).reshape(-1, 2).T
        factors, spread = self._prior.factors, self.posterior.spread
        reach = spread(factors[seen]) @ spread(factors[item] - self._catalog._arrays["centre"])
        effects = reach * totals / (counts * self._prior.own_variance[seen] + self._noise)
        return dict(zip(self.seen, effects.tolist(), strict=True))

    def best(
        self,
        count: int,
        theta: np.ndarray,
        width: float,
        offer: Offer,
        diverse: bool,
        ranked: Any = None,
    ) -> list[int]:
        """`ranked` is the first pool with its scores, if a batch has found it already."""
        for size in variety.pool_sizes(count, diverse):
            pool, scores = ranked or self._ranked(size, theta, width, offer)
            if size == count or not len(pool):
                return pool.tolist()
            ranked = None
            factors = self._prior.factors[pool]
            picks, enough = variety.varied(
                scores,
                factors - self._catalog._arrays["centre"],
                self.posterior.spread(factors),
                self._prior.own_variance[pool] + self._noise,
                width,
                count,
            )
            if enough or len(pool) < size:
                break
        return pool[picks].tolist()

    def query(self, theta: np.ndarray, width: float, offer: Offer) -> Query:
        return Query(theta, width, self._variances.gains(), self._barred(offer))

    def _barred(self, offer: Offer) -> np.ndarray:
        return np.array(sorted(offer.excluded.union(self.seen)), np.int64)

    def _ranked(
        self, count: int, theta: np.ndarray, width: float, offer: Offer
    ) -> tuple[np.ndarray, np.ndarray]:
        items, scores, _ = best_items(
            self._catalog._offered,
            self._catalog._screen,
            self._variances,
            theta,
            width,
            count,
            self._barred(offer),
            offer.among,
        )
        if not offer.repeat:
            return items, scores
        # Items with reactions have an own term that the scan knows nothing of.
        again = np.array([item for item in self.seen if item not in offer.excluded], np.int64)
        again = again[np.isfinite(self._catalog._offered.mean[again])]
        if offer.among is not None:
            again = np.intersect1d(again, offer.among)
        estimates = (self.estimate(item, theta) for item in again.tolist())
        extra = [mean + width * (shared + own) ** 0.5 for mean, shared, own in estimates]
        items, scores = np.r_[items, again], np.r_[scores, np.array(extra, np.float32)]
        order = np.lexsort((items, -scores))[:count]
        return items[order], scores[order]

    def _own_term(self, item: int) -> tuple[float, float, float]:
        """Given θ, the item's own term is N(mean − pull · factors·θ, variance)."""
        variance = self._prior.own_variance.item(item)
        count, total = self.seen.get(item, (0, 0.0))
        weight = variance / (count * variance + self._noise)
        return count * weight, total * weight, self._noise * weight
