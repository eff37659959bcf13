"""Attraction is Φ(Σ load · weight · z), with an independent Gaussian for every weight.

A weight joins a column of the context to a unit. Unit 0 is shared by all items. The others are
the items themselves or, on a catalogue, its factors. Each weight's evidence is kept apart from
its prior, so that it can fade and be merged, and each field's prior variance can be learned.
"""

import math
from typing import NamedTuple

import numpy as np

from nearwise.core.compiling import bare_kernel, kernel
from nearwise.core.streams import normal, uniform
from nearwise.inference.probit import OWN_VARIANCE, normal_cdf
from nearwise.inference.rank_one import JITTER
from nearwise.pages.models.config import CONTEXT
from nearwise.pages.models.context.slots import CLICKS, count
from nearwise.pages.models.kernels import OPEN, arrange, log_value

PRECISION, NATURAL = range(2)
SEEN, MEAN, SQUARES, FIELD, IS_WORD = range(5)  # what `columns` holds
SHARED, VARYING, VISITS = range(3)  # what `fields` holds: two prior variances, and a count


class Weights(NamedTuple):
    sites: np.ndarray  # (columns, 2, units) the evidence about each weight
    own: np.ndarray  # (2, items) on a catalogue, the evidence about what its factors miss
    columns: np.ndarray  # (columns, 5)
    fields: np.ndarray  # (columns, 3)
    bands: np.ndarray  # (2, GROUPS, slots) clicks and predicted attraction
    slots: np.ndarray  # (3, slots) chances, their logarithms' variances, and known chances or 0


@bare_kernel
def encode(columns: np.ndarray, fields: np.ndarray, at: int, value: float) -> float:
    """A number in deviations from its mean. A word counts for less the more usual it is."""
    seen = columns[at, SEEN]
    if at == 0 or seen <= 0:
        return 1.0 if at == 0 else 0.0
    if columns[at, IS_WORD]:
        return math.sqrt(max(1 - seen / max(fields[int(columns[at, FIELD]), VISITS], seen), 0.0))
    if columns[at, SQUARES] <= 0:
        return 0.0
    distance = (value - columns[at, MEAN]) / math.sqrt(columns[at, SQUARES] / seen)
    return min(max(distance, -CONTEXT.farthest), CONTEXT.farthest)


@kernel
def unit_scores(
    sites: np.ndarray, columns: np.ndarray, fields: np.ndarray, row: np.ndarray
) -> np.ndarray:
    """Each unit's mean and variance for a row, which holds its columns and then their values."""
    scores, size = np.zeros((2, sites.shape[2])), len(row) // 2
    for entry in range(size):
        at = int(row[entry])
        if at < 0:
            continue
        z, field = encode(columns, fields, at, row[size + entry]), int(columns[at, FIELD])
        shared, varying = 1 / fields[field, SHARED], 1 / fields[field, VARYING]
        for unit in range(sites.shape[2]):
            variance = 1 / ((varying if unit else shared) + sites[at, PRECISION, unit])
            scores[0, unit] += z * variance * sites[at, NATURAL, unit]
            scores[1, unit] += z * z * variance
    return scores


@kernel
def hopeful_scores(
    means: np.ndarray, variances: np.ndarray, bands: np.ndarray, stream: np.ndarray
) -> np.ndarray:
    """Upper confidence bounds, which widen with the clicks so far."""
    horizon, scores = CONTEXT.horizon * (1 + bands[CLICKS].sum()) / bands.shape[2], means.copy()
    for item, variance in enumerate(variances):
        bonus = CONTEXT.hope * math.sqrt(variance * math.log1p(horizon * variance))
        scores[item] += bonus * (1 + JITTER * (2 * uniform(stream) - 1))
    return scores


@kernel
def draw_page(
    means: np.ndarray,
    variances: np.ndarray,
    slots: np.ndarray,
    offered: np.ndarray,
    pinned: np.ndarray,
    exploration: float,
    stream: np.ndarray,
    log_values: np.ndarray,
) -> np.ndarray:
    """An item is drawn with chance `exploration`, and otherwise set to its mean.

    The odds fall as items crowd, or a fluke would fill every slot.
    """
    scores, seen = means.copy(), slots[0].copy()
    crowding = max(1.0, np.count_nonzero(offered) / (CONTEXT.crowd * len(pinned)))
    share = exploration / (exploration + (1 - exploration) * crowding)
    for item in range(len(scores)):
        if exploration == 0:
            scores[item] -= CONTEXT.caution * math.sqrt(variances[item])
        elif uniform(stream) <= share:
            scores[item] += math.sqrt(variances[item]) * normal(stream)
        else:
            scores[item] += 1e-9 * uniform(stream)  # ties are broken fairly
    for item in range(len(log_values)):
        scores[item] = log_value(scores[item], log_values[item])
    for slot in range(len(seen) if exploration else 0):
        seen[slot] *= math.exp(math.sqrt(slots[1, slot]) * normal(stream))
    return arrange(scores, seen, offered, pinned)


@kernel
def tilt(mean: float, variance: float, seen: float, click: bool) -> tuple[float, float]:
    """The slope and the negated curvature, in the score's mean, of an outcome's log chance."""
    spread = math.sqrt(1 + variance)
    t = min(max(mean / spread, -7.0), 7.0)
    density, chance = math.exp(-t * t / 2) / math.sqrt(2 * math.pi), normal_cdf(t)
    g = density / chance if click else -seen * density / (1 - seen * chance)
    return g / spread, min(max(g * (g + t), 0.0), 0.999) / (1 + variance)


@bare_kernel
def _count_fields(columns: np.ndarray, fields: np.ndarray, row: np.ndarray, weight: float) -> None:
    size = len(row) // 2
    for entry in range(size):
        at = int(row[entry])
        gap = row[size + entry] - columns[at, MEAN]
        before = columns[at, SEEN]
        columns[at, SEEN] += weight
        share = weight / columns[at, SEEN] if before else 1.0
        columns[at, MEAN] += gap * share
        columns[at, SQUARES] += gap * gap * before * share
        fields[int(columns[at, FIELD]), VISITS] += weight


@kernel
def learn_page(
    sites: np.ndarray,
    own: np.ndarray,
    columns: np.ndarray,
    fields: np.ndarray,
    bands: np.ndarray,
    slots: np.ndarray,
    row: np.ndarray,
    page: np.ndarray,
    loads: np.ndarray,
    clicks: np.ndarray,
    weight: float,
) -> None:
    """One filtering step for each filled slot, which stands for `weight` impressions.

    `loads` has each slot's catalogue features and then its level, and no rows for plain items.
    """
    size, is_plain = len(row) // 2, len(loads) == 0
    _count_fields(columns, fields, row, weight)
    z = np.empty(size)
    for entry in range(size):
        z[entry] = encode(columns, fields, int(row[entry]), row[size + entry])
    width = 2 if is_plain else sites.shape[2]
    parts, predicted = np.empty((size, width, 3)), np.zeros(len(page))
    changes = np.zeros((len(page), size, width, 2))
    for slot in range(len(page)):
        item = page[slot]
        if item == OPEN:
            continue
        mean, variance, own_mean, own_variance = CONTEXT.level, 0.0, 0.0, 0.0
        if not is_plain:
            own_variance = 1 / (1 / OWN_VARIANCE + own[PRECISION, item])
            own_mean = own_variance * own[NATURAL, item]
            mean, variance = mean + own_mean + loads[slot, width], own_variance
        for entry in range(size):
            at = int(row[entry])
            for k in range(width):
                unit = k * (item + 1) if is_plain else k
                x = z[entry] if is_plain else z[entry] * loads[slot, k]
                prior = fields[int(columns[at, FIELD]), VARYING if k else SHARED]
                v = prior / (1 + prior * sites[at, PRECISION, unit])
                m = v * sites[at, NATURAL, unit]
                parts[entry, k, 0], parts[entry, k, 1], parts[entry, k, 2] = x, m, v
                mean, variance = mean + x * m, variance + x * x * v
        predicted[slot] = max(normal_cdf(mean / math.sqrt(1 + variance)), 1e-9)

        up, up_bend = tilt(mean, variance, slots[0, slot], True)
        down, down_bend = tilt(mean, variance, slots[0, slot], False)
        slope = clicks[slot] * up + (1 - clicks[slot]) * down
        bend = clicks[slot] * up_bend + (1 - clicks[slot]) * down_bend
        # Many impressions at once take a Newton step, in which each allows for the others.
        scale = weight / (1 + max(weight - 1, 0.0) * bend * variance)
        slope, bend = scale * slope, scale * bend
        for entry in range(size):
            for k in range(width):
                x, m, v = parts[entry, k, 0], parts[entry, k, 1], parts[entry, k, 2]
                gain = x / max(1 - v * x * x * bend, 1e-9)
                changes[slot, entry, k, PRECISION] = gain * x * bend
                changes[slot, entry, k, NATURAL] = gain * (slope + m * x * bend)
        if not is_plain:
            gain = 1 / max(1 - own_variance * bend, 1e-9)
            own[PRECISION, item] += gain * bend
            own[NATURAL, item] += gain * (slope + own_mean * bend)
    # Only now do the weights move, so that no click changes a prediction for its own page.
    for slot in range(len(page)):
        if page[slot] == OPEN:
            continue
        for entry in range(size):
            for k in range(width):
                unit = k * (page[slot] + 1) if is_plain else k
                for part in range(2):
                    sites[int(row[entry]), part, unit] += changes[slot, entry, k, part]
        count(bands, predicted, slot, clicks[slot], weight, columns[0, SEEN])


@kernel
def fit_priors(sites: np.ndarray, columns: np.ndarray, fields: np.ndarray) -> None:
    """A step of MacKay's rule on each field's variances, which shrinks a useless field away."""
    sums, used = np.zeros((len(fields), 2, 2)), np.zeros(len(fields), np.bool_)
    for at in range(len(columns)):
        field = int(columns[at, FIELD])
        if at and not field:
            continue
        used[field] = True
        for unit in range(sites.shape[2]):
            kind = VARYING if unit else SHARED
            variance = fields[field, kind] / (1 + fields[field, kind] * sites[at, PRECISION, unit])
            sums[field, kind, 0] += (variance * sites[at, NATURAL, unit]) ** 2
            sums[field, kind, 1] += variance * sites[at, PRECISION, unit]
    guess = CONTEXT.field_variance / max(used.sum() - 1, 1)
    for kind in (SHARED, VARYING):
        squares, measured = CONTEXT.guess_weight * guess, CONTEXT.guess_weight
        for field in range(1, len(fields)):
            squares, measured = squares + sums[field, kind, 0], measured + sums[field, kind, 1]
        for field in range(0 if kind == VARYING else 1, len(fields)):
            usual = squares / measured if field else CONTEXT.item_variance
            found = CONTEXT.guess_weight * usual + sums[field, kind, 0]
            fields[field, kind] = min(found / (CONTEXT.guess_weight + sums[field, kind, 1]), 4.0)
