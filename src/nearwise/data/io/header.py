"""A table's names, and which column plays each role."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import NoReturn

from nearwise.core.errors import InputError
from nearwise.data.io.roles import columns_for, is_free_for, naming

MOST_LISTED = 20
_SAVED_INDEX = re.compile(r"^__index_level_\d+__$")


@dataclass(eq=False)
class Header:
    columns: list[str]
    name: str = "the table"
    _: KW_ONLY
    from_file: bool = False
    used: dict[str, str] = field(default_factory=dict)  # role → column, for telling the user

    def __post_init__(self) -> None:
        """A name that comes again gets a number, as in `Comment (2)`. A saved index has none."""
        self.columns = [_SAVED_INDEX.sub("", name) for name in self.columns]
        seen: Counter[str] = Counter()
        for at, name in enumerate(self.columns):
            seen[name] += 1
            if name and seen[name] > 1:
                self.columns[at] = f"{name} ({seen[name]})"

    @property
    def has_names(self) -> bool:
        return not all(map(str.isdigit, self.columns))

    def has(self, name: str) -> bool:
        return str(name).casefold() in map(str.casefold, self.columns)

    def find(self, role: str, name: str | None = None, loosely: bool = False) -> int | None:
        """The column called `name` or, without one, the column whose name suggests the role."""
        if name is not None:
            matches = self._called(_SAVED_INDEX.sub("", str(name)))
        else:
            matches = columns_for(role, self.columns, loosely)
        if len(matches) > 1:
            raise InputError(
                f"{self.name} has several columns that could be the {role}: "
                f"{', '.join(self.columns[at] for at in matches)}. {naming(role)}"
            )
        return self.use(role, matches[0]) if matches else None

    def require(self, *, by_position: bool = False, **names: str | None) -> list[int]:
        """A column for each role, by its name or else, in a file, by the order of the roles.

        That order is trusted only if the known names follow it, the values suit their roles, and a
        header leaves no other column to choose. Naming a column moves no other role.
        """
        found = {role: self.find(role, name, loosely=True) for role, name in names.items()}
        places = [at for at, column in enumerate(self.columns) if column]  # not a saved index
        may_guess = by_position or self.from_file
        if self.from_file and self.has_names:
            others = {name for role, name in self.used.items() if role not in names}
            places = [at for at in places if self.columns[at] not in others or at in found.values()]
            may_guess = len(places) == len(names)
        usual = dict(zip(names, places, strict=False))
        in_order = all(at in (None, usual.get(role)) or names[role] for role, at in found.items())
        for role, at in found.items():
            is_open = may_guess and in_order and usual.get(role) not in (None, *found.values())
            if at is None and is_open and is_free_for(role, self.columns[usual[role]], by_position):
                at = found[role] = usual[role]
                if reason := self.misfit(role, at):
                    self.refuse_without(role, reason)
            if at is None or [*found.values()].count(at) > 1:
                self.refuse_without(role)
        return [self.use(role, at) for role, at in found.items() if at is not None]

    def use(self, role: str, column: int) -> int:
        self.used[role] = self.columns[column]
        return column

    def respell(self, names: Iterable[str]) -> None:
        """Give these names to the columns that differ from them only in letter case."""
        absent = {name.casefold(): name for name in names if name not in self.columns}
        self.columns = [absent.get(column.casefold(), column) for column in self.columns]

    def misfit(self, role: str, column: int) -> str | None:
        """Why the column's values do not suit the role. A header alone has none."""
        return None

    def refuse_without(self, role: str, reason: str | None = None) -> NoReturn:
        why = reason or f"its columns are {listed(self.columns)}"
        raise InputError(f"{self.name} has no {role} column; {why}. {naming(role)}")

    def _called(self, name: str) -> list[int]:
        """Letter case counts only where it tells two columns apart."""
        if name in self.columns:
            return [self.columns.index(name)]
        folded = [column.casefold() for column in self.columns]
        if self.has(name):
            return [at for at, column in enumerate(folded) if column == name.casefold()]
        if fields := [column for column in self.columns if column.startswith(f"{name}.")]:
            raise InputError(
                f"{self.name}: {name!r} holds objects; name one of their fields, {listed(fields)}"
            )
        likely = sorted(self.columns, key=lambda column: name.casefold() not in column.casefold())
        raise InputError(f"{self.name} has no column {name!r}; its columns are {listed(likely)}")


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" * (len(names) > MOST_LISTED)
    return ", ".join(map(repr, names[:MOST_LISTED])) + more
