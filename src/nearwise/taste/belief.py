"""One person's posterior over a catalogue, by position and on a scale of 0 to 1."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nearwise.core.compiling import kernel
from nearwise.core.vectors import dot
from nearwise.inference.gaussian import GaussianPosterior, spread_of
from nearwise.taste import variety
from nearwise.taste.batch import Query
from nearwise.taste.index import SearchIndex
from nearwise.taste.model import Event, Exploration, Offer
from nearwise.taste.prior import Prior, Tuning
from nearwise.taste.scan import Variances, best_items

_UNSEEN = (0, 0.0)


class Belief:
    """The `PersonModel` of a Gaussian prior. It takes no notice of an event's kind or time."""

    def __init__(self, prior: Prior, index: SearchIndex, tuning: Tuning) -> None:
        size, rank = prior.factors.shape
        self._prior, self._index, self._noise = prior, index, tuning.noise**2
        self._variances = Variances(size, rank)
        self.posterior = GaussianPosterior(rank)
        self.seen: dict[int, tuple[float, float]] = {}  # weight, and its sum above the prior

    def observe(self, events: Iterable[Event]) -> None:
        """A repeated reaction shares the item's own term with the earlier ones, so teaches less."""
        for item, value, weight, _, _ in events:
            surplus = value - self._prior.mean.item(item)
            count, total = self.seen.get(item, _UNSEEN)
            variance = self._prior.own_variance.item(item)
            pull, own_mean, own_variance = _own_term(variance, self._noise, count, total)
            noise = own_variance + self._noise / weight
            gain, _ = self.posterior.observe(
                self._prior.factors[item],
                (surplus - own_mean) / (1 - pull),
                noise / (1 - pull) ** 2,
            )
            self._variances.add(gain)
            self.seen[item] = count + weight, total + weight * surplus

    def estimates(self, items: np.ndarray) -> np.ndarray:
        return self._estimates(items, self.posterior.mean)

    def _estimates(self, items: np.ndarray, theta: np.ndarray) -> np.ndarray:
        prior, root = self._prior, self.posterior.root
        seen = np.array([self.seen.get(item, _UNSEEN) for item in items.tolist()], np.float64)
        arrays = prior.mean, prior.factors, prior.own_variance
        return _estimates(items, seen.reshape(-1, 2), arrays, self._noise, theta, root)

    def effects(self, item: int) -> dict[int, float]:
        seen = np.fromiter(self.seen, np.int64, len(self.seen))
        counts, totals = np.array([*self.seen.values()]).reshape(-1, 2).T
        factors, spread = self._prior.factors, self.posterior.spread
        reach = spread(factors[seen]) @ spread(factors[item] - self._index.centre)
        effects = reach * totals / (counts * self._prior.own_variance[seen] + self._noise)
        return dict(zip(self.seen, effects.tolist(), strict=True))

    def best(
        self, count: int, offer: Offer, exploration: Exploration, diverse: bool, ranked: Any = None
    ) -> list[int]:
        """`ranked` is the first pool with its scores, if a batch has found it already."""
        theta, width = self._aim(exploration)
        for size in variety.pool_sizes(count, diverse):
            pool, scores = ranked or self._ranked(size, theta, width, offer)
            if size == count or not len(pool):
                return pool.tolist()
            ranked = None
            factors = self._prior.factors[pool]
            picks, enough = variety.varied(
                scores,
                factors - self._index.centre,
                self.posterior.spread(factors) if width else np.empty((len(pool), 0)),
                self._prior.own_variance[pool] + self._noise,
                width,
                count,
            )
            if enough or len(pool) < size:
                break
        return pool[picks].tolist()

    def query(self, offer: Offer, exploration: Exploration) -> Query:
        return Query(*self._aim(exploration), self._variances.gains(), self._barred(offer))

    def _aim(self, exploration: Exploration) -> tuple[np.ndarray, float]:
        """The tastes to score with, and the weight of each item's deviation."""
        if exploration.seed is None:
            return self.posterior.mean, exploration.width
        rng = np.random.default_rng(exploration.seed)
        return self.posterior.sample(rng, exploration.width), 0.0

    def _barred(self, offer: Offer) -> np.ndarray:
        return np.array(sorted(offer.excluded.union(self.seen)), np.int64)

    def _ranked(
        self, count: int, theta: np.ndarray, width: float, offer: Offer
    ) -> tuple[np.ndarray, np.ndarray]:
        items, scores, _ = best_items(
            self._index.offered,
            self._index.screen,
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
        again = again[np.isfinite(self._index.offered.mean[again])]
        if offer.among is not None:
            again = np.intersect1d(again, offer.among)
        extra = self._estimates(again, theta) @ [1, width]
        items, scores = np.r_[items, again], np.r_[scores, extra.astype(np.float32)]
        order = np.lexsort((items, -scores))[:count]
        return items[order], scores[order]


def _own_term(variance: float, noise: float, count: float, total: float) -> tuple[float, ...]:
    """Given θ, an item's own term is N(mean − pull · factors·θ, variance): pull, mean, variance."""
    weight = variance / (count * variance + noise)
    return count * weight, total * weight, noise * weight


_compiled_own_term = kernel(_own_term)


@kernel
def _estimates(
    items: np.ndarray, seen: np.ndarray, prior: Any, noise: float, theta: np.ndarray, root: Any
) -> np.ndarray:
    means, factors, own_variances = prior
    found, spread = np.empty((len(items), 2)), np.empty(len(theta))
    for at, item in enumerate(items):
        count, total = seen[at]
        pull, own_mean, own_variance = _compiled_own_term(own_variances[item], noise, count, total)
        spread_of(factors[item], root, spread)
        found[at, 0] = means[item] + own_mean + (1 - pull) * dot(factors[item], theta)
        found[at, 1] = np.sqrt((1 - pull) ** 2 * dot(spread, spread) + own_variance)
    return found
