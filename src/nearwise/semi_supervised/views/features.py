"""Whatever an automatic estimator is given, as plain columns beside texts or images."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError
from nearwise.data.chunks import Chunks
from nearwise.data.features.column_kinds import Embedded, Words
from nearwise.data.features.encoder import Encoded, Matrix, TableEncoder, feature_columns
from nearwise.data.io.reader import read_table
from nearwise.data.io.source import Source, is_path, suffix_of
from nearwise.data.labelled import encoder_for
from nearwise.semi_supervised.base.inputs import read_chunks, read_matrix
from nearwise.semi_supervised.base.matrices import dense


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


def take(rows: FeatureBlocks | Chunks, some: np.ndarray) -> FeatureBlocks:
    return FeatureBlocks([rows.take(some)], []) if isinstance(rows, Chunks) else rows.take(some)


def read_first(model: Any, X: Any, embed: str | None) -> tuple[FeatureBlocks | Chunks, Any]:
    """The rows of a fit, and the encoder of their table, if they are one."""
    X = _named(X, ["text"]) if _is_texts(X) else X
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
    if isinstance(X, Encoded):
        return _apart(X)
    table = X if _is_table(X) else _named(X, model.feature_names_in_.tolist())
    return _apart(encoder.encode(read_table(table)))


def as_texts(encoder: TableEncoder | None, names: list[str]) -> FeatureBlocks | None:
    """Names such as `lost_card`, read as if they stood in every column of text."""
    columns = (
        [one for one in encoder.columns if isinstance(one, Words | Embedded)] if encoder else []
    )
    if not columns or any(isinstance(one, Embedded) and one.medium != "text" for one in columns):
        return None
    texts = [name.replace("_", " ") for name in names]
    return _apart(TableEncoder([*columns]).encode(read_table({one.name: texts for one in columns})))


def checksums(rows: FeatureBlocks) -> np.ndarray:
    """A number for each row, which rounding hardly moves."""
    blocks = [np.arcsinh(dense(block)) for block in rows.columns] + rows.texts
    return np.sum([block @ np.sin(np.arange(1.0, block.shape[1] + 1)) for block in blocks], axis=0)


def _named(X: Any, names: list[str]) -> dict[str, list[Any]]:
    """As in scikit-learn, columns without names are taken to be the fit's, in order."""
    cells = np.asarray(X, object)
    cells = cells[:, None] if cells.ndim == 1 else cells
    if cells.ndim != 2 or cells.shape[1] != len(names):
        raise InputError(f"give a table with the columns {', '.join(names)}")
    return {
        name: [None if cell != cell else cell for cell in column]
        for name, column in zip(names, cells.T.tolist(), strict=True)
    }


def _is_texts(X: Any) -> bool:
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    return is_flat and any(isinstance(one, str) for one in X)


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
