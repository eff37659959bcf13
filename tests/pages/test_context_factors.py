import numpy as np

from nearwise.catalog.catalog import data_of
from nearwise.pages.models.context.factors import Factors


def test_shifts_equal_the_loads_times_the_units(catalog):
    factors, items = Factors(data_of(catalog)), np.array([5, 0, 89, 5])
    units = np.random.default_rng(0).normal(size=factors.units)
    literal = factors.loads(items)[:, :-1] @ units
    np.testing.assert_allclose(factors.shifts(items, units), literal, atol=1e-9)
