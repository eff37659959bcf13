"""The estimators on eigenfunctions, which read their rows in chunks.

One pass gathers a sample and the labelled rows, and a second labels every row. The sample depends
on row numbers alone, so the model is the same however the rows are chunked or spread.
"""

import logging
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.core import checks
from nearwise.data.chunks import Chunks
from nearwise.graph.additive import Additive
from nearwise.graph.eigenfunctions import EigenfunctionBasis, eigenfunctions
from nearwise.semi_supervised.base import memory
from nearwise.semi_supervised.base.duplicates import DuplicateKeys
from nearwise.semi_supervised.base.estimator import SemiSupervisedClassifier
from nearwise.semi_supervised.base.inputs import read_chunks
from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.semi_supervised.base.saving import Schema, Storable
from nearwise.semi_supervised.graphs import ridge
from nearwise.semi_supervised.graphs.estimator import warn_of_stranded
from nearwise.semi_supervised.graphs.remoteness import with_spacing
from nearwise.semi_supervised.graphs.row_graph import RowGraph
from nearwise.semi_supervised.graphs.schemas import SPECTRAL_BASIS
from nearwise.semi_supervised.graphs.space import (
    FeatureSpace,
    column_scales,
    is_stretched,
    tame_rows,
)
from nearwise.semi_supervised.graphs.spectral_basis import SpectralBasis, default_rank
from nearwise.semi_supervised.streaming import per_chunk
from nearwise.semi_supervised.streaming.coverage import (
    FAR_ROW,
    balls_around,
    components_of,
    with_outposts,
)
from nearwise.semi_supervised.streaming.schemas import ADDITIVE, FUNCTIONS

log = logging.getLogger("nearwise")


class EigenfunctionConfig(NamedTuple):
    sample: int = 32_768  # rows that the functions are made from
    landmarks: int = 4_096  # of the graph that labels the sample
    decay: float = 0.75  # a function's prior deviation is its eigenvalue to minus this power
    given_share: float = 0.25  # of the sample's weight, for the given labels; 10 rows' each at most
    ridges: tuple[float, ...] = (0.5, 0.1, 2.0)  # the first is the default


CONFIG = EigenfunctionConfig()


class SampleBasis(NamedTuple):
    functions: EigenfunctionBasis
    sample: np.ndarray
    teacher: SpectralBasis | None  # on the sample


BASIS = Schema(
    SampleBasis, "functions sample teacher", {"functions": FUNCTIONS, "teacher": SPECTRAL_BASIS}
)


class DenseRows(NamedTuple):
    features: np.ndarray

    def take(self, some: Any) -> "DenseRows":
        return DenseRows(self.features[some])


class _OnEigenfunctions(Storable):
    rank: int
    bins: int
    bandwidth: float
    scale: bool
    seed: int

    def _sample(self, rows: Chunks) -> np.ndarray:
        size, width = rows.shape
        job = f"rotating {width:,} columns"
        memory.check(32 * width * (width + min(size, CONFIG.sample)), job, "use SpectralClassifier")
        log.info("Sampling %s rows", f"{size:,}")
        rng = np.random.default_rng(checks.whole("seed", self.seed, least=0))
        return rows.take(sample_of(size, CONFIG.sample, rng))

    def _scales(self, sample: np.ndarray) -> np.ndarray:
        return column_scales(sample) if self.scale else np.ones(sample.shape[1])

    def _functions_of(self, sample: np.ndarray) -> EigenfunctionBasis:
        rank, bins = checks.whole("rank", self.rank), checks.whole("bins", self.bins, 3, 1_000)
        bandwidth, scale = checks.positive("bandwidth", self.bandwidth), self._scales(sample)
        sample = sample[tame_rows(sample, scale)]
        return eigenfunctions(sample, rank, scale=scale, bins=bins, bandwidth=bandwidth)


class Eigenfunctions(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OnEigenfunctions):
    """Transforms rows into their `rank` smoothest eigenfunctions, each of about unit variance.

    `bins` is the size of each coordinate's histogram, and `bandwidth` the affinity's deviation as a
    share of the first principal component's. `scale` evens out the columns' spread first.

    `seed` chooses the sample of rows.

    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> Eigenfunctions(rank=2).fit_transform(X).shape
    (6, 2)
    """

    def __init__(
        self,
        *,
        rank: int = 64,
        bins: int = 50,
        bandwidth: float = 0.075,
        scale: bool = True,
        seed: int = 0,
    ) -> None:
        self.rank, self.bins, self.bandwidth = rank, bins, bandwidth
        self.scale, self.seed = scale, seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the functions from a sample of `X`. `y` is ignored."""
        self._functions = self._functions_of(self._sample(read_chunks(self, X, reset=True)))
        self.eigenvalues_ = self._functions.values
        self._n_features_out = len(self.eigenvalues_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The functions' values at each row of `X`."""
        check_is_fitted(self)
        rows = read_chunks(self, X, reset=False)
        work = partial(per_chunk.transformed, self._functions, rows.names)
        return np.concatenate([part for _, part in rows.map(work)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _schemas(self) -> dict[str, Schema]:
        return {"_functions": FUNCTIONS}


class EigenfunctionClassifier(SemiSupervisedClassifier, _OnEigenfunctions):
    """Labels any number of rows with one lookup table per rotated coordinate.

    `X` may also be a memory map, a path to `.npy` or Parquet, or a Dask array or frame. With
    `pseudo_labels`, a graph first labels a sample, and the tables are fitted to that; without,
    to the given labels alone. See `Eigenfunctions` for `rank`, `bins`, `bandwidth`, `scale` and
    `seed`.

    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> EigenfunctionClassifier().fit(X, [0, -1, -1, -1, -1, 1]).transduction_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    _SCHEMAS = BASIS, ADDITIVE
    _basis: SampleBasis
    _rule: Additive  # each later class's log odds against the first

    def __init__(
        self,
        *,
        rank: int = 256,
        bins: int = 50,
        bandwidth: float = 0.075,
        scale: bool = True,
        pseudo_labels: bool = True,
        seed: int = 0,
    ) -> None:
        self.rank, self.bins, self.bandwidth, self.scale = rank, bins, bandwidth, scale
        self.pseudo_labels, self.seed = pseudo_labels, seed

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row of `X`."""
        check_is_fitted(self)
        return self.classes_[self._decide(self._read(X, reset=False))[0]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's chance, for each row of `X`."""
        check_is_fitted(self)
        rows = self._read(X, reset=False)
        return np.concatenate(
            [part for _, part in rows.map(partial(per_chunk.chances, self._rule, rows.names))]
        )

    def _read(self, X: Any, reset: bool) -> Chunks:
        return read_chunks(self, X, reset)

    def _make_basis(self, rows: Chunks) -> SampleBasis:
        needed = (
            rows.shape[0] * (4 + self.classes_.itemsize) + len(self._labels.rows) * rows.width * 16
        )
        memory.check(
            needed, "holding every label", "fit on a part, and `predict` the rest in parts"
        )
        return self._basis_on(self._sample(rows))

    def _basis_on(self, sample: np.ndarray) -> SampleBasis:
        functions = self._functions_of(sample)
        if not (self.pseudo_labels and len(functions.values)):  # constant rows have none
            return SampleBasis(functions, sample, None)
        rng, landmarks = self._rng(), CONFIG.landmarks * (len(sample) > 2 * CONFIG.landmarks)
        graph = RowGraph.of(
            sample, FeatureSpace.of(sample, False, self.scale, rng), 10, landmarks, rng
        )
        graph, rank = with_spacing(graph), default_rank(self._labels.classes)
        return SampleBasis(functions, sample, SpectralBasis.of(graph, rank, False, self.seed))

    def _take(self, rows: Chunks, some: np.ndarray) -> DenseRows:
        return DenseRows(rows.take(some))

    def _duplicate_keys(self, rows: Chunks, some: np.ndarray, taken: DenseRows) -> DuplicateKeys:
        return DuplicateKeys(taken.features)

    def _unlabelled(self, rows: Chunks) -> DuplicateKeys:
        """From the sample, which saves a pass over the rows."""
        sample = self._basis.sample
        places = sample_of(self._size, len(sample), self._rng())
        return DuplicateKeys(sample[~np.isin(places, self._labels.rows)])

    def _learn(self, labelled: DenseRows, labels: LabelSet) -> Additive:
        basis, features, sample = self._basis, labelled.features, self._basis.sample
        groups, reached = self._groups(features)
        is_reached = np.isin(groups, reached)
        if is_stretched(sample, is_reached):  # rows that no label reaches would take up the bins
            basis = self._basis_on(sample[is_reached])
        rule = _fit_tables(basis, features, labels)

        rows, groups = np.r_[sample, features], np.r_[groups, reached]
        scales = self._scales(basis.sample)
        is_wild = ~tame_rows(basis.sample, scales, rows) & np.isin(groups, reached)
        if is_wild.sum() < np.isin(groups, reached).sum():
            groups[is_wild] = FAR_ROW
        balls = balls_around(rows - rule.centre, groups, reached, scales)
        beyond = groups[len(sample) :] == FAR_ROW
        balls, chances = with_outposts(
            balls, features[beyond] - rule.centre, labels.take(beyond), labels.mean()
        )
        odds = np.log(chances.clip(1e-30)).astype(np.float32)
        return rule._replace(balls=balls, elsewhere=odds[:, 1:] - odds[:, :1])

    def _groups(self, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The component of each row of the sample, or FAR_ROW, and of each labelled row."""
        _, sample, teacher = self._basis
        if teacher is None:
            is_tame = tame_rows(sample, self._scales(sample))
            return np.where(is_tame, 0, FAR_ROW), np.zeros(len(labelled), int)
        graph = teacher.graph
        return components_of(graph, graph.own(sample, slice(None)), graph.place(labelled))

    def _results(self, taken: DenseRows, rule: Additive) -> np.ndarray:
        return per_chunk.chances(rule, None, taken.features, 0)

    def _coordinates(self, *taken: DenseRows) -> list[np.ndarray]:
        functions, _, teacher = self._basis
        if teacher is None:
            return [functions.at(rows.features) * _deviations(functions) for rows in taken]
        return [teacher.whitened(teacher.graph.place(rows.features)) for rows in taken]

    def _label_all(self, rows: Chunks) -> None:
        self._publish(*self._decide(rows))
        sample = self._basis.sample
        odds, elsewhere = self._rule.at(sample)[0], np.asarray(self._rule.elsewhere)
        at_prior = np.all(odds == elsewhere[0], axis=1)
        if self._basis.teacher is not None and at_prior.any():
            groups, reached = self._groups(rows.take(self._labels.rows))
            share = np.mean(at_prior & ~np.isin(groups, [FAR_ROW, *reached]))
            if count := round(share * self._size):
                about = "about " * (len(sample) < self._size)
                warn_of_stranded(f"{about}{count:,}", self._labels.classes, stacklevel=5)

    def _decide(self, rows: Chunks) -> tuple[np.ndarray, np.ndarray]:
        size = rows.shape[0]
        codes = np.empty(size, np.min_scalar_type(len(self.classes_)))
        certainty = np.empty(size, np.float16)
        log.info("Labelling %s rows", f"{size:,}")
        for span, part in rows.map(partial(per_chunk.winners, self._rule, rows.names)):
            codes[span], certainty[span] = part
            log.info("Labelled %s of %s rows", f"{span.stop:,}", f"{size:,}")
        return codes, certainty


def _fit_tables(basis: SampleBasis, features: np.ndarray, labels: LabelSet) -> Additive:
    functions, sample, teacher = basis
    deviations = _deviations(functions)
    if teacher is not None:
        rule = teacher.fit(teacher.graph.place(features), labels, None)
        taught = rule.result(
            teacher.scores(teacher.graph.own(sample, slice(None)), rule.coefficients)
        )
        features = np.concatenate([features, sample])
        values = np.r_[labels.values, taught.argmax(axis=1)]
        trust = np.clip(CONFIG.given_share * len(sample) / len(labels.groups()[0]), 1, 10)
        weights = np.r_[trust * labels.weights, taught.max(axis=1)]
        labels = LabelSet(np.arange(len(values)), values, weights, labels.classes)

    def design(some: Any) -> np.ndarray:
        return np.pad(functions.at(features[some]), [(0, 0), (0, 1)], constant_values=1)

    ridges = CONFIG.ridges if teacher is None else CONFIG.ridges[:1]
    fit = ridge.solve(design, labels, [size * np.r_[deviations**-2, 10] for size in ridges])
    some = slice(None, None, len(sample) // 2_000 + 1)
    typical = functions.at(sample[some]) @ fit.coefficients[:-1] + fit.coefficients[-1]
    if teacher is None:
        odds = fit.coefficients * ridge.sharpness(fit.left_out, fit.targets, typical)
    else:
        fit.coefficients[-1] += labels.mean()
        typical += labels.mean() - 1 / labels.classes
        odds = fit.coefficients * ridge.sharpness(typical, taught[some], typical)
    odds = odds[:, 1:] - odds[:, :1]
    return functions.combined(odds[:-1], odds[-1])


def _deviations(functions: EigenfunctionBasis) -> np.ndarray:
    deviations = functions.values**-CONFIG.decay
    return deviations / np.linalg.norm(deviations)
