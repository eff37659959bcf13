"""Moments and durations as seconds, whatever their spelling. A time without a zone is in UTC."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.literals import is_number

_EPOCH = datetime(1970, 1, 1)
DAY = 86_400.0
LATEST = 253_402_300_800  # the end of the year 9999
_ADVICE = "give its strptime codes with --time-format, or time_format= in Python, such as %d/%m/%Y"
_DAY_COUNT = (
    "and the other times look like a spreadsheet's days; save them as dates. If they are seconds, "
    "give --time-format %s (in Python, time_format='%s')"
)
_UNITS = {
    unit: seconds
    for seconds, units in [
        (1, "s sec second"),
        (60, "min minute"),
        (3_600, "h hr hour"),
        (DAY, "d day"),
        (7 * DAY, "w wk week"),
        (365.25 * DAY / 12, "mo month"),
        (365.25 * DAY, "y yr year"),
    ]
    for unit in units.split()
}
_PLAIN_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC)?)?"
_CLOCK = re.compile(
    r"(?:,? +(?:at )?|T)(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? *([AP]M)? *"
    r"(?:Z|UTC|GMT)?(?:([-+])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_MONTH = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_DAY_FORMATS = [
    order.replace("Y", year)
    for year in "Yy"
    for order in ("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d")
]


class TimeError(ValueError):
    """Which of several values is no time, and why."""

    def __init__(self, bad: np.ndarray, problem: str) -> None:
        self.bad, self.problem = bad, problem


def plain_iso(cell: str) -> str:
    """SQL for the usual spelling, which needs no Python loop. Any other gives NULL."""
    is_plain = f"regexp_full_match({cell}, '{_PLAIN_ISO}')"
    return f"if({is_plain}, epoch(try_cast({cell} AS TIMESTAMP)), NULL)"


def from_numbers(numbers: np.ndarray, may_be_days: bool = True) -> np.ndarray:
    """Epoch numbers in the unit that their size suggests, or dates written as 20201231."""
    low, high = numbers.min(), numbers.max()
    if low > 2100e4 and high < 1e11:  # nothing but seconds is of this size
        return numbers
    if may_be_days and low > 32_874 and high < 54_789:  # a date from 1990 to 2050 without a format
        raise TimeError(np.ones(len(numbers), bool), _DAY_COUNT)
    unreadable = f"is not a time; {_ADVICE}"
    _require(np.isfinite(numbers), unreadable)
    sizes = np.abs(numbers)
    usual = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
    for scale, codes in ((1, "%Y%m%d"), (1e4, "%Y%m%d%H%M"), (1e6, "%Y%m%d%H%M%S")):
        if 1900e4 < usual / scale < 2100e4:
            distinct, rows = np.unique(numbers, return_inverse=True)
            texts = [f"{number:.15g}" for number in distinct.tolist()]
            seconds = _each(partial(_by_digits, codes), texts)[rows]
            if np.isfinite(seconds).mean() > 0.5:
                _require(np.isfinite(seconds), unreadable)
                return seconds
    unit = 1000.0 ** sum(usual >= limit for limit in (1e11, 1e14, 1e17))
    seconds = numbers / unit
    is_coarser = (unit > 1) & (sizes > 1e8) & (sizes < usual / 300)
    _require((np.abs(seconds) < LATEST) & ~is_coarser, "is not in the unit of the other times")
    return seconds


def from_texts(texts: list[str], time_format: str | None = None) -> np.ndarray:
    """Unless they are ISO or a format is given, exactly one reading must fit them all."""
    texts = [text.strip() for text in texts]
    if time_format is not None:
        seconds = _each(partial(_by_format, time_format), texts)
        _require(np.isfinite(seconds), f"does not fit the time format {time_format!r}")
        return seconds
    seconds = _each(_by_iso, texts)
    if np.isfinite(seconds).all():
        return seconds
    days, clocks = zip(*map(_day_and_clock, texts), strict=True)
    distinct, rows = np.unique(days, return_inverse=True)
    words = [_day_words(day) for day in distinct.tolist()]
    readings = [
        np.where(
            np.isnan(seconds), _each(partial(_by_format, codes), words)[rows] + clocks, seconds
        )
        for codes in _DAY_FORMATS
    ]
    best = max(readings, key=lambda reading: np.isfinite(reading).sum())
    _require(np.isfinite(best), f"cannot be read as a date like the others; {_ADVICE}")
    for reading in readings:
        if np.isfinite(reading).all():
            _require(reading == best, f"is ambiguous: it could be more than one date; {_ADVICE}")
    return best


def moment(name: str, value: Any) -> float:
    """A date, a timestamp of any library, ISO text or an epoch number, as seconds since 1970."""
    seconds = math.nan
    try:
        if isinstance(value, np.datetime64):
            seconds = float((value - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        elif isinstance(value, datetime):
            seconds = _seconds(value)
        elif isinstance(value, date):
            seconds = _by_iso(value.isoformat())
        elif isinstance(value, str) and not is_number(value.strip()):
            seconds = _by_iso(value.strip())
        elif isinstance(value, str | Real) and not isinstance(value, bool | np.timedelta64):
            seconds = from_numbers(np.array([float(value)]), may_be_days=False).item()
    except (ValueError, OverflowError):
        pass
    if not math.isfinite(seconds):
        raise InputError(
            f"{name} must be a date, ISO text such as 2020-12-31T08:26 or an epoch number, "
            f"not {value!r}"
        )
    return seconds


def duration(name: str, value: Any) -> float:
    """A timedelta, text such as "30d" or "2 weeks", or a number of days, as seconds."""
    seconds = math.nan
    try:
        if isinstance(value, timedelta):
            seconds = value.total_seconds()
        elif isinstance(value, np.timedelta64):
            seconds = float(value / np.timedelta64(1, "s"))
        elif isinstance(value, str):
            if found := re.fullmatch(r"(inf(?:inity)?|.*[\d.]) *([a-z]*)", value.strip().lower()):
                unit = found[2] or "d"
                seconds = float(found[1]) * (_UNITS.get(unit) or _UNITS[unit.removesuffix("s")])
        elif isinstance(value, Real) and not isinstance(value, bool):
            seconds = float(value) * DAY
    except (ValueError, TypeError, KeyError, OverflowError):
        pass
    if not seconds > 0:
        raise InputError(
            f"{name} must be a length of time above 0, such as 30d, 12h, 2 weeks or a number "
            f"of days, not {value!r}"
        )
    return seconds


def _require(good: np.ndarray, problem: str) -> None:
    if not good.all():
        raise TimeError(~good, problem)


def _each(read: Callable[[str], float], texts: list[str]) -> np.ndarray:
    """NaN for a text that cannot be read."""
    seconds = np.full(len(texts), np.nan)
    for at, text in enumerate(texts):
        try:
            seconds[at] = read(text)
        except (ValueError, re.error):  # the latter for a format that repeats a code
            continue
    return seconds


def _seconds(time: datetime) -> float:
    return time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()


def _by_iso(text: str) -> float:
    if len(text) > 8 and text[:9].isdigit():  # Python would take a digit for the T
        return math.nan
    return _seconds(datetime.fromisoformat(text.removesuffix(" UTC")))


def _by_format(codes: str, text: str) -> float:
    return _seconds(datetime.strptime(text, codes))


def _by_digits(codes: str, text: str) -> float:
    """strptime alone would take a month of one digit, and so read almost any number."""
    time = datetime.strptime(text, codes)
    return _seconds(time) if time.strftime(codes) == text else math.nan


def _day_and_clock(text: str) -> tuple[str, float]:
    """The text of the date, and the seconds since its midnight in UTC."""
    found = _CLOCK.search(text)
    return (text[: found.start()], _clock(*found.groups(""))) if found else (text, 0.0)


def _clock(
    hour: str, minute: str, second: str, half: str, sign: str, hours_off: str, minutes_off: str
) -> float:
    if int(hour) > (12 if half else 23):
        return math.nan
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    offset = 60 * int(sign + hours_off) + int(sign + (minutes_off or "0")) if sign else 0
    return 60 * (60 * hours + int(minute) - offset) + float(second.replace(",", ".") or 0)


def _day_words(day: str) -> str:
    """`Thu, 31st December 2020` as `31 dec 2020`."""
    return re.sub(r"[-/.,\s]+", " ", _MONTH.sub(r"\1", _WEEKDAY.sub("", day.lower()))).strip()
