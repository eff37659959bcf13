"""A test of variants, as a page with one slot whose items are the variants, written as JSON.

So it is logged, counted and compared with its control as any page is.
"""

import copy
import json
import random
from collections import Counter
from typing import Any

import numpy as np

from nearwise.pages.confidence import NEAR_BEST
from nearwise.pages.variants.bandit import estimates_from
from nearwise.pages.variants.model import VariantModel
from nearwise.pages.variants.parts import MOST_CHOICES, Parts
from nearwise.service.loaded import Loaded
from nearwise.service.pages.definitions import variant_key
from nearwise.service.pages.evidence import Evidence
from nearwise.service.pages.storage.page_store import Learned

POOL = 200
_luck = random.Random()


class FittedVariants:
    """What `FittedPage` is to a page of items."""

    is_listed = True

    def __init__(self, learned: Learned, loaded: Loaded, earlier: Evidence | None = None) -> None:
        self.page, self.loaded, self.evidence = learned.page, loaded, Evidence(learned, earlier)
        definition, evidence = self.page.definition, self.evidence
        shown = [*map(json.loads, evidence.items)]
        self._parts = _with_former(definition["parts"], shown, evidence.impressions)
        self._model = model = VariantModel(self._parts.sizes, None, None)
        sizes = zip(self._parts.sizes, definition["parts"].values(), strict=True)
        model.offer([np.arange(size) < len(live) for size, live in sizes])
        is_value, row_of = definition.get("goal") == "value", {}
        counts = zip(evidence.items, shown, evidence.clicks, evidence.trials, strict=True)
        for key, variant, successes, trials in counts:
            if all(variant[name] in own for name, own in self._parts.choices.items()):
                row_of[key] = model.add(self._parts.positions(variant), successes, trials)
        if is_value:
            model.are_units = False
            model.amounts.add_rows(
                (row_of[key], *sums) for key, *sums in evidence.amounts if key in row_of
            )
        self._pool = [*map(self._key, model.draw(POOL).tolist())]
        self._times = Counter(self._pool)

    def with_news(self, learned: Learned) -> "FittedVariants":
        return FittedVariants(learned, self.loaded, self.evidence)

    def with_items(self, loaded: Loaded) -> "FittedVariants":
        new = copy.copy(self)
        new.loaded = loaded
        return new

    def draw(self, is_held: bool | None) -> tuple[str, float]:
        """A variant and its exact chance, which covers both groups if there is a control."""
        control = self.page.definition.get("control", {"share": 0, "variant": {}})
        fixed, share = variant_key(control["variant"]), control["share"]
        key = fixed if is_held else _luck.choice(self._pool)
        return key, min(1.0, (1 - share) * self._times[key] / POOL + share * (key == fixed))

    def described(self, count: int) -> dict[str, Any]:
        summary = self._model.summary()
        found, leaders = (
            estimates_from(summary, self.page.definition["parts"], 0.95),
            summary.leaders[:count],
        )
        rows = zip(leaders.tolist(), summary.of_variants(leaders, 0.95).tolist(), strict=True)
        best, sure = self._key(summary.best), summary.chance_within(NEAR_BEST)
        return {
            "separable": True,
            "items": [
                {"item": self._key(variant), **dict(zip(found.best._fields, ends, strict=True))}
                for variant, ends in rows
            ],
            "slots": [
                {"slot": self.page.definition["slots"][0], "estimate": 1, "low": 1, "high": 1}
            ],
            "best_page": [best],
            "best_variant": self._parts.named(summary.best),
            "best_page_confidence": sure,
            "too_few_clicks": not self.page.clicks or sure < 0.8,
            "choices": [
                {"part": part, "choice": choice, "chance_of_best": found.chances[part][choice]}
                | ends._asdict()
                for part, own in found.choices.items()
                for choice, ends in own.items()
            ],
        }

    def _key(self, variant: Any) -> str:
        return variant_key(self._parts.named(variant))


def _with_former(live: dict[str, list], shown: list[dict], impressions: np.ndarray) -> Parts:
    """Retired choices come last, as far as there is room, since they tell of the other parts."""
    former: Counter[tuple[str, Any]] = Counter()
    for variant, times in zip(shown, impressions.tolist(), strict=True):
        former.update({pair: times for pair in variant.items() if pair[1] not in live[pair[0]]})
    parts = {name: [*own] for name, own in live.items()}
    for (name, choice), _ in former.most_common(MOST_CHOICES - sum(map(len, live.values()))):
        parts[name].append(choice)
    return Parts(parts)
