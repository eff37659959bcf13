"""Open a port, and run an app on it until a signal stops it."""

import errno
import gc
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.service.guard import is_loopback

# uvloop accepts one connection from a socket in each turn, and a busy turn answers every client.
# With a single socket, the last of many newcomers would wait for hundreds of requests.
ACCEPTED_AT_ONCE = 1 if sys.platform == "win32" else 32


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if not (token or is_loopback(host)):
        raise InputError(f"{host!r} can be reached from other machines; set NEARWISE_TOKEN first")
    if token and not (token.isascii() and token.split() == [token]):
        raise InputError("the token must be ASCII, without blanks")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    port = checks.whole("the port", port, 0, 65_535)
    try:
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise InputError(
            f"port {port} is in use; give another --port, or 0 for a free one"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def run_until_stopped(
    app: ASGIApp,
    listener: socket.socket,
    patience: int,
    on_start: Callable[[], object],
    keep_alive: int = 5,
) -> None:
    """After SIGINT or SIGTERM, the requests under way get `patience` seconds to finish."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=keep_alive,
        timeout_graceful_shutdown=patience,
    )
    server = uvicorn.Server(config)
    for stop in signal.SIGINT, signal.SIGTERM:  # Uvicorn raises them again when it is done
        signal.signal(stop, server.handle_exit)
    on_start()
    gc.freeze()  # or each full collection would walk every imported module, for 0.1 s
    gc.set_threshold(10_000)  # the usual 700 objects are fewer than the requests under way hold
    server.run([listener, *(listener.dup() for _ in range(ACCEPTED_AT_ONCE - 1))])
