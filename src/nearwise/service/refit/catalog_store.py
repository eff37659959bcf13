"""Refitted catalogues in the database, in pieces, so that every machine can fetch them."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from nearwise.core.errors import InputError
from nearwise.service.database.engines import transaction
from nearwise.service.database.schema import catalog_pieces, refits

PIECE = 2**20  # bytes


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def live_id(connection: sa.Connection, file_checksum: str | None) -> int | None:
    """The refit to serve in place of this file. One that began from another file does not count."""
    query = sa.select(refits.c.id).where(refits.c.standing == "live")
    if file_checksum is not None:
        query = query.where(refits.c.file_checksum == file_checksum)
    return connection.scalar(query)


def fetch(connection: sa.Connection, refit: int, path: Path) -> None:
    """Write the catalogue of this refit at `path`."""
    size = connection.scalar(sa.select(refits.c.bytes).where(refits.c.id == refit))
    own = sa.select(catalog_pieces.c.content).where(catalog_pieces.c.refit == refit)
    with path.open("wb") as file:
        while size is None or file.tell() < size:
            piece = connection.scalar(own.where(catalog_pieces.c.start == file.tell()))
            if piece is None:
                raise InputError(f"the catalogue of refit {refit} is no longer in the database")
            file.write(piece)


def pieces_of(refit: int, path: Path) -> Iterator[sa.Insert]:
    """Each is for a transaction of its own, so that other writers never wait long."""
    with path.open("rb") as file:
        for start in range(0, path.stat().st_size, PIECE):
            yield catalog_pieces.insert().values(refit=refit, start=start, content=file.read(PIECE))


def prune(engine: sa.Engine, refit: int | None = None) -> None:
    """Delete the pieces of this refit or, without one, all that nobody serves, keeps or writes."""
    owner, start = catalog_pieces.c.refit, catalog_pieces.c.start
    is_needed = refits.c.standing.is_not(None) | (refits.c.outcome == "running")
    unneeded = owner.not_in(sa.select(refits.c.id).where(is_needed))
    with engine.connect() as connection:
        query = sa.select(owner, start).where(unneeded if refit is None else owner == refit)
        found = connection.execute(query).all()
    for one in found:
        with transaction(engine) as connection:
            connection.execute(catalog_pieces.delete().where(owner == one[0], start == one[1]))
