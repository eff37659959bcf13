"""The rules in a request: as data in a body, and as they are typed in an address."""

from typing import Annotated, Any

from pydantic import Field

from nearwise.catalog.catalog import Catalog, data_of
from nearwise.catalog.rules.parsing import RULE_NAMES, Rules
from nearwise.catalog.rules.typed import typed_rules
from nearwise.service.bodies import Strict

MOST_CONDITIONS, MOST_BOOSTS, MOST_CAPS = 50, 20, 5


class _Ruled(Strict):
    expires: str | None = Field(default=None, description="A column with each item's last date.")

    @property
    def has_rules(self) -> bool:
        return any(getattr(self, name) for name in RULE_NAMES)


class RuleQuery(_Ruled):
    where: list[str] | None = Field(
        default=None,
        max_length=MOST_CONDITIONS,
        description="COLUMN=VALUE, =A|B, =LOW..HIGH, !=A|B or :all=A|B.",
    )
    boost: list[str] | None = Field(
        default=None, max_length=MOST_BOOSTS, description="TIMES:CONDITION, COLUMN or COLUMN^POWER."
    )
    at_most: list[str] | None = Field(
        default=None, max_length=MOST_CAPS, description="COLUMN=COUNT."
    )

    def rule_keywords(self, catalog: Catalog) -> dict[str, Any]:
        return typed_rules(self, data_of(catalog).attributes) if self.has_rules else {}


class OrderRules(Strict):
    """Those that drop no item."""

    boost: (
        Annotated[list[dict[str, Any]], Field(max_length=MOST_BOOSTS)] | dict[str, Any] | None
    ) = Field(
        default=None, description='Each is {"where": ..., "by": 2} or {"column": ..., "power": 1}.'
    )
    at_most: dict[str, Any] | None = Field(
        default=None,
        max_length=MOST_CAPS,
        description="For each column, the most items for one value.",
    )


class RuleBody(OrderRules, _Ruled):
    where: dict[str, Any] | None = Field(
        default=None,
        max_length=MOST_CONDITIONS,
        description='For each column a value, a list, or an object of "min", "max", "all", "not".',
    )

    def rule_keywords(self, catalog: Catalog | None = None) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RULE_NAMES}

    def checked_rules(self) -> Rules:
        return Rules.of(**self.rule_keywords())
