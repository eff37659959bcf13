"""The best variant under each of several draws of the weights."""

from itertools import product
from math import prod

import numpy as np
import scipy.sparse as sp

from nearwise.pages.variants.effects import CONFIG, Design

Weights = tuple[np.ndarray, np.ndarray | None]  # (draws, weights) of log-odds, and of log amounts


def log_outcomes(odds: np.ndarray, log_amounts: np.ndarray | None) -> np.ndarray:
    return -np.logaddexp(0, -odds) + (0 if log_amounts is None else log_amounts)


class VariantSearch:
    """Over the `live` choices of each part. Few variants are all tried, and many are climbed."""

    def __init__(self, design: Design, live: list[np.ndarray]) -> None:
        self._design, self._live = design, live
        self.listed: np.ndarray | None = None
        if prod(map(len, live)) <= CONFIG.most_listed:
            self.listed = np.array([*product(*live)])
            columns = design.columns(self.listed)
            starts = np.arange(len(columns) + 1) * columns.shape[1]
            entries = np.ones(columns.size), columns.ravel(), starts
            self._matrix = sp.csr_array(entries, (len(columns), len(design.kinds)))

    def deviations(self, roots: list[np.ndarray]) -> np.ndarray:
        """Of each listed variant's log outcome, from the roots of the posteriors' covariances."""
        return np.sqrt(sum(np.square(self._matrix @ root.T).sum(axis=1) for root in roots))

    def best(self, weights: Weights, seed: int, bonus: np.ndarray | None = None) -> np.ndarray:
        if self.listed is None:
            return self._climb(weights, np.random.default_rng(seed))
        scores = self._matrix @ weights[0].T
        if weights[1] is not None:
            scores = log_outcomes(scores, self._matrix @ weights[1].T)
        return self.listed[(scores if bonus is None else scores + bonus[:, None]).argmax(axis=0)]

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.transpose([rng.choice(choices, count) for choices in self._live])

    def _climb(self, weights: Weights, rng: np.random.Generator) -> np.ndarray:
        """From a few random starts for each draw, change one part at a time while that gains."""
        count, (one, other, stride, start) = len(weights[0]), self._design.terms.T
        owners = np.arange(count).repeat(CONFIG.climbs)[:, None]
        variants, rows = self.random(len(owners), rng), np.arange(len(owners))
        models = [model for model in weights if model is not None]
        sums = [model[owners, self._design.columns(variants)].sum(axis=1) for model in models]
        for _ in range(10):
            before = variants.copy()
            for part, choices in enumerate(self._live):
                own = (one == part) | (other == part)
                steps = (stride * (one == part) + (other == part))[own]
                now = start[own] + stride[own] * variants[:, one[own]] + variants[:, other[own]]
                moved = now[:, None] + (choices - variants[:, [part]])[..., None] * steps
                tried = [
                    model[owners[..., None], moved].sum(axis=2)
                    + (total - model[owners, now].sum(axis=1))[:, None]
                    for model, total in zip(models, sums, strict=True)
                ]
                scores = log_outcomes(tried[0], tried[1] if len(tried) > 1 else None)
                best = scores.argmax(axis=1)
                variants[:, part], sums = choices[best], [each[rows, best] for each in tried]
            if np.array_equal(before, variants):
                break
        winners = scores.max(axis=1).reshape(count, -1).argmax(axis=1)
        return variants[np.arange(count) * CONFIG.climbs + winners]
