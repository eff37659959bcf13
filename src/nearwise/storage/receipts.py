"""A file whose name the user did not give is replaced only if it is as nearwise wrote it.

The digests of such files are kept in a hidden file in their folder.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from nearwise.core.errors import InputError
from nearwise.storage.atomic import write_text

RECEIPTS = ".nearwise-receipts.json"


def require_own(paths: Sequence[Path], *, vouched: bool) -> None:
    """`vouched` says whether other signs show that a file without a receipt is nearwise's."""
    for path in filter(Path.exists, paths):
        receipt = _read(path.parent).get(path.name)
        if not (path.is_file() and (receipt == _digest(path) if receipt else vouched)):
            cause = "it has changed since nearwise wrote it" if receipt else "it is not nearwise's"
            raise InputError(
                f"{path} would be replaced, but {cause}; move it away, or name another output"
            )


@contextmanager
def writing(paths: Sequence[Path], *, vouched: bool) -> Iterator[None]:
    """For a block that writes or deletes these files. If it is killed, they have no receipts."""
    require_own(paths, vouched=vouched)
    _update(dict.fromkeys(paths))
    try:
        yield
    finally:
        _update({path: _digest(path) for path in paths if path.is_file()})


def _update(digests: Mapping[Path, str | None]) -> None:
    for folder in {path.parent for path in digests}:
        old = _read(folder)
        new = old | {path.name: one for path, one in digests.items() if path.parent == folder}
        if (new := {name: one for name, one in new.items() if one}) != old:
            write_text(folder / RECEIPTS, json.dumps(new, indent=2, sort_keys=True) + "\n")


def _read(folder: Path) -> dict[str, str | None]:
    try:
        return dict(json.loads((folder / RECEIPTS).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
