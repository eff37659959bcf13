"""A page state for each group of a log, kept in one file."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.catalog.catalog import Catalog, data_of
from nearwise.core.ids import Id
from nearwise.pages import saved
from nearwise.pages.bandit import PageBandit, bandit_of, state_of
from nearwise.pages.click_log import ClickRows, ContextRows
from nearwise.storage.atomic import PathLike

BanditsByGroup = dict[Id, PageBandit]


class Log(NamedTuple):
    rows: ClickRows
    shares: np.ndarray  # how much of each row counts
    contexts: ContextRows | None

    def take(self, some: np.ndarray) -> "Log":
        fields = (self.contexts or {}).items()
        contexts = {name: [values[at] for at in some] for name, values in fields}
        return Log(self.rows.take(some), self.shares[some], contexts or None)


def split(log: Log, labels: np.ndarray, codes: np.ndarray) -> dict[Id, Log]:
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(labels.tolist(), map(log.take, members), strict=True))


def fit(
    log: Log, bandit: PageBandit | None, catalog: Catalog | None, **settings: Any
) -> PageBandit:
    """Add the rows to a state, or to a new one. Items that it has not met join it."""
    items = log.rows.item_ids.tolist()
    if bandit is None:
        bandit = PageBandit(catalog or items, log.rows.slot_ids, **settings)
    elif catalog is None:
        known = state_of(bandit).ids
        bandit.add_items(known.resolve(one) for one in items if known.find(one) is None)
    state_of(bandit).add_rows(log.rows, log.contexts, shares=log.shares)
    return bandit


def save(path: PathLike, groups: BanditsByGroup) -> None:
    saved.save_set({label: state_of(bandit) for label, bandit in groups.items()}, path)


def load(path: PathLike, catalog: Catalog | None) -> BanditsByGroup:
    states = saved.load_set(path, None if catalog is None else data_of(catalog))
    return {label: bandit_of(state) for label, state in states.items()}
