"""A feature column's cells as numbers, times or codes. Blanks are allowed in all of them."""

import numpy as np

from nearwise.data.io.literals import is_missing
from nearwise.data.io.source import option
from nearwise.data.io.table import Table
from nearwise.data.io.times import LATEST, TimeError, from_texts

LARGEST = 1e18  # its square still fits in float32
MISSING_HINT = f"if that means no value, give {option('--missing VALUE', 'missing=...')}"

Tags = tuple[list[set[str]], np.ndarray]  # the distinct cells, and each row's index into them


def blank_marks(table: Table, column: int) -> None:
    if table.types[column].startswith(("VARCHAR", "ENUM")):
        table.query(f"UPDATE t SET c{column} = NULL WHERE {is_missing(f'c{column}')}")


def numbers(table: Table, column: int) -> np.ndarray:
    """With NaN for a blank."""
    blank_marks(table, column)
    values, is_blank = table.parsed(column)
    table.check(is_blank | np.isfinite(values), column, f"is not a finite number; {MISSING_HINT}")
    table.check(~(values < -LARGEST), column, f"is below {-LARGEST:g}")
    table.check(~(values > LARGEST), column, f"is above {LARGEST:g}")
    return values


def seconds(table: Table, column: int, example: str | None = None) -> np.ndarray:
    """Since 1970, with NaN for a blank. Text must be written in the same way as the example."""
    if table.has_time_type(column):
        values = table.computed(f"epoch(c{column})")
        table.check(~(np.abs(values) > LATEST), column, "is not a date")
        return values
    blank_marks(table, column)
    distinct, (rows,) = table.ids(column, blanks=True)
    texts = [*map(str, distinct.tolist()), *([example] if example else [])]
    try:
        return np.r_[from_texts(texts), np.nan][rows]
    except TimeError as error:
        row = int(np.r_[error.bad, False][rows].argmax())
        table.refuse(row, column, "is not clearly a date; write dates as in 2020-12-31")


def codes(table: Table, column: int) -> Tags:
    """pandas writes 7.0 for 7 once a column has held a gap."""
    blank_marks(table, column)
    distinct, rows = table.tags(column, "|")
    return [{code.removesuffix(".0") for code in cell} - {"nan"} for cell in distinct], rows
