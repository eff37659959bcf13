"""The page model in which attraction depends on the visitor's context."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from nearwise.catalog.data import CatalogData
from nearwise.core.streams import normal
from nearwise.inference.probit import OWN_VARIANCE
from nearwise.pages.estimates import slot_intervals
from nearwise.pages.models.config import CATALOG, CONTEXT
from nearwise.pages.models.context import kernels
from nearwise.pages.models.context import slots as slot_model
from nearwise.pages.models.context.average import (
    ColumnScores,
    average_intervals,
    typical_visitors,
)
from nearwise.pages.models.context.factors import Factors
from nearwise.pages.models.context.fields import Context, ContextRows, checked_context
from nearwise.pages.models.context.kernels import (
    NATURAL,
    PRECISION,
    SEEN,
    SHARED,
    VARYING,
)
from nearwise.pages.models.context.store import ContextStore
from nearwise.pages.models.context.transfer import Anchors, plain_loads, posterior, transfer
from nearwise.pages.models.kernels import OPEN

LOG_ODDS = 1.7  # per probit
ITEMS_AT_ONCE = 2_000
_NO_LOADS = np.empty((0, 0))


class ContextModel:
    """It has slots and item levels of its own: counts that ignore context would bias both."""

    def __init__(
        self, catalog: CatalogData | None, items: int, slots: int, examination: Any
    ) -> None:
        self._factors = None if catalog is None else Factors(catalog)
        shape = (items + 1, 0) if self._factors is None else (self._factors.units, items)
        self._store = ContextStore(*shape, slots, examination)
        self._made_from = catalog, items, slots, examination

    @property
    def impressions(self) -> float:
        """Those that came with a context."""
        return self._store.impressions

    def draw(
        self,
        context: Context,
        offered: np.ndarray,
        pinned: np.ndarray,
        exploration: float | None,
        count: int,
        stream: np.ndarray,
        log_values: np.ndarray,
    ) -> list[np.ndarray]:
        """`count` layouts. An exploration of 0 gives the best page, and None the usual amount."""
        sites, own, columns, fields, bands, slots = self._store.weights
        share = CONTEXT.exploration if exploration is None else exploration
        scores = kernels.unit_scores(sites, columns, fields, self._store.known_row(context))
        layouts = []
        for _ in range(count):
            if self._factors is None:
                means, variances = scores[0, 1:], scores[1, 1:]
                if exploration is None:
                    means = kernels.hopeful_scores(means, variances, bands, stream)
                    variances = np.zeros(len(means))  # nothing is left to draw
            else:
                noise = np.array([normal(stream) for _ in scores[0]])
                variances = 1 / (1 / OWN_VARIANCE + own[PRECISION])
                means = self._factors.scores(scores[0] + np.sqrt(share * scores[1]) * noise)
                means = means + variances * own[NATURAL]
            if len(log_values):  # then the level that all items share matters too
                means = (
                    means
                    + CONTEXT.level
                    + (scores[0, 0] if self._factors is None else self._factors.shared(scores[0]))
                )
            layouts.append(
                kernels.draw_page(
                    means, variances, slots, offered, pinned, share, stream, log_values
                )
            )
        return layouts

    def shifts(self, context: Context) -> Callable[[np.ndarray], np.ndarray]:
        """What the context adds to some items, in log-odds."""
        factors, row, weights = self._factors, self._store.known_row(context), self._store.weights
        row[0] = -1  # the constant belongs to the item, not to the context
        means = kernels.unit_scores(weights.sites, weights.columns, weights.fields, row)[0]
        if factors is None:
            return lambda items: LOG_ODDS * means[items + 1]
        return lambda items: LOG_ODDS * factors.shifts(items, means)

    def learn(
        self, page: np.ndarray, clicks: np.ndarray, context: Context, weight: float = 1.0
    ) -> None:
        store = self._store
        row = store.row(context)
        loads = _NO_LOADS if self._factors is None else self._factors.loads(page)
        weights = store.weights
        kernels.learn_page(*weights, row, page, loads, clicks.astype(np.float64), weight)
        if context.keys:
            store.impressions += weight * len(page)
        store.steps += 1
        if store.steps % 8 == 0:
            slot_model.fit_slots(weights.bands, weights.slots, 3)
        if store.steps % (8 + weights.sites.size // (2 * CONTEXT.weights_per_step)) == 0:
            kernels.fit_priors(weights.sites, weights.columns, weights.fields)

    def add_rows(
        self, items: np.ndarray, slots: np.ndarray, outcomes: np.ndarray, contexts: ContextRows
    ) -> None:
        """Rows of clicks and non-clicks, shuffled, since a filter is misled by a sorted log."""
        totals, size = outcomes.sum(axis=1), self._store.weights.slots.shape[1]
        steps = np.ceil(totals * (totals > 1e-12)).clip(max=CONTEXT.most_steps).astype(int)
        order = np.random.default_rng(0).permutation(np.repeat(np.arange(len(items)), steps))
        before = self.impressions
        for row in order.tolist():
            page, clicks = np.full(size, OPEN), np.full(size, outcomes[row, 0] / totals[row])
            page[slots[row]] = items[row]
            context = checked_context({name: values[row] for name, values in contexts.items()})
            assert context is not None
            self.learn(page, clicks, context, totals[row] / steps[row])
        self._store.impressions = before + float(totals.sum())

    def add(self, items: np.ndarray, counts: np.ndarray) -> None:
        """Counts without context, each item's as one Gaussian reading of its level."""
        sites, own, _, fields, bands, slots = self._store.weights
        is_shown = counts.sum(axis=(1, 2)) > 1e-12
        items, clicks, shown = items[is_shown], counts[is_shown, :, 0], counts[is_shown].sum(axis=2)
        if not len(items):
            return
        seen, usual = slots[0], (clicks.sum() + 0.1) / (shown.sum() + 1)
        for _ in range(30):
            rates = ((clicks.sum(axis=1) + usual) / (shown @ seen + 1)).clip(1e-9, 0.999)
            if not slots[2, 0]:
                seen = (clicks.sum(axis=0) + 1) / (rates @ shown + 1)
                seen /= seen.max()
        band = (-np.log(rates) // math.log(1.5)).clip(max=slot_model.BANDS - 1).astype(int)
        np.add.at(bands[slot_model.CLICKS], band, clicks)
        np.add.at(bands[slot_model.EXPOSURE], band, rates[:, None] * shown)
        slot_model.fit_slots(bands, slots, 100)

        levels = ndtri(rates)
        precisions = (shown @ seen) * np.exp(-(levels**2)) / (2 * math.pi * rates * (1 - rates))
        if self._factors is None:
            loads, own, variance = np.ones((len(items), 1)), sites[0, :, 1:], fields[0, VARYING]
        else:
            described, variance = self._factors.loads(items), OWN_VARIANCE
            loads, levels = described[:, :-1], levels - described[:, -1]
        own_variances = 1 / (1 / variance + own[PRECISION, items])
        gaps = levels - CONTEXT.level - own_variances * own[NATURAL, items]
        trust, shared = 1 / (1 / precisions + own_variances), sites[0, :, : loads.shape[1]]
        prior = 1 / np.r_[fields[0, SHARED], np.full(loads.shape[1] - 1, fields[0, VARYING])]
        joint = np.diag(prior + shared[PRECISION]) + (loads.T * trust) @ loads
        means = np.linalg.solve(joint, shared[NATURAL] + loads.T @ (trust * gaps))
        shared[:] = (joint.diagonal() - prior).clip(0), joint.diagonal() * means
        own[:, items] += precisions, precisions * (levels - CONTEXT.level - loads @ means)

    def fade(self, share: float) -> None:
        self._store.fade(share)

    def grow(self, items: int) -> None:
        self._store.grow(items + 1)

    def merge(
        self, other: "ContextModel", theirs: np.ndarray, ours: np.ndarray, counts: np.ndarray
    ) -> None:
        """Add the evidence about the items that the other showed, which are `ours` here."""
        source, factors = other._store, other._factors  # noqa: SLF001
        if self._factors is None:
            self._store.merge(source, np.r_[0, theirs + 1], np.r_[0, ours + 1])
        elif factors is not None and np.array_equal(factors.mark, self._factors.mark):
            units = np.arange(factors.units)
            self._store.merge(source, units, units)
            self._store.weights.own[:, ours] += source.weights.own[:, theirs]
        else:
            here = np.full(source.weights.own.shape[1], -1)
            here[theirs] = ours
            (items, arrays), (anchors, loads) = other.to_arrays(), other.anchors()
            moved = ContextModel(*self._made_from)
            if moved.restore(here[items], arrays, Anchors(here[anchors], loads)):
                self.merge(moved, ours, ours, counts)
            else:
                self.add(ours, counts)

    def estimates(
        self, items: np.ndarray, level: float, high_widening: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `PageModel` gives them, with items described for the average visitor."""
        weights = self._store.weights
        visitors, by_item = typical_visitors(weights), np.empty((len(items), 3))
        for start in range(0, len(items), ITEMS_AT_ONCE):
            some = slice(start, start + ITEMS_AT_ONCE)
            by_item[some] = average_intervals(
                visitors, self._scores(items[some]), level, high_widening
            )
        return by_item * weights.slots[0].max(), self.slot_estimates(level)

    def _scores(self, items: np.ndarray) -> ColumnScores:
        means, variances = posterior(self._store.weights)
        if self._factors is None:
            scores = ColumnScores(
                *(part[:, :1] + part[:, items + 1] for part in (means, variances))
            )
        else:
            loads, own = self._factors.loads(items), self._store.weights.own[:, items]
            scores = ColumnScores(means @ loads[:, :-1].T, variances @ loads[:, :-1].T ** 2)
            own_variances = 1 / (1 / OWN_VARIANCE + own[PRECISION])
            scores.means[0] += loads[:, -1] + own_variances * own[NATURAL]
            scores.variances[0] += own_variances
        scores.means[0] += CONTEXT.level
        return scores

    def slot_estimates(self, level: float) -> np.ndarray:
        slots = self._store.weights.slots.copy()
        slot_model.fit_slots(self._store.weights.bands, slots, 2_000)
        best = slots[0].argmax()
        variances = (slots[1] + slots[1, best]) * (np.arange(slots.shape[1]) != best)
        return slot_intervals(slots[0] / slots[0, best], variances, level)

    def effects(self) -> dict[str, float]:
        """The root mean square, over visits and items, of what each field adds to the log-odds."""
        sites, _, columns, fields, _, _ = self._store.weights
        squares = dict.fromkeys(self._store.columns.fields, 0.0)
        for (name, word), at in self._store.columns.index.items():
            shared, varying, visits = fields[self._store.columns.fields[name]]
            priors = np.r_[shared, np.full(sites.shape[2] - 1, varying)]
            means = sites[at, NATURAL] / (1 / priors + sites[at, PRECISION])
            size = means[0] ** 2 + np.mean(means[1:] ** 2)
            usual = 0.0 if word is None else columns[at, SEEN] / max(visits, 1e-300)
            squares[name] += size * max(1 - usual, 0) * columns[at, SEEN]
        visits = max(columns[0, SEEN], 1e-300)
        ranked = sorted(squares, key=lambda name: -squares[name])
        return {name: LOG_ODDS * math.sqrt(squares[name] / visits) for name in ranked}

    def to_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        arrays, own = self._store.to_arrays(), self._store.weights.own
        items = np.flatnonzero(own.any(axis=0))
        mark = np.zeros(0) if self._factors is None else self._factors.mark
        return items, arrays | {"own": own[:, items], "mark": mark}

    def anchors(self) -> Anchors:
        """The best known of a catalogue's items, by which `restore` can follow its rebuilding."""
        assert self._factors is not None
        evidence = self._store.weights.own[PRECISION]
        shown, most = np.flatnonzero(evidence), CONTEXT.anchors_per_unit * self._factors.units
        items = shown[
            np.argsort(-evidence[shown], kind="stable")[: max(most, CONTEXT.fewest_anchors)]
        ]
        return Anchors(items, self._factors.loads(items)[:, :-1].astype(np.float32))

    def restore(
        self, items: np.ndarray, arrays: Mapping[str, np.ndarray], anchors: Anchors | None = None
    ) -> bool:
        """False, with nothing changed, if the factors differ and no anchor links them."""
        factors, store = self._factors, self._store
        if np.array_equal(arrays["mark"], np.zeros(0) if factors is None else factors.mark):
            store.restore(items, arrays)
            return True
        if anchors is None:
            return False
        was_plain = not len(arrays["mark"])
        old = ContextStore(anchors.loads.shape[1], *self._made_from[1:])
        old.restore(items, arrays)
        own = old.weights.own
        known = old.weights.sites[0, PRECISION, 1:] if was_plain else own[PRECISION, anchors.items]
        is_kept = (anchors.items >= 0) & (known > 0)
        if not is_kept.any():
            return False
        kept, before, known = anchors.items[is_kept], anchors.loads[is_kept], known[is_kept]
        precisions = 1 / OWN_VARIANCE + known
        levels = (
            own[NATURAL, kept] / precisions
            + (0 if was_plain else CATALOG.quality_lift) * before[:, -1]
        )
        if factors is None:
            sites, _ = transfer(old.weights, before, plain_loads(len(kept)), known, levels)
            everyone = np.zeros((*sites.shape[:2], store.weights.sites.shape[2]))
            everyone[..., np.r_[0, kept + 1]] = sites
            old.weights = old.weights._replace(sites=everyone, own=store.weights.own)
        else:
            after = factors.loads(kept)
            sites, residuals = transfer(old.weights, before, after[:, :-1], known / precisions, 0.0)
            own[:, kept] = known, precisions * (levels + residuals - after[:, -1])
            old.weights = old.weights._replace(sites=sites)
        self._store = old
        return True
