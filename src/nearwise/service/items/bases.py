"""Where the base catalogue comes from: the live refit if there is one, or else the file."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import sqlalchemy as sa

from nearwise.catalog.catalog import Catalog, interior_of
from nearwise.catalog.interior import Interior
from nearwise.core.errors import InputError
from nearwise.service.refit import catalog_store

log = logging.getLogger("nearwise")


class File(NamedTuple):
    stamp: tuple[int, int] | None = None
    checksum: str | None = None
    base: Interior | None = None

    def reread(self, path: Path | None) -> "File":
        """One that is missing or damaged leaves the last good one, unless there is none."""
        if path is None or ((stamp := stamp_of(path)) == self.stamp and self.base):
            return self
        try:
            base = interior_of(Catalog.load(path, verify=True))
            return File(stamp, catalog_store.checksum_of(path), base)
        except (InputError, OSError) as error:
            if self.base is None:
                raise
            log.error("keeping the old catalogue: %s", error)
            return self._replace(stamp=stamp)


def stamp_of(path: Path | None) -> tuple[int, int] | None:
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return status and (status.st_ino, status.st_mtime_ns)


def refitted(engine: sa.Engine, refit: int) -> Interior:
    """It stays mapped once its file has gone."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, engine.connect() as connection:
        catalog_store.fetch(connection, refit, path := Path(folder, "catalog"))
        return interior_of(Catalog.load(path, verify=True))
