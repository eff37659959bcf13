import os
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearwise.cli import build, inputs
from nearwise.core.errors import InputError, import_extra

if TYPE_CHECKING:
    from nearwise.service.refit.history_file import HistoryFile
    from nearwise.service.refit.rebuilding import RefitConfig

SUMMARY = "serve picks and pages over HTTP"
DATABASE = "an SQLite file, or postgresql://…"
HISTORY = "earlier events, ratings or likes, which every refit learns from too"
LONGEST_PERIOD = 3_650 * 86_400


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "catalog", metavar="CATALOG", nargs="?", help="optional; reloaded when the file is replaced"
    )
    group = parser.add_argument_group("settings; NEARWISE_PORT sets --port, and so on")
    setting = partial(add_setting, group)
    setting("database", "nearwise.db", DATABASE, metavar="URL")
    setting("host", "127.0.0.1", "any but a loopback address needs a token")
    setting("port", 8000, "0 takes a free one", type=int)
    setting("token", None, "what clients must send; the variable keeps it out of process lists")
    setting("refit", None, "rebuild the catalogue this often, such as 30min or 1d", metavar="EVERY")
    setting("history", None, HISTORY, metavar="FILE")
    setting("strategy", "ucb", "for picks: ucb or thompson")
    setting("cache-megabytes", 256, "for people in memory", type=float, metavar="SIZE")
    setting("retention-days", 30, "of the log of served pages", type=float, metavar="DAYS")
    setting("keep-alive", 75, "seconds that an idle connection stays open", type=int, metavar="N")
    setting("log", "events", "events, or requests as well: requests", metavar="WHAT")
    add_refit_flags(parser)


def add_refit_flags(parser: ArgumentParser) -> None:
    """How a refit reads its history, and weighs all rows."""
    parser.add_argument(
        "--reward-range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="of ratings, in a refit",
    )
    build.add_event_flags(parser)
    inputs.add_file_flags(parser, "user", "item", "rating")


def refit_inputs(options: Namespace) -> tuple["HistoryFile | None", "RefitConfig"]:
    from nearwise.data.interaction_tables import checked_range
    from nearwise.service.refit.history_file import HistoryFile
    from nearwise.service.refit.rebuilding import RefitConfig

    given, scale = build.event_settings(options), options.reward_range
    config = RefitConfig(
        given.pop("weights"), given.pop("half_life"), scale and checked_range(scale)
    )
    given |= {role: getattr(options, f"{role}_column") for role in ("user", "item", "rating")}
    source = inputs.source(options.history, options)
    return HistoryFile(source, given) if options.history else None, config


def add_setting(group: Any, name: str, default: Any, meaning: str, **more: Any) -> None:
    variable = f"NEARWISE_{name.upper().replace('-', '_')}"
    # Help shows our own default, never the variable's value, which may be a secret.
    shown = f"{meaning} (default: {default})" if default else meaning
    given = os.environ.get(variable, "")
    # Kubernetes and Docker set NEARWISE_PORT=tcp://… for any service that has our name.
    is_ours = given and not given.startswith("tcp://")
    group.add_argument(f"--{name}", default=given if is_ours else default, help=shown, **more)


def run(options: Namespace) -> None:
    from nearwise.core import checks
    from nearwise.people.recommender import STRATEGIES

    require_extra()
    from nearwise.service.items import bases
    from nearwise.service.server import serve
    from nearwise.service.settings import ServiceSettings

    settings = ServiceSettings(
        None if options.catalog is None else Path(options.catalog),
        options.token,
        checks.one_of("strategy", options.strategy, STRATEGIES),
        checks.number("--cache-megabytes", options.cache_megabytes, 0, 1e7),
        checks.positive("--retention-days", options.retention_days, 36_500),
        checks.one_of("--log", options.log, ("events", "requests")) == "requests",
        checks.whole("--keep-alive", options.keep_alive, 1, 86_400),
        refit_seconds=_period(options.refit) if options.refit else None,
        history=Path(options.history) if options.history else None,
        refit_flags=_refit_flags(options),
    )
    for flag in ["--history"] * bool(settings.history) + [*settings.refit_flags]:
        if not settings.refit_seconds:
            raise InputError(f"{flag.partition('=')[0]} goes with --refit")
    if settings.refit_flags:
        refit_inputs(options)  # so that a bad one stops the start, and not each refit
    if settings.history:
        settings.history.stat()
    bases.File().reread(settings.catalog)  # a bad one stops us before a database is created
    serve(settings, options.database, options.host, options.port)


def _refit_flags(options: Namespace) -> tuple[str, ...]:
    """Those of `add_refit_flags` that were given, spelt out again."""
    add_refit_flags(parser := ArgumentParser())
    flags = []
    for name, default in vars(parser.parse_args([])).items():
        value, flag = getattr(options, name), name.replace("_", "-")
        if value == default:
            continue
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        elif name == "reward_range":
            flags += [f"--{flag}", *(f"{end:.17f}" for end in value)]
        else:
            flags += [f"--{flag}={one}" for one in (value if isinstance(value, list) else [value])]
    return tuple(flags)


def _period(typed: str) -> float:
    from nearwise.data.io.times import duration

    if (seconds := duration("--refit", typed)) > LONGEST_PERIOD:
        raise InputError(f"--refit must be at most ten years, not {typed!r}")
    return seconds


def require_extra() -> None:
    for module in "alembic", "fastapi", "prometheus_client", "uvicorn":
        import_extra(module, "serve")
