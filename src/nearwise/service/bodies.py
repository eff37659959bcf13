"""What requests and responses hold, with their limits. OpenAPI is made from these."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field, StrictInt

LARGEST_BODY = 2**20
LONGEST_ID = 200
LARGEST_BATCH = 1_000
LONGEST_LIST = 10_000
MOST_PICKS = 100
MOST_SLOTS = 50  # a served page's clicks are the bits of one integer
MOST_CELLS = 50_000

_TEXT: dict[str, Any] = {"min_length": 1, "max_length": LONGEST_ID, "pattern": r"^[^\x00-\x1f]*$"}
Text = Annotated[str, Field(**_TEXT)]
Name = Annotated[str, Path(**_TEXT)]
ItemId = (
    Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Annotated[str, Field(max_length=2_000)]
)
Label = Annotated[StrictInt, Field(ge=0, le=10**9)] | Text
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


def timestamp(microseconds: int) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return moment.isoformat(timespec="milliseconds")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    detail: str


class Reaction(Strict):
    item: ItemId
    reward: Number
    key: Text | None = Field(None, description="Unique for the person; makes a retry count once.")


class Item(BaseModel):
    item: int | str
    title: str | None


class Items(BaseModel):
    items: list[Item]


class PageDefinition(Strict):
    slots: (
        Annotated[StrictInt, Field(ge=1, le=MOST_SLOTS)]
        | Annotated[list[Label], Field(min_length=1, max_length=MOST_SLOTS)]
    )
    items: list[ItemId] | None = Field(
        None, max_length=LONGEST_LIST, description="Leave out for the whole catalogue."
    )
    wait: Number = Field(300, gt=0, le=7 * 86_400, description="Seconds to wait for clicks.")
    examination: list[Annotated[Number, Field(ge=1e-6, le=1)]] | None = Field(
        None, max_length=MOST_SLOTS
    )
    half_life: Annotated[Number, Field(ge=1)] | None = Field(None, description="In pages.")


class PageNames(BaseModel):
    pages: list[str]


class Served(BaseModel):
    id: str
    slots: list[int | str]
    items: list[int | str]
    titles: list[str | None]
    propensities: list[float]


class Clicks(Strict):
    slots: list[Label] = Field(max_length=MOST_SLOTS, description="The slots that were clicked.")


class Interval(BaseModel):
    estimate: float
    low: float
    high: float


class ItemEstimate(Interval, Item):
    pass


class SlotEstimate(Interval):
    slot: int | str


class Rate(BaseModel):
    time: datetime
    clicks: int
    impressions: int


class PageEstimates(BaseModel):
    impressions: float
    clicks: float
    separable: bool = Field(description="Whether the counts can tell items from slots yet.")
    items: list[ItemEstimate] = []
    slots: list[SlotEstimate] = []
    unlinked_slots: list[int | str] = []
    best_page: list[int | str] = []
    best_page_confidence: float | None = Field(
        None, description="The chance that it gets at least 95% of the best possible page's clicks."
    )
    too_few_clicks: bool = Field(True, description="Whether it is too early to trust `best_page`.")
    rates: list[Rate]
