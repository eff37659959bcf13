"""How kernels are compiled and spread over cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from nearwise.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums, while infinities keep their meaning.
_OPTIONS = {
    "nogil": True,
    "no_cfunc_wrapper": True,  # nothing calls kernels from C, and each wrapper is compiled
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, and keep the machine code on disk if any folder is writable."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)  # noqa: SLF001 (Numba offers no other way)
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
