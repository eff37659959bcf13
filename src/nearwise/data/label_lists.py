"""Cells that hold several labels, and the signs that a column of labels is not one of classes."""

import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.literals import QUOTED

NO_LABELS = "[]"  # a row to which none applies, since a blank is a row that nobody has labelled
MANY_NUMBERS = 10
_PRINTED_LIST = re.compile(r"""\[[^[]*\]|\{[^{:]*\}|\((["'].*["'],?)?\)""", re.DOTALL)
_AMOUNT = re.compile(
    r"[-+]?[$€£¥]?\s?[-+]?(\d[\d,]*\.?\d*|\d+([.\s]\d{3})+(,\d+)?|\.\d+)(e[-+]?\d+)?\s?[%$€£¥]?",
    re.I,
)


def split(cell: str, separator: str = "|") -> list[str]:
    """The sorted labels in `a|b`, in Label Studio's form, or in a list as a program prints it."""
    cell, parts = re.sub(r"^set\(\)$", "()", cell.strip()), None
    with suppress(ValueError, TypeError, KeyError):
        if cell.startswith(("[", "{")):
            value = json.loads(cell)
            parts = [*map(str, value if isinstance(value, list) else value["choices"])]
    if parts is None and _PRINTED_LIST.fullmatch(cell):
        entries = re.findall(rf"\s*((?:{QUOTED})(?=\s*(?:[,'\"]|$))|[^,]+)", cell[1:-1])
        parts = [entry[1:-1] if re.fullmatch(r"(['\"]).*\1", entry) else entry for entry in entries]
    return sorted(
        {part.strip() for part in (cell.split(separator) if parts is None else parts)} - {""}
    )


def join(labels: Iterable[str]) -> str:
    """What `split` reads back. Labels that would not survive that are written as JSON."""
    labels = sorted(labels)
    plain = "|".join(labels) or NO_LABELS
    return plain if split(plain) == labels else json.dumps(labels, ensure_ascii=False)


def joined(chosen: np.ndarray, names: np.ndarray) -> np.ndarray:
    """A cell for each row of a (rows, names) matrix of 0 and 1."""
    packed = np.ascontiguousarray(np.packbits(chosen != 0, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0] if packed.size else np.zeros(len(chosen))
    _, firsts, cell_of = np.unique(keys, return_index=True, return_inverse=True)
    return np.array([join(map(str, names[row != 0])) for row in chosen[firsts]], object)[cell_of]


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each label that is a slip of a commoner one, that one. `a` and `A` may well be two."""
    usual: dict[str, str] = {}
    slips = {}
    for label, _ in counts.most_common():
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        plain = plain.rstrip(".,;:。").strip("\"'`* ")
        first = usual.setdefault(plain if sum(map(str.isalpha, plain)) > 1 else label, label)
        if first != label:
            warnings.warn(f"the label {label!r} is read as {first!r}", stacklevel=2)
            slips[label] = first
    return slips


def ask_if_lists(classes: np.ndarray, separator: str | None, is_multi_label: bool) -> None:
    """Refuses cells whose parts also occur in other cells, unless they will be split there."""
    cells = [str(name) for name in classes.tolist()]
    if is_multi_label and (separator or any(len(split(cell)) > 1 for cell in cells)):
        return
    for mark in [separator] if separator else "|;,":
        lists = [split(cell, mark) for cell in cells]
        counts = Counter(part for parts in lists for part in parts)
        alone = {parts[0] for parts in lists if len(parts) == 1}
        shared = {part for part in counts if counts[part] > 1} if mark == "|" else alone
        for cell, parts in zip(cells, lists, strict=True):
            if len(parts) > 1 and shared.intersection(parts):
                flag = f" --list-separator '{mark}'" * (mark != (separator or "|"))
                other = "--list-separator '|'" if is_multi_label else "--single-label"
                raise InputError(
                    f"is {cell!r} several labels? If so, give --multi-label{flag}. "
                    f"If it is one, give {other}"
                )


def ask_if_numbers(classes: np.ndarray, labelled: int) -> None:
    """Refuses many different numbers that seldom repeat, unless they count up like codes."""
    cells = [str(name).strip() for name in classes.tolist()]
    if not all(map(_AMOUNT.fullmatch, cells)):
        return
    are_whole = all(cell.removesuffix(".0").isdecimal() for cell in cells)
    if are_whole and max((float(cell) for cell in cells), default=0) <= 2 * len(cells):
        return
    seldom_repeat = 3 * len(cells) > labelled or len(cells) > MANY_NUMBERS**2
    if seldom_repeat and len(cells) >= MANY_NUMBERS:
        raise InputError(
            f"the {labelled:,} labels are {len(cells):,} different numbers, such as {cells[-1]}. "
            "Are they amounts? If so, give --regression. If each is a class, give --single-label"
        )
