"""A report as plain data: its answer first, then the evidence. HTML and the terminal show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Result = dict[str, Any]  # as a command prints it in JSON
Tone = Literal["good", "bad", "unsure", "plain"]
FIRST_ROWS = 15


class ReportTable(NamedTuple):
    """The first `shown` rows are in plain view. In HTML, more of them can be unfolded."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1  # how many of the leading columns hold words rather than numbers
    shown: int = FIRST_ROWS
    fold: str = ""  # HTML folds the whole table under these words, since a chart has said it


class Span(NamedTuple):
    """An estimate with its interval."""

    label: str
    estimate: float
    low: float
    high: float
    figure: str  # the estimate in words
    tone: Tone = "plain"


class Spans(NamedTuple):
    """A chart of intervals on one scale, which includes 0."""

    heading: str
    rows: Sequence[Span]
    sides: tuple[str, str] | None = None  # what it means to lie below 0, and above


class Key(NamedTuple):
    """A line of a picture's legend."""

    label: str
    color: str
    stroke: str  # a CSS border style


class Picture(NamedTuple):
    heading: str
    svg: bytes
    legend: Sequence[Key] = ()


class Section(NamedTuple):
    heading: str
    parts: Sequence["Part"]
    is_folded: bool = False  # closed in HTML, and left out on the terminal


Part = str | ReportTable | Spans | Picture | Section


@dataclass
class Report:
    title: str
    answer: str
    sureness: Sequence[str]  # how far to trust the answer, and what to do about it
    tone: Tone
    sections: Sequence[Section]
    terms: Mapping[str, str] = field(default_factory=dict)
    read: Sequence[str] = ()  # how each file was read
