"""JSON values as arrays of bytes."""

import json
from typing import Any

import numpy as np


def pack_json(value: Any) -> np.ndarray:
    """Long lists of text go in an array rather than the header, to be parsed only if needed."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def packed_with(array: np.ndarray, more: list[Any]) -> np.ndarray:
    """A packed list that is not empty, with more entries. The old ones are not parsed."""
    if not more:
        return array
    return np.concatenate([array[:-1], np.frombuffer(b", ", np.uint8), pack_json(more)[1:]])
