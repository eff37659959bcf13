"""What the pages' requests and responses hold, with their limits."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictBool, StrictInt

from nearwise.service.bodies import LONGEST_ID, LONGEST_LIST, Amount, ItemId, Number, Strict, Text
from nearwise.service.rule_bodies import RuleBody

MOST_SLOTS = 50  # a served page's clicks are the bits of one integer
MOST_CELLS = 50_000
MOST_FIELDS, LONGEST_FIELD, LONGEST_WORD = 64, 100, LONGEST_ID
MOST_ITEMS_WITH_CONTEXT = 1_000  # in a page's own list, where each has a weight for every word

Label = Annotated[StrictInt, Field(ge=0, le=10**9)] | Text
ItemIds = Annotated[list[ItemId], Field(max_length=LONGEST_LIST)]
Choice = Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Text
FieldName = Annotated[str, Field(max_length=LONGEST_FIELD)]
FieldValue = (
    Annotated[str, Field(max_length=LONGEST_WORD)]
    | StrictBool
    | Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)]
    | Annotated[Number, Field(ge=-1e100, le=1e100)]
    | None
)


class Control(Strict):
    items: list[ItemId] | None = Field(
        None,
        min_length=1,
        max_length=1_000,
        description="In the slots' order, and then any spares.",
    )
    variant: dict[Text, Choice] | None = Field(None, description="For a test, in place of items.")
    share: Number = Field(0.1, gt=0, lt=1, description="Of the people, and of anonymous visits.")


class PageDefinition(Strict):
    slots: (
        Annotated[StrictInt, Field(ge=1, le=MOST_SLOTS)]
        | Annotated[list[Label], Field(min_length=1, max_length=MOST_SLOTS)]
        | None
    ) = Field(None, description="Leave out, with a field that stays, to keep the rest.")
    items: ItemIds | None = Field(None, description="Leave out for the whole catalogue.")
    wait: Number = Field(
        300, gt=0, le=7 * 86_400, description="A first guess at how late clicks come."
    )
    parts: dict[Text, Annotated[list[Choice], Field(max_length=LONGEST_LIST)]] | None = Field(
        None, description="In place of slots: the choices for each part of a test of variants."
    )
    goal: Literal["clicks", "value"] | None = Field(
        None, description="It stays. By default, clicks."
    )
    window: Annotated[Number, Field(ge=0, le=366 * 86_400)] | None = Field(
        None, description="Seconds within which a person's purchase is credited. It stays."
    )
    examination: list[Annotated[Number, Field(ge=1e-6, le=1)]] | None = Field(
        None, max_length=MOST_SLOTS
    )
    half_life: Annotated[Number, Field(ge=1)] | None = Field(None, description="In pages.")
    control: Control | None = Field(None, description="It stays until you send null.")
    rules: RuleBody | None = Field(None, description="For every visit. They stay until null.")
    in_catalog: StrictBool | None = Field(
        None, description="Whether `items` are the catalogue's. By default, matching ids are."
    )


class Visit(RuleBody):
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
    variant: dict[str, int | str] | None = Field(None, description="For a test of variants.")


class Clicks(Strict):
    slots: list[Label] = Field(max_length=MOST_SLOTS, description="The slots that were clicked.")
    values: Annotated[list[Amount], Field(max_length=MOST_SLOTS)] | None = Field(
        None, description="What each of those clicks brought in."
    )


class Conversion(Strict):
    slot: Label | None = Field(None, description="Leave out if the page has only one.")
    value: Amount | None = Field(None, description="Below 0 for a refund.")
    key: Text | None = Field(None, description="Such as an order's id. It counts once.")


class Bounds(BaseModel):
    estimate: float
    low: float
    high: float


class Titled(BaseModel):
    item: int | str
    title: str | None


class ItemEstimate(Bounds, Titled):
    value: Bounds | None = Field(None, description="For an impression, if value is the goal.")


class ChoiceEstimate(Bounds):
    part: str
    choice: int | str
    chance_of_best: float


class SlotEstimate(Bounds):
    slot: int | str


class SlotItem(Titled):
    slot: int | str
    pinned: bool = Field(False, description="Whether most of the latest visits pinned this slot.")


class UsualItem(Titled):
    slot: int | str
    share: float = Field(description="Of the segment's last 50 pages, those with the item there.")


class Segment(BaseModel):
    field: str | None = Field(description="Of the context. If null, `value` names a person.")
    value: bool | int | float | str | None = None
    low: float | None = Field(None, description="With `high`, a range in place of a value.")
    high: float | None = None
    pages: int
    clicks: int
    usual: list[UsualItem]


class PageVisitors(BaseModel):
    pages: int = Field(description="The latest ones outside the control group, which were read.")
    segments: list[Segment]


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
    empty_slots: list[int | str] = Field([], description="Those that no item on offer can fill.")
    control_slots: list[SlotItem] = Field([], description="The control as it is served now.")
    control_left_out: list[Titled] = Field([], description="Retired, or barred by a rule.")
    best_page_confidence: float | None = Field(
        None, description="The chance that it gets at least 95% of the best possible page's clicks."
    )
    too_few_clicks: bool = Field(True, description="Whether it is too early to trust `best_page`.")
    titles: Literal["catalog", "guessed", "none"] = Field(
        description='"guessed": the catalogue has every listed id, but `in_catalog` is not set.'
    )
    follows_people: bool = Field(description="Whether a visit's `person` changes its page.")
    fields: dict[str, float] = Field({}, description="How far each moves a click's log-odds.")
    value: float = Field(description="All that was ever credited, less refunds.")
    delay: float = Field(description="The seconds within which 90% of clicks come.")
    best_variant: dict[str, int | str] | None = None
    choices: list[ChoiceEstimate] = Field([], description="Each with the best of the other parts.")
    rates: list[Rate]


class LiftGroup(BaseModel):
    group: Literal["control", "learned"]
    people: int = Field(description="An anonymous visit counts as one.")
    pages: int
    clicks: int
    rate: float | None = Field(description="Clicks per page.")


class LiftBounds(BaseModel):
    estimate: float | None
    low: float
    high: float | None


class Verdict(BaseModel):
    lift: LiftBounds = Field(description="0.2 is 20% more than the control group.")
    verdict: Literal["better", "worse", "no conclusion"]
    summary: str
    means: dict[str, float | None] = Field(description="What is compared, for each group.")


class PageLift(Verdict):
    groups: list[LiftGroup]
    value: Verdict = Field(description="The same for the value per person.")
