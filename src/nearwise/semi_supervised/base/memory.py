"""Refusing at the start what could only end out of memory."""

import os
from contextlib import suppress
from pathlib import Path

from nearwise.core.errors import InputError


def available() -> float:
    """The bytes of the machine or of its container, where the system tells."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def check(needed: float, job: str, instead: str) -> None:
    if needed > available():
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and there are {available() / 1e9:,.1f}; {instead}"
        )
