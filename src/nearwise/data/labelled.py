"""A user's rows to label: their features, ids and labels, from one file or two."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearwise.core.errors import InputError
from nearwise.core.ids import locate
from nearwise.data.chunks import Chunks, load_npy
from nearwise.data.features import cells
from nearwise.data.features.column_fitting import (
    has_code_name,
    has_id_name,
    may_name_rows,
    warn_of_counter,
)
from nearwise.data.features.column_kinds import Embedded, Quantities
from nearwise.data.features.encoder import (
    EMBED_FLAG,
    Encoded,
    TableEncoder,
    feature_columns,
    note_blanks,
    note_texts,
    require_model,
)
from nearwise.data.features.text_fitting import SENTENCE, fit_words, has_words
from nearwise.data.filling import filled, fit_scales
from nearwise.data.io import images
from nearwise.data.io.database import literal
from nearwise.data.io.literals import is_number
from nearwise.data.io.parquet import ParquetFile
from nearwise.data.io.reader import is_image_folder, read_table
from nearwise.data.io.roles import role_of
from nearwise.data.io.shape import refuse_total
from nearwise.data.io.source import PARQUET, Source, suffix_of
from nearwise.data.io.table import Table
from nearwise.data.io.writer import write_columns
from nearwise.data.label_marks import as_written, without_marks
from nearwise.storage.atomic import PathLike

MOST_CATEGORIES = 100


class LabelColumns(NamedTuple):
    id: str | None = None
    label: str | None = None
    confidence: str | None = None
    are_numbers: bool = False  # whether the labels are amounts, so that −1 is one too
    are_lists: bool = False  # whether a row may have several


class Given(NamedTuple):
    classes: np.ndarray
    codes: np.ndarray  # −1 for a row without a label
    confidence: np.ndarray | None


class Rows(NamedTuple):
    features: Encoded | Chunks  # chunks of a .npy file or of Parquet that holds only numbers
    id_name: str
    ids: np.ndarray
    given: Given | None
    read: list[str]
    table: Table | None = None  # if it was loaded
    images: list[Path] | None = None
    source: Source | None = None  # with the encoder, how a table was read
    encoder: TableEncoder | None = None


def read_rows(
    source: Source, labels: Source | None, columns: LabelColumns, need_labels: bool = True
) -> tuple[Rows, Given]:
    rows = read_features(source, columns, labels is None)
    given = rows.given if labels is None else _read_labels(labels, rows, columns)
    if given is None and not need_labels:
        given = Given(np.array([], object), np.full(len(rows.ids), -1, np.int8), None)
    if given is None:
        raise InputError(f"{source} has no column of labels; give --label-column or --labels")
    return rows, given


def write_results(
    path: PathLike, id_name: str, ids: np.ndarray, results: dict[str, np.ndarray]
) -> None:
    """Each row's id, and then what a model or a person said of it."""
    columns = {
        name: at.astype("f4").round(3) if name.startswith("score") else at
        for name, at in results.items()
    }
    columns["label"] = as_written(results["label"])
    write_columns(path, {"id" if id_name in columns else id_name: ids, **columns})


def encoder_for(table: Table, offered: list[int]) -> TableEncoder:
    """An embedded text keeps its words too, which catch the terms that the model has not met."""
    columns = TableEncoder.fit(table, offered, MOST_CATEGORIES).columns
    texts = [one for one in columns if isinstance(one, Embedded) and one.medium == "text"]
    words = [fit_words(table, table.columns.index(text.name)) for text in texts]
    return TableEncoder([*columns, *words])


def shown(rows: Rows, positions: Iterable[int]) -> list[dict[str, str]]:
    """Each row's own cells as text by column name, without its id, label or confidence."""
    wanted = [*map(int, positions)]
    if not wanted:
        return []
    if isinstance(rows.features, Chunks):
        distinct, places = np.unique(wanted, return_inverse=True)
        names = rows.features.names or [str(at + 1) for at in range(rows.features.width)]
        values = rows.features.take(distinct)[places].tolist()
        return [dict(zip(names, map("{:.7g}".format, row), strict=True)) for row in values]
    if rows.table is None or rows.images:
        return [{} for _ in wanted]
    table = rows.table
    own = [at for at, name in enumerate(table.columns) if name not in ("", *table.used.values())]
    names = [table.columns[at] for at in own]
    return [dict(zip(names, row, strict=True)) for row in table.cells(wanted, own)]


def read_features(source: Source, columns: LabelColumns, has_labels: bool) -> Rows:
    if suffix_of(source) == ".npy":
        if source.ignore:
            raise InputError(f"{source} is an array, so it has no named columns to ignore")
        if source.embed:
            raise InputError(f"{source} is an array, so it has no text or images for {EMBED_FLAG}")
        array = Chunks.of_npy(source)
        read = [f"{source}: {array.shape[0]:,} rows, {array.width} features"]
        return Rows(array, "row", np.arange(array.shape[0]), None, read)
    if is_image_folder(source):
        return _read_images(source, has_labels)
    parquet = ParquetFile(source) if suffix_of(source) in PARQUET else None
    table = parquet.head if parquet else read_table(source, *columns[:3])
    own = columns if has_labels else columns._replace(label=None, confidence=None)
    own, spread = _joined_labels(table, own) if has_labels and not parquet else (own, [])
    others = [table.find("label", own.label), table.find("confidence", own.confidence)]
    roles = [find_id(table, own.id, others), *others]
    offered, summarised = feature_columns(table, [*roles, *spread]), table
    features: Encoded | Chunks
    if parquet and not source.missing and all(_is_quantity(parquet, at) for at in offered):
        features, encoder = _streamed(parquet, offered)
        kept = [at for at in roles if at is not None]
        table = parquet.table(kept or offered[:1])
        roles = [None if at is None else kept.index(at) for at in roles]
    else:
        if parquet:
            summarised = table = parquet.table(range(len(table.columns)))
            table.used, table.notes = parquet.head.used, parquet.head.notes
        _leave_out_copies(table, roles[0])
        features = (encoder := encoder_for(table, offered)).encode(table)
    key, label, confidence = roles
    is_index = key is not None and not table.columns[key]
    if is_index and table.aggregate(f"count(DISTINCT c{key})") < len(table):
        key = None  # it is of several frames, which the first rows did not show
    if key is not None:
        refuse_total(table, key)
    given = _given(table, label, confidence, columns) if has_labels and label is not None else None
    # A streamed file is described by its first rows, but counted in full.
    read = [
        summarised.summary().replace(f": {len(summarised):,} rows", f": {len(table):,} rows", 1)
    ]
    loaded = table if isinstance(features, Encoded) else None
    name = "row" if key is None else table.columns[key] or "row"
    ids = np.arange(len(table)) if key is None else table.unique_ids(key)
    return Rows(features, name, ids, given, read, loaded, None, source, encoder)


def _joined_labels(table: Table, columns: LabelColumns) -> tuple[LabelColumns, list[int]]:
    """Jira gives each of a row's labels a column, and all of them one name. The first gets all.

    Returns the columns with that one named, and the places of them all.
    """
    name = columns.label and columns.label.casefold()
    likely = (one for one in table.columns if one.casefold() == name or not name)
    first = next((one for one in likely if name or role_of(one) == "label"), "")
    spread = [at for at in range(len(table.columns)) if first and _repeats(table, at, first)]
    if len(spread) < 2:
        return columns, []
    if columns.are_lists:
        each, mark = ", ".join(f"c{at}" for at in spread), table.source.list_separator or "|"
        table.rewrite({spread[0]: f"nullif(concat_ws({literal(mark)}, {each}), '')"})
    elif table.any(" AND ".join(f"c{at} IS NOT NULL" for at in spread[:2])):
        raise InputError(
            f"{table.name} has several columns {first!r}. If a row has several "
            "labels, give --multi-label. Otherwise rename all but one"
        )
    return columns._replace(label=first), spread


def _repeats(table: Table, at: int, name: str) -> bool:
    """pandas calls it `Labels.1`, which could also be a survey's question, with other answers."""
    if re.fullmatch(rf"{re.escape(name)}\.\d+", table.columns[at]):
        shared = {*table.sample(at)} & {*table.sample(table.columns.index(name))}
        return not all(map(is_number, shared))
    return bool(re.fullmatch(rf"{re.escape(name)}( \(\d+\))?", table.columns[at]))


def _read_images(folder: Source, has_labels: bool) -> Rows:
    require_model(folder)
    table = read_table(folder)
    features, given = TableEncoder.fit(table, []).encode(table), None
    read = f"{folder}: {len(table):,} images, embedded by {folder.embed}"
    if has_labels:
        classes, (codes,) = table.ids(1, blanks=True)
        given, read = Given(classes, codes, None), f"{read}; labels from subfolders"
    return Rows(features, "id", table.unique_ids(0), given, [read], table, table.images)


def find_id(table: Table, name: str | None, taken: list[int | None]) -> int | None:
    for role in ("id", "item", "user"):
        if (found := table.find(role, name)) is not None:
            if name or role == "id":
                return found
            if _is_key(table, found) and not has_words(table, found, SENTENCE):
                return found
            del table.used[role]  # a `customer` may come again, and an `article` be the text
    for at, column in enumerate(table.columns):
        is_free = at not in taken and column not in table.source.ignore
        if is_free and has_id_name(column) and _is_key(table, at):
            return table.use("id", at)
    is_index = "" in table.columns and _is_key(table, at := table.columns.index(""))
    return table.use("id", at) if is_index else None  # as a frame saves it


def _is_key(table: Table, at: int) -> bool:
    """Whole rows may repeat, as when exports overlap."""
    count = table.aggregate(f"count(DISTINCT c{at})")
    if count in (0, len(table)) or 2 * count < len(table):
        return count == len(table)
    return count == table.query("SELECT count(*) FROM (SELECT DISTINCT * FROM t)")[0][0]


def _leave_out_copies(table: Table, key: int | None) -> None:
    if key is not None and table.aggregate(f"count(DISTINCT c{key})") < len(table):
        every = ", ".join(f"c{at}" for at in range(len(table.columns)))
        firsts = f"SELECT min(rowid) FROM t GROUP BY {every}"
        table.leave_out(f"rowid NOT IN ({firsts})", "an earlier row is the same, id and all")


def _is_quantity(parquet: ParquetFile, at: int) -> bool:
    name = parquet.head.columns[at]
    if parquet.head.types[at] in ("FLOAT", "DOUBLE"):
        return not has_code_name(name)
    is_id = has_code_name(name) or (may_name_rows(name) and _is_key(parquet.head, at))
    return parquet.is_numeric(at) and not is_id


def _streamed(parquet: ParquetFile, columns: list[int]) -> tuple[Chunks, TableEncoder]:
    head, chunks = parquet.head, parquet.chunks(columns)
    (scales, blanks), names = fit_scales(chunks), [head.columns[at] for at in columns]
    head.features = columns
    note_blanks(head, dict(zip(names, blanks, strict=True)))
    for at in columns:
        warn_of_counter(head, at, head.computed(f"c{at}"))
    note_texts(head, [])
    encoder = TableEncoder([*map(Quantities, names, scales)])
    return filled(chunks, scales) if any(blanks) else chunks, encoder


def _given(
    table: Table,
    label: int,
    confidence: int | None,
    columns: LabelColumns,
    is_partial: bool = False,
) -> Given:
    table.mark_missing(label)
    weights = None if confidence is None else table.numbers(confidence, 0, 1, blank=1)
    if columns.are_numbers:
        cells.blank_marks(table, label)
        if table.types[label] == "VARCHAR" and not table.any(f"NOT suffix(c{label}, '%')"):
            table.rewrite({label: f"rtrim(c{label}, ' %')"})
        return _given_numbers(cells.numbers(table, label), weights)
    classes, (codes,) = table.ids(label, blanks=True)
    return Given(
        *without_marks(classes, codes, table.source, table.columns[label], is_partial), weights
    )


def _given_numbers(values: np.ndarray, weights: np.ndarray | None) -> Given:
    distinct = np.unique(values[~np.isnan(values)])
    return Given(
        distinct, np.where(np.isnan(values), -1, np.searchsorted(distinct, values)), weights
    )


def _read_labels(source: Source, rows: Rows, columns: LabelColumns) -> Given:
    size = len(rows.ids)
    if suffix_of(source) == ".npy" and columns.are_numbers:
        if (values := np.ravel(load_npy(source))).dtype.kind not in "biuf":
            raise InputError(f"{source} must hold numbers, with NaN for a row without one")
        given = _given_numbers(values.astype(np.float64), None)
    elif suffix_of(source) == ".npy":
        values = np.ravel(load_npy(source))
        classes = np.unique(values)
        given = Given(*without_marks(classes, np.searchsorted(classes, values), source), None)
    else:
        table = read_table(source, *columns[:3], rows.id_name)
        if len(table.columns) > 1:
            return _join(table, rows, columns)
        given = _given(table, 0, None, columns)
    if len(given.codes) != size:
        raise InputError(
            f"{source} has {len(given.codes):,} labels for {size:,} rows; "
            "give one for every row, or rows of id and label"
        )
    return given


def _join(table: Table, rows: Rows, columns: LabelColumns) -> Given:
    columns, _ = _joined_labels(table, columns)
    named = rows.id_name if rows.id_name in table.columns else None
    key, label = table.require(id=named, label=columns.label)
    is_partial = len(table) < len(rows.ids)
    given = _given(table, label, table.find("confidence", columns.confidence), columns, is_partial)
    if rows.table and rows.images:  # −1 for an image that was skipped
        places = locate(images.ids_named(Path(rows.table.source), table, key), rows.ids)
    else:
        places = locate(table.unique_ids(key), rows.ids)
        counting = ", counting from 0" * (rows.id_name == "row")
        table.check(places >= 0, key, f"is not the id of any row{counting}")
    is_found = places >= 0
    codes = np.full(len(rows.ids), -1, given.codes.dtype)
    codes[places[is_found]], confidence = given.codes[is_found], None
    if given.confidence is not None:
        confidence = np.ones(len(codes), np.float32)
        confidence[places[is_found]] = given.confidence[is_found]
    rows.read.append(table.summary())
    return Given(given.classes, codes, confidence)
