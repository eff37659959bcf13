"""Whatever the eigenfunction estimators are given, as chunks."""

import os
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.chunks import Chunks
from nearwise.semi_supervised.graphs.estimator import read_matrix


def read_chunks(model: Any, X: Any, reset: bool) -> Chunks:
    """Like scikit-learn's `validate_data`, it records the columns or checks them."""
    rows = _lazy(X)
    if rows is None:
        matrix = read_matrix(model, X, reset, sparse=False)
        return Chunks.of_array(matrix, getattr(model, "feature_names_in_", None))
    if not all(rows.shape):
        raise InputError(f"features must have rows and columns, not shape {rows.shape}")
    known = getattr(model, "feature_names_in_", None)
    if reset:
        model.n_features_in_ = rows.width
        vars(model).pop("feature_names_in_", None)
        if rows.names is not None:
            model.feature_names_in_ = np.array(rows.names, object)
    elif rows.width != model.n_features_in_:
        raise InputError(f"the fit had {model.n_features_in_} columns, and these rows {rows.width}")
    elif rows.names is not None and known is not None and list(rows.names) != list(known):
        raise InputError(f"the columns must be those of the fit, in order: {', '.join(known)}")
    return rows


def _lazy(X: Any) -> Chunks | None:
    if isinstance(X, Chunks):
        return X
    if isinstance(X, str | os.PathLike):
        from nearwise.data.io.parquet import ParquetFile

        return Chunks.of_npy(X) if os.fspath(X).endswith(".npy") else ParquetFile(X).chunks()
    if hasattr(X, "__dask_graph__"):
        return Chunks.of_dask(X)
    return Chunks.of_array(X) if isinstance(X, np.memmap) and X.ndim == 2 else None
