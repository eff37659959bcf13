"""What the pages' requests and responses hold, with their limits."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictBool, StrictInt

from nearwise.service.bodies import LONGEST_ID, LONGEST_LIST, ItemId, Number, Strict, Text

MOST_SLOTS = 50  # a served page's clicks are the bits of one integer
MOST_CELLS = 50_000
MOST_FIELDS, LONGEST_FIELD, LONGEST_WORD = 64, 100, LONGEST_ID
MOST_ITEMS_WITH_CONTEXT = 1_000  # in a page's own list, where each has a weight for every word

Label = Annotated[StrictInt, Field(ge=0, le=10**9)] | Text
ItemIds = Annotated[list[ItemId], Field(max_length=LONGEST_LIST)]
FieldName = Annotated[str, Field(max_length=LONGEST_FIELD)]
FieldValue = (
    Annotated[str, Field(max_length=LONGEST_WORD)]
    | StrictBool
    | Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)]
    | Annotated[Number, Field(ge=-1e100, le=1e100)]
    | None
)


class Control(Strict):
    items: list[ItemId] = Field(
        min_length=1, max_length=1_000, description="In the slots' order, and then any spares."
    )
    share: Number = Field(0.1, gt=0, lt=1, description="Of the people, and of anonymous visits.")


class PageDefinition(Strict):
    slots: (
        Annotated[StrictInt, Field(ge=1, le=MOST_SLOTS)]
        | Annotated[list[Label], Field(min_length=1, max_length=MOST_SLOTS)]
        | None
    ) = Field(None, description="Leave out, with `control` or `in_catalog`, to keep the rest.")
    items: ItemIds | None = Field(None, description="Leave out for the whole catalogue.")
    wait: Number = Field(300, gt=0, le=7 * 86_400, description="Seconds to wait for clicks.")
    examination: list[Annotated[Number, Field(ge=1e-6, le=1)]] | None = Field(
        None, max_length=MOST_SLOTS
    )
    half_life: Annotated[Number, Field(ge=1)] | None = Field(None, description="In pages.")
    control: Control | None = Field(None, description="It stays until you send null.")
    in_catalog: StrictBool | None = Field(
        None, description="Whether `items` are the catalogue's. By default, matching ids are."
    )


class Visit(Strict):
    person: Text | Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | None = None
    context: Annotated[dict[FieldName, FieldValue], Field(max_length=MOST_FIELDS)] | None = None
    among: ItemIds | None = None
    exclude: ItemIds | None = None
    pinned: Annotated[dict[str, ItemId], Field(max_length=MOST_SLOTS)] | None = None
    repeat: bool = False


class PageNames(BaseModel):
    pages: list[str]


class Served(BaseModel):
    id: str
    slots: list[int | str] = Field(description="Those that were filled.")
    items: list[int | str]
    titles: list[str | None]
    propensities: list[float]
    group: Literal["control", "learned"] | None = Field(None, description="With a control group.")


class Clicks(Strict):
    slots: list[Label] = Field(max_length=MOST_SLOTS, description="The slots that were clicked.")


class Bounds(BaseModel):
    estimate: float
    low: float
    high: float


class Titled(BaseModel):
    item: int | str
    title: str | None


class ItemEstimate(Bounds, Titled):
    pass


class SlotEstimate(Bounds):
    slot: int | str


class SlotItem(Titled):
    slot: int | str


class Rate(BaseModel):
    time: datetime
    clicks: int
    impressions: int


class Lifetime(BaseModel):
    pages: int
    impressions: int
    clicks: int


class PageEstimates(BaseModel):
    impressions: float = Field(description="As faded by `half_life`.")
    clicks: float
    lifetime: Lifetime = Field(description="All that was ever counted, unfaded.")
    waiting: int = Field(description="Served pages that are not counted yet.")
    separable: bool = Field(description="Whether the counts can tell items from slots yet.")
    items: list[ItemEstimate] = []
    slots: list[SlotEstimate] = []
    unlinked_slots: list[int | str] = []
    best_page: list[int | str] = []
    best_slots: list[SlotItem] = Field([], description="`best_page` with its slots and titles.")
    best_page_confidence: float | None = Field(
        None, description="The chance that it gets at least 95% of the best possible page's clicks."
    )
    too_few_clicks: bool = Field(True, description="Whether it is too early to trust `best_page`.")
    titles: Literal["catalog", "guessed", "none"] = Field(
        description='"guessed": the catalogue has every listed id, but `in_catalog` is not set.'
    )
    follows_people: bool = Field(description="Whether a visit's `person` changes its page.")
    fields: dict[str, float] = Field({}, description="How far each moves a click's log-odds.")
    rates: list[Rate]


class Group(BaseModel):
    group: Literal["control", "learned"]
    people: int = Field(description="An anonymous visit counts as one.")
    pages: int
    clicks: int
    rate: float | None = Field(description="Clicks per page.")


class LiftBounds(BaseModel):
    estimate: float | None
    low: float
    high: float | None


class PageLift(BaseModel):
    groups: list[Group]
    lift: LiftBounds = Field(description="0.2 is 20% more clicks per page than the control group.")
    verdict: Literal["better", "worse", "no conclusion"]
    summary: str
