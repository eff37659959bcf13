"""Rows for a saved model, read as the rows of its fit were."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.chunks import Chunks
from nearwise.data.features.column_kinds import Quantities, Scale
from nearwise.data.features.encoder import Encoded, TableEncoder
from nearwise.data.filling import filled
from nearwise.data.io.parquet import ParquetFile
from nearwise.data.io.reader import is_image_folder, read_table
from nearwise.data.io.shape import refuse_total
from nearwise.data.io.source import PARQUET, Source, suffix_of
from nearwise.data.io.table import Table
from nearwise.data.labelled import LabelColumns, Rows, find_id, read_features

KEPT_OPTIONS = "missing", "decimal", "list_separator"  # those that change what a cell means


def keep_reading(model: Any, rows: Rows) -> None:
    """Note on a fitted model how its rows were read, as plain data that is saved with it."""
    if rows.source is not None and rows.encoder is not None:
        model._reading = {  # noqa: SLF001
            "id": rows.id_name,
            "options": {name: getattr(rows.source, name) for name in KEPT_OPTIONS},
            "encoder": None if getattr(model, "encoder", None) else rows.encoder.saved(),
        }


def encoder_of(model: Any) -> TableEncoder | None:
    """A model that was fitted on numbers without names has none."""
    if own := getattr(model, "encoder", None):
        return own
    if saved := _reading(model).get("encoder"):
        return TableEncoder.read(saved)
    widths = Counter(getattr(model, "feature_names_in_", ()))  # a name comes again for its flag
    columns: Any = [Quantities(name, Scale(0, np.nan, width > 1)) for name, width in widths.items()]
    return TableEncoder(columns) if columns else None


def as_in_the_fit(source: Source, model: Any) -> Source:
    """With the fit's options wherever it has none of its own."""
    options = _reading(model).get("options", {})
    return replace(source, **{name: getattr(source, name) or old for name, old in options.items()})


def features_of(table: Table, encoder: TableEncoder, model: Any) -> Any:
    encoded = encoder.encode(table)
    if getattr(model, "encoder", None):
        return encoded
    matrix = encoded.matrix()
    return Chunks.of_array(matrix) if isinstance(matrix, np.ndarray) else matrix


def read_new_rows(source: Source, id_column: str | None, model: Any) -> Rows:
    source, encoder = as_in_the_fit(source, model), encoder_of(model)
    if suffix_of(source) == ".npy" and getattr(model, "encoder", None):
        raise InputError(f"this model was fitted on a table, and {source} has no named columns")
    if encoder is None or suffix_of(source) == ".npy":
        return _by_position(source, id_column)
    if streamed := _streamed(source, encoder, model):
        features, table = streamed
    else:
        table = read_table(source, id_column, *(column.name for column in encoder.columns))
        features = features_of(table, encoder, model)
    named = id_column or (old if table.has(old := _reading(model).get("id", "id")) else None)
    key = 0 if table.images else find_id(table, named, [*table.features])
    if key is None or (key in table.features and not (id_column or table.images)):
        return Rows(features, "row", np.arange(len(table)), None, [table.summary()], table)
    refuse_total(table, key)
    distinct, (codes,) = table.ids(key)  # they only name the results, so they may repeat
    name, ids = table.columns[key] or "row", distinct[codes]
    return Rows(features, name, ids, None, [table.summary()], table, table.images or None)


def _reading(model: Any) -> dict[str, Any]:
    return getattr(model, "_reading", {})


def _streamed(source: Source, encoder: TableEncoder, model: Any) -> tuple[Chunks, Table] | None:
    """Parquet's numbers for a model of numbers, and a table of the columns that may be ids."""
    is_parquet = suffix_of(source) in PARQUET and not is_image_folder(source)
    if not is_parquet or source.missing or getattr(model, "encoder", None):
        return None
    parquet = ParquetFile(source)
    places = {name: at for at, name in enumerate(parquet.head.columns) if parquet.is_numeric(at)}
    numbers = [one for one in encoder.columns if isinstance(one, Quantities) and one.name in places]
    if len(numbers) < len(encoder.columns):
        return None
    taken = [places[one.name] for one in numbers]
    others = [at for at in range(len(parquet.head.columns)) if at not in taken]
    table = parquet.table(others or taken[:1])
    table.features = [] if others else [0]
    return filled(parquet.chunks(taken), [one.scale for one in numbers]), table


def _by_position(source: Source, id_column: str | None) -> Rows:
    rows = read_features(source, LabelColumns(id_column), has_labels=False)
    if not isinstance(rows.features, Encoded):
        return rows
    if not all(isinstance(column, Quantities) for column in rows.features.encoder.columns):
        raise InputError(f"this model takes only columns of numbers, and {source} has others")
    return rows._replace(features=Chunks.of_array(np.hstack(rows.features.blocks)))
