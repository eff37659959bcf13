"""A refit as the route and the command show it."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from nearwise.service.bodies import Strict, timestamp
from nearwise.service.refit import ledger

UNFINISHED = {"running": "It is running.", "interrupted": ledger.INTERRUPTED}


class RefitListing(Strict):
    count: int = Field(20, ge=0, le=ledger.KEPT)


class RefitScores(BaseModel):
    new: float = Field(description="NDCG of the top 20, from 0 to 1.")
    old: float
    people: int = Field(description="Whose latest choices were the test.")


class Sizes(BaseModel):
    rows: int = Field(description="Events and reactions, with those of the history file.")
    new_rows: int = Field(description="Those that the old catalogue had not seen.")
    people: int
    items: int | None = Field(None, description="If it went live.")


class Refit(BaseModel):
    id: int
    outcome: Literal["running", "live", "rejected", "waiting", "failed", "interrupted", "restored"]
    reason: str
    standing: Literal["live", "spare"] | None = Field(description="Of its catalogue, today.")
    started: str
    ended: str | None
    kind: Literal["events", "ratings", "likes"] | None = None
    scores: RefitScores | None = None
    sizes: Sizes | None = None
    warnings: list[str] = Field([], description="From reading the history and from building.")
    bytes: int | None = Field(description="Of its catalogue.")


class Refits(BaseModel):
    refits: list[Refit] = Field(description="The latest first.")
    live: Refit | None = Field(description="The one that this process serves, if any.")
    built: str | None = Field(description="When that refit, or else the catalogue file, was made.")
    every: float | None = Field(description="Seconds between refits, if this process runs them.")
    next: str | None = Field(description="When the next of those is due.")


def described(row: sa.Row) -> Refit:
    outcome = ledger.outcome_of(row)
    return Refit.model_validate(
        {
            "id": row.id,
            "outcome": outcome,
            "reason": UNFINISHED.get(outcome),
            "standing": row.standing,
            "started": timestamp(row.started),
            "ended": None if outcome == "running" else timestamp(row.until),
            "bytes": row.bytes,
        }
        | row.report
    )
