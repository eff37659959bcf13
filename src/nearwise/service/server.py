"""Listen, and stop cleanly."""

import logging
import sys
import warnings
from collections.abc import Callable
from contextlib import closing

from nearwise.core.errors import InputError
from nearwise.service.app import Task, make_app
from nearwise.service.database import engines
from nearwise.service.database.connection import PATIENCE, Database
from nearwise.service.listening import address_of, listen, run_until_stopped
from nearwise.service.monitoring import JsonLines
from nearwise.service.settings import ServiceSettings
from nearwise.service.state import Service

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
    url = engines.parse_address(database)
    formatter = _log_as_json([settings.token, url.password, url.query.get("password")])
    with listen(host, port, settings.token) as listener:
        try:
            opened = Database(url)
        except InputError as error:
            raise InputError(formatter.blanked(str(error))) from None
        with closing(opened):
            app = make_app(Service(settings, opened), Service.keep_up, *tasks)
            address = address_of(host, listener)

            def announce() -> None:
                log.info("listening on %s", address, extra={"fields": {"address": address}})
                on_start(address)

            run_until_stopped(app, listener, PATIENCE + 1, announce, settings.keep_alive)
    log.info("stopped")


def _log_as_json(secrets: list) -> JsonLines:
    handler, formatter = logging.StreamHandler(sys.stderr), JsonLines(secrets)
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_: log.warning("%s", message)
    return formatter
