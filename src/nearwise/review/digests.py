"""Digests of a row's content, which show when an id has come to mean another row."""

import hashlib
import json
from pathlib import Path
from typing import Any

MOST_ADDED_COLUMNS = 20


def digests_of(cells: dict[str, str], image: Path | None) -> list[str]:
    """Any one of them identifies the row, so its columns may be moved, or else renamed.

    An added blank column never changes the first.
    """
    if image is not None:
        try:
            return [hashlib.blake2b(image.read_bytes(), digest_size=6).hexdigest()]
        except OSError:
            return []
    filled = [(name, text) for name, text in cells.items() if text]
    return [_digest(sorted(filled)), _digest([*cells.values()])]


def version_1_digests(cells: dict[str, str]) -> list[str]:
    """That version counted blank cells, and some of this row's may have been added since."""
    texts = sorted(cells.values())
    return [_digest(texts[added:]) for added in range(min(texts.count(""), MOST_ADDED_COLUMNS) + 1)]


def _digest(content: Any) -> str:
    return hashlib.blake2b(json.dumps(content).encode(), digest_size=6).hexdigest()
