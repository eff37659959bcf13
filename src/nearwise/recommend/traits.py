"""Item features, as users hold them, turned into comparable vectors."""

import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise import _checks
from nearwise._errors import InputError
from nearwise.files.chunks import load_npy
from nearwise.files.reader import is_path, read_table, suffix_of
from nearwise.files.table import Table
from nearwise.graph._subspace import principal_axes

MOST_COLUMNS = 128
RARE = 0.005  # added to a category's variance, so that the rarest do not dominate


class Traits(NamedTuple):
    ids: np.ndarray
    vectors: np.ndarray  # (items, ≤ MOST_COLUMNS), centred
    measured_share: float  # of their variance, from quantities rather than categories
    titles: list[str | None] | None


def is_feature_table(features: Any) -> bool:
    if is_path(features):
        return suffix_of(features) != ".npy"
    return not (sp.issparse(features) or isinstance(features, np.ndarray | list))


def read_traits(
    features: Any, item: str | None, title: str | None, metric: str, rng: np.random.Generator
) -> Traits:
    """A table's columns are standardised, since their units differ. An array keeps its geometry."""
    titles = None
    if is_feature_table(features):
        table = read_table(features, item, title)
        key, titled = item_column(table, item), table.find("title", title)
        ids = table.unique_ids(key)
        titles = None if titled is None else table.texts(titled)
        matrix = _encode(table, {key, titled})
    else:
        matrix = _read_array(features)
        ids = np.arange(matrix.shape[0])
    if metric == "cosine":
        lengths = np.sqrt((matrix * matrix).sum(axis=1))
        matrix = sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ matrix
    standardize = is_feature_table(features) and metric != "cosine"
    vectors, measured_share = _scale(matrix, standardize, rng)
    return Traits(ids, vectors, measured_share, titles)


def item_column(table: Table, name: str | None) -> int:
    """The column of item ids: by its name or, in a file, the first."""
    for role in ("item", "id"):
        if (found := table.find(role, name)) is not None:
            return found
    return table.use("item", 0) if table.from_file else table.require(item=None)[0]


def _read_array(features: Any) -> Any:
    if sp.issparse(features):
        matrix = sp.csr_array(features, dtype=np.float32)
        if not np.isfinite(matrix.data).all():
            row = np.searchsorted(matrix.indptr, np.isfinite(matrix.data).argmin(), "right") - 1
            raise InputError(f"features: row {row} holds NaN or infinity")
        return matrix
    return _checks.finite_matrix("features", load_npy(features) if is_path(features) else features)


def _encode(table: Table, skipped: set[int | None]) -> Any:
    """Numbers as they are, and a column of 0s and 1s for each category that items share."""
    columns = [at for at, name in enumerate(table.columns) if name and at not in skipped]
    if not columns:
        raise InputError(f"{table.name} has no feature columns beside its ids and titles")
    numeric = [at for at in columns if table.is_numeric(at)]
    numbers = np.empty((len(table), len(numeric)), np.float32)
    for place, column in enumerate(numeric):
        values = table.numbers(column, -1e18, 1e18)
        numbers[:, place] = values - values.min()  # float32 would blur timestamps
    categories = [_indicators(table, at) for at in columns if at not in numeric]
    return sp.hstack([sp.csr_array(numbers), *categories], "csr") if categories else numbers


def _indicators(table: Table, column: int) -> sp.csr_array:
    rows = table.tags(column)
    counts = Counter(tag for row in rows for tag in set(row))
    shared = {tag: at for at, tag in enumerate(sorted(tag for tag in counts if counts[tag] > 1))}
    pairs = [(at, shared[tag]) for at, row in enumerate(rows) for tag in set(row) if tag in shared]
    if len(counts) - len(shared) > max(len(rows) / 2, 10):
        warnings.warn(
            f"{table.name}: column {table.columns[column]!r} is not plain numbers, and as "
            "categories it says little, since most of its values occur once",
            stacklevel=2,
        )
    where = np.array(pairs, np.int64).reshape(-1, 2).T
    return sp.csr_array((np.ones(len(pairs), np.float32), tuple(where)), (len(rows), len(shared)))


def _scale(matrix: Any, standardize: bool, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    size, width = matrix.shape
    if sp.issparse(matrix) and width <= MOST_COLUMNS:
        matrix = matrix.toarray()
    centre = (matrix.sum(axis=0, dtype=np.float64) / size).astype(np.float32)
    is_category = (matrix != 0).sum(axis=0) == (matrix == 1).sum(axis=0)
    if sp.issparse(matrix):
        variance = ((matrix * matrix).sum(axis=0, dtype=np.float64) / size - centre**2).clip(0)
    else:
        matrix, centre = matrix - centre, np.zeros_like(centre)
        variance = np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64) / size
    scale = np.ones(width, np.float32)
    if standardize or is_category.all():
        scale[:] = np.where(variance > 0, variance + RARE * is_category, 1) ** -0.5
    shares = variance * scale**2
    measured_share = float(shares[~is_category].sum() / max(shares.sum(), 1e-30))
    if width <= MOST_COLUMNS:
        matrix *= scale
        return matrix, measured_share
    axes = principal_axes(matrix, centre, scale, MOST_COLUMNS, rng) * scale[:, None]
    return matrix @ axes - centre @ axes, measured_share
