"""The context model's arrays: how they grow, make room, fade, merge and are saved."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from nearwise.core.packing import pack_json, unpack_json
from nearwise.pages.models.base import MOST_EVIDENCE
from nearwise.pages.models.config import CONTEXT
from nearwise.pages.models.context import kernels
from nearwise.pages.models.context import slots as slot_model
from nearwise.pages.models.context.fields import (
    MOST_COLUMNS,
    MOST_FIELDS,
    Context,
    ContextColumns,
    Key,
)
from nearwise.pages.models.context.kernels import (
    FIELD,
    IS_WORD,
    MEAN,
    SEEN,
    SQUARES,
    VISITS,
    Weights,
)
from nearwise.storage.archive import checked, require, require_within

GROWTH = 16  # columns added at a time


class ContextStore:
    def __init__(self, units: int, own: int, slots: int, examination: Any) -> None:
        chances = np.array([[1.0], [1.0], [0.0]]).repeat(slots, axis=1)
        if examination is not None:
            chances[[0, 2]], chances[1] = examination, 0
        self.weights = Weights(
            np.zeros((1, 2, units)),
            np.zeros((2, own)),
            np.zeros((1, 5)),
            np.array([[1.0, CONTEXT.item_variance, 0.0]]),
            np.zeros((2, slot_model.GROUPS, slots)),
            chances,
        )
        self.columns, self.impressions, self.steps = ContextColumns(), 0.0, 0

    def known_row(self, context: Context) -> np.ndarray:
        """The constant's and the fields' columns, −1 if they have none, and then their values."""
        found = map(self.columns.index.get, context.keys, repeat(-1))
        return np.array([0, *found, 0, *context.values], np.float64)

    def row(self, context: Context) -> np.ndarray:
        """The same, with a column made for whatever is new."""
        found = [*map(self.columns.index.get, context.keys)]
        if None in found:
            found = [*self._include(context.keys)]
        return np.array([0, *found, 0, *context.values], np.float64)

    def grow(self, units: int) -> None:
        sites = self.weights.sites
        extra = [(0, 0), (0, 0), (0, units - sites.shape[2])]
        self.weights = self.weights._replace(sites=np.pad(sites, extra))

    def fade(self, share: float) -> None:
        sites, own, columns, fields, bands, _ = self.weights
        for evidence in (
            sites,
            own,
            bands,
            columns[:, SEEN],
            columns[:, SQUARES],
            fields[:, VISITS],
        ):
            evidence *= share
        self.impressions *= share

    def merge(self, other: "ContextStore", theirs: np.ndarray, ours: np.ndarray) -> None:
        """Add the evidence about `theirs` units to `ours`, as if numbers were scaled alike."""
        source = Weights._make(array.copy() for array in other.weights)
        for key, origin in [(None, 0), *other.columns.index.items()]:
            at = 0 if key is None else self._include([key])[0]
            sites, _, columns, fields, _, _ = self.weights
            sites[at][:, ours] += source.sites[origin][:, theirs]
            seen, mean, squares = source.columns[origin, :FIELD]
            before, gap = columns[at, SEEN], mean - columns[at, MEAN]
            share = seen / (before + seen) if seen else 0.0
            columns[at, :FIELD] += seen, gap * share, squares + gap**2 * before * share
            fields[int(columns[at, FIELD]), VISITS] += seen
        self.weights.bands[:] += source.bands
        self.impressions += other.impressions
        slot_model.fit_slots(self.weights.bands, self.weights.slots, 100)
        for _ in range(20):
            kernels.fit_priors(self.weights.sites, self.weights.columns, self.weights.fields)

    def to_arrays(self) -> dict[str, np.ndarray]:
        weights = self.weights
        return {
            "sites": weights.sites,
            "columns": weights.columns,
            "fields": weights.fields,
            "bands": weights.bands,
            "slots": weights.slots,
            "keys": pack_json([[*key, at] for key, at in self.columns.index.items()]),
            "progress": np.array([self.impressions, self.steps], np.float64),
        }

    def restore(self, items: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        """`items` are those that the array "own" describes, with −1 for any that have gone."""
        new, size = self.weights, len(arrays["columns"])
        require(1 <= size <= MOST_COLUMNS + 1, "its context has too many columns")

        def read(name: str, least: float, most: float, *shape: int) -> np.ndarray:
            array = checked(arrays, name, np.float64, *shape)
            require_within(name, array, least, most)
            return array.copy()

        sites = read("sites", -MOST_EVIDENCE, MOST_EVIDENCE, size, *new.sites.shape[1:])
        own = read("own", -MOST_EVIDENCE, MOST_EVIDENCE, 2, len(items))
        columns = read("columns", -1e300, 1e300, size, 5)
        fields = read("fields", 0, MOST_EVIDENCE, size, 3)
        bands = read("bands", 0, MOST_EVIDENCE, *new.bands.shape)
        slots = read("slots", 0, 1 + 1e-9, *new.slots.shape)
        impressions, steps = read("progress", 0, MOST_EVIDENCE, 2)
        for evidence in (sites[:, kernels.PRECISION], own[0], columns[:, [SEEN, SQUARES]]):
            require_within("context", evidence, 0, np.inf)
        require_within("fields", np.r_[fields[:, :VISITS].ravel(), slots[0]], 1e-300, 10)
        require_within("columns", columns[:, FIELD], 0, size - 1)
        index = {(name, word): at for name, word, at in unpack_json(arrays["keys"])}
        require(
            all(isinstance(name, str) and isinstance(word, str | None) for name, word in index)
            and all(isinstance(at, int) for at in index.values())
            and sorted(index.values()) == np.flatnonzero(columns[:, FIELD] >= 1).tolist()
            and not columns[0, FIELD]
            and (new.own.size or not len(items)),
            "its context's columns do not match their names",
        )
        self.columns.hold(index, {name: int(columns[at, FIELD]) for (name, _), at in index.items()})
        new.own[:] = 0
        new.own[:, items[items >= 0]] = own[:, items >= 0]
        self.weights = Weights(sites, new.own, columns, fields, bands, slots)
        self.impressions, self.steps = float(impressions), int(steps)

    def _include(self, keys: list[Key]) -> list[int]:
        if sum(key not in self.columns.index for key in keys) > self.columns.room:
            self._make_room(set(keys))
        for key in keys:
            if key not in self.columns.index:
                is_new_field = key[0] not in self.columns.fields
                at, field = self.columns.add(key)
                if max(at, field) >= len(self.weights.columns):
                    self._lengthen()
                self.weights.columns[at, [FIELD, IS_WORD]] = field, key[1] is not None
                if is_new_field:
                    guess = CONTEXT.field_variance / max(len(keys), len(self.columns.fields))
                    self.weights.fields[field] = guess, guess, 0
        return [self.columns.index[key] for key in keys]

    def _lengthen(self) -> None:
        old = self.weights
        self.weights = old._replace(
            sites=np.pad(old.sites, [(0, GROWTH), (0, 0), (0, 0)]),
            columns=np.pad(old.columns, [(0, GROWTH), (0, 0)]),
            fields=np.r_[old.fields, np.tile([1.0, 1.0, 0.0], (GROWTH, 1))],
        )

    def _make_room(self, wanted: set[Key]) -> None:
        """Forget the least seen columns, the oldest first among equals."""
        index, columns = self.columns.index, self.weights.columns
        spare = sorted(
            (key for key in index if key not in wanted), key=lambda key: columns[index[key], SEEN]
        )
        freed = [index.pop(key) for key in spare[:MOST_FIELDS]]
        self.weights.sites[freed], columns[freed] = 0, 0
        self.columns.hold(index, self.columns.fields)
