"""A page state for each group of a log, kept in one file."""

from typing import Any

import numpy as np

from nearwise.catalog.catalog import Catalog
from nearwise.core.ids import Id
from nearwise.pages.bandit import FORMAT_VERSION, PageBandit
from nearwise.pages.click_log import ClickRows
from nearwise.storage import archive
from nearwise.storage.atomic import PathLike

Groups = dict[Id, PageBandit]
KIND = "set of page states"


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
        known = bandit._ids
        bandit.add_items(
            known.parse(one) for one in items if not {one, known.parse(one)} & known.index.keys()
        )
    bandit._add_rows(rows)
    return bandit


def save(path: PathLike, groups: Groups) -> None:
    dumps = [bandit._dump() for bandit in groups.values()]
    arrays = {
        f"{at}/{name}": array for at, dump in enumerate(dumps) for name, array in dump[1].items()
    }
    facts = {"labels": list(groups), "states": [dump[0] for dump in dumps]}
    archive.save(path, KIND, FORMAT_VERSION, facts, arrays)


def load(path: PathLike, catalog: Catalog | None) -> Groups:
    with archive.opened(path, KIND, FORMAT_VERSION) as stored:
        facts, arrays = stored.facts, stored.arrays
    parts: list[dict[str, np.ndarray]] = [{} for _ in facts["labels"]]
    for key, array in arrays.items():
        at, name = key.split("/")
        parts[int(at)][name] = array
    saved = zip(facts["labels"], facts["states"], parts, strict=True)
    return {label: PageBandit._restore(state, part, catalog) for label, state, part in saved}
