"""One refit from start to end. Nothing that a server reads changes before its last transaction."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearwise.catalog.catalog import Catalog
from nearwise.core.errors import InputError
from nearwise.service.refit import catalog_store, gate, history_file, ledger
from nearwise.service.refit.foundation import Foundation
from nearwise.service.refit.history_file import Found, HistoryFile
from nearwise.service.refit.rebuilding import UNIT, Rebuilder
from nearwise.service.refit.serving import in_service
from nearwise.service.refit.traffic import RATED, Seen, Traffic, erased_digests, is_among, last_ids

log = logging.getLogger("nearwise")
BUILDS = 5  # each further one is for people who were erased during the one before


def refit(
    engine: sa.Engine,
    catalog: Path | None = None,
    history: HistoryFile | None = None,
    *,
    force: bool = False,
    drop_history: bool = False,
    every: float | None = None,
    fading: Mapping[str, Any] | None = None,
) -> sa.Row:
    """Its row in the ledger. With `every`, it raises `Busy` unless one is due."""
    try:
        with ledger.Lease(engine, every) as lease, _noting_warnings() as warned:
            attempt = _Refit(engine, lease, catalog, history, fading or {}, warned)
            return attempt.run(force, drop_history)
    finally:
        with suppress(sa.exc.SQLAlchemyError):  # the next refit tries again
            catalog_store.prune(engine)


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Each is shown as usual, but only once, although a refit builds twice."""
    noted: list[str] = []
    show = warnings.showwarning

    def note(message: Warning | str, *place: Any) -> None:
        if str(message) not in noted:
            noted.append(str(message))
            show(message, *place)

    with warnings.catch_warnings():
        warnings.showwarning = note  # type: ignore[assignment]
        yield noted


class _Refit:
    def __init__(
        self,
        engine: sa.Engine,
        lease: ledger.Lease,
        catalog: Path | None,
        history: HistoryFile | None,
        fading: Mapping[str, Any],
        warned: list[str],
    ) -> None:
        self._engine, self._lease = engine, lease
        self._serving = serving = in_service(engine, catalog)
        served, seen, found = serving.stock.data, serving.seen or Seen(), Found()
        self._traffic = traffic = Traffic(served.items.ids.all if served else ())
        with engine.connect() as connection:
            upto = last_ids(connection)
        if history:
            span = serving.base.reward_range if serving.base else UNIT if upto.reactions else None
            found = history_file.read_into(traffic, history, serving.kind, span, seen.history)
        self._given = Foundation(len(traffic.rows), found.last_time)
        traffic.read_stored(engine, seen, upto)
        self._stored_times = traffic.rows["time"][self._given.rows :].copy()
        if history:
            traffic.drop_copies(self._given.rows)
        traffic.rows["is_unseen"] &= traffic.rows["time"] > serving.seen_until
        self._seen, self._digests = upto._replace(history=found.last_time), traffic.digests()
        self._leave_out_erased()
        self._rebuilder = Rebuilder(serving, traffic, found, fading)
        self._report: dict[str, Any] = {"kind": self._rebuilder.kind, "warnings": warned}

    def run(self, force: bool, drop_history: bool) -> sa.Row:
        serving, traffic, rebuilder = self._serving, self._traffic, self._rebuilder
        if not rebuilder.can_learn_from(traffic.rows):
            return self._end("waiting", "There are no events or reactions to learn from yet.")
        self._report["foundation"] = self._given if drop_history else self._kept_foundation()
        if force:
            return self._go_live("The new catalogue is live. It was forced, so it was not tested.")
        is_held = gate.held_out(traffic.rows)
        people = gate.cases(traffic, is_held, self._shows_interest(), serving.stock.retired)
        if len(people) < gate.FEWEST_PEOPLE or not rebuilder.can_learn_from(traffic.rows[~is_held]):
            if serving.base is None and serving.seen is None:
                return self._go_live(
                    "The first catalogue from traffic is live. There is too little to test it on."
                )
            return self._end(
                "waiting",
                "There is too little new traffic to test a new catalogue on. A test needs "
                f"{gate.FEWEST_PEOPLE} people who chose something new in the later half of it, "
                f"and there {'is' if len(people) == 1 else 'are'} {len(people)}.",
            )
        log.info("Building without the latest %s rows", f"{is_held.sum():,}")
        new = gate.score(rebuilder.build(traffic.rows[~is_held]), traffic, people)
        old = gate.score(serving.stock.data, traffic, people)
        self._report["scores"] = {"new": new, "old": old, "people": len(people)}
        verdict = (
            f"On what {len(people):,} people chose lately, the new one scored {new:.4f} and the "
            f"old one {old:.4f}."
        )
        if new >= old:
            return self._go_live(f"The new catalogue is live. {verdict}")
        if serving.base and (had := serving.base.origin.get("reactions", 0)) > len(traffic.rows):
            verdict += (
                f" The old one learned from {had:,} rows, and the new one from only "
                f"{len(traffic.rows):,}; give the earlier ones with --history."
            )
        return self._end("rejected", f"The old catalogue stays. {verdict}")

    def _kept_foundation(self) -> Foundation:
        before = self._serving.foundation
        with self._engine.connect() as connection:
            before.check(connection, self._given.rows, self._stored_times)
        return max(before, self._given, key=lambda one: one.rows)

    def _shows_interest(self) -> np.ndarray:
        rows, rebuilder, served = self._traffic.rows, self._rebuilder, self._serving.stock.data
        is_liked = rebuilder.shares(rows) >= (served.model.feedback.neutral if served else 0.5)
        is_sought = self._traffic.worths(rows, rebuilder.worth, other=1) > 0
        return np.where(rows["kind"] == RATED, is_liked, is_sought)

    def _leave_out_erased(self) -> None:
        with self._engine.connect() as connection:
            self._erased = erased_digests(connection)
        self._traffic.leave_out(is_among(self._digests, self._erased))

    def _go_live(self, reason: str) -> sa.Row:
        for _ in range(BUILDS):
            self._leave_out_erased()
            if not self._rebuilder.can_learn_from(self._traffic.rows):
                return self._end("waiting", "Everyone that it could learn from has been erased.")
            log.info("Building from all %s rows", f"{len(self._traffic.rows):,}")
            catalog = Catalog(self._rebuilder.build(self._traffic.rows))
            size, report = self._store(catalog), self._reported(reason, items=len(catalog))
            with self._lease.transaction() as connection:
                if not self._holds_erased_people(connection):
                    ledger.set_standings(connection, self._lease.id, self._serving.refit)
                    return self._lease.end(
                        connection,
                        "live",
                        report,
                        file_checksum=self._serving.file_checksum,
                        seen=self._seen._asdict(),
                        bytes=size,
                    )
            catalog_store.prune(self._engine, self._lease.id)
        raise InputError(f"people were erased during each of {BUILDS} builds in a row")

    def _store(self, catalog: Catalog) -> int:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            catalog.save(path := Path(folder, "catalog"))
            Catalog.load(path, verify=True)  # what no server could load must not go live
            for insert in catalog_store.pieces_of(self._lease.id, path):
                with self._lease.transaction() as connection:
                    connection.execute(insert)
            return path.stat().st_size

    def _holds_erased_people(self, connection: sa.Connection) -> bool:
        """No erasure can commit from here to the end of the transaction."""
        if connection.engine.name == "postgresql":
            connection.exec_driver_sql("LOCK TABLE nearwise_erasures IN SHARE MODE")
        return bool(is_among(self._digests, erased_digests(connection) - self._erased).any())

    def _end(self, outcome: str, reason: str) -> sa.Row:
        report = self._reported(reason)
        with self._lease.transaction() as connection:
            return self._lease.end(connection, outcome, report)

    def _reported(self, reason: str, **more: int) -> dict[str, Any]:
        rows = self._traffic.rows
        sizes = {
            "rows": len(rows),
            "new_rows": int(rows["is_unseen"].sum()),
            "people": int(np.count_nonzero(np.bincount(rows["person"]))),
        }
        return self._report | {"reason": reason, "sizes": sizes | more}
