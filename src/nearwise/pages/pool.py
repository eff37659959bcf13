"""Pages drawn in advance, so that the chance of what is served is known exactly."""

import random
from collections import Counter
from collections.abc import Sequence

from nearwise.core.ids import Id


class PagePool:
    """Thompson sampling's propensities have no formula. Serving from a pool makes them exact."""

    def __init__(self, pages: list[list[Id]], seed: int) -> None:
        self._pages, self._random = pages, random.Random(seed)
        self._counts = [Counter(shown) for shown in zip(*pages, strict=True)]

    def serve(self) -> tuple[list[Id], list[float]]:
        """A page, and for each slot the chance of its item being there, which is never 0."""
        page, size = self._random.choice(self._pages), len(self._pages)
        return list(page), [
            count[item] / size for item, count in zip(page, self._counts, strict=True)
        ]

    def chances(self) -> dict[Id, list[float]]:
        """For every item in the pool, its chance of being served in each slot."""
        items = dict.fromkeys(item for count in self._counts for item in count)
        return {item: [count[item] / len(self._pages) for count in self._counts] for item in items}


def chances_of(pool: PagePool, page: Sequence[Id | None]) -> list[float]:
    """For each slot, the pool's chance of holding this page's item there."""
    counts, size = pool._counts, len(pool._pages)  # noqa: SLF001
    return [count[item] / size for item, count in zip(page, counts, strict=True)]
