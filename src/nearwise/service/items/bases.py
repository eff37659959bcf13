"""Where the base catalogue comes from: the live refit if there is one, or else the file."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import sqlalchemy as sa

from nearwise.catalog.catalog import Catalog, data_of
from nearwise.catalog.data import CatalogData
from nearwise.core.errors import InputError
from nearwise.service.refit import catalog_store

log = logging.getLogger("nearwise")


class FileStamp(NamedTuple):
    """Differs once a file was replaced or written over, even if its date was kept."""

    inode: int
    size: int
    modified: int  # in nanoseconds
    changed: int


class File(NamedTuple):
    stamp: FileStamp | None = None
    checksum: str | None = None
    base: CatalogData | None = None

    def reread(self, path: Path | None) -> "File":
        """One that is missing or damaged leaves the last good one, unless there is none."""
        if path is None or ((stamp := stamp_of(path)) == self.stamp and self.base):
            return self
        try:
            with _private_path() as copy:
                shutil.copyfile(path, copy)
                return File(stamp, catalog_store.checksum_of(copy), _load(copy, str(path)))
        except (InputError, OSError) as error:
            if self.base is None:
                raise
            log.error("keeping the old catalogue: %s", error)
            return self._replace(stamp=stamp)


def stamp_of(path: Path | None) -> FileStamp | None:
    try:
        status = path.stat() if path else None
    except OSError:
        return None
    return status and FileStamp(
        status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


def refitted(engine: sa.Engine, refit: int) -> CatalogData:
    with _private_path() as copy, engine.connect() as connection:
        catalog_store.fetch(connection, refit, copy)
        return _load(copy, f"the catalogue of refit {refit}")


@contextmanager
def _private_path() -> Iterator[Path]:
    """Writing over a mapped file kills its reader. This one stays mapped once it has gone."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder, "catalog")


def _load(copy: Path, name: str) -> CatalogData:
    try:
        return data_of(Catalog.load(copy, verify=True))
    except InputError as error:
        raise InputError(str(error).replace(str(copy), name)) from None
