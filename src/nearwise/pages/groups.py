"""A page state for each group of a log, kept in one file."""

from typing import Any

import numpy as np

from nearwise.catalog.catalog import Catalog, interior_of
from nearwise.core.ids import Id
from nearwise.pages import saved
from nearwise.pages.bandit import PageBandit, bandit_of, state_of
from nearwise.pages.click_log import ClickRows
from nearwise.storage.atomic import PathLike

BanditsByGroup = dict[Id, PageBandit]


def split(rows: ClickRows, labels: np.ndarray, codes: np.ndarray) -> dict[Id, ClickRows]:
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(labels.tolist(), map(rows.take, members), strict=True))


def fit(
    rows: ClickRows, bandit: PageBandit | None, catalog: Catalog | None, **settings: Any
) -> PageBandit:
    """Add the rows to a state, or to a new one. Items that it has not met join it."""
    items = rows.item_ids.tolist()
    if bandit is None:
        bandit = PageBandit(catalog or items, rows.slot_ids, **settings)
    elif catalog is None:
        known = state_of(bandit).ids
        bandit.add_items(known.resolve(one) for one in items if known.find(one) is None)
    state_of(bandit).add_rows(rows)
    return bandit


def save(path: PathLike, groups: BanditsByGroup) -> None:
    saved.save_set({label: state_of(bandit) for label, bandit in groups.items()}, path)


def load(path: PathLike, catalog: Catalog | None) -> BanditsByGroup:
    states = saved.load_set(path, None if catalog is None else interior_of(catalog))
    return {label: bandit_of(state) for label, state in states.items()}
