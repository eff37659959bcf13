"""The model, fitted again on a thread of its own so that no answer waits for it."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from nearwise.data.labelled import Given

QUEUE = 30  # more rows than anyone answers during one fit
MOST_PASSED_OVER = 200


class LabelSnapshot(NamedTuple):
    """What to learn from."""

    version: int
    given: Given
    skipped: int


class ReviewFit(NamedTuple):
    """What was learnt. Nothing in it changes afterwards."""

    snapshot: LabelSnapshot
    model: Any
    suggested: list[int]
    doubts: list[Any]
    accuracy: dict[str, float | None]

    def chances(self, row: int) -> dict[str, float]:
        """By class. There are none for a row whose label was known, or with no choice to make."""
        classes, codes, _ = self.snapshot.given
        if codes[row] >= 0 or len(self.model.classes_) < 2:
            return {}
        names = map(str, classes[self.model.classes_].tolist())
        return dict(zip(names, self.model.label_distributions_[row].tolist(), strict=True))


class BackgroundTrainer:
    """`snapshot` is asked as each fit starts, so one fit serves all the answers that waited."""

    def __init__(self, model: Any, features: Any, snapshot: Callable[[], LabelSnapshot]) -> None:
        self._features, self._snapshot = features, snapshot
        self._thread = ThreadPoolExecutor(1, "trainer")
        self.failure: str | None = None
        first = snapshot()
        model.fit(features, first.given.codes, first.given.confidence)
        self.fit = self._evaluate(model, first)

    def catch_up(self) -> Future[ReviewFit]:
        return self._thread.submit(self._refit)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _refit(self) -> ReviewFit:
        snapshot, last = self._snapshot(), self.fit
        if snapshot.version != last.snapshot.version:
            try:
                model = copy.copy(last.model)
                model.relabel(self._features, snapshot.given.codes, snapshot.given.confidence)
                self.fit, self.failure = self._evaluate(model, snapshot), None
            except Exception as error:  # nobody waits for most fits, so the page must say it
                self.failure = str(error) or type(error).__name__
                raise
        return self.fit

    def _evaluate(self, model: Any, snapshot: LabelSnapshot) -> ReviewFit:
        unlabelled = int(np.count_nonzero(snapshot.given.codes < 0))
        count = min(QUEUE + min(snapshot.skipped, MOST_PASSED_OVER), unlabelled)
        suggested = [*map(int, model.suggest(self._features, count))] if count else []
        accuracy = {
            name: None if np.isnan(value) else float(value)
            for name, value in model.accuracy_._asdict().items()
        }
        return ReviewFit(snapshot, model, suggested, model.doubts(), accuracy)
