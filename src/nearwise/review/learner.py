"""The model, fitted again on a thread of its own so that no answer waits for it."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from nearwise.data.labelled import Given

QUEUE = 30  # more rows than anyone answers during one fit
MOST_PASSED_OVER = 200


class Lesson(NamedTuple):
    """What to learn from."""

    version: int
    given: Given
    skipped: int


class Fit(NamedTuple):
    """What was learnt. Nothing in it changes afterwards."""

    lesson: Lesson
    model: Any
    suggested: list[int]
    doubts: list[Any]
    accuracy: dict[str, float | None]

    def chances(self, row: int) -> dict[str, float]:
        """By class. There are none for a row whose label was known, or with no choice to make."""
        classes, codes, _ = self.lesson.given
        if codes[row] >= 0 or len(self.model.classes_) < 2:
            return {}
        names = map(str, classes[self.model.classes_].tolist())
        return dict(zip(names, self.model.label_distributions_[row].tolist(), strict=True))


class Learner:
    """`lesson` is asked as each fit starts, so one fit serves all the answers that waited."""

    def __init__(self, model: Any, features: Any, lesson: Callable[[], Lesson]) -> None:
        self._features, self._lesson = features, lesson
        self._thread = ThreadPoolExecutor(1, "learner")
        self.failure: str | None = None
        first = lesson()
        model.fit(features, first.given.codes, first.given.confidence)
        self.fit = self._study(model, first)

    def catch_up(self) -> Future[Fit]:
        return self._thread.submit(self._refit)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _refit(self) -> Fit:
        lesson, last = self._lesson(), self.fit
        if lesson.version != last.lesson.version:
            try:
                model = copy.copy(last.model)
                model.relabel(self._features, lesson.given.codes, lesson.given.confidence)
                self.fit, self.failure = self._study(model, lesson), None
            except Exception as error:  # nobody waits for most fits, so the page must say it
                self.failure = str(error) or type(error).__name__
                raise
        return self.fit

    def _study(self, model: Any, lesson: Lesson) -> Fit:
        unlabelled = int(np.count_nonzero(lesson.given.codes < 0))
        count = min(QUEUE + min(lesson.skipped, MOST_PASSED_OVER), unlabelled)
        suggested = [*map(int, model.suggest(self._features, count))] if count else []
        accuracy = {
            name: None if np.isnan(value) else float(value)
            for name, value in model.accuracy_._asdict().items()
        }
        return Fit(lesson, model, suggested, model.doubts(), accuracy)
