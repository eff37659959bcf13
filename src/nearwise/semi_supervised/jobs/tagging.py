"""Several labels a row. One logistic curve, shared by all labels, weighs the evidence for each.

The evidence is a ridge regression on the text, its most telling terms, its likeness to the label's
own name, and a Gaussian process on the plain columns. The curve is fitted to what each of them says
of a labelled row without that row's labels.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from nearwise.semi_supervised.base.labels import LabelSet
from nearwise.semi_supervised.jobs.gaussian_process import GaussianProcess
from nearwise.semi_supervised.jobs.linear import TextDesign, TextModel, dual_ridge
from nearwise.semi_supervised.views.views import View, ViewRows


class TaggingConfig(NamedTuple):
    most_labels: int = 4_000  # rows that are learnt from, whose cost is their cube
    ridge: float = 0.1
    embedded_share: float = 0.5
    rarity: float = 0.35  # a regression's score is divided by the label's share to this power
    keyword_power: float = 6  # of the norm that stands in for a row's most telling term
    # The prior of the curve: its slopes' means, and the deviation of each.
    regression_slope: float = 5.0
    keyword_slope: float = 1.5
    name_slope: float = 1.0
    share_slope: float = 0.9
    offset: float = -3.0
    deviation: float = 2.0


CONFIG = TaggingConfig()


class Tagger(NamedTuple):
    """Each part gives log-odds, which add up."""

    offsets: np.ndarray
    text: TextModel | None
    keywords: np.ndarray | None  # (terms, labels), raised to the power already
    process: GaussianProcess | None
    threshold: float  # the least chance of a label that is given
    tested: np.ndarray  # positions among the labelled rows
    held_out: np.ndarray  # (tested, labels) chances

    def predict(self, views: list[View], rows: list[ViewRows]) -> np.ndarray:
        odds = np.tile(self.offsets, (len(rows[0].normalised), 1))
        if self.text and self.keywords is not None:
            design = TextDesign.of(views[0], rows[0], CONFIG.embedded_share)
            odds += self.text.predict(design) + _strongest(design.words, self.keywords)
        if self.process:
            odds += self.process.predict(rows[-1].normalised)
        return expit(odds).astype(np.float32)


def fit_tagger(
    views: list[View],
    rows: list[ViewRows],
    labels: LabelSet,
    tested: np.ndarray,
    names: ViewRows | None,
    typical: ViewRows,
) -> Tagger:
    """No two `rows` are copies. `names` are the labels' own names, read as the rows' texts are."""
    given, weights, shares = labels.targets().astype(np.float64), labels.weights, labels.mean()
    boost, blank = (shares + 0.01) ** -CONFIG.rarity, np.zeros(given.shape)
    evidence = {"offset": blank + 1, "share": blank + np.log(shares + 0.01)}
    priors = {"offset": CONFIG.offset, "share": CONFIG.share_slope}
    linear: dict[str, TextModel] = {}
    keywords = process = text = None
    if views[0].is_text:
        design = TextDesign.of(views[0], rows[0], CONFIG.embedded_share)
        dual, left_out = dual_ridge(design.gram(), given - shares, CONFIG.ridge / weights)
        linear["ridge"] = TextModel.of(design, dual * boost, shares * boost)
        evidence["ridge"] = (left_out + shares) * boost
        priors["ridge"] = CONFIG.regression_slope / len(views)
        keywords, evidence["keywords"] = _keywords(design.words, given, shares)
        priors["keywords"] = CONFIG.keyword_slope
        for name, model in _name_models(views, names, typical).items():
            linear[name], evidence[name], priors[name] = (
                model,
                model.predict(design),
                CONFIG.name_slope,
            )
    if not views[-1].is_text:
        columns = rows[-1].normalised
        relevance = np.full(columns.shape[1], 1 / columns.shape[1])
        process, left_out = GaussianProcess.fit(columns, given, weights, relevance)
        evidence["process"], priors["process"] = (
            left_out * boost,
            CONFIG.regression_slope / len(views),
        )
    slopes = _fit_curve(evidence, priors, given, weights)
    held_out = expit(sum(slopes[name] * evidence[name] for name in slopes))
    if keywords is not None:
        scaled = ([slopes[name] * part for part in model] for name, model in linear.items())
        text = TextModel(*(np.sum(parts, axis=0) for parts in zip(*scaled, strict=True)))
        keywords *= slopes["keywords"] ** CONFIG.keyword_power
    if process:
        factors = slopes["process"] * boost
        process = process._replace(dual=process.dual * factors, mean=process.mean * factors)
    offsets = slopes["offset"] + slopes["share"] * evidence["share"][0]
    # Of calibrated chances, half the best F1 is the threshold that reaches it (Lipton et al. 2014).
    best = max(f1(given, held_out > cut) for cut in np.linspace(0.1, 0.5, 9))
    threshold = max(best / 2, 0.2)
    return Tagger(offsets, text, keywords, process, threshold, tested, held_out.astype(np.float32))


def f1(given: np.ndarray, guessed: np.ndarray) -> float:
    """Over all pairs of a row and a label."""
    return float(2 * np.sum(given * guessed) / max(given.sum() + guessed.sum(), 1))


def _keywords(
    words: sp.csr_array, given: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How telling each term is, and each row's strongest when the row itself is not counted."""
    holds = words.sign()
    hits, holders = (holds.T @ given).astype(np.float32), holds.sum(axis=0)[:, None]
    totals, shares = given.sum(axis=0).astype(np.float32), shares.astype(np.float32)

    def telling(own_hit: int, own_row: int) -> np.ndarray:
        others = (hits - own_hit).clip(0)
        precision = (others + shares) / ((holders - own_row).clip(0) + 1)
        recall = others / (totals - own_hit + 1).clip(1)
        return (precision * np.sqrt(recall)) ** CONFIG.keyword_power

    with_label, without = (_strongest(words, telling(hit, 1)) for hit in (1, 0))
    return telling(0, 0), np.where(given, with_label, without)


def _strongest(words: sp.csr_array, keywords: np.ndarray) -> np.ndarray:
    return (words.sign() @ keywords) ** (1 / CONFIG.keyword_power)


def _name_models(
    views: list[View], names: ViewRows | None, typical: ViewRows
) -> dict[str, TextModel]:
    """A row's likeness to each name: 0 for a typical row, and about 1 for one in a hundred."""
    if names is None:
        return {}
    words, embedded = TextDesign.of(views[0], names, CONFIG.embedded_share)
    of_words, others = words.T.toarray(), TextDesign.of(views[0], typical, CONFIG.embedded_share)
    parts = {"name": (of_words, 0 * embedded.T), "meaning": (0 * of_words, embedded.T)}
    models = {}
    for name, (by_words, by_meaning) in parts.items():
        likeness = TextModel(by_words, by_meaning, np.zeros(1)).predict(others)
        middle, top = np.quantile(likeness, [0.5, 0.99], axis=0).astype(np.float32)
        size = top - middle + np.float32(0.05)
        models[name] = TextModel(by_words / size, by_meaning / size, -middle / size)
    return models


def _fit_curve(
    evidence: dict[str, np.ndarray],
    priors: dict[str, float],
    given: np.ndarray,
    weights: np.ndarray,
) -> dict[str, float]:
    design = np.array([evidence[name].ravel() for name in priors])
    prior, signs = np.array([*priors.values()]), 2 * given.ravel() - 1
    weights = np.repeat(weights, given.shape[1])

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = signs * (slopes @ design), (slopes - prior) / CONFIG.deviation
        gradient = away / CONFIG.deviation - design @ (weights * signs * expit(-odds))
        return away @ away / 2 - weights @ log_expit(odds), gradient

    bounds = [(None if name == "offset" else 0, None) for name in priors]
    return dict(zip(priors, minimize(loss, prior, jac=True, bounds=bounds).x.tolist(), strict=True))
