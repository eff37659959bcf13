import numpy as np
import pandas as pd
import pytest

from nearwise import InputError
from nearwise.catalog.rules.conditions import matching, parse_where
from nearwise.data.features.attributes import Attributes
from nearwise.data.io.reader import read_table


def attributes_of(**columns):
    return Attributes.of(read_table(pd.DataFrame(columns)), list(range(len(columns))), {})


@pytest.fixture(scope="module")
def shop():
    made = attributes_of(
        genre=["Action|Comedy", "Comedy", None, "3"],
        price=np.array([0.1, 3, np.nan, 20], np.float32),
        sale=[True, False, True, False],
        new=["True", "False", "False", "True"],
    )
    return Attributes.read(made.arrays(), 4)


def passing(attributes, **where):
    return np.flatnonzero(matching(attributes, parse_where(where), 0)).tolist()


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({}, [0, 1, 2, 3]),
        ({"genre": "Comedy"}, [0, 1]),
        ({"genre": {"Action", 3}}, [0, 3]),
        ({"genre": "Western"}, []),
        ({"genre": []}, []),
        ({"price": (None, 0.1)}, [0]),
        ({"price": {"min": 3}}, [1, 3]),
        ({"price": ["3", 20]}, [1, 3]),
        ({"sale": True, "genre": "Comedy"}, [0]),
        ({"sale": "false", "new": True}, [3]),
        ({"new": "true"}, [0, 3]),
    ],
)
def test_filters(shop, where, rows):
    assert passing(shop, **where) == rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"prize": 1}, "did you mean 'price'"),
        ({"price": float("nan")}, "not nan"),
        ({"price": "cheap"}, "holds numbers"),
        ({"price": (5, 1)}, "must rise"),
        ({"price": (1, 2, 3)}, "low, high"),
        ({"price": {"above": 1}}, "'min' and 'max'"),
        ({"genre": ("a", "b")}, "no range"),
        ({"genre": [["a"]]}, "text or a number"),
        ("price < 3", "must map"),
    ],
)
def test_bad_filters_are_explained(shop, where, message):
    with pytest.raises(InputError, match=message):
        matching(shop, parse_where(where), 0)


def test_entries_can_be_moved_compared_and_replaced(shop):
    rows, other = np.array([0, 2]), attributes_of(price=[0.1, 7], genre=["Comedy|Action", "Noir"])
    assert shop.differs(rows, other, shop.names).tolist() == [False, True]
    changed = shop.overwritten(rows, other)
    assert not changed.differs(rows, other, shop.names).any()
    assert (passing(changed, genre="Noir", price=7), passing(shop, genre="Noir")) == ([2], [])
    moved = shop.take(np.array([-1, 3]))
    assert passing(moved, genre="3") == passing(moved, price=(None, None)) == [1]
    numeric = attributes_of(genre=[3, 3])
    assert shop.differs(np.array([1, 3]), numeric, shop.names).tolist() == [True, False]
    assert passing(shop.overwritten(rows, numeric), genre="3") == [0, 2, 3]


def test_damage_is_never_a_crash(shop):
    arrays = shop.arrays()
    assert Attributes.read({}, 4) is None
    with pytest.raises(ValueError, match="wrong shape"):
        Attributes.read(arrays, 5)
    wild = arrays | {"attribute_0_codes": np.array([-9, 99, 0, 0], np.int32)}
    assert passing(Attributes.read(wild, 4), genre="Western") == []
    with pytest.raises(InputError, match="damaged"):
        passing(Attributes.read(arrays | {"attribute_0_cells": np.ones(3, "u1")}, 4), genre="a")


def test_dates_follow_an_amended_column():
    column = attributes_of(ends=["1970-01-02", "1970-01-03"]).columns["ends"]
    assert column.times.tolist() == [86_400, 172_800]
    assert column.amended(2, [0], [column.cells[2]]).times.tolist() == [172_800] * 2
