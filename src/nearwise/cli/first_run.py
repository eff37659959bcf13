"""After an install, kernels are compiled as they are first needed. Say so, and use another core."""

import gc
import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

NOTICE = "nearwise: compiling for this machine. This takes up to a minute, and is done only once."


@contextmanager
def on_compiling(action: Callable[[logging.LogRecord], object]) -> Iterator[None]:
    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            action(record)

    log, listener = logging.getLogger("nearwise.core.kernel_cache"), Listener()
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.addHandler(listener)
    try:
        yield
    finally:
        log.removeHandler(listener)


def _on_first_compile(action: Callable[[], object]) -> AbstractContextManager[None]:
    pending = [action]
    return on_compiling(lambda _: pending and pending.pop()())


def compiling_announced() -> AbstractContextManager[None]:
    """On a terminal only, so that scripts and logs see the same on every run."""
    return _on_first_compile(lambda: sys.stderr.isatty() and print(NOTICE, file=sys.stderr))


@contextmanager
def compiled_meanwhile(job: str) -> Iterator[None]:
    """If anything needs compiling, a second process takes the kernels that `job` needs last.

    The job is a function of `head_start`.
    """
    from nearwise.core.compiling import thread_count

    command = [sys.executable, "-P", "-m", "nearwise.cli.head_start", job]
    helpers: list[subprocess.Popen] = []

    def begin() -> None:
        if thread_count() > 1:
            helpers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        gc.set_threshold(1_000_000)  # the compiler makes millions of objects, and frees few

    thresholds = gc.get_threshold()
    try:
        with _on_first_compile(begin):
            yield
        for helper in helpers if job == "picks" else ():  # whose scan comes next
            helper.wait()
    finally:
        gc.set_threshold(*thresholds)
        for helper in helpers:
            helper.kill()
            helper.wait()
