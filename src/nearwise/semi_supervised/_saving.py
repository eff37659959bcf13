"""Fitted estimators as archives. Their annotated named tuples define the format."""

from typing import Any, get_args, get_type_hints

import numpy as np
import scipy.sparse as sp

from nearwise.storage import archive
from nearwise.storage.atomic import PathLike

FORMAT_VERSION = 1
_STATE = ("_basis", "_rule", "_labels", "_size")
_LISTS = ("classes_", "feature_names_in_")
_CSR = ("data", "indices", "indptr")


def save(model: Any, path: PathLike) -> None:
    arrays: dict[str, np.ndarray] = {}
    facts = {
        "settings": {
            name: _pack(value, name, arrays) for name, value in model.get_params().items()
        },
        "columns": model.n_features_in_,
        "state": {name: _pack(getattr(model, name), name, arrays) for name in _STATE},
        "lists": {
            name: [getattr(model, name).tolist(), getattr(model, name).dtype.str]
            for name in _LISTS
            if hasattr(model, name)
        },
    }
    archive.save(path, type(model).__name__, FORMAT_VERSION, facts, arrays)


def load(kind: Any, path: PathLike) -> Any:
    with archive.opened(path, kind.__name__, FORMAT_VERSION) as stored:
        facts, arrays = stored.facts, stored.arrays
    model, hints = kind(**facts["settings"]), get_type_hints(kind)
    model.n_features_in_ = facts["columns"]
    for name in _STATE:
        setattr(model, name, _unpack(facts["state"][name], name, hints[name], arrays))
    for name, (values, dtype) in facts["lists"].items():
        setattr(model, name, np.array(values, dtype))
    return model


def _pack(value: Any, key: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, tuple):
        fields = value._asdict()  # type: ignore[attr-defined]
        return {name: _pack(field, f"{key}.{name}", arrays) for name, field in fields.items()}
    if sp.issparse(value):
        arrays |= {f"{key}.{part}": getattr(value, part) for part in _CSR}
        return value.shape
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return value.shape
    return value.item() if isinstance(value, np.generic) else value


def _unpack(packed: Any, key: str, hint: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(packed, dict):
        kind = (get_args(hint) or [hint])[0]  # of `Kind | None`
        hints = get_type_hints(kind)
        return kind(
            **{name: _unpack(packed[name], f"{key}.{name}", hints[name], arrays) for name in packed}
        )
    if f"{key}.indptr" in arrays:
        return sp.csr_array(tuple(arrays[f"{key}.{part}"].copy() for part in _CSR), packed)
    return arrays[key].copy() if key in arrays else packed
