"""Runs nearwise's commands in forks of one warm process, so that a start takes milliseconds."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from servers import wait_for


class Forks:
    def __init__(self, warm_up):
        """`warm_up` is Python code that loads whatever the commands will need."""
        command, pipes = [sys.executable, __file__, warm_up], dict.fromkeys(["stdin", "stdout"], -1)
        self._parent = subprocess.Popen(command, text=True, **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._parent.communicate()

    def start(self, log, *arguments):
        """The process id. Its output is added to `log`."""
        print(json.dumps([*map(str, (log, *arguments))]), file=self._parent.stdin, flush=True)
        return int(self._parent.stdout.readline())


def is_running(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def kill(process):
    with suppress(ProcessLookupError):
        os.kill(process, signal.SIGKILL)
    wait_for(lambda: not is_running(process))


if __name__ == "__main__":
    from nearwise.cli import main

    exec(sys.argv[1])
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no child has to be waited for
    for line in sys.stdin:
        log, *arguments = json.loads(line)
        if child := os.fork():
            print(child, flush=True)  # noqa: T201
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        with Path(log).open("a") as file:
            for stream in 1, 2:
                os.dup2(file.fileno(), stream)
        os._exit(main(arguments))
