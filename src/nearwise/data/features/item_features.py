"""Item features, as users hold them, turned into comparable vectors."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core import checks
from nearwise.core.errors import InputError
from nearwise.core.subspace import principal_axes
from nearwise.core.vectors import side_by_side, squared_lengths
from nearwise.data.chunks import load_npy
from nearwise.data.features.attributes import Attributes
from nearwise.data.features.column_kinds import OneHot
from nearwise.data.features.encoder import TableEncoder, feature_columns, other_columns
from nearwise.data.features.topics import MOST_TERMS, Topics
from nearwise.data.io.reader import read_table
from nearwise.data.io.source import is_path, suffix_of
from nearwise.data.io.table import Table
from nearwise.data.item_tables import described, item_column

MOST_COLUMNS = 128
RARE = 0.005  # added to a category's variance, so that the rarest do not dominate


class FeatureEncoder(NamedTuple):
    """How a catalogue's features became vectors, kept so that later items can follow."""

    table: TableEncoder | None  # None for an array
    cosine: bool
    centre: np.ndarray
    projection: np.ndarray
    topics: Topics | None = None  # for texts and images, which the projection leaves out


class ItemFeatures(NamedTuple):
    ids: np.ndarray
    vectors: np.ndarray  # (items, ≤ MOST_COLUMNS and any topics), centred
    measured_share: float  # of their variance, from quantities rather than categories
    titles: list[str | None] | None
    encoder: FeatureEncoder
    attributes: Attributes | None  # a table's columns as they were given
    descriptions: list[str | None] | None = None  # which stand in for titles, if it has none


class _Read(NamedTuple):
    ids: np.ndarray
    titles: list[str | None] | None
    attributes: Attributes | None
    encoder: TableEncoder | None
    matrix: Any
    texts: Any  # the features of texts and images, or None
    descriptions: list[str | None] | None = None


def is_feature_table(features: Any) -> bool:
    if is_path(features):
        return suffix_of(features) != ".npy"
    return not (sp.issparse(features) or isinstance(features, np.ndarray | list))


def read_item_features(
    features: Any, item: str | None, title: str | None, metric: str, rng: np.random.Generator
) -> ItemFeatures:
    """A table's columns are standardised, since their units differ. An array keeps its geometry."""
    cosine = metric == "cosine"
    read, topics = _read(features, item, title, cosine, None), None
    standardize = bool(read.encoder) and not cosine
    vectors, measured_share, centre, projection = _scale(read.matrix, standardize, rng)
    if read.texts is not None:
        topics, spread = Topics.fit(read.texts, vectors, rng), squared_lengths(vectors).mean()
        measured_share *= float(spread / (spread + topics.length**2))
        vectors = side_by_side(vectors, topics.of(read.texts))
    encoder = FeatureEncoder(read.encoder, cosine, centre, projection, topics)
    return ItemFeatures(
        read.ids, vectors, measured_share, read.titles, encoder, read.attributes, read.descriptions
    )


def read_item_features_like(
    features: Any, item: str | None, title: str | None, encoder: FeatureEncoder
) -> ItemFeatures:
    """More items in an earlier encoder's space. Categories that it never met count for nothing."""
    if is_feature_table(features) != bool(encoder.table):
        kind = "a table" if encoder.table else "an array"
        raise InputError(f"this catalogue's features were {kind}, so the new ones must be too")
    read = _read(features, item, title, encoder.cosine, encoder.table)
    if (width := read.matrix.shape[1]) != len(encoder.centre):
        raise InputError(f"the features need {len(encoder.centre)} columns, not {width}")
    vectors = _projected(read.matrix, read.texts, encoder)
    return ItemFeatures(
        read.ids, vectors, 0.0, read.titles, encoder, read.attributes, read.descriptions
    )


def vectors_like(table: Table, encoder: FeatureEncoder) -> np.ndarray:
    """The vectors alone, of a table that has the encoder's columns and needs no ids."""
    assert encoder.table is not None
    matrix, texts = encoder.table.compact(table)
    return _projected(_unit_rows(matrix) if encoder.cosine else matrix, texts, encoder)


def _projected(matrix: Any, texts: Any, encoder: FeatureEncoder) -> np.ndarray:
    vectors = matrix @ encoder.projection - encoder.centre @ encoder.projection
    return side_by_side(vectors, encoder.topics.of(texts)) if encoder.topics else vectors


def _unit_rows(matrix: Any) -> Any:
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return sp.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ matrix


def _read(
    features: Any, item: str | None, title: str | None, cosine: bool, encoder: TableEncoder | None
) -> _Read:
    """A table's encoder is fitted unless it is given."""
    if is_feature_table(features):
        expected = [column.name for column in encoder.columns] if encoder else []
        table = read_table(features, item, title, *expected)
        table.respell(expected)
        key, titled = item_column(table, item), table.find("title", title, loosely=True)
        ids, titles = table.unique_ids(key), None if titled is None else table.texts(titled)
        descriptions = None if any(titles or ()) else described(table)
        spare = None if titled is None or table.columns[titled] in table.source.ignore else titled
        offered = feature_columns(table, {key, titled}, has_title=spare is not None)
        encoder = encoder or TableEncoder.fit(table, offered, most_terms=MOST_TERMS, title=spare)
        matrix, texts = encoder.compact(table)
        texts = texts if texts.shape[1] else None
        separators = {
            column.name: table.source.list_separator or column.separator
            for column in encoder.columns
            if isinstance(column, OneHot)
        }
        kept = sorted({*other_columns(table, {key, titled}), *table.features})
        attributes = Attributes.of(table, kept, separators)
    else:
        matrix = _read_array(features)
        ids, titles, attributes, texts = np.arange(matrix.shape[0]), None, None, None
        descriptions = None
    return _Read(
        ids,
        titles,
        attributes,
        encoder,
        _unit_rows(matrix) if cosine else matrix,
        texts,
        descriptions,
    )


def _read_array(features: Any) -> Any:
    if sp.issparse(features):
        matrix = sp.csr_array(features, dtype=np.float32)
        if not np.isfinite(matrix.data).all():
            row = np.searchsorted(matrix.indptr, np.isfinite(matrix.data).argmin(), "right") - 1
            raise InputError(f"features: row {row} holds NaN or infinity")
        return matrix
    return checks.finite_matrix("features", load_npy(features) if is_path(features) else features)


def _scale(matrix: Any, standardize: bool, rng: np.random.Generator) -> tuple:
    """The vectors, their measured share, and the centre and projection that gave them."""
    size, width = matrix.shape
    if sp.issparse(matrix) and width <= MOST_COLUMNS:
        matrix = matrix.toarray()
    mean = centre = (matrix.sum(axis=0, dtype=np.float64) / size).astype(np.float32)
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
        return matrix, measured_share, mean, np.diag(scale)
    axes = principal_axes(matrix, centre, scale, MOST_COLUMNS, rng) * scale[:, None]
    return matrix @ axes - centre @ axes, measured_share, mean, axes.astype(np.float32)
