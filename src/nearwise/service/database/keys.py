"""When two ids are the same. A URL has no types, so 7 and "7" are one item."""

import hashlib
import re

from nearwise.core.ids import Id

IMPORTED_KEY = "^[0-9a-f]{20}-[0-9]+$"  # of a row from a file: its digest, and which copy it is


def is_imported(key: str) -> bool:
    return re.match(IMPORTED_KEY, key) is not None


def key_of(item: Id) -> str:
    return str(item)


def id_of(key: str) -> Id:
    """A whole number written the plain way is an integer."""
    return int(key) if re.fullmatch("0|-?[1-9][0-9]{0,14}", key) else key


def digest_of(name: Id) -> str:
    """Short enough for any index, however long the id."""
    return hashlib.sha256(key_of(name).encode()).hexdigest()[:32]
