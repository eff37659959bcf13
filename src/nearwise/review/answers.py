"""A person's answers on disk: one line of JSON each, only ever appended.

After the heading, a line is an answer, `{"undo": LINE}`, or an answer with `"restates": LINE`,
which takes the place of an answer that version 1 wrote.
"""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from nearwise.core.errors import InputError

VERSION = 2
HEADINGS = {at: b'{"nearwise": "answers", "version": %d}\n' % at for at in (1, VERSION)}


class Answer(NamedTuple):
    id: str
    label: str | None  # None skips the row
    guess: str | None  # what the page offered first
    given: str | None  # the row's label in the input at the time
    digests: list[str]  # of the row's content
    rename: int | None = None  # the same for all the answers that rename one class


class OldAnswer(NamedTuple):
    """As version 1 wrote it. It can be restated only once its row is found."""

    id: str
    label: str | None
    guess: str | None
    digest: str


class AnswerFile:
    """`standing` holds the answers that were not undone, by line number, oldest first."""

    def __init__(self, path: Path) -> None:
        self.path, self.lines, self.has_undone = path, 1, False
        self.standing: dict[int, Answer | OldAnswer] = {}
        with ExitStack() as stack:
            lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
            try:
                stack.enter_context(lock)
            except Timeout:
                raise InputError(f"another review is writing {path}; stop it first") from None
            self._size = self._read() if path.exists() else 0
            if not self._size:
                self._write(HEADINGS[VERSION])
            self.close = stack.pop_all().close

    def add(self, *answers: Answer) -> int:
        """Returns the last answer's line number, once all are on the disk."""
        self._append(*(answer._asdict() for answer in answers))
        return self.lines

    def undo(self, *lines: int) -> None:
        self._append(*({"undo": line} for line in lines))

    def restate(self, answers: dict[int, Answer]) -> None:
        if answers:
            self._append(*({"restates": line, **one._asdict()} for line, one in answers.items()))

    def _append(self, *entries: dict) -> None:
        lines = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
        self._write(lines.encode(errors="backslashreplace"))
        for entry in entries:
            self._take(entry)

    def _take(self, entry: dict) -> None:
        if "undo" in entry:
            del self.standing[entry["undo"]]
            self.has_undone = True
        else:
            fields = {**entry}
            line = fields.pop("restates", self.lines + 1)
            answer = OldAnswer(**fields) if "digest" in fields else Answer(**fields)
            if not (isinstance(answer.id, str) and isinstance(answer.label, str | None)):
                raise TypeError("ids and labels are text")
            if line != self.lines + 1 and line not in self.standing:
                raise KeyError(line)
            self.standing[line] = answer
        self.lines += 1

    def _read(self) -> int:
        """Returns the size of the whole lines. A crash may have left part of one after them."""
        content = self.path.read_bytes()
        if not any(heading.startswith(content[: len(heading)]) for heading in HEADINGS.values()):
            raise InputError(f"{self.path} does not hold answers; move it, or give another --out")
        for line in content.split(b"\n")[1:-1]:
            try:
                self._take(json.loads(line))
            except (ValueError, TypeError, KeyError):
                raise InputError(f"line {self.lines + 1} of {self.path} is damaged") from None
        return content.rfind(b"\n") + 1

    def _write(self, line: bytes) -> None:
        # Opened each time, or answers would vanish unnoticed into a file that was deleted.
        with self.path.open("r+b" if self._size else "wb") as file:
            if file.seek(0, os.SEEK_END) < self._size:
                raise OSError(0, "another program has shortened it", str(self.path))
            if self._size:  # headings have one length, so an older one is replaced in place
                file.seek(0)
                file.write(HEADINGS[VERSION])
            file.truncate(file.seek(self._size))
            try:
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
            except OSError:
                file.truncate(self._size)  # what was reported as lost must not come back
                raise
        self._size += len(line)
