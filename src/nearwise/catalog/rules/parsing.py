"""The one checked form of the rules, whether they came from Python, JSON or flags."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nearwise.catalog.rules.conditions import Where, parse_where
from nearwise.core import checks
from nearwise.core.errors import InputError

Boosts = Mapping[str, Any] | Sequence[Mapping[str, Any]]
RULE_NAMES = ("where", "boost", "at_most", "expires")
STRONGEST = 1e6  # the multiple that one boost may give, or take


class ConditionBoost(NamedTuple):
    where: Where
    by: float


class ColumnBoost(NamedTuple):
    column: str
    power: float


class Rules(NamedTuple):
    """They know no catalogue yet, and can be hashed."""

    where: Where = ()
    boosts: tuple[ConditionBoost | ColumnBoost, ...] = ()
    at_most: tuple[tuple[str, int], ...] = ()
    expires: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, where: Any = None, boost: Any = None, at_most: Any = None, expires: Any = None
    ) -> "Rules":
        if where is None and boost is None and at_most is None and expires is None:
            return NO_RULES
        if expires is not None and not isinstance(expires, str):
            raise InputError(f"expires names a column of dates, and cannot be {expires!r}")
        if at_most is not None and not isinstance(at_most, Mapping):
            raise InputError(
                f"at_most maps columns to counts, like {{'brand': 2}}, not {at_most!r}"
            )
        boosts = boost if isinstance(boost, list | tuple) else [] if boost is None else [boost]
        caps = (at_most or {}).items()
        return cls(
            parse_where(where),
            (*map(_boost, boosts),),
            tuple((name, checks.whole(f"at_most of {name!r}", most)) for name, most in caps),
            () if expires is None else (expires,),
        )

    @property
    def follows_clock(self) -> bool:
        return bool(self.expires) or any(one.follows_clock for one in self.conditions)

    @property
    def conditions(self) -> Where:
        """Of the filter and of the boosts."""
        return sum(
            (one.where for one in self.boosts if isinstance(one, ConditionBoost)), self.where
        )

    @property
    def columns(self) -> set[str]:
        boosted = (one.column for one in self.boosts if isinstance(one, ColumnBoost))
        tested = (one.column for one in self.conditions)
        return {*boosted, *tested, *(name for name, _ in self.at_most), *self.expires}

    def joined(self, other: "Rules") -> "Rules":
        """Both sets hold, so neither can loosen the other."""
        return Rules(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]


NO_RULES = Rules()


def _boost(given: Any) -> ConditionBoost | ColumnBoost:
    keys = set(given) if isinstance(given, Mapping) else None
    if keys == {"where", "by"}:
        by = checks.number("a boost's 'by'", given["by"], 1 / STRONGEST, STRONGEST)
        return ConditionBoost(parse_where(given["where"]), by)
    if keys in ({"column"}, {"column", "power"}) and isinstance(given["column"], str):
        power = checks.number("a boost's 'power'", given.get("power", 1), -10, 10)
        return ColumnBoost(given["column"], power)
    raise InputError(
        "a boost is like {'where': {'brand': 'Acme'}, 'by': 2} or "
        f"{{'column': 'margin', 'power': 1}}, not {given!r}"
    )
