"""What a catalogue believes before a person has reacted."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearwise.core.compiling import slices
from nearwise.core.subspace import ROWS
from nearwise.core.vectors import squared_lengths


@dataclass(frozen=True)
class Prior:
    """reward(a) = mean[a] + factors[a] · θ + e[a] + noise, with θ ~ N(0, I), on a scale of 0 to 1.

    The arrays are float32. `own_variance` is that of e[a], which no other item shares.
    """

    mean: np.ndarray  # (items,)
    factors: np.ndarray  # (items, rank)
    own_variance: np.ndarray  # (items,)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.mean, self.factors, self.own_variance

    def take(self, items: np.ndarray) -> "Prior":
        return Prior(self.mean[items], self.factors[items], self.own_variance[items])


class Tuning(NamedTuple):
    """What calibration chooses. `noise` is a deviation, on the prior's scale."""

    mix: Any  # None once a prior without tentative factors is finished
    noise: float
    width: float
    noise_floor: float = 1.0  # an item's noise has the variance noise² · (floor + slope · mean)
    noise_slope: float = 0.0


@dataclass(frozen=True)
class PriorFit:
    """A prior whose factors are `factors + mix · tentative`, before the mix is chosen."""

    mean: np.ndarray
    factors: np.ndarray
    own_variance: np.ndarray
    defaults: Tuning
    tentative: np.ndarray | None = None
    importance: np.ndarray | None = None  # per item, when the rank has to be cut

    def take(self, items: np.ndarray) -> "PriorFit":
        arrays = {name: at[items] for name, at in vars(self).items() if isinstance(at, np.ndarray)}
        return replace(self, **arrays)

    def prior(self, mix: float, rank: int) -> Prior:
        """Keep the `rank` strongest directions; each item owns the variance that they leave."""
        size, columns = self.factors.shape
        chunks = slices(size, ROWS)
        axes = np.eye(columns, max(columns, 1), dtype=np.float32)
        if columns > rank:
            gram = np.zeros((columns, columns))
            for rows in chunks:
                part = self._mixed(rows, mix)
                gram += (
                    part.T if self.importance is None else part.T * self.importance[rows]
                ) @ part
            axes = np.linalg.eigh(gram)[1][:, ::-1][:, :rank].astype(np.float32)
        factors = np.empty((size, axes.shape[1]), np.float32)
        own_variance = self.own_variance.astype(np.float32)
        for rows in chunks:
            part = self._mixed(rows, mix)
            factors[rows] = part @ axes
            own_variance[rows] += (squared_lengths(part) - squared_lengths(factors[rows])).clip(0)
        return Prior(self.mean.astype(np.float32), factors, own_variance)

    def _mixed(self, rows: slice, mix: float) -> np.ndarray:
        steady = self.factors[rows]
        return steady if self.tentative is None else steady + mix * self.tentative[rows]
