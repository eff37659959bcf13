"""Catalogues made straight from a prior."""

import numpy as np

from nearwise import Catalog
from nearwise.catalog.interior import Interior, Parts
from nearwise.taste.prior import Tuning


def catalog_of(prior):
    ids, tuning = np.arange(len(prior.mean)), Tuning(None, 0.3, 0.5)
    return Catalog(Interior.of(Parts(ids, None, prior, tuning, (0, 1), {"source": "a prior"})))
