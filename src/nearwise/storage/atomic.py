"""Files that appear whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from nearwise.core.errors import InputError

PathLike = str | os.PathLike[str]


def replacing(path: PathLike) -> AbstractContextManager[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds, and vanishes otherwise.

    A device or a pipe is never replaced: it is sent the finished content.
    """
    path = Path(path)
    if path.exists() and not path.is_file():
        return _sending(path)
    if _names_a_descriptor(path):
        raise InputError(f"{path} stands for a file that is already open; give that file's name")
    return _renaming(path.resolve())


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


@contextmanager
def _renaming(path: Path) -> Iterator[Path]:
    scratch = path.with_name(f".{secrets.token_hex(6)}.part")
    old = path.stat() if path.exists() else None
    try:
        scratch.touch(0o666 if old is None else 0o600, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if old is not None:
            _inherit_access(scratch, old)
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # on a read-only disk, this would hide the first error
            scratch.unlink()


@contextmanager
def _sending(path: Path) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield (scratch := Path(folder, "content"))
        try:
            with scratch.open("rb") as content, path.open("wb") as target:
                shutil.copyfileobj(content, target)
        except OSError as error:
            error.filename = str(path)
            raise


def _inherit_access(path: Path, old: os.stat_result) -> None:
    """Only root may give a file away, but anyone may pass it to a group of theirs."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(path, owner, group)
    path.chmod(stat.S_IMODE(old.st_mode))


def _names_a_descriptor(path: Path) -> bool:
    """As /dev/stdout does, when the shell has sent the output to a file."""
    while path.exists():
        if path.parent.resolve().match("/proc/*/fd") or path.parent.resolve() == Path("/dev/fd"):
            return True
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return False
