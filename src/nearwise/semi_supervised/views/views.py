"""The views of a row: its plain columns, and its texts.

Each view has its own graph, so that columns of noise cannot blur a telling text, or the reverse.
Nothing here depends on the labels.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.data.features.encoder import Matrix
from nearwise.semi_supervised.base.matrices import dense, directions, sample_of
from nearwise.semi_supervised.graphs.remoteness import with_spacing
from nearwise.semi_supervised.graphs.row_graph import AnchoredRows, RowGraph
from nearwise.semi_supervised.graphs.space import FeatureSpace
from nearwise.semi_supervised.graphs.spectral_basis import (
    SpectralBasis,
    default_landmarks,
    default_rank,
)
from nearwise.semi_supervised.views.features import FeatureBlocks
from nearwise.semi_supervised.views.quantiles import QuantileTransform


class ViewConfig(NamedTuple):
    neighbors: int = 10
    text_axes: int = 256  # the principal axes that stand for a text
    text_sample: int = 20_000  # rows that those axes are found from
    column_sample: int = 50_000  # rows that the quantiles are found from
    words_beside_embeddings: float = 0.5  # their length in a point
    topics_as_columns: int = 16  # so that the forest can combine a text with plain columns
    many_classes: int = 64  # assumed of texts, and of rows whose classes are still unknown


CONFIG = ViewConfig()


class ViewRows(NamedTuple):
    """Some rows in one view."""

    anchored: AnchoredRows
    whole: Matrix  # for distances that no projection has blurred
    normalised: np.ndarray  # for models that weigh one coordinate against another
    words: sp.csr_array | None = None  # of texts whose `whole` is their embedding

    def take(self, some: Any) -> "ViewRows":
        words = None if self.words is None else self.words[some]
        return ViewRows(self.anchored.take(some), self.whole[some], self.normalised[some], words)


class View(NamedTuple):
    spaces: list[FeatureSpace]  # of the plain columns, or of each text
    shares: np.ndarray  # the length that each of them has in a point
    basis: SpectralBasis
    quantiles: QuantileTransform | None  # None for texts, whose points are even already

    @property
    def is_text(self) -> bool:
        return self.quantiles is None


def fit_views(
    rows: FeatureBlocks, classes: int, rng: np.random.Generator
) -> tuple[list[View], list[ViewRows]]:
    """The view of texts, if there are any, then that of columns; and these rows in each."""
    views, seen, seed = [], [], int(rng.integers(2**31))
    if rows.texts:
        some = sample_of(rows.shape[0], CONFIG.text_sample, rng)
        spaces = [
            FeatureSpace.of(text[some], True, False, rng, CONFIG.text_axes) for text in rows.texts
        ]
        shares = np.array(
            [CONFIG.words_beside_embeddings ** sp.issparse(text) for text in rows.texts]
        )
        shares = (shares / np.linalg.norm(shares)).astype(np.float32)
        points = _points(spaces, shares, rows.texts)
        basis = _basis(points, max(classes, CONFIG.many_classes), rng, seed)
        views.append(View(spaces, shares, basis, None))
        seen.append(_text_rows(AnchoredRows(basis.graph.links, points), shares, rows.texts))
    if rows.columns:
        plain = rows.plain()
        space = FeatureSpace.of(plain, False, True, rng)
        points, columns = space.points(plain), _with_topics(plain, seen)
        basis = _basis(points, classes if classes > 1 else CONFIG.many_classes, rng, seed)
        quantiles = QuantileTransform.of(
            columns[sample_of(len(columns), CONFIG.column_sample, rng)]
        )
        views.append(View([space], np.ones(1, np.float32), basis, quantiles))
        seen.append(
            ViewRows(AnchoredRows(basis.graph.links, points), points, quantiles.apply(columns))
        )
    return views, seen


def transform(views: list[View], rows: FeatureBlocks) -> list[ViewRows]:
    """Any rows, in each view."""
    seen: list[ViewRows] = []
    for spaces, shares, basis, quantiles in views:
        if quantiles is None:
            texts = rows.texts or rows.columns  # a dense matrix, where the fit had a sparse one
            points = _points(spaces, shares, texts)
            seen.append(_text_rows(basis.graph.place(points), shares, texts))
        else:
            plain = rows.plain() if rows.columns else dense(rows.texts[0])
            points, normalised = spaces[0].points(plain), quantiles.apply(_with_topics(plain, seen))
            seen.append(ViewRows(basis.graph.place(points), points, normalised))
    return seen


def _basis(points: np.ndarray, classes: int, rng: np.random.Generator, seed: int) -> SpectralBasis:
    size, width = points.shape
    as_they_are = FeatureSpace(
        False, np.zeros(width, "f4"), np.ones(width, "f4"), np.zeros((width, 0))
    )
    graph = RowGraph.of(points, as_they_are, CONFIG.neighbors, default_landmarks(size), rng)
    return SpectralBasis.of(with_spacing(graph), default_rank(classes), False, seed)


def _points(spaces: list[FeatureSpace], shares: np.ndarray, texts: list[Matrix]) -> np.ndarray:
    each = zip(spaces, shares, texts, strict=True)
    return np.hstack([share * space.points(text) for space, share, text in each])


def _text_rows(anchored: AnchoredRows, shares: np.ndarray, texts: list[Matrix]) -> ViewRows:
    each = [share * directions(text) for share, text in zip(shares, texts, strict=True)]
    sparse = [text for text in each if sp.issparse(text)]
    words = sp.hstack(sparse, "csr", np.float32) if sparse else None
    if embedded := [text for text in each if not sp.issparse(text)]:
        return ViewRows(anchored, np.hstack(embedded).astype(np.float32), anchored.points, words)
    return ViewRows(anchored, words, anchored.points)


def _with_topics(plain: np.ndarray, texts: list[ViewRows]) -> np.ndarray:
    return np.hstack([plain, *(text.normalised[:, : CONFIG.topics_as_columns] for text in texts)])
