"""What differs between SQLite and PostgreSQL, and bringing either up to date."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite

from nearwise.core.errors import InputError, import_extra
from nearwise.service.database.failures import drop_spoiled_connections
from nearwise.service.database.turns import close_lock, turn_to_write

CONNECTIONS = 5
BUSY_SECONDS = 5
CHECKPOINT_PATIENCE = 50  # milliseconds for readers, during which nobody can write
VERSION_TABLE = "nearwise_version"
MIGRATION_LOCK = int.from_bytes(b"nearwise")
OLDEST_SQLITE = 3, 35  # the first with RETURNING


def parse_address(address: str) -> sa.URL:
    """A URL, or the path of an SQLite file. Errors leave it out, as it may hold a password."""
    usage = "the database must be a file, sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        url = (
            sa.make_url(address) if "://" in address else sa.URL.create("sqlite", database=address)
        )
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(usage) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        if "@" in (url.host or ""):
            raise InputError("write an @ in the database's password as %40")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(usage)
    return url.set(drivername="sqlite")


def open_engine(url: sa.URL) -> sa.Engine:
    shared: dict[str, Any] = {"hide_parameters": True, "pool_size": CONNECTIONS}
    settings: dict[str, Any]
    if url.get_backend_name() == "sqlite":
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise InputError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 is needed; "
                "use a newer Python, or PostgreSQL"
            )
        # Without an isolation level, the driver begins no transaction behind our back.
        settings = {"isolation_level": None, "timeout": BUSY_SECONDS}
        engine = sa.create_engine(url, connect_args=settings, **shared)
        sa.event.listen(engine, "connect", _prepare_sqlite)
        sa.event.listen(engine, "close", close_lock)
    else:
        import_extra("psycopg", "postgres")
        limits = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
        url = url.set(query=limits | dict(url.query))
        # Behind PgBouncer, a prepared statement would be missing on the next connection.
        settings = {"prepare_threshold": None, "client_encoding": "utf8"}
        engine = sa.create_engine(url, connect_args=settings, pool_pre_ping=True, **shared)
        sa.event.listen(engine, "connect", _require_utf8, insert=True)
    sa.event.listen(engine, "handle_error", drop_spoiled_connections)
    return engine


@contextmanager
def opened(address: str, must_exist: bool = False) -> Iterator[sa.Engine]:
    """Up to date, for a command. Whatever the database refuses becomes a one-line error."""
    url = parse_address(address)
    if must_exist and url.drivername == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"there is no database {url.database}")
    engine = open_engine(url)
    try:
        migrate(engine)
        yield engine
    except sa.exc.DBAPIError as error:
        cause = " ".join(str(error.orig).split())
        raise InputError(f"cannot use the database {url.database}: {cause}") from None
    finally:
        engine.dispose()


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Every write goes through here."""
    if engine.name != "sqlite":
        with engine.begin() as connection:
            yield connection
        return
    with (
        engine.connect() as connection,
        turn_to_write(connection, BUSY_SECONDS),
        connection.begin(),
    ):
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


def empty_log(connection: sa.Connection) -> bool:
    """Whether SQLite's write-ahead log could be emptied, which a long reader prevents."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {CHECKPOINT_PATIENCE}")
    try:
        with turn_to_write(connection, BUSY_SECONDS):
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1_000}")


@contextmanager
def snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    """For long reads, which all see the same moment and hold up no writer."""
    with engine.connect() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def all_rows(connection: sa.Connection, table: sa.Table, *conditions: Any) -> Iterator[sa.Row]:
    """In the order of the primary key, and never all in memory."""
    query = table.select().where(*conditions).order_by(*table.primary_key)
    yield from connection.execute(query.execution_options(yield_per=rows_at_once(table)))


def rows_at_once(table: sa.Table) -> int:
    return 10 if any(isinstance(one.type, sa.LargeBinary) for one in table.columns) else 5_000


def upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that takes ON CONFLICT."""
    return (sqlite if connection.engine.name == "sqlite" else postgresql).insert(table)


def migrate(engine: sa.Engine) -> None:
    """Under a lock and in one transaction, so processes may start together or be killed."""
    config = Config()
    folder = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory(folder).walk_revisions()}
    with transaction(engine) as connection:
        if engine.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        if (found := context.get_current_revision()) not in {None, *known}:
            raise InputError(
                f"the database has version {found}, from a newer nearwise; upgrade to open it"
            )
        config.attributes.update(connection=connection, version_table=VERSION_TABLE)
        command.upgrade(config, "head")


def _require_utf8(connection: Any, _: Any) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", None):
        connection.close()
        raise InputError(
            f"the database's encoding is {encoding}, and ids and titles need UTF8; make one with "
            "`createdb --encoding UTF8 --template template0`, and move any data there with pg_dump"
        )


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops at the disk's cache
    connection.execute("PRAGMA secure_delete = ON")
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:  # this pragma does not wait for locks by itself
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def from_sqlite(connection: sa.Connection, query: str, bound: Mapping[str, Any]) -> list[Any]:
    """Straight through the driver. For a short look-up, SQLAlchemy takes ten times as long."""
    driver: Any = connection.connection.dbapi_connection
    try:
        return driver.execute(query, bound).fetchall()
    except sqlite3.Error as error:
        raise sa.exc.DBAPIError.instance(query, None, error, sqlite3.Error) from error
