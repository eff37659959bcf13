"""Private PostgreSQL clusters and nearwise processes on loopback, for tests and benchmarks."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join(["/usr/sbin", *os.get_exec_path()]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Postgres:
    """A cluster in a temporary folder. It refuses to run as root, so root runs it as postgres."""

    PROGRAMS = os.pathsep.join(
        [*map(str, Path("/usr/lib/postgresql").glob("*/bin")), *os.get_exec_path()]
    )

    @classmethod
    def is_installed(cls):
        return shutil.which("initdb", path=cls.PROGRAMS) is not None

    def __enter__(self):
        self._folder, self.port = tempfile.mkdtemp(), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.run("initdb", "-D", "data", "-U", "nearwise", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k ''"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self, *options):
        name, server = f"d{secrets.token_hex(4)}", f"postgresql://nearwise@127.0.0.1:{self.port}"
        self.run("createdb", "--maintenance-db", f"{server}/postgres", *options, name)
        return f"{server}/{name}"

    def run(self, program, *arguments, given=None):
        command = [shutil.which(program, path=self.PROGRAMS), *arguments]
        where = {"cwd": self._folder, "user": self._user}
        return subprocess.run(command, input=given, check=True, capture_output=True, **where).stdout


@contextmanager
def pooled(address):
    """The address of PgBouncer in transaction mode, with one connection to this database."""
    port, target = free_port(), urlsplit(address)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={target.port} user=nearwise\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        command, user = [PGBOUNCER, f"{folder}/settings"], "postgres" if os.geteuid() == 0 else None
        with subprocess.Popen(command, user=user, stderr=subprocess.PIPE, text=True) as process:
            assert any("process up" in line for line in process.stderr)
            try:
                yield address.replace(f":{target.port}/", f":{port}/")
            finally:
                process.kill()


class Server:
    """`nearwise serve` on a free port. Entering waits until it listens."""

    def __init__(self, catalog, database, *flags, **variables):
        self._log = tempfile.NamedTemporaryFile("a+")  # noqa: SIM115 (it lives as long as we do)
        command = ["-m", "nearwise", "serve", "--database", database, "--port=0", *flags]
        command += [catalog] if catalog else []
        self.process = subprocess.Popen(
            [sys.executable, *map(str, command)], stderr=self._log, env=os.environ | variables
        )

    def __enter__(self):
        wait_for(lambda: '"address"' in self.log() or self.process.poll() is not None, 180)
        assert self.process.poll() is None, self.log()
        self.address = next(
            json.loads(line)["address"] for line in self.log().splitlines() if '"address"' in line
        )
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)

    def log(self):
        return Path(self._log.name).read_text()
