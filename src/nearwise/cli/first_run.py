"""After an install, kernels are compiled as they are first needed. Say so, and use another core."""

import gc
import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

NOTICE = "nearwise: compiling for this machine. This takes up to a minute, and is done only once."


@contextmanager
def _on_first_compile(action: Callable[[], object]) -> Iterator[None]:
    pending = [action]

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            while pending:
                pending.pop()()

    log, listener = logging.getLogger("nearwise.core.kernel_cache"), Listener()
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.addHandler(listener)
    try:
        yield
    finally:
        log.removeHandler(listener)


@contextmanager
def compiling_announced() -> Iterator[None]:
    """On a terminal only, so that scripts and logs see the same on every run."""
    with _on_first_compile(lambda: sys.stderr.isatty() and print(NOTICE, file=sys.stderr)):
        yield


@contextmanager
def scan_compiled_meanwhile(catalog: str) -> Iterator[None]:
    """The scan takes as long to compile as the rest of a pick, so a second process does it."""
    command = [sys.executable, "-P", "-m", __name__, catalog]
    helpers: list[subprocess.Popen] = []

    def begin() -> None:
        helpers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        gc.disable()  # the compiler makes millions of objects, and frees few

    try:
        with _on_first_compile(begin):
            yield
        for helper in helpers:
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()
            gc.enable()


if __name__ == "__main__":
    from nearwise.catalog.catalog import Catalog, data_of
    from nearwise.ranking.candidates import compile_scan

    gc.disable()
    compile_scan(data_of(Catalog.load(sys.argv[1])).model)
