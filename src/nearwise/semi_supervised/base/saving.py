"""Fitted estimators as plain data, for archives and for pickles.

The field names in each `Schema` are the format, and must stay when the code's names change.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from nearwise.core.errors import InputError
from nearwise.storage import archive
from nearwise.storage.archive import require, require_within
from nearwise.storage.atomic import PathLike

FORMAT_VERSION = 3  # each version has only added fields that have defaults
LARGEST = 1e300
LISTED = "classes_", "feature_names_in_"  # arrays that may hold text


class Schema(NamedTuple):
    """How a named tuple, or a list of them, is stored: its leading fields' names, in order."""

    kind: Any
    fields: str
    nested: Mapping[str, "Schema"] = {}
    check: Callable[[Any, int], None] | None = None  # given the number of columns; for kernels


class Storable(BaseEstimator):
    """Its pickle names no class of ours but the estimator's, so the others are free to change."""

    def _schemas(self) -> dict[str, Schema]:
        """Of the attributes that hold our own classes."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        schemas, state = self._schemas(), super().__getstate__()
        plain = {name: _to_plain(value, schemas.get(name)) for name, value in state.items()}
        return plain | {"_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        archive.check_version("the pickle", state.pop("_format_version", 0), FORMAT_VERSION)
        for name, schema in self._schemas().items():
            if isinstance(state.get(name), dict):
                state[name] = _from_plain(state[name], schema, state["n_features_in_"])
        super().__setstate__(state)


def save(model: Any, path: PathLike, schemas: Mapping[str, Schema]) -> None:
    arrays: dict[str, np.ndarray] = {}
    state = {name: _to_plain(getattr(model, name), schema) for name, schema in schemas.items()}
    lists = {name: getattr(model, name) for name in LISTED if hasattr(model, name)}
    facts = {
        "settings": _without_arrays(model.get_params(), "", arrays),
        "columns": model.n_features_in_,
        "state": _without_arrays(state | {"_size": model._size}, "", arrays),  # noqa: SLF001
        "lists": {name: [at.tolist(), at.dtype.str] for name, at in lists.items()},
        "reading": getattr(model, "_reading", None),
    }
    archive.save(path, type(model).__name__, FORMAT_VERSION, facts, arrays)


def load(kind: Any, path: PathLike, schemas: Mapping[str, Schema]) -> Any:
    found = archive.summary(path)[0]
    if found != kind.__name__ and found.endswith(("Classifier", "Regressor")):
        raise InputError(f"{path} is no {kind.__name__}; open it with {found}.load")
    with archive.opened(path, kind.__name__, FORMAT_VERSION, verify=True) as stored:
        facts, state = stored.facts, _with_arrays(stored.facts["state"], "", stored.arrays)
        fitted = {
            name: _from_plain(state[name], at, facts["columns"]) for name, at in schemas.items()
        }
        require_within("rows", fitted["_labels"].rows, 0, state["_size"] - 1)
        fitted |= {
            name: np.array(*facts["lists"][name]) for name in LISTED if name in facts["lists"]
        }
        if facts.get("reading"):
            fitted["_reading"] = facts["reading"]
        model = kind(**facts["settings"])
        vars(model).update(fitted, n_features_in_=facts["columns"], _size=state["_size"])
        return model


def _to_plain(value: Any, schema: Schema | None) -> Any:
    if schema is None or value is None:
        return value
    if isinstance(value, list):
        return [_to_plain(one, schema) for one in value]
    fields = zip(schema.fields.split(), value, strict=False)
    return {name: _to_plain(field, schema.nested.get(name)) for name, field in fields}


def _from_plain(plain: Any, schema: Schema | None, columns: int) -> Any:
    if schema is None or plain is None:
        return plain
    if isinstance(plain, list):
        return [_from_plain(one, schema, columns) for one in plain]
    defaults = schema.kind._field_defaults
    fields = zip(schema.fields.split(), schema.kind._fields, strict=False)
    value = schema.kind(
        **{
            own: _from_plain(plain[stored], schema.nested.get(stored), columns)
            for stored, own in fields
            if stored in plain or own not in defaults
        }
    )
    if schema.check:
        schema.check(value, columns)
    return value


def _each_part(work: Callable[..., Any], value: Any, key: str, arrays: Any) -> Any:
    """Arrays are named by their path, such as `_basis.views.0.shares`."""
    if isinstance(value, dict):
        return {at: work(one, f"{key}.{at}".lstrip("."), arrays) for at, one in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [work(one, f"{key}.{at}", arrays) for at, one in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _without_arrays(value: Any, key: str, arrays: dict[str, np.ndarray]) -> Any:
    """Moves each array to `arrays`, and leaves its shape."""
    if sp.issparse(value):
        arrays |= {f"{key}.{name}": getattr(value, name) for name in ("data", "indices", "indptr")}
        return value.shape
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return value.shape
    return _each_part(_without_arrays, value, key, arrays)


def _with_arrays(fact: Any, key: str, arrays: Mapping[str, np.ndarray]) -> Any:
    def array(name: str) -> np.ndarray:
        require_within(name, arrays[name], -LARGEST, LARGEST)
        return arrays[name].copy()

    if f"{key}.indptr" in arrays:
        parts = tuple(array(f"{key}.{name}") for name in ("data", "indices", "indptr"))
        matrix = sp.csr_array(parts, fact)
        require(np.all(np.diff(matrix.indptr) >= 0), f"its matrix {key!r} is broken")
        matrix.check_format(full_check=True)
        return matrix
    return array(key) if key in arrays else _each_part(_with_arrays, fact, key, arrays)
