"""When two ids are the same. A URL has no types, so 7 and "7" are one item."""

import hashlib

from nearwise.core.ids import Id


def key_of(item: Id) -> str:
    return str(item)


def digest_of(name: Id) -> str:
    """Short enough for any index, however long the id."""
    return hashlib.sha256(key_of(name).encode()).hexdigest()[:32]
