"""The one container for everything nearwise saves: a JSON header, then raw aligned arrays.

docs/files.md describes the bytes. Each kind of file maps its own fields to these by hand.
"""

import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.errors import InputError
from nearwise.storage.atomic import PathLike, replacing

MAGIC = b"nearwise"
PREFIX = struct.Struct("<8sII")  # magic, the header's length, the header's CRC-32
ALIGNMENT = 64
ALWAYS_VERIFIED = 32 * 2**20  # bytes of each file, from its smallest arrays up
CAN_REPLACE_MAPPED = os.name != "nt"


class Archive(NamedTuple):
    version: int
    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]  # read-only
    needs_inspection: bool  # it is to be verified in full, but has no checksums


def save(
    path: PathLike, kind: str, version: int, facts: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        for name, array in arrays.items()
    }
    layout, size = {}, 0
    for name, array in arrays.items():
        place = {"dtype": array.dtype.str, "shape": array.shape, "offset": size}
        layout[name] = place | {"crc32": zlib.crc32(array.data)}
        size += _padded(array.nbytes)
    described = {"kind": kind, "version": version, "facts": facts, "arrays": layout, "size": size}
    header = json.dumps(described, allow_nan=False).encode()
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(PREFIX.pack(MAGIC, len(header), zlib.crc32(header)))
        for part in (memoryview(header), *(array.data for array in arrays.values())):
            file.write(part)
            file.write(bytes(-file.tell() % ALIGNMENT))


@contextmanager
def opened(path: PathLike, kind: str, newest: int, verify: bool = False) -> Iterator[Archive]:
    """The file's contents, for a loader. A field that it misses or cannot use is damage.

    A small file is verified in full, and so is any with `verify`.
    """
    header, body = _read(path, kind)
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']}, not a {kind}")
    check_version(str(path), header["version"], newest)
    if len(body) < header["size"]:
        raise InputError(f"{path} is truncated: {header['size'] - len(body):,} bytes are missing")
    budget, layout = math.inf if verify else ALWAYS_VERIFIED, header["arrays"]
    try:
        arrays = {name: _view(body, entry) for name, entry in layout.items()}
        for name in sorted(arrays, key=lambda name: arrays[name].nbytes):
            budget -= arrays[name].nbytes
            if budget >= 0 and "crc32" in layout[name]:
                is_whole = zlib.crc32(arrays[name].data) == layout[name]["crc32"]
                require(is_whole, f"its array {name!r} does not match its checksum")
        suspect = budget >= 0 and not _has_checksums(header)
        yield Archive(header["version"], header["facts"], arrays, suspect)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause}") from error


def summary(path: PathLike) -> tuple[str, int, bool]:
    """The file's kind, its format version, and whether it has checksums."""
    header = _read(path, "catalogue or model")[0]
    return header["kind"], header["version"], _has_checksums(header)


def require(condition: Any, problem: str) -> None:
    """For loaders. Kernels check no bounds, so stored shapes and indices are checked here."""
    if not condition:
        raise ValueError(problem)


def checked(
    arrays: Mapping[str, np.ndarray], name: str, dtype: Any, *shape: int | None
) -> np.ndarray:
    """The array, which must have this type and shape. None stands for any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    require(fits and np.issubdtype(array.dtype, dtype), f"its array {name!r} has the wrong shape")
    return array


def require_within(name: str, values: np.ndarray, least: float, most: float) -> None:
    """NaN is within no range."""
    is_inside = not values.size or least <= values.min().item() <= values.max().item() <= most
    require(is_inside, f"its array {name!r} holds an impossible value")


def check_version(name: str, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{name} has format version {found}, from a newer nearwise; "
            f"this one reads up to version {known}. Upgrade nearwise to open it"
        )


def _read(path: PathLike, wanted: str) -> tuple[dict[str, Any], memoryview]:
    """The header, and the bytes of the arrays."""
    with Path(path).open("rb") as file:
        prefix = file.read(PREFIX.size)
        if not prefix.startswith(MAGIC):
            raise InputError(f"{path} is not a nearwise {wanted}")
        if CAN_REPLACE_MAPPED:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        else:
            file.seek(0)
            content = memoryview(file.read())
    _, length, checksum = PREFIX.unpack(prefix.ljust(PREFIX.size, b"\xff"))
    text = bytes(content[PREFIX.size : PREFIX.size + length])
    if len(text) < length or zlib.crc32(text) != checksum:
        raise InputError(f"{path} is truncated or damaged: its header does not match its checksum")
    return json.loads(text), content[_padded(PREFIX.size + length) :]


def _has_checksums(header: dict[str, Any]) -> bool:
    return all("crc32" in entry for entry in header["arrays"].values())


def _view(body: memoryview, entry: dict[str, Any]) -> np.ndarray:
    shape = entry["shape"]
    return np.frombuffer(body, entry["dtype"], math.prod(shape), entry["offset"]).reshape(shape)


def _padded(size: int) -> int:
    return size + -size % ALIGNMENT
