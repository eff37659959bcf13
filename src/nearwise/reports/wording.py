"""Names, numbers and lists as a sentence would have them."""

from collections.abc import Mapping, Sequence
from typing import Any

Titles = Mapping[Any, str]  # by item
LONGEST_NAME = 60
INTERVAL = "The range that very likely holds the true value. More data makes it narrower."
IMPRESSION = "One item shown once, in one slot."


def clipped(name: Any) -> str:
    text = str(name)
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def quoted(name: Any) -> str:
    return f"“{clipped(name)}”"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def figure(number: float | None, sign: str = "") -> str:
    """About three digits, and never an exponent. `sign` is "+" to show one always."""
    if number is None:
        return ""
    rounded = float(f"{number:.3g}") + 0.0
    if abs(rounded) >= 100:
        return f"{number:{sign},.0f}"
    decimals = 2 - int(f"{rounded:e}".partition("e")[2]) if rounded else 0
    return f"{rounded:{sign}.{min(decimals, 6)}f}"


def percent(share: float) -> str:
    """With more decimals for the small rates that clicks often have."""
    decimals = 0 if share in (0, 1) else 1 if share >= 0.01 else 2 if share >= 0.001 else 3
    return f"{share:.{decimals}%}"


def percent_range(low: float, high: float) -> str:
    return f"{percent(low)} to {percent(high)}"


def totals(result: Mapping[str, Any]) -> str:
    return f"{counted(result['clicks'], 'click')} in {counted(result['impressions'], 'impression')}"


def item_label(item: Any, titles: Titles) -> str:
    """For a table, where the id tells apart items with one title."""
    return f"{titles[item]} [{item}]" if item in titles else str(item)


def item_phrase(item: Any, titles: Titles) -> str:
    name = titles.get(item)
    return f"item {clipped(item)}" if name is None and str(item).isdigit() else quoted(name or item)


def slot_phrase(slot: Any) -> str:
    name = clipped(slot)
    if name.lower().startswith(("slot", "position")):
        return name
    if name.isdigit():
        return f"slot {name}"
    return f"the {name} slot" if name.isalpha() and len(name) > 1 else f"slot {quoted(slot)}"


def page_phrase(
    placed: Sequence[tuple[Any, Any]],
    titles: Titles,
    most: int = 4,
    rest: str = "the items listed below in the other {:,} slots",
) -> str:
    """From pairs of slot and item. A page longer than `most` ends with `rest`."""
    named = placed if len(placed) <= most else placed[: most - 1]
    words = [f"{item_phrase(item, titles)} in {slot_phrase(slot)}" for slot, item in named]
    if len(named) < len(placed):
        words.append(rest.format(len(placed) - len(named)))
    return listed(words)
