"""The loop of a review: which row comes next, and what the page shows with it."""

import json
import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data import label_lists
from nearwise.data.labelled import Given, Rows
from nearwise.review.export import ReviewFiles, remove_results, write_fit, write_given
from nearwise.review.labels import ReviewLabels
from nearwise.review.trainer import BackgroundTrainer, LabelSnapshot
from nearwise.semi_supervised import AutoMultiLabelClassifier
from nearwise.semi_supervised.targets import can_label
from nearwise.service.refusals import Conflict, NotFound, Unavailable
from nearwise.storage import receipts

MOST_LISTED = 10
RECENT = 50
LONGEST_CELL = 20_000
MOST_CELLS = 200

Json = dict[str, Any]


class Review:
    """Safe on any thread. A change names the `version` that its page showed, so it counts once."""

    def __init__(
        self,
        title: str,
        rows: Rows,
        labels: ReviewLabels,
        model: Any,
        files: ReviewFiles,
        find: str | None = None,
    ) -> None:
        self.rows, self.files, self._title, self._labels = rows, files, title, labels
        self._lock, self._exporting = threading.RLock(), threading.Lock()
        self._run = secrets.token_hex(4)  # a page left open may meet another input on this port
        self._shuffled = np.random.default_rng(0).permutation(len(rows.ids))
        self._offered: dict[int, dict[str, float]] = {}  # for undo: later fits know the answer
        self._find, self._is_multi_label = find, isinstance(model, AutoMultiLabelClassifier)
        self.trainer = BackgroundTrainer(model, rows.features, self._snapshot, find)
        self._current = self._next_row()
        self._exported: dict[Path, int] = {}  # the version that each file holds

    def answer(self, version: str, row: int, label: str | None, guess: str | None = None) -> None:
        """A label of None skips the row."""
        with self._changing(version):
            self.check_row(row)
            self._labels.answer({row: self._tidied(label)}, self._tidied(guess))
            self._offered[row] = self._chances(row)
            if row == self._current:
                self._current = self._next_row()

    def rename(self, version: str, old: str, new: str) -> None:
        """Answers again for each row of the class. A name that is in use merges the two."""
        with self._changing(version):
            if old == self._find:
                raise InputError(
                    f"{old!r} is being searched for; rename it in a review without --find"
                )
            labels = self._labels
            renamed: dict[int, str | None] = {}
            for code, cell in enumerate(labels.names):
                if old in (parts := self._parts(cell)):
                    parts = [new if part == old else part for part in parts]
                    rows = np.flatnonzero(labels.codes == code).tolist()
                    renamed |= dict.fromkeys(
                        rows, label_lists.join({*parts}) if self._is_multi_label else new
                    )
            if not renamed:
                raise NotFound(f"no row is labelled {old!r}")
            labels.answer(renamed, renames=True)

    def answered(self, wanted: str) -> list[Json]:
        """The latest answers whose id, label or cells hold every word of `wanted`."""
        with self._lock:
            labels, words = self._labels, wanted.casefold().split()
            rows = [*dict.fromkeys(step.row for step in labels.steps[::-1] if step.answer.label)]
            texts = (
                " ".join(
                    [str(self.rows.ids[row]), labels.name_of(row) or "", *cells.values()]
                ).casefold()
                for row, cells in zip(rows, labels.cells(rows), strict=True)
            )
            found = (
                row
                for row, text in zip(rows, texts, strict=True)
                if all(word in text for word in words)
            )
            return self._cards([*islice(found, MOST_LISTED)])

    def card(self, row: int) -> Json:
        self.check_row(row)
        with self._lock:
            return self._cards([row])[0]

    def undo(self, version: str) -> None:
        with self._changing(version):
            if not self._labels.steps:
                raise InputError("there is nothing to undo")
            step = self._labels.undo()
            if step.code_before < 0:
                self._current = step.row

    def export(self) -> list[Path]:
        """Returns what was written. The other rows get labels only once there are two classes."""
        with self._exporting, receipts.writing(self.files.unnamed_tables(), vouched=True):
            version, given, _ = self._snapshot()
            classes = len(np.unique(given.codes[given.codes >= 0]))
            written, has_undone = [], self._labels.file.has_undone
            is_enough = np.sum(given.codes >= 0) > 1 if self._is_multi_label else classes > 1
            if not is_enough and has_undone:  # nothing will replace what undone answers produced
                remove_results(self.files)
            if classes:
                write_given(self.files, self.rows, self._as_in_the_input(given))
                self._exported[self.files.given], written = version, [self.files.given]
            elif has_undone:
                self.files.given.unlink(missing_ok=True)
            if is_enough and can_label((fit := self.trainer.catch_up().result()).model):
                write_fit(self.files, self.rows, fit)
                self._exported[self.files.out] = fit.snapshot.version
                written = [*filter(None, (self.files.out, self.files.given, self.files.model))]
            return written

    def download(self, path: Path) -> Path:
        """One of the exported tables, which is written again if the answers have changed."""
        if path not in self._exported:
            raise NotFound("export first")
        is_current = self._exported[path] == self._labels.file.lines and path.is_file()
        if not is_current and path not in self.export():
            raise NotFound("too few labels are left for that file")
        return path

    def check_row(self, row: int) -> None:
        if not 0 <= row < len(self.rows.ids):
            raise NotFound(f"there is no row {row}")

    def state(self) -> Json:
        with self._lock:
            labels, fit = self._labels, self.trainer.fit
            counts = self._counts()
            search = {"name": self._find, "left": fit.left, "may_stop": fit.may_stop}
            answers = [step.answer for step in labels.steps]
            guessed = [one for one in answers if one.label and one.guess][-RECENT:]
            return {
                "title": self._title,
                "version": self._version(),
                "lines": labels.file.lines,
                "answers_file": labels.file.path.name,
                "rows": len(labels.codes),
                "answers": len(answers),
                "set_aside": labels.set_aside,
                "last": {"id": answers[-1].id, "label": answers[-1].label} if answers else None,
                "labelled": int(np.count_nonzero(labels.codes >= 0)),
                "classes": [*counts.items()],
                "multi_label": self._is_multi_label,
                "threshold": getattr(fit.model, "threshold_", None),
                "search": None if self._find is None else search | {"found": counts[self._find]},
                "card": None if self._current is None else self._cards([self._current])[0],
                "accuracy": fit.accuracy,
                "guessed": len(guessed),
                "guessed_right": sum(one.label == one.guess for one in guessed),
                "doubts": self._doubts(),
                "learning": fit.snapshot.version != labels.file.lines,
                "failure": self.trainer.failure,
            }

    def _parts(self, label: str) -> list[str]:
        return label_lists.split(label) if self._is_multi_label else [label]

    def _tidied(self, label: str | None) -> str | None:
        return label and (label_lists.join(self._parts(label)) if self._is_multi_label else label)

    def _as_in_the_input(self, given: Given) -> Given:
        """So that the same flags read the given labels back."""
        if not (self._is_multi_label and self.rows.source and self.rows.source.list_separator):
            return given
        lists = (json.dumps(self._parts(cell), ensure_ascii=False) for cell in given.classes)
        return given._replace(classes=np.array([*lists], object))

    def _counts(self) -> Counter[str]:
        """Rows by class. The class that is looked for is on offer before any row has it."""
        labels, counts = self._labels, Counter({} if self._find is None else {self._find: 0})
        sizes = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.names))
        for cell, size in zip(labels.names, sizes.tolist(), strict=True):
            counts.update(dict.fromkeys(self._parts(cell) if size else (), size))
        return counts

    def _version(self) -> str:
        return f"{self._run}-{self._labels.file.lines}"

    @contextmanager
    def _changing(self, version: str) -> Iterator[None]:
        with self._lock:
            if version != self._version():
                raise Conflict("the review has moved on, perhaps in another tab")
            try:
                yield
            except OSError as error:
                raise Unavailable(f"cannot write {self.files.answers}: {error.strerror}") from error
        self.trainer.catch_up()

    def _snapshot(self) -> LabelSnapshot:
        with self._lock:
            labels = self._labels
            return LabelSnapshot(labels.file.lines, labels.as_given(), len(labels.skipped()))

    def _next_row(self) -> int | None:
        """A suggested row; any other if answers outrun the model; skipped ones last of all."""
        codes, skipped = self._labels.codes, self._labels.skipped()
        passed_over = set(skipped)
        rows = chain(self.trainer.fit.suggested, self._shuffled)
        fresh = (int(row) for row in rows if codes[row] < 0 and row not in passed_over)
        return next(chain(fresh, skipped), None)

    def _chances(self, row: int) -> dict[str, float]:
        return self.trainer.fit.chances(row) or self._offered.get(row, {})

    def _cards(self, positions: list[int]) -> list[Json]:
        return [
            {
                "row": row,
                "id": str(self.rows.ids[row]),
                "cells": [(name, _cut(text)) for name, text in islice(cells.items(), MOST_CELLS)],
                "more_cells": max(len(cells) - MOST_CELLS, 0),
                "image": self.rows.images is not None,
                "label": self._labels.name_of(row),
                "labels": self._parts(name) if (name := self._labels.name_of(row)) else [],
                "stray": name is None and self.trainer.fit.is_stray(row),
                "chances": [*self._chances(row).items()] if self._labels.codes[row] < 0 else [],
            }
            for row, cells in zip(positions, self._labels.cells(positions), strict=True)
        ]

    def _doubts(self) -> list[Json]:
        fit, labels, checked = self.trainer.fit, self._labels, self._labels.checked()
        standing = (
            doubt
            for doubt in fit.doubts
            if doubt.row not in checked and labels.name_of(doubt.row) == str(doubt.given)
        )
        doubts = [*islice(standing, MOST_LISTED)]
        cards = self._cards([int(doubt.row) for doubt in doubts])
        return [
            card
            | {
                "likelier": str(doubt.likelier),
                "chance": float(doubt.chance),
                "chances": [(name, doubt.chance) for name in self._parts(str(doubt.likelier))],
            }
            for card, doubt in zip(cards, doubts, strict=True)
        ]


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
