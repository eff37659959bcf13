"""Listen, and stop cleanly."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import closing

import uvicorn

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.service.app import Task, make_app
from nearwise.service.database import engines
from nearwise.service.database.connection import PATIENCE, Database
from nearwise.service.guard import is_loopback
from nearwise.service.monitoring import JsonLines
from nearwise.service.state import Service, ServiceSettings

log = logging.getLogger("nearwise")


def serve(
    settings: ServiceSettings,
    database: str,
    host: str,
    port: int,
    *tasks: Task,
    on_start: Callable[[str], object] = lambda address: None,
) -> None:
    """Run until SIGINT or SIGTERM, then finish the requests under way."""
    if not (settings.token or is_loopback(host)):
        raise InputError(f"{host!r} can be reached from other machines; set NEARWISE_TOKEN first")
    if settings.token and not (
        settings.token.isascii() and settings.token.split() == [settings.token]
    ):
        raise InputError("the token must be ASCII, without blanks")
    url = engines.parse_address(database)
    formatter = _log_as_json([settings.token, url.password, url.query.get("password")])
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    port = checks.whole("the port", port, 0, 65_535)
    with socket.create_server((host, port), family=family, backlog=2_048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            opened = Database(url)
        except InputError as error:
            raise InputError(formatter.blanked(str(error))) from None
        with closing(opened):
            app = make_app(Service(settings, opened), Service.keep_up, *tasks)
            config = uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                ws="none",
                timeout_graceful_shutdown=PATIENCE + 1,
            )
            server = uvicorn.Server(config)
            for stop in signal.SIGINT, signal.SIGTERM:  # Uvicorn raises them again when it is done
                signal.signal(stop, server.handle_exit)
            address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            log.info("listening on %s", address, extra={"fields": {"address": address}})
            on_start(address)
            gc.freeze()  # or each full collection would walk every imported module, for 0.1 s
            server.run([listener])
    log.info("stopped")


def _log_as_json(secrets: list) -> JsonLines:
    handler, formatter = logging.StreamHandler(sys.stderr), JsonLines(secrets)
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(logging.INFO)
    return formatter
