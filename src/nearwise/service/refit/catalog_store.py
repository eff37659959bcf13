"""Refitted catalogues in the database, in pieces, so that every machine can fetch them."""

import hashlib
from pathlib import Path

import sqlalchemy as sa

from nearwise.core.errors import InputError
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
