"""The model, fitted again on a thread of its own so that no answer waits for it."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from nearwise.data.labelled import Given
from nearwise.semi_supervised.targets import can_label, class_named, targets_for, with_class_names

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
    model: Any  # answers in the user's own labels
    suggested: list[int]
    doubts: list[Any]
    accuracy: dict[str, float | None]
    left: float | None  # of the class that is looked for
    may_stop: bool

    def chances(self, row: int) -> dict[str, float]:
        """By class. There are none for a row whose label was known, or with no choice to make."""
        if self.snapshot.given.codes[row] >= 0 or not can_label(self.model):
            return {}
        names = map(str, self.model.classes_.tolist())
        return dict(zip(names, self.model.label_distributions_[row].tolist(), strict=True))

    def is_stray(self, row: int) -> bool:
        return hasattr(self.model, "stray_chances_") and bool(self.model.stray_chances_[row] > 0.5)


class BackgroundTrainer:
    """`snapshot` is asked as each fit starts, so one fit serves all the answers that waited."""

    def __init__(
        self, model: Any, features: Any, snapshot: Callable[[], LabelSnapshot], find: str | None
    ) -> None:
        self._features, self._snapshot, self._find = features, snapshot, find
        self._thread = ThreadPoolExecutor(1, "trainer")
        self.failure: str | None = None
        first = snapshot()
        model.fit(features, targets_for(model, first.given), first.given.confidence)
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
                targets = targets_for(model, snapshot.given)
                model.relabel(self._features, targets, snapshot.given.confidence)
                self.fit, self.failure = self._evaluate(model, snapshot), None
            except Exception as error:  # nobody waits for most fits, so the page must say it
                self.failure = str(error) or type(error).__name__
                raise
        return self.fit

    def _evaluate(self, model: Any, snapshot: LabelSnapshot) -> ReviewFit:
        model = with_class_names(model, snapshot.given)
        unlabelled = int(np.count_nonzero(snapshot.given.codes < 0))
        count = max(min(QUEUE + min(snapshot.skipped, MOST_PASSED_OVER), unlabelled), 1)
        wanted, left, may_stop = self._find and class_named(model, self._find), np.nan, False
        if self._find is not None and wanted in model.classes_.tolist():
            suggested, _, left, may_stop = model.search(self._features, wanted, count)
        else:
            suggested = model.suggest(self._features, count)
        accuracy = {name: _known(value) for name, value in model.accuracy_._asdict().items()}
        accuracy["strays"] = _known(getattr(model, "stray_share_", np.nan))
        return ReviewFit(
            snapshot, model, suggested, model.doubts(), accuracy, _known(left), may_stop
        )


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
