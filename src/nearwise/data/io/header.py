"""A table's names, and which column plays each role."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import NoReturn

from nearwise.core.errors import InputError
from nearwise.data.io.roles import columns_for, is_free_for, naming

MOST_LISTED = 20


@dataclass(eq=False)
class Header:
    columns: list[str]
    name: str = "the table"
    _: KW_ONLY
    from_file: bool = False
    used: dict[str, str] = field(default_factory=dict)  # role → column, for telling the user

    def find(self, role: str, name: str | None = None, loosely: bool = False) -> int | None:
        """The column called `name` or, without one, the column whose name suggests the role."""
        if name is not None:
            matches = [at for at, column in enumerate(self.columns) if column == str(name)]
            if not matches:
                raise InputError(f"{self.name} has no column {name!r}; {self._listing()}")
        else:
            matches = columns_for(role, self.columns, loosely)
        if len(matches) > 1:
            raise InputError(
                f"{self.name} has several columns that could be the {role}: "
                f"{', '.join(self.columns[at] for at in matches)}. {naming(role)}"
            )
        return self.use(role, matches[0]) if matches else None

    def require(self, *, by_position: bool = False, **names: str | None) -> list[int]:
        """A column for each role. In a file, unknown names are taken in the roles' order.

        That order is trusted only if the names that are known follow it. Naming a column moves
        no other role.
        """
        found = {role: self.find(role, name, loosely=True) for role, name in names.items()}
        places = [at for at, column in enumerate(self.columns) if column]  # not a saved index
        usual = dict(zip(names, places, strict=False))
        in_order = all(at in (None, usual.get(role)) or names[role] for role, at in found.items())
        for role, at in found.items():
            if at is None and in_order and usual.get(role) not in (None, *found.values()):
                may_guess = by_position or self.from_file
                if may_guess and is_free_for(role, self.columns[usual[role]], by_position):
                    at = found[role] = usual[role]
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

    def refuse_without(self, role: str) -> NoReturn:
        raise InputError(f"{self.name} has no {role} column; {self._listing()}. {naming(role)}")

    def _listing(self) -> str:
        return f"its columns are {', '.join(map(repr, self.columns[:MOST_LISTED]))}"


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" * (len(names) > MOST_LISTED)
    return ", ".join(map(repr, names[:MOST_LISTED])) + more
