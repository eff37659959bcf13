"""Vectors that were slow to compute, kept on disk. Several processes may share them."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from nearwise.core.compiling import slices
from nearwise.core.errors import InputError

log = logging.getLogger("nearwise")
FOLDER_VARIABLE = "NEARWISE_CACHE"
LOOKUP = 900  # keys in one query


def digest(content: bytes) -> bytes:
    return sha256(content).digest()[:16]


def cached_vectors(
    maker: str, keys: Sequence[bytes], compute: Callable[[list[int]], np.ndarray], step: int
) -> np.ndarray:
    """A float32 row for each key. `maker` names whatever else the vectors depend on.

    `compute` gets positions in `keys`, in order and `step` at a time, and never two with the same
    key. Each step is stored at once, so an interrupted run loses no more than one.
    """
    with _opened(maker) as database:
        found: dict[bytes, bytes] = {}
        for some in slices(len(keys), LOOKUP):
            marks = ",".join("?" * len(keys[some]))
            query = f"SELECT key, vector FROM vectors WHERE key IN ({marks})"
            found.update(database.execute(query, keys[some]))
        missing = [*{key: at for at, key in enumerate(keys) if key not in found}.values()]
        for some in slices(len(missing), step):
            log.info("Embedding: %s of %s done", f"{some.start:,}", f"{len(missing):,}")
            vectors = compute(missing[some]).astype("<f4")
            new = {keys[at]: row.tobytes() for at, row in zip(missing[some], vectors, strict=True)}
            with database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
            found |= new
    return np.frombuffer(bytearray().join(map(found.__getitem__, keys)), "<f4").reshape(
        len(keys), -1
    )


@contextmanager
def _opened(maker: str) -> Iterator[sqlite3.Connection]:
    folder = Path(os.environ.get(FOLDER_VARIABLE) or user_cache_path("nearwise"), "embeddings")
    path = folder / f"{digest(os.fsencode(maker)).hex()}.sqlite"
    way_out = f"set {FOLDER_VARIABLE} to another folder"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # vectors give away what the texts say
    except OSError as error:
        raise InputError(f"cannot make the cache {folder}: {error.strerror}; {way_out}") from error
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector)")
            yield database
    except sqlite3.Error as error:
        raise InputError(f"cannot use the cache {path}: {error}; delete it or {way_out}") from error
