"""Where a kernel's machine code is kept between runs.

Numba's own cache watches only the kernel's file, so it misses a change in what the kernel calls.
It also writes its index before its data and reuses file names, so a failed write, or two processes
at once, could pair a kernel with other code. Here a file's name says exactly what is in it.
And Numba reads only from a folder that it can write to, whereas an install may be read-only.
"""

import hashlib
import inspect
import logging
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile

log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from nearwise([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _BesideSource:
    """A locator of last resort, which does not ask whether its folder is writable."""

    def __init__(self, function: Any, file: str) -> None:
        self._line, self._folder = function.__code__.co_firstlineno, _beside(Path(file))

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_BesideSource | None":
        return cls(function, file) if Path(file).is_file() else None

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_disambiguator(self) -> str:
        return str(self._line)

    def get_source_stamp(self) -> None:
        """`_Files` has its own."""

    def ensure_cache_path(self) -> None:
        raise PermissionError(self._folder)


class _Locating(CompileResultCacheImpl):
    _locator_classes = (*CompileResultCacheImpl._locator_classes, _BesideSource)  # noqa: SLF001


class KernelCache(FunctionCache):
    """A cache that cannot be read or written only costs the time to compile."""

    _impl_class = _Locating

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        source = Path(inspect.getfile(function))
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base, source)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            if (compiled := super().load_overload(sig, target_context)) is not None:
                return compiled
        log.debug("Compiling %s", self._name)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:
            log.debug("Could not keep %s", self._name, extra={"unsaved": error})


class _Files:
    """Gives each source and signature an index and a data file of its own."""

    def __init__(self, folder: Path, name: str, source: Path) -> None:
        self._folder, self._name, self._source = folder, name, source

    def load(self, key: Any) -> Any:
        """What was compiled into the install counts, wherever new code would be written."""
        found = (self._entry(key, each).load(key) for each in (self._folder, _beside(self._source)))
        return next((data for data in found if data is not None), None)

    def save(self, key: Any, data: Any) -> None:
        for file in self._folder.glob(f"{self._source.stem}.*.nb[ic]"):
            if source_digest(self._source) not in file.name:
                file.unlink(missing_ok=True)
        entry = self._entry(key, self._folder)
        entry.flush()  # in case the index is damaged
        entry.save(key, data)

    def _entry(self, key: Any, folder: Path) -> IndexDataCacheFile:
        digest = source_digest(self._source)
        name = f"{self._name}.{digest}.{_digest(f'{numba.__version__} {key}'.encode())}"
        return IndexDataCacheFile(str(folder), name, digest)


def _beside(source: Path) -> Path:
    return source.parent / "__pycache__"


@cache
def source_digest(file: Path) -> str:
    """Of a module and of all the nearwise code that it can reach."""
    reached, waiting = set(), [file]
    while waiting:
        if (next_file := waiting.pop()) not in reached:
            reached.add(next_file)
            waiting += _imported_by(next_file)
    return _digest(b"".join(each.read_bytes() for each in sorted(reached)))


@cache
def _imported_by(file: Path) -> list[Path]:
    """Imports inside functions are left out, since a kernel cannot use them."""
    found = []
    for module, names in _IMPORT.findall(file.read_text("utf-8")):
        path = _PACKAGE.joinpath(*module.split("."))
        found += [path.with_suffix(".py"), path / "__init__.py"]
        found += [path / f"{name}.py" for name in re.findall(r"\w+", names)]
    return [each for each in found if each.is_file()]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
