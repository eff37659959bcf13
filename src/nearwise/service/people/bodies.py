"""What requests and answers about people hold, with their limits."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictInt

from nearwise.service.bodies import (
    LARGEST_BATCH,
    LONGEST_LIST,
    MOST_PICKS,
    Amount,
    Item,
    ItemId,
    Number,
    Strict,
    Text,
)
from nearwise.service.pages.bodies import Verdict
from nearwise.service.rule_bodies import OrderRules, RuleBody, RuleQuery

MOST_RECORDS = 100_000  # of one person, reactions and events together
MOST_MERGED = 10_000  # records of a visitor, which move in one transaction

Moment = Annotated[
    StrictInt | Number | Text,
    Field(description="ISO text, in UTC unless it has a zone, or a number since 1970."),
]
Key = Annotated[Text, Field(description="Unique for the person; makes a retry count once.")]
Session = Annotated[
    Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Text,
    Field(description="The order or the visit that it was part of."),
]
Value = Annotated[Amount, Field(description="An amount of money, for an event.")]


class Event(Strict):
    item: ItemId
    event: Text | None = Field(None, description="Such as view or purchase; by default, like.")
    time: Moment | None = None
    value: Value | None = None
    session: Session | None = None
    key: Key | None = None


class Events(Strict):
    events: list[Event] = Field(max_length=LARGEST_BATCH)


class Reaction(Strict):
    item: ItemId
    reward: Number | None = None
    key: Key | None = None
    event: Annotated[Text | None, Field(description="In place of a reward.")] = None
    time: Moment | None = None
    value: Value | None = None
    session: Session | None = None


class Reactions(Strict):
    reactions: list[Reaction] = Field(max_length=LARGEST_BATCH)


class Rating(Strict):
    reward: Number


class Visitor(Strict):
    visitor: Text = Field(description="The name that the person had before they logged in.")


class Merged(BaseModel):
    merged: int = Field(description="Reactions and events that the person gained.")


class Added(BaseModel):
    added: int = Field(description="How many had new keys.")


class Replaced(BaseModel):
    replaced: int = Field(description="Earlier reactions to the item.")


class Erased(BaseModel):
    erased: int = Field(description="Reactions and events.")


class Listing(Strict):
    count: int | None = Field(None, ge=1, le=LARGEST_BATCH)
    after: int = Field(0, ge=0, lt=2**63, description="The `next` of the page before.")


class StoredReaction(Item):
    reward: float
    key: str
    time: datetime = Field(description="Or when it was imported, if it has none.")
    session: str | None = Field(None, description="There if it has one.")


class StoredEvent(Item):
    event: str
    key: str
    time: datetime = Field(description="Or when it was imported, if it has none.")
    value: float | None = Field(None, description="There if it has one, as is the session.")
    session: str | None = None


class History(BaseModel):
    reactions: list[StoredReaction]
    next: int | None = Field(None, description="There if this page is full.")


class EventHistory(BaseModel):
    events: list[StoredEvent]
    next: int | None = Field(None, description="There if this page is full.")


class _Situation(Strict):
    basket: list[ItemId] | None = Field(
        None, max_length=LARGEST_BATCH, description="Items chosen just now. They are not stored."
    )
    now: Moment | None = None


class _SentAlong(_Situation):
    """What counts for one answer as if it had been posted, and is not stored."""

    events: list[Event] | None = Field(None, max_length=LARGEST_BATCH)
    reactions: list[Reaction] | None = Field(None, max_length=LARGEST_BATCH)


class _PickOptions(_Situation):
    count: int = Field(10, ge=0, le=MOST_PICKS)
    among: list[ItemId] | None = Field(None, max_length=LONGEST_LIST)
    exclude: list[ItemId] | None = Field(None, max_length=LONGEST_LIST)
    reasons: int = Field(0, ge=0, le=10, description="How many to give for each pick.")
    repeat: bool = Field(False, description="Allows items with a reaction or an event.")
    diverse: bool = Field(True, description="Passes over near copies of earlier picks.")
    popularity: float | None = Field(
        None, ge=0, le=1_000, description="How much being widely chosen counts; 1 as calibrated."
    )


class PickQuery(RuleQuery, _PickOptions):
    pass


class PickRequest(RuleBody, _PickOptions, _SentAlong):
    pass


class RerankRequest(OrderRules, _SentAlong):
    items: list[ItemId] = Field(max_length=LONGEST_LIST)


class RerankedItem(Item):
    score: float | None = Field(description="Null if the catalogue lacks the item.")


class Reranked(BaseModel):
    items: list[RerankedItem]


class PickReason(Item):
    reward: float = Field(description="Their mean reward, or what their events amount to.")
    event: str | None = Field(description="The kind that counts most, unless they rated the item.")
    liked: bool = Field(description="Whether that reward is a good one in this catalogue.")
    effect: float = Field(description="Above 0 if it raised the pick, below if it lowered it.")


class PickedItem(Item):
    score: float = Field(description="What ordered it. Scores compare only within one answer.")
    mean: float
    deviation: float
    reasons: list[PickReason]


class Picks(BaseModel):
    picks: list[PickedItem]
    group: Literal["control", "learned"] | None = Field(None, description="With a control group.")


class PicksShare(Strict):
    share: Number = Field(0.1, gt=0, lt=1, description="Of the people, who get a stranger's picks.")


class PicksGroup(BaseModel):
    group: Literal["control", "learned"]
    people: int
    events: int = Field(description="With reactions, since each person's first picks.")
    value: float


class PicksLift(BaseModel):
    share: float
    running: bool
    groups: list[PicksGroup]
    events: Verdict
    value: Verdict
