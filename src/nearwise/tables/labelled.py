"""A user's rows to label: their features, ids and labels, from one file or two."""

import unicodedata
import warnings
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from nearwise.core.errors import InputError
from nearwise.core.ids import locate
from nearwise.tables.chunks import Chunks, load_npy
from nearwise.tables.encoder import TableEncoder, feature_columns
from nearwise.tables.parquet import ParquetFile
from nearwise.tables.reader import PARQUET, Source, read_table, suffix_of
from nearwise.tables.table import Table

MOST_CATEGORIES = 100


class Columns(NamedTuple):
    id: str | None = None
    label: str | None = None
    confidence: str | None = None
    ignored: Collection[str] = ()


class Given(NamedTuple):
    classes: np.ndarray
    codes: np.ndarray  # −1 for a row without a label
    confidence: np.ndarray | None


class Rows(NamedTuple):
    features: Chunks
    id_name: str
    ids: np.ndarray
    given: Given | None
    read: list[str]


def read_rows(source: Source, labels: Source | None, columns: Columns) -> tuple[Rows, Given]:
    rows = _read_features(source, columns, labels is None)
    given = rows.given if labels is None else _read_labels(labels, rows, columns)
    if given is None:
        raise InputError(f"{source.path} has no column of labels; give --label-column or --labels")
    _warn_of_lookalikes(given.classes)
    return rows, given


def _warn_of_lookalikes(classes: np.ndarray) -> None:
    """Labels are often typed, and a slip of the shift key would quietly make a new class."""
    spellings: dict[str, str] = {}
    for label in map(str, classes):
        first = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)
        if first != label:
            warnings.warn(f"labels {first!r} and {label!r} count as two classes", stacklevel=2)


def _read_features(source: Source, columns: Columns, has_labels: bool) -> Rows:
    if suffix_of(source) == ".npy":
        features = Chunks.of_npy(source)
        read = [f"{source.path}: {features.shape[0]:,} rows, {features.width} features"]
        return Rows(features, "row", np.arange(features.shape[0]), None, read)
    parquet = ParquetFile(source.path) if suffix_of(source) in PARQUET else None
    table = parquet.head if parquet else read_table(source, *columns[:3], *columns.ignored)
    own = columns if has_labels else columns._replace(label=None, confidence=None)
    roles = [_id_column(table, own.id), table.find("label", own.label)]
    roles.append(table.find("confidence", own.confidence))
    skipped = {*roles, *(table.find("ignored", name) for name in columns.ignored)}
    used = feature_columns(table, skipped)
    if parquet and all(map(parquet.is_numeric, used)):
        features, kept = parquet.chunks(used), [at for at in roles if at is not None]
        table, table.used = parquet.table(kept or used[:1]), table.used
        roles = [None if at is None else kept.index(at) for at in roles]
    else:
        if parquet:
            table, table.used = parquet.table(range(len(table.columns))), table.used
        features = Chunks.of_array(_encode(table, used))
    key, label, confidence = roles
    given = _given(table, label, confidence) if has_labels and label is not None else None
    read = [f"{table.summary()}; {len(used)} other columns are features"]
    if key is None:
        return Rows(features, "row", np.arange(len(table)), given, read)
    return Rows(features, table.columns[key] or "row", table.unique_ids(key), given, read)


def _id_column(table: Table, name: str | None) -> int | None:
    for role in ("id", "item", "user"):
        if (found := table.find(role, name)) is not None:
            return found
    return table.use("id", 0) if table.columns[0] == "" else None  # a frame's saved index


def _encode(table: Table, used: list[int]) -> np.ndarray:
    encoder = TableEncoder.fit(table, used)
    for column in encoder.columns:
        if column.width > MOST_CATEGORIES:
            raise InputError(
                f"{table.name}: column {column.name!r} is neither numbers nor up to "
                f"{MOST_CATEGORIES} shared categories; leave it out with --ignore"
            )
    return encoder.dense(table)


def _given(table: Table, label: int, confidence: int | None) -> Given:
    classes, (codes,) = table.ids(label, blanks=True)
    weights = None if confidence is None else table.numbers(confidence, 0, 1, blank=1)
    return _without_marks(Given(classes, codes, weights))


def _without_marks(given: Given) -> Given:
    """NA and NaN are blanks. So is −1 if nothing else is, unless that would leave one class."""
    classes, codes, confidence = given
    texts = classes.astype(str)
    marks = np.isin(texts, ["NA", "NaN", "nan", "N/A", "#N/A", "NULL", "null", "?"])
    if not marks.any() and codes.min() >= 0 and len(classes) > 2:
        marks = np.isin(texts, ["-1", "-1.0"])
    renumbered = np.r_[np.where(marks, -1, np.cumsum(~marks) - 1), -1]
    return Given(
        classes[~marks], renumbered.astype(np.min_scalar_type(-len(texts) - 1))[codes], confidence
    )


def _read_labels(source: Source, rows: Rows, columns: Columns) -> Given:
    size = len(rows.ids)
    if suffix_of(source) == ".npy":
        values = np.ravel(load_npy(source))
        classes = np.unique(values)
        given = _without_marks(Given(classes, np.searchsorted(classes, values), None))
    else:
        table = read_table(source, *columns[:3], rows.id_name)
        if len(table.columns) > 1:
            return _join(table, rows, columns)
        given = _given(table, 0, None)
    if len(given.codes) != size:
        raise InputError(
            f"{source.path} has {len(given.codes):,} labels for {size:,} rows; "
            "give one for every row, or rows of id and label"
        )
    return given


def _join(table: Table, rows: Rows, columns: Columns) -> Given:
    named = rows.id_name if rows.id_name in table.columns else None
    key, label = table.require(id=named, label=columns.label)
    given = _given(table, label, table.find("confidence", columns.confidence))
    places = locate(table.unique_ids(key), rows.ids)
    table.check(
        places >= 0, key, "is not the id of any row" + ", counting from 0" * (rows.id_name == "row")
    )
    codes = np.full(len(rows.ids), -1, given.codes.dtype)
    codes[places], confidence = given.codes, None
    if given.confidence is not None:
        confidence = np.ones(len(codes), np.float32)
        confidence[places] = given.confidence
    rows.read.append(table.summary())
    return Given(given.classes, codes, confidence)
