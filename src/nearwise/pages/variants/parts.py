"""A test's parts and their choices, by name and by position."""

from collections.abc import Iterable, Mapping
from typing import Any

from nearwise.core.errors import InputError
from nearwise.core.ids import Id, Ids, plain

MOST_PARTS, MOST_CHOICES = 20, 500


class Parts:
    def __init__(self, parts: Mapping[str, Iterable[Id]]) -> None:
        if not isinstance(parts, Mapping) or not 1 <= len(parts) <= MOST_PARTS:
            raise InputError(f"parts must map 1 to {MOST_PARTS} names to their lists of choices")
        for name in parts:
            if not isinstance(name, str):
                raise InputError(f"a part's name is text, not {name!r}")
        self.choices = {name: Ids.of(own, f"part {name!r}").all for name, own in parts.items()}
        for name, own in self.choices.items():
            if not own:
                raise InputError(f"part {name!r} has no choices")
        if sum(self.sizes) > MOST_CHOICES:
            raise InputError(f"{sum(self.sizes):,} choices are past the limit of {MOST_CHOICES}")
        self._index = {
            name: {choice: at for at, choice in enumerate(own)}
            for name, own in self.choices.items()
        }

    @property
    def sizes(self) -> list[int]:
        return [*map(len, self.choices.values())]

    def named(self, variant: Iterable[int]) -> dict[str, Id]:
        return {name: own[at] for (name, own), at in zip(self.choices.items(), variant)}  # noqa: B905

    def positions(self, variant: Any) -> tuple[int, ...]:
        try:
            if len(variant) == len(self._index):
                return tuple([index[variant[name]] for name, index in self._index.items()])
        except (KeyError, TypeError, IndexError):
            pass
        if not isinstance(variant, Mapping) or variant.keys() != self._index.keys():
            raise InputError(f"a variant has a choice for each of {[*self._index]}: {variant!r}")
        return tuple(self.position(name, variant[name]) for name in self._index)

    def number(self, part: Any) -> int:
        if not isinstance(part, str) or part not in self.choices:
            raise InputError(f"unknown part {part!r}; the parts are {[*self.choices]}")
        return [*self.choices].index(part)

    def position(self, part: str, choice: Any) -> int:
        try:
            return self._index[part][choice]
        except (KeyError, TypeError):
            raise InputError(f"part {part!r} has no choice {plain(choice)!r}") from None
