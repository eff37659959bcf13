"""Runs `nearwise refit` when it is due, in a child process, so that no request waits for it."""

import asyncio
import json
import logging
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from nearwise.core.errors import InputError
from nearwise.service.database.connection import Database
from nearwise.service.database.schema import SECOND, now
from nearwise.service.refit import ledger
from nearwise.service.settings import ServiceSettings

log = logging.getLogger("nearwise")
POLL = 0.2  # seconds


class Schedule:
    """Every process may start a child. The lease lets one of them work, and the rest end."""

    def __init__(self, settings: ServiceSettings, database: Database) -> None:
        self._settings, self._database = settings, database
        self._crash: str | None = None  # why the last child failed, which it may not have recorded
        self._crashed_at = 0

    async def _last(self) -> Any:
        return next(iter(await self._database.read(ledger.recent, 1)), None)

    async def refit_if_due(self) -> None:
        """Raises for as long as the last refit is one that failed or was stopped."""
        if (every := self._settings.refit_seconds) is None:
            return
        last = await self._last()
        retry = self._crashed_at + SECOND * min(every, ledger.RETRY)
        if now() >= max(ledger.due_at(last, every), retry):
            self._crash = await self._run_child(every)
            self._crashed_at = now() if self._crash else 0
            last = await self._last()
        outcome = last and ledger.outcome_of(last)
        if outcome == "failed":
            raise InputError(self._with_step(last.report["reason"]))
        if self._crash and not (last and last.started > self._crashed_at):
            raise InputError(self._with_step(f"It changed nothing, since {self._crash}"))
        if outcome == "interrupted":
            raise InputError(self._with_step(ledger.INTERRUPTED))

    def _with_step(self, reason: str) -> str:
        """A bare `nearwise refit` would work on another database, or without the history."""
        url, command = self._database.engine.url, ["nearwise", "refit", *self._inputs()]
        needs = " The command needs NEARWISE_DATABASE to be set to the server's database."
        if url.get_backend_name() == "sqlite":  # any other address may hold a password
            command, needs = [*command, f"--database={Path(url.database or '').absolute()}"], ""
        if "`nearwise refit" in reason:
            return reason.replace("`nearwise refit", f"`{shlex.join(command)}") + f".{needs}"
        return (
            f"{reason.rstrip('.')}. It is tried again within five minutes. "
            f"To try at once, run `{shlex.join(command)}`.{needs}"
        )

    def _inputs(self) -> list[str]:
        """As arguments of `nearwise refit`, which hold in any working folder."""
        catalog, history = self._settings.catalog, self._settings.history
        arguments = [str(catalog.absolute())] if catalog else []
        arguments += [f"--history={history.absolute()}"] if history else []
        return [*arguments, *self._settings.refit_flags]

    async def _run_child(self, every: float) -> str | None:
        """Why it failed, if it did. The child ends when its input closes, however we end."""
        command = [sys.executable, "-P", "-m", "nearwise", "refit", "--json", f"--every={every}"]
        command += self._inputs()
        # In a variable, the database's password stays out of process lists.
        address = self._database.engine.url.render_as_string(hide_password=False)
        variables = os.environ | {"NEARWISE_DATABASE": address}
        with TemporaryFile() as output, TemporaryFile() as errors:
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=errors, env=variables
            ) as child:
                try:
                    while child.poll() is None:
                        await asyncio.sleep(POLL)
                finally:
                    child.kill()
            output.seek(0)
            errors.seek(0)
            said, lines = output.read(), errors.read().decode(errors="replace").splitlines()
        if child.returncode < 0:
            return (
                f"its process was ended by signal {-child.returncode}, perhaps for lack of memory"
            )
        if child.returncode:
            return lines[-1].removeprefix("nearwise: error: ") if lines else "its process failed"
        if said:
            ended = json.loads(said)
            fields = {"refit": ended["id"], "outcome": ended["outcome"]}
            log.info("refit: %s", ended["reason"], extra={"fields": fields})
            if ended["warnings"]:  # they may name people, whom the log never does
                log.warning("refit: it has warnings, which GET /v1/refits and the Site screen show")
        return None
