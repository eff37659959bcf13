"""The table of refits: whose turn it is, how each one ended, and which catalogue is live.

The one row that is "running" is a lease. Every change first checks that it still holds that row,
so a refit that was given up for dead can do no harm if it wakes.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database import engines
from nearwise.service.database.schema import SECOND, now, refits

LEASE, HEARTBEAT = 15, 3  # seconds
RETRY = 300  # seconds after a refit that did not finish, unless the period is shorter
KEPT = 100  # rows
LOCK = int.from_bytes(b"nw refit")
INTERRUPTED = "It was stopped before it finished, and changed nothing."
_RUNNING = refits.c.outcome == "running"
_CHANGED = refits.c.outcome.in_(["live", "restored"])


class Busy(InputError):
    """It is not this refit's turn."""


def recent(connection: sa.Connection, count: int) -> Sequence[sa.Row]:
    return connection.execute(refits.select().order_by(refits.c.id.desc()).limit(count)).all()


def standing(connection: sa.Connection, name: str) -> sa.Row | None:
    return connection.execute(refits.select().where(refits.c.standing == name)).first()


def last_seen(connection: sa.Connection, file_checksum: str | None) -> dict[str, Any] | None:
    """How far the traffic had come at the last change of catalogue."""
    query = sa.select(refits.c.seen).where(_CHANGED, refits.c.file_checksum == file_checksum)
    return connection.scalar(query.order_by(refits.c.id.desc()).limit(1))


def outcome_of(row: sa.Row) -> str:
    return "interrupted" if row.outcome == "running" and row.until < now() else row.outcome


def due_at(last: sa.Row | None, every: float) -> int:
    """When a refit that runs `every` so many seconds is next due. A restart makes no difference."""
    if last is None:
        return 0
    has_finished = last.outcome not in ("running", "interrupted", "failed")
    return last.until + round(SECOND * (every if has_finished else min(every, RETRY)))


@contextmanager
def locked(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engines.transaction(engine) as connection:
        if engine.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK)))
        yield connection


def interrupt(connection: sa.Connection) -> None:
    """End the running refit's lease, if there is one."""
    ending = {"outcome": "interrupted", "report": {"reason": INTERRUPTED}}
    connection.execute(refits.update().where(_RUNNING, refits.c.until > now()).values(until=now()))
    connection.execute(refits.update().where(_RUNNING).values(ending))


def add(connection: sa.Connection, **columns: Any) -> int:
    """Old rows go, but for those that still say something about the catalogue."""
    insert = refits.insert().values({"started": now(), "until": now()} | columns)
    refit = connection.execute(insert.returning(refits.c.id)).scalar_one()
    last_change = connection.scalar(sa.select(sa.func.max(refits.c.id)).where(_CHANGED)) or 0
    is_old = refits.c.id <= refit - KEPT, refits.c.standing.is_(None), refits.c.id != last_change
    connection.execute(refits.delete().where(*is_old))
    return refit


def set_standings(connection: sa.Connection, live: int | None, spare: int | None) -> None:
    """Every other catalogue is given up."""
    connection.execute(refits.update().where(refits.c.standing.is_not(None)).values(standing=None))
    for name, refit in ("live", live), ("spare", spare):
        connection.execute(refits.update().where(refits.c.id == refit).values(standing=name))


def without_names(warnings: list[str], people: Iterable[str]) -> list[str]:
    names = [*map(repr, people)]
    return [one for one in warnings if not any(name in one for name in names)]


def forget_person(connection: sa.Connection, person: str) -> None:
    """Delete the warnings that name them."""
    for refit, report in connection.execute(sa.select(refits.c.id, refits.c.report)).all():
        warned = report.get("warnings", [])
        if (kept := without_names(warned, [person])) != warned:
            own = refits.update().where(refits.c.id == refit)
            connection.execute(own.values(report=report | {"warnings": kept}))


class Lease:
    """Held within `with`. An error in there is recorded as the refit's end."""

    def __init__(self, engine: sa.Engine, every: float | None = None) -> None:
        """With `every`, it is refused unless a refit is due."""
        self._engine, self._is_over = engine, Event()
        with locked(engine) as connection:
            running = connection.execute(refits.select().where(_RUNNING)).first()
            if running and outcome_of(running) == "running":
                raise Busy(
                    f"refit {running.id} is still running; if it was killed, try again in "
                    f"{LEASE} seconds"
                )
            if every and any(now() < due_at(last, every) for last in recent(connection, 1)):
                raise Busy("no refit is due")
            interrupt(connection)
            until = now() + LEASE * SECOND
            self.id = add(connection, outcome="running", until=until, report={})

    def __enter__(self) -> "Lease":
        self._heart = Thread(target=self._beat, daemon=True)
        self._heart.start()
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        self._is_over.set()
        self._heart.join()
        if error is not None:
            is_failure = isinstance(error, Exception)
            reason = f"It failed, and changed nothing: {cause_of(error)}"
            with suppress(Busy, sa.exc.SQLAlchemyError), self.transaction() as connection:
                ending = ("failed", reason) if is_failure else ("interrupted", INTERRUPTED)
                self.end(connection, ending[0], {"reason": ending[1]})

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Renews the lease."""
        with locked(self._engine) as connection:
            own = refits.update().where(refits.c.id == self.id, _RUNNING)
            if not connection.execute(own.values(until=now() + LEASE * SECOND)).rowcount:
                raise Busy("a restore or another refit has taken over, so this one changed nothing")
            yield connection

    def end(self, connection: sa.Connection, outcome: str, report: Any, **columns: Any) -> sa.Row:
        own = refits.update().where(refits.c.id == self.id).returning(refits)
        ending = {"outcome": outcome, "report": report, "until": now()} | columns
        return connection.execute(own.values(ending)).one()

    def _beat(self) -> None:
        while not self._is_over.wait(HEARTBEAT):
            with suppress(Busy, sa.exc.SQLAlchemyError), self.transaction():
                pass


def cause_of(error: BaseException) -> str:
    """For a database's error, the driver's words without the statement."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    root = getattr(error, "orig", None) or error
    return str(root).strip().partition("\n")[0][:1_000] or type(root).__name__
