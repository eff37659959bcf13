"""The one container for everything nearwise saves: a JSON header, then raw aligned arrays.

docs/files.md describes the bytes.
"""

import json
import math
import mmap
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.storage.atomic import PathLike, replacing

MAGIC = b"nearwise"
PREFIX = struct.Struct("<8sII")  # magic, the header's length, the header's CRC-32
ALIGNMENT = 64


def save(
    path: PathLike, kind: str, version: int, facts: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        for name, array in arrays.items()
    }
    layout, size = {}, 0
    for name, array in arrays.items():
        layout[name] = {"dtype": array.dtype.str, "shape": array.shape, "offset": size}
        size += _padded(array.nbytes)
    described = {"kind": kind, "version": version, "facts": facts, "arrays": layout, "size": size}
    header = json.dumps(described, allow_nan=False).encode()
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(PREFIX.pack(MAGIC, len(header), zlib.crc32(header)))
        for part in (memoryview(header), *(array.data for array in arrays.values())):
            file.write(part)
            file.write(bytes(-file.tell() % ALIGNMENT))


def load(path: PathLike, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The facts, and the arrays as read-only views of the mapped file."""
    with Path(path).open("rb") as file:
        prefix = file.read(PREFIX.size)
        if not prefix.startswith(MAGIC):
            raise InputError(f"{path} is not a nearwise {kind}")
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _, length, checksum = PREFIX.unpack(prefix.ljust(PREFIX.size, b"\xff"))
    text = mapped[PREFIX.size : PREFIX.size + length]
    if len(text) < length or zlib.crc32(text) != checksum:
        raise InputError(f"{path} is truncated or damaged: its header does not match its checksum")
    header = json.loads(text)
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']}, not a {kind}")
    check_version(str(path), header["version"], version)
    start = _padded(PREFIX.size + length)
    if len(mapped) < start + header["size"]:
        raise InputError(
            f"{path} is truncated: it has {len(mapped):,} of {start + header['size']:,} bytes"
        )
    return header["facts"], {
        name: np.frombuffer(
            mapped, entry["dtype"], math.prod(entry["shape"]), start + entry["offset"]
        ).reshape(entry["shape"])
        for name, entry in header["arrays"].items()
    }


def check_version(name: str, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{name} has format version {found}, from a newer nearwise; "
            f"this one reads up to version {known}. Upgrade nearwise to open it"
        )


def _padded(size: int) -> int:
    return size + -size % ALIGNMENT
