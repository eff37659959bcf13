"""One refit from start to end. Nothing that a server reads changes before its last transaction."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sqlalchemy as sa

from nearwise.catalog.catalog import Catalog
from nearwise.core.errors import InputError
from nearwise.data.interactions import LIKED
from nearwise.service.database.keys import digest_of
from nearwise.service.refit import catalog_store, gate, ledger, training_data
from nearwise.service.refit.earlier_rows import EarlierRows
from nearwise.service.refit.history_file import HistoryFile
from nearwise.service.refit.rebuilding import UNIT, Rebuilder, RefitConfig
from nearwise.service.refit.serving import in_service
from nearwise.service.refit.training_data import Watermark, erased_digests
from nearwise.training.outliers import usual_period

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
    config: RefitConfig | None = None,
) -> sa.Row:
    """Its row in the ledger. With `every`, it raises `Busy` unless one is due."""
    try:
        with ledger.Lease(engine, every) as lease, _noting_warnings() as warned:
            attempt = _Refit(engine, lease, catalog, history, config or RefitConfig(), warned)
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
        config: RefitConfig,
        warned: list[str],
    ) -> None:
        self._engine, self._lease = engine, lease
        self._serving = serving = in_service(engine, catalog)
        served, seen = serving.live.data, serving.seen or Watermark()
        with engine.connect() as connection:
            upto = training_data.last_id(connection)
        given, self._given = None, EarlierRows()
        if history:
            usual = serving.base.reward_range if serving.base else UNIT
            stated = config.reward_range or (None if usual == UNIT else usual)
            given = history.read(serving.kind, stated)
            until = float(usual_period(given.times)[1]) if given.is_dated else None
            self._given = EarlierRows(len(given), until)
        data = training_data.read(engine, served.items.ids.all if served else (), given, seen, upto)
        self._stored_times = data.rows.times[data.is_stored]
        self._data = data._replace(
            is_unseen=data.is_unseen & ~(data.rows.times <= serving.seen_until)
        )
        self._seen = Watermark(upto, self._given.until)
        self._digests = np.array([*map(digest_of, data.rows.user_ids)], "S32")
        self._leave_out_erased()
        self._rebuilder = rebuilder = Rebuilder(serving, self._data.rows, config)
        self._warnings = warned
        self._report: dict[str, Any] = {
            "kind": rebuilder.feedback,
            "reward_range": rebuilder.reward_range,
        }

    def run(self, force: bool, drop_history: bool) -> sa.Row:
        serving, rows, rebuilder = self._serving, self._data.rows, self._rebuilder
        if not rebuilder.can_learn_from(rows):
            return self._end("waiting", "There are no events or reactions to learn from yet.")
        self._report["foundation"] = self._given if drop_history else self._kept_earlier_rows()
        if force:
            return self._go_live("The new catalogue is live. It was forced, so it was not tested.")
        is_held, served = gate.held_out(rows, self._data.is_unseen), serving.live.data
        is_good = rebuilder.shows_interest(rows, served.model.feedback.neutral if served else LIKED)
        people, past = gate.cases(rows, is_held, is_good, serving.live.retired), rows.take(~is_held)
        if len(people) < gate.FEWEST_PEOPLE or not rebuilder.can_learn_from(past):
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
        new = gate.score(rebuilder.build(past), rows.item_ids, people)
        old = gate.score(served, rows.item_ids, people)
        self._report["scores"] = {"new": new, "old": old, "people": len(people)}
        verdict = (
            f"On what {len(people):,} people chose lately, the new one scored {new:.4f} and the "
            f"old one {old:.4f}."
        )
        if new >= old:
            return self._go_live(f"The new catalogue is live. {verdict}")
        if serving.base and (had := serving.base.origin.get("reactions", 0)) > len(rows):
            verdict += (
                f" The old one learned from {had:,} rows, and the new one from only "
                f"{len(rows):,}; give the earlier ones with --history."
            )
        return self._end("rejected", f"The old catalogue stays. {verdict}")

    def _kept_earlier_rows(self) -> EarlierRows:
        self._serving.earlier.check(self._given.rows, self._stored_times)
        return max(self._serving.earlier, self._given, key=lambda one: one.rows)

    def _leave_out_erased(self) -> None:
        with self._engine.connect() as connection:
            self._is_erased = self._erased_now(connection)
        self._data = self._data.take(~self._is_erased[self._data.rows.users])

    def _erased_now(self, connection: sa.Connection) -> np.ndarray:
        """For each person."""
        return np.isin(self._digests, np.array([*erased_digests(connection)], "S32"))

    @contextmanager
    def _ending(self) -> Iterator[tuple[sa.Connection, np.ndarray]]:
        """The last transaction, with who is erased. No erasure can commit until it is over."""
        with self._lease.transaction() as connection:
            if connection.engine.name == "postgresql":
                connection.exec_driver_sql("LOCK TABLE nearwise_erasures IN SHARE MODE")
            yield connection, self._erased_now(connection)

    def _go_live(self, reason: str) -> sa.Row:
        for _ in range(BUILDS):
            self._leave_out_erased()
            if not self._rebuilder.can_learn_from(self._data.rows):
                return self._end("waiting", "Everyone that it could learn from has been erased.")
            log.info("Building from all %s rows", f"{len(self._data.rows):,}")
            catalog = Catalog(self._rebuilder.build(self._data.rows))
            size = self._store(catalog)
            with self._ending() as (connection, is_erased):
                if np.array_equal(is_erased, self._is_erased):
                    ledger.set_standings(connection, self._lease.id, self._serving.refit)
                    return self._lease.end(
                        connection,
                        "live",
                        self._reported(reason, is_erased, items=len(catalog)),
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

    def _end(self, outcome: str, reason: str) -> sa.Row:
        with self._ending() as (connection, is_erased):
            return self._lease.end(connection, outcome, self._reported(reason, is_erased))

    def _reported(self, reason: str, is_erased: np.ndarray, **more: int) -> dict[str, Any]:
        rows = self._data.rows
        sizes = {
            "rows": len(rows),
            "new_rows": int(self._data.is_unseen.sum()),
            "people": int(np.count_nonzero(np.bincount(rows.users))),
        }
        warned = ledger.without_names(self._warnings, rows.user_ids[is_erased])
        return self._report | {"reason": reason, "warnings": warned, "sizes": sizes | more}
