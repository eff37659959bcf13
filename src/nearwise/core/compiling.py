"""How kernels are compiled and spread over cores."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums, while infinities keep their meaning.
_OPTIONS = {
    "nogil": True,
    "no_cfunc_wrapper": True,  # nothing calls kernels from C, and each wrapper is compiled
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


@cache
def source_digest() -> str:
    """Of all of nearwise's code."""
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _PackageCache(FunctionCache):
    """Numba looks only at a kernel's own file, so would miss a change in what the kernel calls."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), source_digest()
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (compiled := super().load_overload(sig, target_context)) is None:
            logging.getLogger(__name__).debug("Compiling %s", self._name)
        return compiled


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, and keep the machine code on disk if any folder is writable."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):
        compiled._cache = _PackageCache(function)  # noqa: SLF001 (Numba offers no other way)
    return compiled


def bare_kernel(function: Function, **options: Any) -> Function:
    """A kernel that allocates nothing, so that its views need no atomic reference counts."""
    return kernel(function, _nrt=False, **options)


def part_of_kernel(function: Function, **options: Any) -> Function:
    """A bare kernel that only kernels call. It compiles sooner, with no way in from Python."""
    return register_jitable(**_OPTIONS, _nrt=False, **options)(function)


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return numba.config.NUMBA_NUM_THREADS


def in_threads(work: Callable[[Any], Any], parts: Iterable[Any]) -> list[Any]:
    """Map over Python threads. Numba's own pools abort after a fork or under concurrent calls."""
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, parts))


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
