"""What requests and answers about items hold, with their limits."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from nearwise.service.bodies import (
    LARGEST_BATCH,
    LONGEST_ID,
    LONGEST_LIST,
    MOST_PICKS,
    Item,
    ItemId,
    Strict,
)
from nearwise.service.rule_bodies import RuleBody, RuleQuery

MOST_ITEMS = 200_000  # that were ever sent, retired ones too
MOST_FEATURES = 100  # of one item, and names in all
MOST_CATEGORIES = 100
LONGEST_TITLE, LONGEST_TEXT = 1_000, 10_000


class Description(BaseModel):
    """Any other field is a feature: a number, text, true or false, a list of categories or null."""

    model_config = ConfigDict(extra="allow")

    item: ItemId | None = None
    title: Annotated[str, Field(max_length=LONGEST_TITLE, pattern=r"^[^\x00]*$")] | None = None
    retired: StrictBool | None = Field(None, description="Leave out to keep it as it is.")


class NamedDescription(Description):
    item: ItemId


class Changes(Strict):
    items: list[NamedDescription] = Field([], max_length=LARGEST_BATCH)
    retire: list[ItemId] = Field([], max_length=LARGEST_BATCH)


class Changed(BaseModel):
    items: int
    retired: int


class Listed(Item):
    retired: bool


class Described(Listed):
    features: dict[str, Any]


class ItemSearch(Strict):
    search: str = Field("", max_length=LONGEST_ID)
    count: int = Field(10, ge=0, le=MOST_PICKS)
    offset: int = Field(0, ge=0)
    retired: bool | None = Field(None, description="Only the retired items, or only the others.")


class FoundItems(BaseModel):
    items: list[Listed]
    total: int


class _SimilarOptions(Strict):
    count: int = Field(10, ge=0, le=MOST_PICKS)
    exclude: list[ItemId] | None = Field(None, max_length=LONGEST_LIST)


class SimilarQuery(RuleQuery, _SimilarOptions):
    pass


class SimilarRequest(RuleBody, _SimilarOptions):
    pass
