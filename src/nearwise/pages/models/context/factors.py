"""A catalogue's items as the context model sees them."""

import math

import numpy as np

from nearwise.catalog.data import CatalogData
from nearwise.pages.models.config import CATALOG


def loads_of_features(features: np.ndarray) -> np.ndarray:
    """The units' loads, from the features by which `CatalogModel` described the same items."""
    preferences, quality = (
        features[:, :-2] / math.sqrt(CATALOG.shared_variance),
        features[:, -2] / CATALOG.quality_lift,
    )
    return np.c_[np.ones(len(features)), preferences, quality]


class Factors:
    """An item's loads are 1, its factors scaled to a usual length of 1, and its quality."""

    def __init__(self, catalog: CatalogData) -> None:
        self._factors, means = catalog.prior.factors, catalog.prior.mean
        self._centre = catalog.index.centre.astype(np.float64)
        likeliest = self._factors[: CATALOG.likeliest] - self._centre
        length = max(math.sqrt(np.mean(np.sum(likeliest**2, axis=1))), 1e-6)
        self._scale, average = 1 / length, float(means.mean(dtype=np.float64))
        self._quality = (means - average) / max(float(means.max()) - average, length)
        self.units = len(self._centre) + 2
        self.mark = likeliest[:4].ravel()  # tells whether another catalogue has the same factors

    def loads(self, items: np.ndarray) -> np.ndarray:
        """A column for each unit, and last the level that the item starts from."""
        loads = np.ones((len(items), self.units + 1))
        loads[:, 1:-2] = (self._factors[items] - self._centre) * self._scale
        loads[:, -2] = self._quality[items]
        loads[:, -1] = CATALOG.quality_lift * loads[:, -2]
        return loads

    def shifts(self, items: np.ndarray, units: np.ndarray) -> np.ndarray:
        """These items' loads times `units`, without forming the loads."""
        preferences = self._scale * units[1:-1]
        return (
            self._factors[items] @ preferences
            + units[-1] * self._quality[items]
            + self.shared(units)
        )

    def shared(self, units: np.ndarray) -> float:
        """What `units` give every item alike."""
        return units[0] - self._scale * self._centre @ units[1:-1]

    def scores(self, units: np.ndarray) -> np.ndarray:
        """Of every item, leaving out what they all share."""
        preferences = (self._scale * units[1:-1]).astype(np.float32)
        return self._factors @ preferences + float(units[-1] + CATALOG.quality_lift) * self._quality
