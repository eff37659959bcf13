"""Frames of pandas, Polars or Arrow, and dicts of columns."""

from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.database import Database, cause_of, load_query


def load(database: Database, frame: Any) -> list[str]:
    library, names = type(frame).__module__.partition(".")[0], None
    if isinstance(frame, dict):
        frame = {name: _array(column) for name, column in frame.items()}
    elif library == "pandas" and hasattr(frame, "columns"):
        frame, names = _plain_pandas(frame)
    elif library == "polars" and hasattr(frame, "__arrow_c_stream__"):
        frame = frame.__arrow_c_stream__()  # DuckDB's own route for Polars needs PyArrow
    try:
        database.register("frame", frame)
        columns = load_query(database, "frame")
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        if names:
            raise InputError(f"the frame cannot be read: {cause_of(error)}") from error
        raise InputError(
            "a table must be a path, or a pandas, Polars or Arrow frame with columns; "
            f"this {type(frame).__name__} is not one"
        ) from error
    if names is None:
        return columns
    parts = (column.partition(".") for column in columns)
    return [names[int(at)] + dot + field for at, dot, field in parts]


def _array(column: Any) -> np.ndarray:
    if isinstance(column, list) and any(isinstance(cell, list | tuple) for cell in column):
        return np.fromiter(column, object, len(column))
    return np.asarray(column, order="C")


def _plain_pandas(frame: Any) -> tuple[Any, list[str]]:
    """A copy in types that DuckDB knows, and its names, which it would change if they repeat."""
    import pandas as pd

    frame = frame.reset_index(drop=True)
    columns = [pair for name, column in frame.items() for pair in _plain(str(name), column)]
    # The copy matters too: DuckDB before 2.0.1 cannot read a reversed view.
    plain = pd.DataFrame({str(at): column for at, (_, column) in enumerate(columns)}, copy=True)
    return plain, [name for name, _ in columns]


def _plain(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    import pandas as pd

    kind = column.dtype
    first = next(filter(_is_filled, column), None) if kind == np.dtype(object) else None
    if isinstance(kind, pd.SparseDtype):
        yield from _plain(name, column.sparse.to_dense())
    elif isinstance(kind, pd.PeriodDtype):
        yield name, column.dt.start_time
    elif isinstance(kind, pd.IntervalDtype):
        yield from _plain(name, column.astype("category"))
    elif isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype.kind == "O":
        is_text = kind.categories.inferred_type == "string"
        yield name, column if is_text else column.astype(object).map(str, na_action="ignore")
    elif isinstance(first, dict):  # whose keys may differ from row to row
        fields = pd.DataFrame(
            [cell if isinstance(cell, dict) else {} for cell in column], dtype=object
        )
        for key, field in fields.items():
            yield from _plain(f"{name}.{key}", field)
    elif isinstance(first, list) and isinstance(first[0], dict):
        entries = column.explode()
        for inner, field in _plain(name, entries.reset_index(drop=True)):
            cells = field.astype(object).where(field.notna(), None)
            yield inner, cells.groupby(entries.index).agg(list)
    else:
        yield name, column


def _is_filled(cell: Any) -> bool:
    return bool(cell) if isinstance(cell, list) else not isinstance(cell, float | None)
