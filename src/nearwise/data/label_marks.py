"""The values in a file that mean "no label", and how a class of such a name is told from them."""

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.source import Source

MARKS = ("NA", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "?")
NEARLY_ALL = 0.8


def as_written(classes: np.ndarray) -> np.ndarray:
    """A class that would be read as no label gets an apostrophe in front."""
    if classes.dtype.kind not in "OU":
        return classes
    written = classes.astype(object, copy=False)
    for name in filter(_is_like_mark, set(written)):
        written = np.where(classes == name, f"'{name}", written)
    return written


def without_marks(
    classes: np.ndarray,
    codes: np.ndarray,
    source: Source,
    column: str | None = None,
    is_partial: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The real classes, and each row's index into them or −1.

    An array has no `column`. A file `is_partial` if it leaves some rows out.
    """
    texts = classes.astype(str)
    marks = np.isin(texts, MARKS)
    if column is None:  # a table has blanked these already
        marks |= np.isin(texts, [*source.missing, *(f"{value}.0" for value in source.missing)])
    has_blanks = is_partial or marks.any() or codes.min() < 0
    if not (has_blanks or {"", f"{column}="} & {*source.missing}):
        marks = _minus_one_as_mark(texts, codes, source, column)
    renumbered = np.r_[np.where(marks, -1, np.cumsum(~marks) - 1), -1]
    classes = classes[~marks]
    if classes.dtype.kind in "OU":
        classes = np.array([name[1:] if _is_like_mark(name) else name for name in classes], object)
    return classes, renumbered.astype(np.min_scalar_type(-len(texts) - 1))[codes]


def _is_like_mark(name: object) -> bool:
    return isinstance(name, str) and name.lstrip("'") in MARKS


def _minus_one_as_mark(
    texts: np.ndarray, codes: np.ndarray, source: Source, column: str | None
) -> np.ndarray:
    """Where nothing is blank, −1 may be scikit-learn's mark or a class on a scale."""
    is_minus_one = np.isin(texts, ["-1", "-1.0"])
    others = texts[~is_minus_one]
    if not is_minus_one.any() or len(others) < 2:
        return np.zeros(len(texts), bool)
    are_numbers = all(text.lstrip("+-").replace(".", "", 1).isdecimal() for text in others)
    share = np.mean(is_minus_one[codes])
    if share >= NEARLY_ALL or not are_numbers:
        return is_minus_one
    if any(text.startswith("-") for text in others):
        return np.zeros(len(texts), bool)
    value = "-1" if column is None else f"{column}=-1"
    raise InputError(
        f"{source}: {share:.0%} of the labels are -1, which could be a class or mean no label. "
        f"Give --missing '' to keep it as a class, or --missing='{value}' if it means no label"
    )
