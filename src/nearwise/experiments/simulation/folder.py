"""An experiment's output folder, which also lets it resume."""

import hashlib
import json
import os
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.core.versions import versions
from nearwise.experiments.simulation.experiment import Run
from nearwise.storage import receipts
from nearwise.storage.archive import check_version
from nearwise.storage.atomic import write_text

FORMAT_VERSION = 1
SETTINGS, RESULTS, CURVES, REPORT = "settings.json", "results.csv", "curves.csv", "report.html"


class Folder:
    def __init__(
        self, path: Any, settings: dict[str, Any], overwrite: bool, outdated: Any = None
    ) -> None:
        """Nothing is written until `claim`.

        `outdated` is what an earlier release stored for the same request. Its runs are replaced.
        """
        self.path, self._runs = Path(path), Path(path) / "runs"
        self._settings, stored = _as_stored(settings), self._stored()
        self._resumes = stored == self._settings
        if outdated and not self._resumes:
            overwrite |= stored == _as_stored(outdated)
        if not (self._resumes or overwrite) and self.path.exists() and any(self.path.glob("[!.]*")):
            raise InputError(
                f"{path} holds other files or a different experiment; choose another folder, "
                "or give --overwrite (overwrite=True in Python)"
            )
        self._resumes &= not overwrite
        self._results = [self.path / name for name in (RESULTS, CURVES, REPORT)]
        receipts.require_own([self.path / SETTINGS, *self._results], vouched=stored is not None)

    def claim(self) -> None:
        if self._resumes:
            return
        with self.writing_results():
            for stale in (*filter(_run_in, self._runs.glob("*-*-*.json")), *self._results):
                stale.unlink(missing_ok=True)
        self.path.mkdir(parents=True, exist_ok=True)
        content = {"version": FORMAT_VERSION, "experiment": self._settings, "versions": versions()}
        write_text(self.path / SETTINGS, json.dumps(content, indent=2))

    def writing_results(self) -> AbstractContextManager[None]:
        return receipts.writing(self._results, vouched=True)

    def read(self, key: tuple[int, ...]) -> Run | None:
        run = _run_in(self._file(key))
        receipts.require_own([self._file(key)], vouched=run is not None)
        return run

    def write(self, key: tuple[int, ...], run: Run) -> None:
        self._runs.mkdir(exist_ok=True)
        write_text(self._file(key), json.dumps(run._asdict()))

    def _file(self, key: tuple[int, ...]) -> Path:
        return self._runs / "{}-{}-{}.json".format(*key)

    def _stored(self) -> Any:
        try:
            content = json.loads((self.path / SETTINGS).read_bytes())
            found, settings = int(content["version"]), content["experiment"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        check_version(str(self.path), found, FORMAT_VERSION)
        return settings


def _run_in(path: Path) -> Run | None:
    try:
        return Run(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _as_stored(settings: dict[str, Any]) -> Any:
    return json.loads(json.dumps(settings, default=_described))


def _described(value: Any) -> Any:
    """Enough of a setting to tell when it has changed. Functions go by their names."""
    if isinstance(value, partial):
        return {"call": value.func, "with": value.args, **value.keywords}
    if isinstance(value, os.PathLike):
        with Path(value).open("rb") as file:
            return {
                "file": Path(value).name,
                "sha256": hashlib.file_digest(file, "sha256").hexdigest(),
            }
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return getattr(value, "__qualname__", type(value).__qualname__)
