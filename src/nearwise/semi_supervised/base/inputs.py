"""Rows of numbers, checked and read as a matrix or as chunks."""

import os
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from nearwise.core.errors import InputError
from nearwise.data.chunks import Chunks, check_finite


def read_matrix(model: Any, X: Any, reset: bool, sparse: bool = True) -> Any:
    """scikit-learn's checks of shape and names, with errors that name the row and column."""
    try:
        rows = validate_data(
            model,
            X,
            reset=reset,
            accept_sparse="csr" if sparse else False,
            dtype=(np.float64, np.float32),
            ensure_all_finite=False,
        )
    except ValueError as error:
        raise InputError(str(error)) from error
    if not sp.issparse(rows):
        return rows
    rows = sp.csr_array(rows)
    for at in np.flatnonzero(~np.isfinite(rows.data))[:1]:
        row = np.searchsorted(rows.indptr, at, "right") - 1
        check_finite(rows[[row]].toarray(), [row], None)
    return rows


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
