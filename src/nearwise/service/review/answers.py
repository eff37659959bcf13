"""A person's answers on disk: one line of JSON each, only ever appended."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from nearwise.core.errors import InputError

HEADING = b'{"nearwise": "answers", "version": 1}\n'


class Answer(NamedTuple):
    id: str
    label: str | None  # None skips the row
    guess: str | None  # what the page offered first
    digest: str  # of the row's cells, to notice when the id has come to mean another row


class AnswerFile:
    """`standing` holds the answers that were not undone, by line number, oldest first."""

    def __init__(self, path: Path) -> None:
        self.path, self.lines = path, 1
        self.standing: dict[int, Answer] = {}
        with ExitStack() as stack:
            lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
            try:
                stack.enter_context(lock)
            except Timeout:
                raise InputError(f"another review is writing {path}; stop it first") from None
            self._size = self._read() if path.exists() else 0
            if not self._size:
                self._write(HEADING)
            self.close = stack.pop_all().close

    def add(self, answer: Answer) -> int:
        """Returns the answer's line number, once it is on the disk."""
        self._append(answer._asdict())
        return self.lines

    def undo(self, line: int) -> None:
        self._append({"undo": line})

    def _append(self, entry: dict) -> None:
        self._write(json.dumps(entry, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
        self._take(entry)

    def _take(self, entry: dict) -> None:
        if "undo" in entry:
            del self.standing[entry["undo"]]
        else:
            answer = Answer(**entry)
            if not (isinstance(answer.id, str) and isinstance(answer.label, str | None)):
                raise TypeError("ids and labels are text")
            self.standing[self.lines + 1] = answer
        self.lines += 1

    def _read(self) -> int:
        """Returns the size of the whole lines. A crash may have left part of one after them."""
        content = self.path.read_bytes()
        if not HEADING.startswith(content[: len(HEADING)]):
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
            file.truncate(file.seek(self._size))
            try:
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
            except OSError:
                file.truncate(self._size)  # what was reported as lost must not come back
                raise
        self._size += len(line)
