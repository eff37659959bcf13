"""Catalogues made straight from a prior, and histories with known structure."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from nearwise import Catalog
from nearwise.catalog.data import CatalogData, CatalogParts
from nearwise.core.vectors import unit_rows
from nearwise.models.edges import Edges
from nearwise.models.implicit import ImplicitModel
from nearwise.models.prior import Tuning
from nearwise.ranking.linear import FOR_LIKES, REWARDS_ALONE
from nearwise.ranking.parameters import ModelParameters


def catalog_of(prior, implicit=None):
    size, linear = len(prior.mean), REWARDS_ALONE if implicit is None else FOR_LIKES
    implicit = implicit or ImplicitModel.without_history(Edges.none(size))
    model = ModelParameters(prior, implicit, Tuning(None, 0.3, 0.5), linear)
    parts = CatalogParts(np.arange(size), None, model, (0, 1), {"source": "a prior"})
    return Catalog(CatalogData.of(parts))


def random_implicit(rng, prior, rank):
    size = len(prior.mean)
    ends = rng.integers(size, size=(2, 8 * size))
    edges = sp.csr_array((rng.normal(0.3, 1, 8 * size), tuple(ends)), (size, size))
    embeddings = unit_rows(rng.standard_normal((size, rank), "f4"))
    popularity = np.log(prior.mean) if rank else np.zeros(size, "f4")
    return ImplicitModel(popularity, embeddings, Edges.of(edges))


def niche_likes(niches=60, users=900, seed=0):
    """Far more niches of 8 items than factors, and items 1000 to 1004, which half of all like."""
    rng = np.random.default_rng(seed)
    user, at = np.nonzero(rng.random((users, 13)) < 0.5)
    return pd.DataFrame({"user": user, "item": np.where(at < 8, user % niches * 8 + at, 992 + at)})
