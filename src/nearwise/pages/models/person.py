"""Pages from one person's taste, with the slots and each item's lift learned from everyone.

A click has the chance slot × lift × what the person's model expects. Slots and lifts have Gamma
posteriors: their clicks, over the clicks that were expected of them. As far as people turn out to
be alike, the page follows the crowd's click rates instead.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nearwise.catalog.data import CatalogData
from nearwise.core.compiling import kernel
from nearwise.core.streams import normal
from nearwise.inference.rank_one import checked_examination
from nearwise.pages.models import crowd
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.models.config import PERSON
from nearwise.pages.models.crowd import CLICKS, COUNTED, EXPECTED, PENDING
from nearwise.pages.models.kernels import OPEN, keep_best, place
from nearwise.people.person import Person
from nearwise.ranking import pipeline
from nearwise.ranking.query import NOTHING, Exploration, Filter
from nearwise.ranking.rules import allowed_flags
from nearwise.storage.archive import checked, require, require_within


class PersonalPages:
    def __init__(
        self, catalog: CatalogData, slots: int, examination: Any, stream: np.ndarray
    ) -> None:
        self._stream, self._row_of = stream, np.full(len(catalog.prior.mean), -1, np.int32)
        self._usual_chances = catalog.prior.mean
        self._given = (
            np.empty(0) if examination is None else checked_examination(examination, slots)
        )
        self._items: list[int] = []
        self._slots, self._lifts = np.zeros((slots, 2)), np.zeros((16, 2))
        self._counts = np.zeros((16, 2, slots, 2))  # clicks and non-clicks, COUNTED and PENDING
        self._differences = np.zeros(2)  # the sums behind `crowd.personal_weight`
        self._favourites, self._pages = NOTHING, 0

    def draw(
        self,
        person: Person,
        offered: np.ndarray | None,
        pinned: np.ndarray,
        exploration: float,
        count: int,
        repeat: bool,
        shifts: Callable[[np.ndarray], np.ndarray] | None,
        log_values: np.ndarray,
        boosts: np.ndarray | None = None,
    ) -> np.ndarray:
        """`count` layouts. `shifts` gives what a context adds to some items' log-odds."""
        taken = pinned[pinned != OPEN]
        allowed, open_slots = Filter(None, taken, repeat, offered, boosts), len(pinned) - len(taken)
        spare = (
            PERSON.spare if shifts is None and not len(log_values) else PERSON.spare_with_context
        )
        weight = crowd.personal_weight(self._differences)
        flags = allowed_flags(person.state.model, allowed)
        others = self._everyones_candidates(flags, weight, open_slots, log_values)
        items, scores = _candidates(person, allowed, open_slots + spare, exploration, others)
        extras = np.zeros(len(items))
        if len(items) < open_slots:  # a page must be full, so what was clicked comes back, last
            again = allowed._replace(excluded=np.r_[taken, items], repeat=True)
            more = _candidates(person, again, open_slots, exploration, others)
            items, scores = np.r_[items, more[0]], np.r_[scores, more[1]]
            extras = np.r_[extras, np.full(len(more[0]), -100.0)]
        chances = person.expected_rewards(items)
        factors = np.ones(len(items)) if boosts is None else np.exp(boosts[items], dtype=np.float64)
        if len(log_values):  # a value multiplies a chance, so the scores become log values
            scores = PERSON.log_odds_weight * np.log(chances.clip(PERSON.least_chance, 1) * factors)
            added = log_values[items] + (0 if shifts is None else shifts(items))
            extras += PERSON.log_odds_weight * added
        elif shifts is not None:
            # A context is learned from everyone, so it counts at least as it would for a stranger.
            weights = np.maximum(chances, self._usual_chances[items])
            extras += weights.clip(PERSON.least_chance, PERSON.log_odds_weight) * shifts(items)
        evidence = self._row_of, self._lifts, self._slots, self._given, self._counts
        candidates = items, scores.astype(np.float64), chances, factors, extras
        settings = weight, exploration, len(log_values) > 0
        return _draw(candidates, evidence, settings, pinned, count, self._stream)

    def learn(
        self, page: np.ndarray, clicks: np.ndarray, person: Person, weight: float = 1.0
    ) -> None:
        person.observe_page(
            page, clicks, self.count(page, clicks, person.expected_rewards(page), weight)
        )

    def count(
        self, page: np.ndarray, clicks: np.ndarray, chances: np.ndarray, weight: float = 1.0
    ) -> np.ndarray:
        """Learn without the person, from the `chances` that they like the page's items.

        Returns how much a non-click in each slot would tell of them.
        """
        rows = self._rows_for(page)
        evidence = self._lifts, self._slots, self._given, self._counts, self._differences
        unclicked_weights = _learn(rows, clicks, np.ascontiguousarray(chances), weight, evidence)
        self._pages = (self._pages + 1) % PERSON.favourites_every
        if not self._pages:
            self._find_favourites()
        return unclicked_weights

    def unclicked_weights(self, slots: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """How much non-clicks in these slots tell of a person with these chances of a like."""
        rates = _slot_rates(self._slots, self._given)
        return _unclicked_weights(rates, slots.astype(np.int64), chances.astype(np.float64))

    def fade(self, share: float) -> None:
        for evidence in self._slots, self._lifts, self._counts, self._differences:
            evidence *= share

    def merge(self, other: "PersonalPages", positions: np.ndarray) -> None:
        """`positions` holds our position of each of the other's items. Nothing becomes pending."""
        items, arrays = other.to_arrays()
        rows = self._rows_for(positions[items])
        self._slots += arrays["slots"]
        self._differences += arrays["differences"]
        self._lifts[rows] += arrays["lifts"]
        self._counts[rows, COUNTED] += arrays["counts"][:, COUNTED]
        self._find_favourites()

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self._items, np.int64), self._counts[: len(self._items), COUNTED]

    def take_pending(self) -> tuple[np.ndarray, np.ndarray]:
        """The counts since the last call, for the model that serves everyone alike."""
        pending = self._counts[: len(self._items), PENDING]
        rows = np.flatnonzero(pending.any(axis=(1, 2)))
        counts, pending[rows] = pending[rows], 0
        return np.array(self._items, np.int64)[rows], counts

    def examination(self) -> np.ndarray:
        rates = _slot_rates(self._slots, self._given)
        return rates / rates.max()

    def to_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        used = slice(len(self._items))
        return np.array(self._items, np.int64), {
            "slots": self._slots,
            "lifts": self._lifts[used],
            "counts": self._counts[used],
            "differences": self._differences,
            "favourites": self._row_of[self._favourites],
            "pages": np.array([self._pages]),
        }

    def restore(self, items: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        """An item that has gone is −1."""
        kept = items >= 0
        require(len(np.unique(items[kept])) == kept.sum(), "its items repeat")
        rows = self._rows_for(items[kept])
        for name in "slots", "lifts", "counts":
            require_within(name, arrays[name], 0, MOST_EVIDENCE)
        self._slots[:] = checked(arrays, "slots", np.float64, *self._slots.shape)
        self._lifts[rows] = checked(arrays, "lifts", np.float64, len(items), 2)[kept]
        counts = checked(arrays, "counts", np.float64, len(items), *self._counts.shape[1:])
        self._counts[rows] = counts[kept]
        if "differences" in arrays:
            self._differences[:] = checked(arrays, "differences", np.float64, 2)
            require_within("differences", self._differences, -MOST_EVIDENCE, MOST_EVIDENCE)
            require_within("differences", self._differences[1:], 0, MOST_EVIDENCE)
        favourites = items[checked(arrays, "favourites", np.int32, None)]
        self._favourites, self._pages = (
            favourites[favourites >= 0],
            int(arrays["pages"][0]),
        )

    def _everyones_candidates(
        self, allowed: np.ndarray, weight: float, slots: int, log_values: np.ndarray
    ) -> list[int]:
        """The allowed items that do surprisingly well here, that lead the crowd, or earn most.

        `allowed` has a flag for each item, or else no flags.
        """
        favourites = self._favourites[allowed[self._favourites] if len(allowed) else slice(None)]
        items = set(favourites[: PERSON.favourites].tolist())
        if weight < 1:
            used, rates = len(self._items), _slot_rates(self._slots, self._given)
            lifts = self._lifts[:used] * allowed[self._items, None] if len(allowed) else self._lifts
            rows = crowd.leaders(lifts[:used], self._counts, rates, slots + PERSON.spare)
            items.update(self._items[row] for row in rows.tolist())
        if most := min(PERSON.spare_with_context, len(log_values)):
            values = np.where(allowed, log_values, -np.inf) if len(allowed) else log_values
            items.update(np.argpartition(values, -most)[-most:].tolist())
        return sorted(items)

    def _find_favourites(self) -> None:
        """The surest first."""
        clicks, expected = (self._lifts[: len(self._items)] + PERSON.lift_prior).T
        sure = np.log(clicks / expected) - 2 / np.sqrt(clicks)
        rows = np.flatnonzero(sure > 0)
        rows = rows[np.argsort(-sure[rows], kind="stable")]
        self._favourites = np.array([self._items[row] for row in rows], np.int64)

    def _rows_for(self, items: np.ndarray) -> np.ndarray:
        for item in items[self._row_of[items] < 0].tolist():
            if len(self._items) == len(self._lifts):
                self._lifts = np.concatenate([self._lifts, np.zeros_like(self._lifts)])
                self._counts = np.concatenate([self._counts, np.zeros_like(self._counts)])
            self._row_of[item] = len(self._items)
            self._items.append(item)
        return self._row_of[items]


def _candidates(
    person: Person, allowed: Filter, count: int, exploration: float, others: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The person's best items and the allowed `others`, with their scores."""
    exploring = person.exploration() if exploration else Exploration(0.0)
    items, scores = pipeline.rank(person.state, count, allowed, exploring)
    found = set(items.tolist())
    others = [item for item in others if item not in found]
    if not others:
        return items, scores
    among = allowed._replace(among=np.array(others))
    more = pipeline.rank(person.state, len(others), among, exploring)
    return np.concatenate([items, more[0]]), np.concatenate([scores, more[1]])


@kernel
def _slot_rates(slots: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The chance that a liked item is clicked in each slot. Given chances only need their scale."""
    if len(given):
        expected = np.sum(slots[:, EXPECTED] * given)
        return given * (PERSON.slot_prior + slots[:, CLICKS].sum()) / (PERSON.slot_prior + expected)
    return (PERSON.slot_prior + slots[:, CLICKS]) / (PERSON.slot_prior + slots[:, EXPECTED])


@kernel
def _learn(rows: np.ndarray, clicks: np.ndarray, chances: Any, weight: float, evidence: Any) -> Any:
    """For each slot, the share of the chance of a like that a non-click there takes away."""
    lifts, slots, given, counts, differences = evidence
    rates, personal = _slot_rates(slots, given), crowd.personal_weight(differences)
    for slot, row in enumerate(rows):
        own = min(max(chances[slot], PERSON.least_chance), 1.0)
        usual, rate, sureness = crowd.belief(lifts, counts, rates, row, own)
        crowd.compare(differences, own / usual, rate * rates[slot], sureness, clicks[slot], weight)
        chance = weight * own
        lift = (PERSON.lift_prior + lifts[row, CLICKS]) / (PERSON.lift_prior + lifts[row, EXPECTED])
        slots[slot, CLICKS] += weight * clicks[slot]
        slots[slot, EXPECTED] += personal * chance * lift + (1 - personal) * weight * rate
        lifts[row, CLICKS] += weight * clicks[slot]
        lifts[row, EXPECTED] += chance * rates[slot]
        counts[row, COUNTED, slot, 1 - clicks[slot]] += weight
        counts[row, PENDING, slot, 1 - clicks[slot]] += weight
    return _unclicked_weights(rates, np.arange(len(rates)), chances)


@kernel
def _unclicked_weights(rates: np.ndarray, slots: np.ndarray, chances: np.ndarray) -> np.ndarray:
    looks, likes = rates[slots] / max(rates.max(), 1.0), np.minimum(np.maximum(chances, 0.0), 0.9)
    return looks * (1 - likes) / (1 - looks * likes)


@kernel
def _draw(
    candidates: Any, evidence: Any, settings: Any, pinned: np.ndarray, count: int, stream: Any
) -> np.ndarray:
    """`factors` boost the crowd's rates, as the scores already are. `extras` count in full."""
    items, scores, chances, factors, extras = candidates
    row_of, lifts, slots, given, counts = evidence
    (personal, exploration, in_logs), rates = settings, _slot_rates(slots, given)
    centres, spreads = extras.copy(), np.empty(len(items))
    for at, item in enumerate(items):
        clicks, expected = PERSON.lift_prior, PERSON.lift_prior
        if row_of[item] >= 0:
            clicks += lifts[row_of[item], CLICKS]
            expected += lifts[row_of[item], EXPECTED]
        own = min(max(chances[at], PERSON.least_chance), 1.0)
        slope = PERSON.log_odds_weight if in_logs else min(own, PERSON.log_odds_weight)
        centres[at] += personal * (scores[at] + slope * np.log(clicks / expected))
        spreads[at] = personal * slope * np.sqrt(exploration / clicks)
        _, rate, sureness = crowd.belief(lifts, counts, rates, row_of[item], own)
        rate *= factors[at]
        centres[at] += (1 - personal) * (slope * np.log(rate) if in_logs else rate)
        spread = (1 - personal) * (slope if in_logs else rate) * np.sqrt(exploration / sureness)
        spreads[at] += spread
    layouts, size = np.empty((count, 2, len(pinned)), np.int64), min(len(pinned), len(items))
    values, ranked = np.empty(size), np.zeros(size, np.int64)
    for page in range(count):
        values[:] = -np.inf
        for at, item in enumerate(items):
            value = centres[at] + (spreads[at] * normal(stream) if exploration else 0.0)
            if value > values[-1]:
                keep_best(values, ranked, value, item)
        rates = _slot_rates(slots, given)
        for slot in range(len(rates) if exploration and not len(given) else 0):
            spread = np.sqrt(2 * exploration / (PERSON.slot_prior + slots[slot, CLICKS]))
            rates[slot] *= np.exp(spread * normal(stream))
        layouts[page] = place(ranked, rates, pinned)
    return layouts
