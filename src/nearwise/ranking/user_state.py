"""The model of a person: what they would enjoy, and what they would choose, as one score."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from nearwise.inference.gaussian import cholesky
from nearwise.models.feedback import EVENT, TALLY, present_for, tally
from nearwise.models.implicit import NO_VOTES, lean, weights_towards
from nearwise.models.posterior import MOST_STEPS, Belief
from nearwise.ranking import diversity as variety
from nearwise.ranking import features as own
from nearwise.ranking.linear import Weights
from nearwise.ranking.parameters import Knowledge
from nearwise.ranking.query import NOTHING, Exploration, Offer
from nearwise.ranking.search.batch import Query
from nearwise.ranking.search.scan import Aim, best_items

NO_EVENTS, NO_HEADING = np.empty(0, EVENT), np.empty(0, np.float32)
FEW_ALLOWED = 32  # a filter that leaves under 1 item in this many is read as a list


class Summary(NamedTuple):
    """What a person's events add up to."""

    tallies: np.ndarray
    likes: float
    dislikes: float
    heading: np.ndarray  # of length 1, or 0
    length: float  # of the likes' directions summed
    votes: tuple[np.ndarray, np.ndarray]
    pulls: np.ndarray


class Taste:
    """The `PersonModel` of every catalogue. Events are only stored until something is asked."""

    def __init__(self, known: Knowledge, popularity: float = 1.0) -> None:
        self.known, self.popularity, self.events = known, popularity, NO_EVENTS
        self.belief, self._last = Belief(known.prior), known.reading.present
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
            self._last = present_for(counted, self.known.reading)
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

    def weights(self, repeat: bool = False) -> Weights:
        choice, summary = self.known.choice, self.summary
        if choice is None or (self.known.is_rated and not self.popularity):
            return Weights()
        weights = choice.blend.weights(summary.likes, summary.dislikes, repeat)
        if self.known.is_rated:
            return Weights(weights.reward, *(self.popularity * each for each in weights[1:]))
        return weights._replace(popularity=self.popularity * weights.popularity)

    def best(
        self, count: int, offer: Offer, exploration: Exploration, diverse: bool, ranked: Any = None
    ) -> list[int]:
        """`ranked` is the first pool with its scores, if a batch has found it already."""
        known, weights = self.known, self.weights(offer.repeat)
        aim, centre = self._aim(weights, exploration), known.index.centre
        if known.has_history:  # its scores differ so much that sharing the bonus changes nothing
            pool = self._ranked(count, aim, weights, offer)[0]
            if (
                count == 1
                or not diverse
                or not variety.has_copies(pool, known.prior.factors, centre)
            ):
                return pool.tolist()
        width = 0.0 if known.has_history else aim.width
        for size in variety.pool_sizes(count, diverse):
            pool, scores = self._ranked(size, aim, weights, offer, ranked)
            if size == count or not len(pool):
                return pool.tolist()
            ranked, factors = None, known.prior.factors[pool]
            picks, enough = variety.varied(
                scores,
                factors - centre,
                self.belief.posterior.spread(factors) if width else np.empty((len(pool), 0)),
                known.prior.own_variance[pool] + known.tuning.noise**2,
                width,
                count,
                variety.NEAR_COPY if known.choice else variety.VERSION_1_NEAR_COPY,
            )
            if enough or len(pool) < size:
                break
        return pool[picks].tolist()

    def query(self, offer: Offer, exploration: Exploration) -> Query | None:
        """For a batch, which can search the items without votes or events, by their rewards."""
        aim, voted = self._aim(self.weights(), exploration), self.summary.votes[0]
        if aim.level != 1:
            return None
        barred = np.union1d(self._barred(offer), voted[voted >= 0])
        return Query(aim.theta, aim.width, self.belief.variances.gains(), barred)

    def ranked(
        self, count: int, offer: Offer, exploration: Exploration
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best items by score alone, and their scores."""
        weights = self.weights(offer.repeat)
        return self._ranked(count, self._aim(weights, exploration), weights, offer)

    def estimates(self, items: np.ndarray) -> np.ndarray:
        rows = own.tallies_of(items, self.summary.tallies)
        return np.stack([self._means(rows), self.belief.deviations(rows)], axis=1)

    def means(self, items: np.ndarray) -> np.ndarray:
        return self._means(own.tallies_of(items, self.summary.tallies))

    def signals(self, items: np.ndarray) -> np.ndarray:
        """What each of the `Weights` multiplies: (items, weights)."""
        return self._signals(
            own.tallies_of(items, self.summary.tallies), self.belief.posterior.mean
        )

    def effects(self, item: int) -> np.ndarray:
        known, summary, weights = self.known, self.summary, self.weights()
        seen, direction = summary.tallies["item"], known.prior.factors[item] - known.index.centre
        effects = weights.reward * self.belief.effects(direction, summary.tallies)
        if known.choice is None:
            return effects
        if weights.direction and summary.length:
            alike = known.choice.directions[seen] @ known.choice.directions[item]
            effects += weights.direction / summary.length * summary.tallies["liking"] * alike
        votes = summary.pulls * weights_towards(item, seen, tuple(known.choice.edges))
        total = float(votes.sum())
        return effects + weights.votes * (math.asinh(total) / total if total else 1) * votes

    def _signals(self, rows: np.ndarray, theta: np.ndarray) -> np.ndarray:
        summary, known = self.summary, self.known
        leaning = summary.heading, summary.votes
        return own.signals_of(rows, known.prior.arrays, known.layers[1][:2], theta, *leaning)

    def _means(self, rows: np.ndarray) -> np.ndarray:
        signals = self._signals(rows, self.belief.posterior.mean)
        if self.known.is_rated or not self.known.has_history:
            return signals[:, 0]
        return own.like_chances(rows, signals, self.known.prior.arrays)

    def _catch_up(self) -> np.ndarray:
        """Bring the belief up to date, and return the tallies."""
        prior, tuning, reading = self.known.prior, self.known.tuning, self.known.reading
        present, noise = self._last if self._given is None else self._given, tuning.noise**2
        tallies, steps = tally(
            self.events,
            (prior.mean, prior.own_variance),
            (noise * tuning.noise_floor, noise * tuning.noise_slope),
            (reading.half_life, present, reading.neutral, reading.full),
        )
        has_faded = present != self._learned_at and reading.half_life < math.inf
        is_few = len(steps) - self._learned <= MOST_STEPS or self._is_stepwise
        if has_faded or not (is_few and self.belief.advance(steps[self._learned :])):
            self.belief.refit(tallies)
        self._learned, self._learned_at = len(steps), present
        return tallies

    @property
    def _is_stepwise(self) -> bool:
        """Version 1 drew from the root that reactions leave one by one, and keeps its picks."""
        return self.known.choice is None and self._is_plain

    def _summarise(self, tallies: np.ndarray) -> Summary:
        choice = self.known.choice
        if choice is None or (self.known.is_rated and not self.popularity):
            heading = NO_HEADING if choice is None else np.zeros(choice.directions.shape[1], "f4")
            return Summary(tallies, 0, 0, heading, 0, NO_VOTES, np.zeros(len(tallies)))
        edges = tuple(choice.edges)
        heading, slots, votes, pulls = lean(tallies, choice.popularity, choice.directions, edges)
        likes, dislikes = float(tallies["liking"].sum()), float(tallies["disliking"].sum())
        length = math.sqrt(heading @ heading)
        heading /= length or 1
        return Summary(tallies, likes, dislikes, heading, length, (slots, votes), pulls)

    def _aim(self, weights: Weights, exploration: Exploration) -> Aim:
        posterior, width = self.belief.posterior, exploration.width
        theta = posterior.mean
        if exploration.seed is not None:
            # Any other root depends on whether the events came together or one by one.
            root: np.ndarray = posterior.root
            root = root if self._is_stepwise else cholesky(root @ root.T)
            draw = np.random.default_rng(exploration.seed).standard_normal(len(theta))
            theta, width = theta + width * (root @ draw), 0.0
        reward = weights.reward
        level = reward if self.known.is_rated else reward * self.popularity
        heading = self.summary.heading * np.float32(weights.direction)
        return Aim(
            level, reward * theta, reward * width, weights.popularity, heading, weights.votes
        )

    def _barred(self, offer: Offer) -> np.ndarray:
        seen = self.summary.tallies["item"]
        return np.sort(np.concatenate([seen, offer.excluded]) if len(offer.excluded) else seen)

    def _ranked(
        self, count: int, aim: Aim, weights: Weights, offer: Offer, ranked: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        summary, among, allowed = self.summary, offer.among, self.known.index.allowed
        if offer.allowed is not None:
            allowed = offer.allowed & allowed if len(allowed) else offer.allowed
            if among is None and np.count_nonzero(allowed) * FEW_ALLOWED < len(allowed):
                among = np.flatnonzero(allowed)
        if ranked is not None:  # the batch left out the items with votes
            rivals = np.union1d(ranked[0], summary.votes[0][summary.votes[0] >= 0])
            among = rivals if among is None else np.intersect1d(rivals, among)
        search = self.known.layers, self.belief.variances, aim, summary.votes
        items, scores, _ = best_items(*search, count, self._barred(offer), among, allowed)
        if not offer.repeat and self._is_plain:
            return items, scores
        # Items with events have terms of their own, which the scan knows nothing of.
        rows = summary.tallies.compress(~summary.tallies["is_had"] | offer.repeat)
        if len(allowed):
            rows = rows.compress(allowed[rows["item"]])
        if len(offer.excluded):
            rows = rows.compress(~np.isin(rows["item"], offer.excluded))
        if offer.among is not None:
            rows = rows.compress(np.isin(rows["item"], offer.among))
        if not len(rows):
            return items, scores
        items = np.concatenate([items, rows["item"]])
        scores = np.concatenate([scores, self._own_scores(rows, aim, weights)], dtype=np.float32)
        order = np.lexsort((items, -scores))[:count]
        return items[order], scores[order]

    def _own_scores(self, rows: np.ndarray, aim: Aim, weights: Weights) -> np.ndarray:
        """What was missed gets no bonus for exploration, since that has been tried."""
        scores = self._signals(rows, aim.theta / weights.reward) @ weights
        if aim.level != weights.reward:
            scores += (aim.level - weights.reward) * self.known.prior.mean[rows["item"]]
        if aim.width and rows["is_had"].any():
            scores += aim.width * self.belief.deviations(rows) * rows["is_had"]
        return scores


def compile_scan(known: Knowledge) -> None:
    """Search once with the types that a person would, without the kernels that a person needs."""
    aim = Aim(0, np.zeros(known.prior.factors.shape[1]), 0, 0, NO_HEADING, 0)
    search = known.layers, Belief(known.prior).variances, aim, NO_VOTES
    best_items(*search, 1, np.empty(0, TALLY["item"]), NOTHING, known.index.allowed)
