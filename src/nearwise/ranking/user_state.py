"""The model of a person: what they would enjoy, and what they would choose, as one score."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from nearwise.inference.gaussian import cholesky
from nearwise.models.feedback import EVENT, ITEM_TOTAL, present_for, sum_events
from nearwise.models.implicit import NO_EASE_SCORES, lean, weights_towards
from nearwise.models.posterior import MOST_STEPS, UserPosterior
from nearwise.ranking import diversity as variety
from nearwise.ranking import features as own
from nearwise.ranking.linear import LinearWeights
from nearwise.ranking.parameters import ModelParameters
from nearwise.ranking.query import NOTHING, Exploration, Filter
from nearwise.ranking.search.batch import Query
from nearwise.ranking.search.scan import LinearQuery, best_items

NO_EVENTS, NO_EMBEDDING = np.empty(0, EVENT), np.empty(0, np.float32)
FEW_ALLOWED = 32  # a filter that leaves under 1 item in this many is read as a list


class Summary(NamedTuple):
    """What a person's events add up to."""

    totals: np.ndarray
    likes: float
    dislikes: float
    user_embedding: np.ndarray  # of length 1, or 0
    length: float  # of the likes' directions summed
    ease_scores: tuple[np.ndarray, np.ndarray]
    pulls: np.ndarray


class UserState:
    """The `PersonModel` of every catalogue. Events are only stored until something is asked."""

    def __init__(self, model: ModelParameters, popularity: float = 1.0) -> None:
        self.model, self.popularity, self.events = model, popularity, NO_EVENTS
        self.posterior, self._last = UserPosterior(model.prior), model.feedback.present
        self._given: float | None = None
        self._learned, self._learned_at, self._is_plain = 0, self._last, True
        self._summary: Summary | None = None

    def observe(self, events: np.ndarray) -> None:
        if len(self.events):  # NumPy joins plain bytes ten times as fast as records
            self.events = np.concatenate([self.events.view("u1"), events.view("u1")]).view(EVENT)
        else:
            self.events = events
        if events["kind"].any():  # a reaction is kind 0, and has no time
            self._is_plain, counted = False, self.events["time"][self.events["weight"] > 0]
            self._last = present_for(counted, self.model.feedback)
        self._summary = None

    def at(self, present: float | None) -> AbstractContextManager:
        """Within it, events fade until this time rather than until the last event."""
        return nullcontext() if present is None else self._at(present)

    @contextmanager
    def _at(self, present: float) -> Iterator[None]:
        self._given, self._summary = present, None
        try:
            yield
        finally:
            self._given, self._summary = None, None

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            self._summary = self._summarise(self._catch_up())
        return self._summary

    def weights(self, repeat: bool = False) -> LinearWeights:
        implicit, summary = self.model.implicit, self.summary
        if implicit is None or (self.model.is_rated and not self.popularity):
            return LinearWeights()
        weights = implicit.linear.weights(summary.likes, summary.dislikes, repeat)
        if self.model.is_rated:
            return LinearWeights(weights.reward, *(self.popularity * each for each in weights[1:]))
        return weights._replace(popularity=self.popularity * weights.popularity)

    def best(
        self, count: int, offer: Filter, exploration: Exploration, diverse: bool, ranked: Any = None
    ) -> list[int]:
        """`ranked` is the first pool with its scores, if a batch has found it already."""
        model, weights = self.model, self.weights(offer.repeat)
        query, centre = self._aim(weights, exploration), model.index.centre
        if model.has_history:  # its scores differ so much that sharing the bonus changes nothing
            pool = self._ranked(count, query, weights, offer)[0]
            if (
                count == 1
                or not diverse
                or not variety.has_copies(pool, model.prior.factors, centre)
            ):
                return pool.tolist()
        width = 0.0 if model.has_history else query.width
        for size in variety.pool_sizes(count, diverse):
            pool, scores = self._ranked(size, query, weights, offer, ranked)
            if size == count or not len(pool):
                return pool.tolist()
            ranked, factors = None, model.prior.factors[pool]
            picks, enough = variety.varied(
                scores,
                factors - centre,
                self.posterior.posterior.spread(factors) if width else np.empty((len(pool), 0)),
                model.prior.own_variance[pool] + model.tuning.noise**2,
                width,
                count,
                variety.NEAR_COPY if model.implicit else variety.VERSION_1_NEAR_COPY,
            )
            if enough or len(pool) < size:
                break
        return pool[picks].tolist()

    def query(self, offer: Filter, exploration: Exploration) -> Query | None:
        """For a batch, which can search the items without votes or events, by their rewards."""
        query, voted = self._aim(self.weights(), exploration), self.summary.ease_scores[0]
        if query.level != 1:
            return None
        barred = np.union1d(self._barred(offer), voted[voted >= 0])
        return Query(query.theta, query.width, self.posterior.variances.gains(), barred)

    def ranked(
        self, count: int, offer: Filter, exploration: Exploration
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best items by score alone, and their scores."""
        weights = self.weights(offer.repeat)
        return self._ranked(count, self._aim(weights, exploration), weights, offer)

    def estimates(self, items: np.ndarray) -> np.ndarray:
        rows = own.tallies_of(items, self.summary.totals)
        return np.stack([self._means(rows), self.posterior.deviations(rows)], axis=1)

    def means(self, items: np.ndarray) -> np.ndarray:
        return self._means(own.tallies_of(items, self.summary.totals))

    def signals(self, items: np.ndarray) -> np.ndarray:
        """What each of the `Weights` multiplies: (items, weights)."""
        return self._signals(
            own.tallies_of(items, self.summary.totals), self.posterior.posterior.mean
        )

    def effects(self, item: int) -> np.ndarray:
        model, summary, weights = self.model, self.summary, self.weights()
        seen, direction = summary.totals["item"], model.prior.factors[item] - model.index.centre
        effects = weights.reward * self.posterior.effects(direction, summary.totals)
        if model.implicit is None:
            return effects
        if weights.direction and summary.length:
            alike = model.implicit.embeddings[seen] @ model.implicit.embeddings[item]
            effects += weights.direction / summary.length * summary.totals["liking"] * alike
        ease_scores = summary.pulls * weights_towards(item, seen, tuple(model.implicit.edges))
        total = float(ease_scores.sum())
        return (
            effects
            + weights.ease_scores * (math.asinh(total) / total if total else 1) * ease_scores
        )

    def _signals(self, rows: np.ndarray, theta: np.ndarray) -> np.ndarray:
        summary, model = self.summary, self.model
        leaning = summary.user_embedding, summary.ease_scores
        return own.signals_of(rows, model.prior.arrays, model.layers[1][:2], theta, *leaning)

    def _means(self, rows: np.ndarray) -> np.ndarray:
        signals = self._signals(rows, self.posterior.posterior.mean)
        if self.model.is_rated or not self.model.has_history:
            return signals[:, 0]
        return own.like_chances(rows, signals, self.model.prior.arrays)

    def _catch_up(self) -> np.ndarray:
        """Bring the belief up to date, and return the tallies."""
        prior, tuning, feedback = self.model.prior, self.model.tuning, self.model.feedback
        present, noise = self._last if self._given is None else self._given, tuning.noise**2
        totals, steps = sum_events(
            self.events,
            (prior.mean, prior.own_variance),
            (noise * tuning.noise_floor, noise * tuning.noise_slope),
            (feedback.half_life, present, feedback.neutral, feedback.full),
        )
        has_faded = present != self._learned_at and feedback.half_life < math.inf
        is_few = len(steps) - self._learned <= MOST_STEPS or self._is_stepwise
        if has_faded or not (is_few and self.posterior.advance(steps[self._learned :])):
            self.posterior.refit(totals)
        self._learned, self._learned_at = len(steps), present
        return totals

    @property
    def _is_stepwise(self) -> bool:
        """Version 1 drew from the root that reactions leave one by one, and keeps its picks."""
        return self.model.implicit is None and self._is_plain

    def _summarise(self, totals: np.ndarray) -> Summary:
        implicit = self.model.implicit
        if implicit is None or (self.model.is_rated and not self.popularity):
            user_embedding = (
                NO_EMBEDDING if implicit is None else np.zeros(implicit.embeddings.shape[1], "f4")
            )
            return Summary(totals, 0, 0, user_embedding, 0, NO_EASE_SCORES, np.zeros(len(totals)))
        edges = tuple(implicit.edges)
        user_embedding, slots, ease_scores, pulls = lean(
            totals, implicit.popularity, implicit.embeddings, edges
        )
        likes, dislikes = float(totals["liking"].sum()), float(totals["disliking"].sum())
        length = math.sqrt(user_embedding @ user_embedding)
        user_embedding /= length or 1
        return Summary(totals, likes, dislikes, user_embedding, length, (slots, ease_scores), pulls)

    def _aim(self, weights: LinearWeights, exploration: Exploration) -> LinearQuery:
        posterior, width = self.posterior.posterior, exploration.width
        theta = posterior.mean
        if exploration.seed is not None:
            # Any other root depends on whether the events came together or one by one.
            root: np.ndarray = posterior.root
            root = root if self._is_stepwise else cholesky(root @ root.T)
            draw = np.random.default_rng(exploration.seed).standard_normal(len(theta))
            theta, width = theta + width * (root @ draw), 0.0
        reward = weights.reward
        level = reward if self.model.is_rated else reward * self.popularity
        user_embedding = self.summary.user_embedding * np.float32(weights.direction)
        return LinearQuery(
            level,
            reward * theta,
            reward * width,
            weights.popularity,
            user_embedding,
            weights.ease_scores,
        )

    def _barred(self, offer: Filter) -> np.ndarray:
        seen = self.summary.totals["item"]
        return np.sort(np.concatenate([seen, offer.excluded]) if len(offer.excluded) else seen)

    def _ranked(
        self,
        count: int,
        query: LinearQuery,
        weights: LinearWeights,
        offer: Filter,
        ranked: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        summary, among, allowed = self.summary, offer.among, self.model.index.allowed
        if offer.allowed is not None:
            allowed = offer.allowed & allowed if len(allowed) else offer.allowed
            if among is None and np.count_nonzero(allowed) * FEW_ALLOWED < len(allowed):
                among = np.flatnonzero(allowed)
        if ranked is not None:  # the batch left out the items with votes
            rivals = np.union1d(ranked[0], summary.ease_scores[0][summary.ease_scores[0] >= 0])
            among = rivals if among is None else np.intersect1d(rivals, among)
        search = self.model.layers, self.posterior.variances, query, summary.ease_scores
        items, scores, _ = best_items(*search, count, self._barred(offer), among, allowed)
        if not offer.repeat and self._is_plain:
            return items, scores
        # Items with events have terms of their own, which the scan knows nothing of.
        rows = summary.totals.compress(~summary.totals["is_had"] | offer.repeat)
        if len(allowed):
            rows = rows.compress(allowed[rows["item"]])
        if len(offer.excluded):
            rows = rows.compress(~np.isin(rows["item"], offer.excluded))
        if offer.among is not None:
            rows = rows.compress(np.isin(rows["item"], offer.among))
        if not len(rows):
            return items, scores
        items = np.concatenate([items, rows["item"]])
        scores = np.concatenate([scores, self._own_scores(rows, query, weights)], dtype=np.float32)
        order = np.lexsort((items, -scores))[:count]
        return items[order], scores[order]

    def _own_scores(
        self, rows: np.ndarray, query: LinearQuery, weights: LinearWeights
    ) -> np.ndarray:
        """What was missed gets no bonus for exploration, since that has been tried."""
        scores = self._signals(rows, query.theta / weights.reward) @ weights
        if query.level != weights.reward:
            scores += (query.level - weights.reward) * self.model.prior.mean[rows["item"]]
        if query.width and rows["is_had"].any():
            scores += query.width * self.posterior.deviations(rows) * rows["is_had"]
        return scores


def compile_scan(model: ModelParameters) -> None:
    """Search once with the types that a person would, without the kernels that a person needs."""
    query = LinearQuery(0, np.zeros(model.prior.factors.shape[1]), 0, 0, NO_EMBEDDING, 0)
    search = model.layers, UserPosterior(model.prior).variances, query, NO_EASE_SCORES
    best_items(*search, 1, np.empty(0, ITEM_TOTAL["item"]), NOTHING, model.index.allowed)
