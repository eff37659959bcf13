"""The estimator that `nearwise label` uses for a method's name and an input's size."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError
from nearwise.data.chunks import Chunks
from nearwise.data.features.encoder import Encoded
from nearwise.data.labelled import Given
from nearwise.semi_supervised.auto.classifier import AutoClassifier
from nearwise.semi_supervised.base.matrices import sample_of
from nearwise.semi_supervised.ensemble.stacking import Accuracy
from nearwise.semi_supervised.graphs.harmonic import HarmonicClassifier
from nearwise.semi_supervised.graphs.spectral import SpectralClassifier
from nearwise.semi_supervised.streaming.estimators import EigenfunctionClassifier
from nearwise.semi_supervised.targets import targets_for

LARGE, TRIAL_ROWS = 2_000_000, 20_000


class FittedMethod(NamedTuple):
    method: str
    model: Any  # fitted
    features: Any  # as the model takes them
    accuracy: Accuracy


def fit_method(
    method: str,
    model: Any,
    features: Encoded | Chunks,
    given: Given,
    on_dask: bool,
    may_stream: bool,
) -> FittedMethod:
    """`model` is the automatic estimator for the job, not yet fitted."""
    seed = model.seed
    if not isinstance(model, AutoClassifier):
        if method != "auto" or on_dask:
            raise InputError("--multi-label and --regression take no --method or --scheduler")
        model.fit(features, targets_for(model, given), given.confidence)
        return FittedMethod(method, model, features, getattr(model, "accuracy_", Accuracy()))
    if on_dask and method not in ("auto", "eigenfunctions"):
        raise InputError("only --method auto and eigenfunctions run on Dask")
    rows: Any = features
    if method != "auto" or on_dask or features.shape[0] > LARGE:
        rows = features.matrix() if isinstance(features, Encoded) else features
        rows = Chunks.of_array(rows) if isinstance(rows, np.ndarray) else rows
    if sp.issparse(rows) and (method == "eigenfunctions" or on_dask):
        raise InputError("words cannot be streamed; give --embed, or --ignore the text columns")
    rivals = Accuracy()
    if (
        method == "auto"
        and may_stream
        and isinstance(rows, Chunks)
        and (on_dask or rows.shape[0] > LARGE)
    ):
        method, rivals = _try_on_a_sample(rows, given, seed)
    if method == "auto":
        rows = rows.through_dask() if on_dask else features
        model.fit(rows, given.codes, given.confidence)
        return FittedMethod(method, model, rows, model.accuracy_)
    if method == "eigenfunctions":
        model, rows = EigenfunctionClassifier(seed=seed), rows.through_dask() if on_dask else rows
    else:
        model = (HarmonicClassifier if method == "harmonic" else SpectralClassifier)(seed=seed)
        try:
            model._check_memory(rows.shape, len(given.classes), loaded=False)  # noqa: SLF001
        except InputError as error:
            raise InputError(f"{error} (--method eigenfunctions)") from error
        rows = rows.take(np.arange(rows.shape[0])) if isinstance(rows, Chunks) else rows
    model.fit(rows, given.codes, given.confidence)
    return FittedMethod(method, model, rows, rivals._replace(model=model.cross_validate(rows)))


def _try_on_a_sample(rows: Chunks, given: Given, seed: int) -> tuple[str, Accuracy]:
    """Eigenfunctions stream many times faster, so they are used unless the labels show a loss."""
    rng, labelled = np.random.default_rng(seed), np.flatnonzero(given.codes >= 0)
    labelled = labelled[sample_of(len(labelled), TRIAL_ROWS, rng)]
    some = np.union1d(sample_of(rows.shape[0], TRIAL_ROWS, rng), labelled)
    sample, codes = rows.take(some), given.codes[some]
    confidence = None if given.confidence is None else given.confidence[some]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the real fit gives those that hold for all the rows
        blend = AutoClassifier(seed=seed).fit(sample, codes, confidence)
        if len(blend.classes_) < 2:
            return "auto", Accuracy()
        fast = EigenfunctionClassifier(seed=seed).fit(sample, codes, confidence)
        loss = blend.accuracy_.model - fast.cross_validate(sample)
    is_worse = not math.isnan(loss) and loss > blend.accuracy_.error / 2
    return "auto" if is_worse else "eigenfunctions", blend.accuracy_
