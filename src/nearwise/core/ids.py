"""Users' ids, and their positions in our arrays."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.core.packing import pack_json, packed_with, unpack_json

Id = int | str


class Ids:
    """All integers or all text. Lookups are built on first use, so loading stays instant."""

    def __init__(self, stored: np.ndarray) -> None:
        """`stored` is an array of ids, or what an earlier `Ids` had as `stored`."""
        self.stored = pack_json(stored.tolist()) if stored.dtype.kind in "OU" else stored
        self.are_text = self.stored.dtype == np.uint8

    @classmethod
    def of(cls, items: Iterable[Any], name: str) -> "Ids":
        listed = [*map(plain, as_list(items, name))]
        for item in listed:
            if not isinstance(item, int | str):
                raise InputError(f"{name} must be integers or text, not {item!r}")
        for item, count in Counter(listed).most_common(1):
            if count > 1:
                raise InputError(f"{name} holds {item!r} {count} times")
        are_small = all(isinstance(item, int) and abs(item) < 2**63 for item in listed)
        return cls(np.array(listed, np.int64 if are_small else object))

    @cached_property
    def all(self) -> tuple[Id, ...]:
        return tuple(unpack_json(self.stored) if self.are_text else self.stored.tolist())

    @cached_property
    def index(self) -> dict[Id, int]:
        return dict(zip(self.all, range(len(self.all)), strict=True))

    def extended(self, new: list[Id]) -> "Ids":
        """With more after these, and lookups ready. Each id keeps its type, so types may mix."""
        if not new:
            return self
        if not self.are_text and all(isinstance(one, int) and abs(one) < 2**63 for one in new):
            longer = Ids(np.append(self.stored, new))
        else:
            longer = Ids(packed_with(self.stored if self.are_text else pack_json(self.all), new))
        longer.all = self.all + tuple(new)
        longer.index = self.index | {item: at for at, item in enumerate(new, len(self.all))}
        return longer

    def at(self, position: int) -> Id:
        return self.all[position] if self.are_text else self.stored.item(position)

    def position(self, item: Any) -> int:
        try:
            return self.index[item]
        except (KeyError, TypeError):
            kind = "text" if self.are_text else "integers"
            hint = f"; the ids are {kind}" * (isinstance(item, str) != self.are_text)
            raise InputError(f"unknown item {plain(item)!r}{hint}") from None

    def positions(self, items: Iterable[Any], name: str, is_strict: bool = True) -> np.ndarray:
        """Unknown items are an error or, unless `is_strict`, left out."""
        listed = as_list(items, name)
        try:
            return np.fromiter(map(self.index.__getitem__, listed), np.int64, len(listed))
        except (KeyError, TypeError):
            found = map(self.position if is_strict else self.find, listed)
            return np.array([at for at in found if at is not None], np.int64)

    def find_all(self, written: np.ndarray) -> np.ndarray:
        """What `find` gives for each, with −1 for None."""
        if written.dtype.kind == "i" and not self.are_text:
            order, ascending = self._sorted
            rows = ascending.searchsorted(written).clip(max=len(order) - 1)
            return np.where(ascending[rows] == written, order[rows], -1)
        index, found = self.index, np.empty(len(written), np.int64)
        found[:] = [
            index.get(one if one in index else self.resolve(one), -1) for one in written.tolist()
        ]
        return found

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.stored)
        return order, self.stored[order]

    def resolve(self, written: Any) -> Any:
        """The id that a file, an address or a command line means, where 7 and "7" look alike.

        An id that is not among these gets their type, if it can.
        """
        text = str(written)
        if isinstance(written, Hashable) and written in self.index:
            return written
        is_integer = text.removeprefix("-").isdecimal() and len(text) < 21
        if is_integer and str(int(text)) == text and (not self.are_text or int(text) in self.index):
            return int(text)
        return text

    def find(self, written: Any) -> int | None:
        """The position of what `resolve` gives, if it has one."""
        return self.index.get(self.resolve(written))


def plain(item: Any) -> Any:
    return item.item() if isinstance(item, np.generic) else item


def as_list(items: Any, name: str) -> list[Any]:
    if isinstance(items, str) or not hasattr(items, "__iter__"):
        raise InputError(f"{name} must be a collection, not {items!r}")
    return items.tolist() if isinstance(items, np.ndarray) else list(items)


def distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique`, in a third of its time on a short array."""
    ascending = np.sort(numbers)
    return np.concatenate([ascending[:1], ascending[1:][ascending[1:] != ascending[:-1]]])


def comparable(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ids from two sources in one type: integers become text if the other source has text."""
    if first.dtype.kind == second.dtype.kind == "i":
        return first, second
    first, second = (np.array([*map(str, ids.tolist())], object) for ids in (first, second))
    return first, second


def locate(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each wanted id, or −1."""
    wanted, among = comparable(wanted, among)
    order = np.argsort(among)
    found = order[np.searchsorted(among[order], wanted).clip(max=len(among) - 1)]
    return np.where(among[found] == wanted, found, -1)
