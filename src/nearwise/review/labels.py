"""Each row's label as it stands: the given ones, with a person's answers laid over them."""

from typing import NamedTuple

import numpy as np

from nearwise.core.ids import locate
from nearwise.data.labelled import Given, Rows, shown
from nearwise.review.answers import Answer, AnswerFile, OldAnswer
from nearwise.review.digests import digests_of, version_1_digests


class AppliedAnswer(NamedTuple):
    """An answer in force, with what undoing it restores."""

    line: int
    row: int
    answer: Answer
    code_before: int
    classes_before: int


class ReviewLabels:
    """Every change reaches the disk first, so one that fails there changes nothing here."""

    def __init__(self, rows: Rows, given: Given, file: AnswerFile) -> None:
        self._rows, self._given, self.file = rows, given, file
        self.names = [str(name) for name in given.classes.tolist()]
        self.codes = given.codes.astype(np.int32)
        self.steps: list[AppliedAnswer] = []
        self._cells: dict[int, dict[str, str]] = {}
        self._resume()

    @property
    def set_aside(self) -> int:
        """How many answers were about rows that have since changed, been relabelled or gone."""
        return len(self.file.standing) - len(self.steps)

    def name_of(self, row: int) -> str | None:
        return self.names[self.codes[row]] if self.codes[row] >= 0 else None

    def cells(self, positions: list[int]) -> list[dict[str, str]]:
        """Remembered, since reading them takes a query and a row is shown many times."""
        missing = [row for row in positions if row not in self._cells]
        self._cells.update(zip(missing, shown(self._rows, missing), strict=True))
        return [self._cells[row] for row in positions]

    def answer(
        self, labels: dict[int, str | None], guess: str | None = None, renames: bool = False
    ) -> None:
        """By row. They are saved together, or not at all."""
        answers = [
            Answer(
                str(self._rows.ids[row]),
                label,
                guess,
                self._given_name(row),
                self._digests(row, cells),
                self.file.lines if renames else None,
            )
            for (row, label), cells in zip(labels.items(), self.cells([*labels]), strict=True)
        ]
        first = self.file.add(*answers) - len(answers) + 1
        for line, (row, answer) in enumerate(zip(labels, answers, strict=True), first):
            self._apply(line, row, answer)

    def undo(self) -> AppliedAnswer:
        """The last answer, or the whole of a rename."""
        rename = self.steps[-1].answer.rename
        undone = [step for step in self.steps if rename and step.answer.rename == rename]
        undone = undone or self.steps[-1:]
        self.file.undo(*(step.line for step in undone))
        for step in reversed(undone):
            self.codes[step.row] = step.code_before
        del self.names[undone[0].classes_before :], self.steps[-len(undone) :]
        return undone[0]

    def skipped(self) -> list[int]:
        """Rows still without a label, the one that has waited longest first."""
        latest_first = dict.fromkeys(s.row for s in self.steps[::-1] if s.answer.label is None)
        return [row for row in reversed(latest_first) if self.codes[row] < 0]

    def checked(self) -> set[int]:
        """Rows whose label the person has looked at again, and kept or changed."""
        looked_at = (step for step in self.steps if step.answer.label and not step.answer.rename)
        return {step.row for step in looked_at if step.code_before >= 0}

    def as_given(self) -> Given:
        """A copy. Classes keep their type, such as integers, until a new one is typed."""
        classes, _, confidence = self._given
        if len(self.names) > len(classes) or classes.dtype.kind == "U":
            classes = np.array(self.names, object)
        if confidence is not None:
            confidence = confidence.copy()
            confidence[[step.row for step in self.steps if step.answer.label]] = 1
        return Given(classes, self.codes.copy(), confidence)

    def _apply(self, line: int, row: int, answer: Answer) -> None:
        self.steps.append(AppliedAnswer(line, row, answer, int(self.codes[row]), len(self.names)))
        if answer.label is not None:
            if answer.label not in self.names:
                self.names.append(answer.label)
            self.codes[row] = self.names.index(answer.label)

    def _resume(self) -> None:
        if not (standing := self.file.standing):
            return
        ids = np.array([answer.id for answer in standing.values()], object)
        places = locate(ids, self._rows.ids).tolist()
        found = [row for row in places if row >= 0]
        cells = dict(zip(found, shown(self._rows, found), strict=True))
        rows = {line: row for line, row in zip(standing, places, strict=True) if row >= 0}
        digests = {row: self._digests(row, own) for row, own in cells.items()}
        restated = {}
        for line, row in rows.items():
            old = standing[line]
            if isinstance(old, OldAnswer) and old.digest in version_1_digests(cells[row]):
                # Only a row without a label got a guess. Of any other, today's label is assumed.
                given = self._given_name(row) if old.guess is None else None
                restated[line] = Answer(old.id, old.label, old.guess, given, digests[row])
        self.file.restate(restated)
        for line, row in rows.items():
            answer = standing[line]
            if isinstance(answer, OldAnswer) or not any(d in answer.digests for d in digests[row]):
                continue
            # A label that was put in the input after the answer is the later word.
            if self._given_name(row) in (None, answer.given, answer.label):
                self._apply(line, row, answer)

    def _given_name(self, row: int) -> str | None:
        code = self._given.codes[row]
        return self.names[code] if code >= 0 else None

    def _digests(self, row: int, cells: dict[str, str]) -> list[str]:
        return digests_of(cells, self._rows.images[row] if self._rows.images else None)
