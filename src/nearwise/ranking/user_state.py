"""The first stage: one person's events, and what they add up to."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearwise.models.feedback import NO_EVENTS, joined, present_for, sum_events
from nearwise.models.implicit import fold_in_user
from nearwise.models.posterior import MOST_STEPS, UserPosterior
from nearwise.models.sequence import RECENT, SESSION, recent_history
from nearwise.models.transitions import walks
from nearwise.ranking.network import LearnedRanker
from nearwise.ranking.parameters import ModelParameters


class Summary(NamedTuple):
    totals: np.ndarray  # an `ITEM_TOTAL` for each item with events
    lookup: tuple[np.ndarray, np.ndarray]  # of those, for `row_of`
    likes: float
    dislikes: float
    embedding: np.ndarray  # of length 1, or 0
    embedding_length: float  # before it was scaled
    ease_scores: tuple[np.ndarray, np.ndarray]  # a hash table of items, and its values
    history_weights: np.ndarray  # of each total in those scores


class UserState:
    """Events are only stored until something is asked.

    They fade until `now` or, without it, until the catalogue's last event or their own. Being
    widely chosen counts `popularity` times as much as usual.
    """

    def __init__(
        self,
        model: ModelParameters,
        events: np.ndarray = NO_EVENTS,
        now: float | None = None,
        popularity: float = 1.0,
    ) -> None:
        self.model, self.events, self.now, self.popularity = model, events, now, popularity
        self.cache: dict[Any, Any] = {}  # for later stages, until the events or the time change
        self._posterior, self._learned, self._learned_at = UserPosterior(model.prior), 0, math.nan
        self._summary: Summary | None = None

    def observe(self, events: np.ndarray) -> None:
        self.events, self._summary, self.cache = joined(self.events, events), None, {}

    def set_now(self, now: float | None) -> None:
        if now != self.now:
            self.now, self._summary, self.cache = now, None, {}

    def with_events(self, events: np.ndarray) -> "UserState":
        return UserState(self.model, events, self.now, self.popularity)

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            self._summary = self._summarise(*self._catch_up())
        return self._summary

    @property
    def posterior(self) -> UserPosterior:
        _ = self.summary
        return self._posterior

    @property
    def present(self) -> float:
        if self.now is not None:
            return self.now
        if "present" not in self.cache:
            self.cache["present"] = present_for(self.events, self.model.feedback)
        return self.cache["present"]

    @property
    def sequence(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `recent_history` gives."""
        if "sequence" not in self.cache:
            feedback, summary = self.model.feedback, self.summary
            reading = feedback.half_life, self.present, feedback.neutral, feedback.full
            events = self.events
            if self.model.ordered is None and self.model.unordered is not None:
                events = events.copy()  # for a ranker that has never seen an order
                events["time"] = np.nan
            self.cache["sequence"] = recent_history(events, *summary[:2], reading)
        return self.cache["sequence"]

    @property
    def reached(self) -> Any:
        """What `walks` gives from the sequence."""
        if "reached" not in self.cache:
            assert self.model.transitions is not None
            recent, views, _ = self.sequence
            weights = (views[:, RECENT] + views[:, SESSION]) / 2
            had = np.ascontiguousarray(self.summary.totals["item"])
            self.cache["reached"] = walks(recent, weights, had, self.model.transitions.edges)
        return self.cache["reached"]

    @property
    def learned_ranker(self) -> LearnedRanker | None:
        ordered, unordered = self.model.ordered, self.model.unordered
        if ordered is None or unordered is None:
            return ordered or unordered
        if "is_undated" not in self.cache:
            self.cache["is_undated"] = np.isnan(self.events["time"]).all()
        return unordered if self.cache["is_undated"] else ordered

    def _catch_up(self) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Bring the posterior up to date. Returns the totals and their index."""
        prior, tuning, feedback = self.model.prior, self.model.tuning, self.model.feedback
        present, noise = self.present if feedback.half_life < math.inf else 0.0, tuning.noise**2
        totals, index, steps = sum_events(
            self.events,
            (prior.mean, prior.own_variance),
            (noise * tuning.noise_floor, noise * tuning.noise_slope),
            (feedback.half_life, present, feedback.neutral, feedback.full),
        )
        new, has_faded = steps[self._learned :], self._learned and present != self._learned_at
        if has_faded or len(new) > MOST_STEPS or not self._posterior.advance(new):
            self._posterior.refit(totals)
        self._learned, self._learned_at = len(steps), present
        return totals, index

    def _summarise(self, totals: np.ndarray, index: tuple[np.ndarray, np.ndarray]) -> Summary:
        implicit, is_unused = self.model.implicit, self.model.is_rated and not self.popularity
        embedding, ease_scores, history_weights = fold_in_user(
            totals[:0] if is_unused else totals,
            implicit.popularity,
            implicit.embeddings,
            tuple(implicit.edges),
        )
        likes, dislikes = float(totals["liking"].sum()), float(totals["disliking"].sum())
        length = math.sqrt(embedding @ embedding)
        embedding /= length or 1
        return Summary(
            totals, index, likes, dislikes, embedding, length, ease_scores, history_weights
        )
