"""Whatever `AutoClassifier` is given, as plain columns beside texts or images."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from nearwise.core.errors import InputError
from nearwise.data.chunks import Chunks
from nearwise.data.features.column_kinds import Embedded, Words
from nearwise.data.features.encoder import Encoded, Matrix, TableEncoder, feature_columns
from nearwise.data.io.reader import read_table
from nearwise.data.io.source import Source, is_path, suffix_of
from nearwise.data.labelled import encoder_for
from nearwise.semi_supervised.base.inputs import read_chunks
from nearwise.semi_supervised.graphs.estimator import read_matrix


class FeatureBlocks(NamedTuple):
    columns: list[Matrix]  # numbers, dates and categories
    texts: list[Matrix]  # each is compared by direction: sparse words, or dense embeddings

    @property
    def shape(self) -> tuple[int, int]:
        blocks = self.columns + self.texts
        return blocks[0].shape[0], sum(block.shape[1] for block in blocks)

    def take(self, some: Any) -> "FeatureBlocks":
        return FeatureBlocks(*([block[some] for block in blocks] for blocks in self))

    def plain(self) -> np.ndarray:
        return np.hstack([*map(dense, self.columns)])


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def take(rows: FeatureBlocks | Chunks, some: np.ndarray) -> FeatureBlocks:
    return FeatureBlocks([rows.take(some)], []) if isinstance(rows, Chunks) else rows.take(some)


def read_first(model: Any, X: Any, embed: str | None) -> tuple[FeatureBlocks | Chunks, Any]:
    """The rows of a fit, and the encoder of their table, if they are one."""
    if _is_table(X):
        source = X if isinstance(X, Source) else Source(X)
        table = read_table(replace(source, embed=embed or source.embed))
        offered = [] if table.images else feature_columns(table, ())
        X = encoder_for(table, offered).encode(table)
    if not isinstance(X, Encoded):
        if embed is not None:
            raise InputError("embed= needs a table with text, or a folder of images")
        return _read_numbers(model, X, reset=True), None
    names = [*dict.fromkeys(column.name for column in X.encoder.columns)]
    model.feature_names_in_, model.n_features_in_ = np.array(names, object), len(names)
    return _apart(X), X.encoder


def read_more(model: Any, X: Any, encoder: TableEncoder | None) -> FeatureBlocks | Chunks:
    if encoder is None:
        return _read_numbers(model, X, reset=False)
    if isinstance(X, Encoded) or _is_table(X):
        return _apart(X if isinstance(X, Encoded) else encoder.encode(read_table(X)))
    # As `SpectralClassifier` would take the table: its features side by side.
    widths, rows = [column.width for column in encoder.columns], _read_numbers(_Bare(), X, True)
    if rows.shape[1] != sum(widths):
        raise InputError(
            f"give a table with the columns {', '.join(model.feature_names_in_)}, or its "
            f"{sum(widths):,} features as a matrix, not one of {rows.shape[1]:,}"
        )
    whole = take(rows, np.arange(rows.shape[0]))
    matrix, ends = (whole.columns + whole.texts)[0], np.cumsum([0, *widths])
    return _apart(Encoded(encoder, [matrix[:, span] for span in map(slice, ends, ends[1:])]))


class _Bare(BaseEstimator):
    """Stands in for an estimator, so that a matrix is checked without its width being recorded."""


def _is_table(X: Any) -> bool:
    """As in scikit-learn, a frame whose columns are only numbered is a matrix."""
    if isinstance(X, Source | dict):
        return not sp.issparse(X)  # one of SciPy's formats is a dict
    if is_path(X):
        return suffix_of(X) != ".npy"
    if hasattr(X, "__dask_graph__"):
        return False
    names = getattr(X, "column_names", None) or getattr(X, "columns", ())
    return any(isinstance(name, str) for name in names)


def _read_numbers(model: Any, X: Any, reset: bool) -> FeatureBlocks | Chunks:
    if sp.issparse(X):
        return FeatureBlocks([], [read_matrix(model, X, reset)])
    return read_chunks(model, X, reset)


def _apart(encoded: Encoded) -> FeatureBlocks:
    features = FeatureBlocks([], [])
    for column, block in zip(encoded.encoder.columns, encoded.blocks, strict=True):
        (features.texts if isinstance(column, Words | Embedded) else features.columns).append(block)
    return features
