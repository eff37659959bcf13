import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from nearwise.core.errors import import_extra

SUMMARY = "serve picks and pages over HTTP"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "catalog", metavar="CATALOG", nargs="?", help="optional; reloaded when the file is replaced"
    )
    group = parser.add_argument_group("settings; NEARWISE_PORT sets --port, and so on")

    def setting(name: str, default: Any, meaning: str, **more: Any) -> None:
        variable = f"NEARWISE_{name.upper().replace('-', '_')}"
        # Help shows our own default, never the variable's value, which may be a secret.
        shown = f"{meaning} (default: {default})" if default else meaning
        given = os.environ.get(variable, "")
        # Kubernetes and Docker set NEARWISE_PORT=tcp://… for any service that has our name.
        is_ours = given and not given.startswith("tcp://")
        group.add_argument(f"--{name}", default=given if is_ours else default, help=shown, **more)

    setting("database", "nearwise.db", "an SQLite file, or postgresql://…", metavar="URL")
    setting("host", "127.0.0.1", "any but a loopback address needs a token")
    setting("port", 8000, "0 takes a free one", type=int)
    setting("token", None, "what clients must send; the variable keeps it out of process lists")
    setting("strategy", "ucb", "for picks: ucb or thompson")
    setting("cache-megabytes", 256, "for people in memory", type=float, metavar="SIZE")
    setting("retention-days", 30, "of the log of served pages", type=float, metavar="DAYS")
    setting("keep-alive", 75, "seconds that an idle connection stays open", type=int, metavar="N")
    setting("log", "events", "events, or requests as well: requests", metavar="WHAT")


def run(options: Namespace) -> None:
    from nearwise import Catalog
    from nearwise.core import checks
    from nearwise.people.recommender import STRATEGIES

    require_extra()
    from nearwise.service.server import serve
    from nearwise.service.state import ServiceSettings

    settings = ServiceSettings(
        None if options.catalog is None else Path(options.catalog),
        options.token,
        checks.one_of("strategy", options.strategy, STRATEGIES),
        checks.number("--cache-megabytes", options.cache_megabytes, 0, 1e7),
        checks.positive("--retention-days", options.retention_days, 36_500),
        checks.one_of("--log", options.log, ("events", "requests")) == "requests",
        checks.whole("--keep-alive", options.keep_alive, 1, 86_400),
    )
    if settings.catalog:  # a bad one stops us before a database is created
        Catalog.load(settings.catalog, verify=True)
    serve(settings, options.database, options.host, options.port)


def require_extra() -> None:
    for module in "alembic", "fastapi", "prometheus_client", "uvicorn":
        import_extra(module, "serve")
