"""Fitted estimators as archives. The names written out here are the format, and must stay."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.lanes import LANES
from nearwise.graph.additive import Additive
from nearwise.graph.balls import Balls
from nearwise.graph.eigenfunctions import EigenfunctionBasis
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.ensemble.forest import Forest
from nearwise.semi_supervised.graphs.row_graph import RowGraph
from nearwise.semi_supervised.graphs.space import FeatureSpace
from nearwise.semi_supervised.graphs.spectral_basis import SpectralBasis, SpectralWeights
from nearwise.storage import archive
from nearwise.storage.archive import require, require_within
from nearwise.storage.atomic import PathLike

FORMAT_VERSION = 2  # version 1 has no checksums, and none of the fields that have defaults
LARGEST = 1e300


class Schema(NamedTuple):
    """How a named tuple, or a list of them, is stored: its leading fields' names, in order."""

    kind: Any
    fields: str
    nested: Mapping[str, "Schema"] = {}


SPACE = Schema(FeatureSpace, "cosine centre scale axes")
GRAPH = Schema(RowGraph, "space nodes weights links reach spacing", {"space": SPACE})
SPECTRAL_BASIS = Schema(SpectralBasis, "graph coordinates values spanned plain", {"graph": GRAPH})
RULE = Schema(SpectralWeights, "coefficients mean sharpness")
FUNCTIONS = Schema(EigenfunctionBasis, "centre rotation offset coordinate heights values")
BALLS = Schema(Balls, "centres scales trusted")
ADDITIVE = Schema(Additive, "centre rotation offset lines balls elsewhere", {"balls": BALLS})
LABELS = Schema(LabelSet, "rows values weights classes")


class Fitted(NamedTuple):
    """All that an estimator keeps."""

    settings: dict[str, Any]
    columns: int
    names: np.ndarray | None  # of the columns
    classes: np.ndarray | None
    size: int
    labels: LabelSet
    basis: Any
    rule: Any


def save(path: PathLike, kind: str, fitted: Fitted, basis: Schema, rule: Schema) -> None:
    arrays: dict[str, np.ndarray] = {}
    lists = {"classes_": fitted.classes, "feature_names_in_": fitted.names}
    facts = {
        "settings": {name: _write(at, None, name, arrays) for name, at in fitted.settings.items()},
        "columns": fitted.columns,
        "state": {
            "_basis": _write(fitted.basis, basis, "_basis", arrays),
            "_rule": _write(fitted.rule, rule, "_rule", arrays),
            "_labels": _write(fitted.labels, LABELS, "_labels", arrays),
            "_size": fitted.size,
        },
        "lists": {
            name: [at.tolist(), at.dtype.str] for name, at in lists.items() if at is not None
        },
    }
    archive.save(path, kind, FORMAT_VERSION, facts, arrays)


def load(path: PathLike, kind: str, basis: Schema, rule: Schema) -> Fitted:
    with archive.opened(path, kind, FORMAT_VERSION, verify=True) as stored:
        facts, state = stored.facts, stored.facts["state"]
        lists = {name: np.array(*listed) for name, listed in facts["lists"].items()}
        labels = _read(state["_labels"], LABELS, "_labels", stored, facts["columns"])
        require_within("rows", labels.rows, 0, state["_size"] - 1)
        return Fitted(
            facts["settings"],
            facts["columns"],
            lists.get("feature_names_in_"),
            lists.get("classes_"),
            state["_size"],
            labels,
            _read(state["_basis"], basis, "_basis", stored, facts["columns"]),
            _read(state["_rule"], rule, "_rule", stored, facts["columns"]),
        )


def _write(value: Any, record: Schema | None, key: str, arrays: dict[str, np.ndarray]) -> Any:
    if record is not None and isinstance(value, list):
        return [_write(one, record, f"{key}.{at}", arrays) for at, one in enumerate(value)]
    if record is not None and value is not None:
        return {
            name: _write(field, record.nested.get(name), f"{key}.{name}", arrays)
            for name, field in zip(record.fields.split(), value, strict=False)
        }
    if sp.issparse(value):
        parts = {"data": value.data, "indices": value.indices, "indptr": value.indptr}
        arrays |= {f"{key}.{name}": part for name, part in parts.items()}
        return value.shape
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return value.shape
    return value.item() if isinstance(value, np.generic) else value


def _read(fact: Any, record: Schema | None, key: str, stored: archive.Archive, columns: int) -> Any:
    def array(name: str) -> np.ndarray:
        require_within(name, stored.arrays[name], -LARGEST, LARGEST)
        return stored.arrays[name].copy()

    if record is not None and isinstance(fact, list):
        return [_read(one, record, f"{key}.{at}", stored, columns) for at, one in enumerate(fact)]
    if record is not None and fact is not None:
        fields = record.fields.split()
        value = record.kind(
            *(
                _read(fact[at], record.nested.get(at), f"{key}.{at}", stored, columns)
                for at in fields
                if at in fact or at not in record.kind._field_defaults
            )
        )
        _check_for_kernels(value, columns)
        return value
    if f"{key}.indptr" in stored.arrays:
        matrix = sp.csr_array(
            tuple(array(f"{key}.{at}") for at in ("data", "indices", "indptr")), fact
        )
        require(np.all(np.diff(matrix.indptr) >= 0), f"its matrix {key!r} is broken")
        matrix.check_format(full_check=True)
        return matrix
    return array(key) if key in stored.arrays else fact


def _check_for_kernels(value: Any, columns: int) -> None:
    if isinstance(value, EigenfunctionBasis):
        require_within("coordinate", value.coordinate, 0, len(value.offset) - 1)
        functions, bins = value.heights.shape
        fits = value.coordinate.shape == (functions,) and value.rotation.shape[1] == len(
            value.offset
        )
        require(fits and bins > 1, "its eigenfunctions have the wrong shape")
    if isinstance(value, Additive):
        _, coordinates, segments, pair = value.lines.shape
        shapes = value.centre.shape, value.rotation.shape, value.offset.shape, pair
        fits = shapes == ((columns,), (columns, coordinates), (coordinates,), 2)
        require(
            fits and segments and coordinates and not coordinates % LANES, "its tables are broken"
        )
        claiming = len(value.balls.centres) - value.balls.trusted if value.balls else 0
        shape = (1, len(value.lines)) if value.elsewhere is None else value.elsewhere.shape
        require(shape == (1 + claiming, len(value.lines)), "its priors have the wrong shape")
    if isinstance(value, Balls):
        fits = value.centres.shape == value.scales.shape == (len(value.centres), columns)
        require(
            fits and 0 < value.trusted <= len(value.centres), "its regions have the wrong shape"
        )
    if isinstance(value, Forest):
        require(value.is_sound(), "its forest is broken")
    if isinstance(value, LabelSet) and value.classes:
        require_within("values", value.values, 0, value.classes - 1)
