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

_TEXT: dict[str, Any] = {"min_length": 1, "max_length": LONGEST_ID, "pattern": r"^[^\x00-\x1f]*$"}
Text = Annotated[str, Field(**_TEXT)]
Name = Annotated[str, Path(**_TEXT)]
ItemId = (
    Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Annotated[str, Field(max_length=2_000)]
)
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
# The square of a larger one, such as a barcode, would wipe out the sums behind a lift for good.
Amount = Annotated[Number, Field(ge=-1e10, le=1e10)]


def timestamp(microseconds: int) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return moment.isoformat(timespec="milliseconds")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ErrorDetail(BaseModel):
    detail: str


class Item(BaseModel):
    item: int | str
    title: str | None


class Items(BaseModel):
    items: list[Item]
