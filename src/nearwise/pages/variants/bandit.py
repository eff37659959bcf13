"""The choice for each part of a page that does best with the others."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, as_list
from nearwise.pages.estimates import Interval, intervals
from nearwise.pages.fading import Fading
from nearwise.pages.models.amounts import checked_amount
from nearwise.pages.pool import PagePool
from nearwise.pages.variants import saved
from nearwise.pages.variants.model import VariantModel, VariantSummary
from nearwise.pages.variants.parts import Parts
from nearwise.storage.atomic import PathLike

GOALS = ("value", "conversions")


class VariantEstimates(NamedTuple):
    """Of the mean outcome of a visit."""

    best: Interval  # of `best_variant()`
    choices: dict[str, dict[Id, Interval]]  # of that variant, with this choice put in
    chances: dict[str, dict[Id, float]]  # that the truly best variant has this choice


class VariantPool:
    """Variants drawn in advance, so that the chance of what is served is known exactly."""

    def __init__(self, parts: Parts, variants: np.ndarray, seed: int) -> None:
        distinct, numbers = np.unique(variants, axis=0, return_inverse=True)
        self._variants = [*map(parts.named, distinct.tolist())]
        self._pool = PagePool([[int(number)] for number in numbers.ravel()], seed)

    def serve(self) -> tuple[dict[str, Id], float]:
        """A variant, and the chance of the whole of it, which is never 0."""
        (number,), (chance,) = self._pool.serve()
        return dict(self._variants[int(number)]), chance


class VariantBandit:
    """Learns which choice to show for each part, from one outcome for the whole.

    `parts` maps each part's name to its choices. One part makes it an A/B/n test. The `goal` is
    "value", the highest mean outcome, or "conversions", for which any amount counts as one. With a
    `half_life`, in visits, old outcomes fade. `exploration`, from 0.01 to 1, is the share of draws
    that have the posterior's full width, and not a narrow one. `seed` makes the draws repeatable.

    >>> test = VariantBandit({"headline": ["a", "b"], "image": [1, 2, 3]}, seed=0)
    >>> test.update({"headline": "b", "image": 1}, 1)
    >>> test.counts()
    {('b', 1): (1.0, 1.0)}
    """

    def __init__(
        self,
        parts: Mapping[str, Iterable[Id]],
        *,
        goal: str = "value",
        half_life: float | None = None,
        exploration: float | None = None,
        seed: int | None = None,
    ) -> None:
        named = Parts(parts)
        share = None if exploration is None else checks.number("exploration", exploration, 0.01, 1)
        self._state = saved.VariantState(
            named,
            VariantModel(named.sizes, share, seed),
            checks.one_of("goal", goal, GOALS),
            Fading(None if half_life is None else checks.positive("half_life", half_life)),
        )

    @property
    def parts(self) -> dict[str, list[Id]]:
        """The choices that can be shown."""
        each = zip(self._state.parts.choices.items(), self._state.model.active, strict=True)
        return {name: [own[at] for at in np.flatnonzero(live)] for (name, own), live in each}

    def recommend(self) -> dict[str, Id]:
        """A choice for each part, in the order of the parts."""
        return self._state.parts.named(self._state.model.next())

    def pool(self, size: int = 200) -> VariantPool:
        """Draw `size` variants to serve from, when their propensities are to be logged."""
        model = self._state.model
        drawn = model.draw(checks.whole("size", size, most=10_000))
        return VariantPool(self._state.parts, drawn, int(model.stream[0]))

    def update(self, variant: Mapping[str, Id], outcome: float) -> None:
        """Learn from a visit to any `variant`. Its `outcome` is 0, 1 or an amount of money."""
        state = self._state
        positions, amount = state.parts.positions(variant), checked_amount(outcome)
        if state.fading.half_life:
            share, state.fading = state.fading.after(1)
            if share < 1:
                state.model.fade(share)
        row = state.model.add(positions, amount > 0, 1)
        if amount:
            self._add_amount(row, amount)

    def add_outcome(self, variant: Mapping[str, Id], outcome: float) -> None:
        """A late `outcome` of a visit to `variant` that was reported as 0. Below 0, a refund."""
        positions, amount = self._state.parts.positions(variant), checked_amount(outcome)
        if amount:
            self._add_amount(self._state.model.add(positions, amount > 0, 0), amount)

    def add_choices(self, part: str, choices: Iterable[Id]) -> None:
        """Offer new `choices` for a `part`, or retired ones again."""
        state = self._state
        number, added = state.parts.number(part), Ids.of(choices, "choices").all
        parts = Parts(
            state.parts.choices | {part: dict.fromkeys(state.parts.choices[part] + added)}
        )
        active = [*state.model.active]
        active[number] = np.pad(active[number], (0, parts.sizes[number] - len(active[number])))
        active[number][[parts.position(part, choice) for choice in added]] = True
        state.parts = parts
        state.model.offer(active)

    def retire(self, part: str, choices: Iterable[Id]) -> None:
        """Stop showing a `part`'s `choices`. Their counts stay, and late outcomes are taken."""
        state = self._state
        number, active = state.parts.number(part), [own.copy() for own in state.model.active]
        active[number][[state.parts.position(part, one) for one in as_list(choices, "choices")]] = 0
        if not active[number].any():
            raise InputError(f"part {part!r} must keep a choice")
        state.model.offer(active)

    def counts(self) -> dict[tuple[Id, ...], tuple[float, float]]:
        """(conversions, visits) for each variant that has been shown, by its choices."""
        parts, model = self._state.parts, self._state.model
        keys = (tuple(parts.named(variant).values()) for variant in model.row_of)
        return dict(zip(keys, zip(model.successes, model.trials, strict=True), strict=True))

    def estimates(self, *, level: float = 0.95) -> VariantEstimates:
        """Intervals at this `level`, and each choice's chance of being the right one."""
        level = checks.number("level", level, 0.01, 0.99)
        return estimates_from(self._state.model.summary(), self.parts, level)

    def best_variant(self) -> dict[str, Id]:
        """With no exploration."""
        return self._state.parts.named(self._state.model.summary().best)

    def save(self, path: PathLike) -> None:
        """Write the state at `path`, whole or not at all."""
        saved.save(self._state, path)

    @classmethod
    def load(cls, path: PathLike) -> "VariantBandit":
        """Read `path`."""
        bandit = cls.__new__(cls)
        bandit._state = saved.load(path)  # noqa: SLF001
        return bandit

    def _add_amount(self, row: int, amount: float) -> None:
        if self._state.goal == "value":
            self._state.model.amounts.add(row, amount)
            self._state.model.are_units &= amount == 1


def estimates_from(
    summary: VariantSummary, parts: Mapping[str, list[Id]], level: float
) -> VariantEstimates:
    best = Interval._make(summary.of_variants(summary.best[None], level)[0].tolist())
    found = VariantEstimates(best, {}, {})
    for number, (name, own) in enumerate(parts.items()):
        found.choices[name] = intervals(own, summary.of_choices(number, level))
        found.chances[name] = dict(zip(own, summary.chances_of_best(number).tolist(), strict=True))
    return found
