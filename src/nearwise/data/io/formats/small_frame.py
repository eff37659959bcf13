"""A few rows in memory, converted as a `Table` converts them but without opening a database."""

from typing import Any

import numpy as np

from nearwise.core.ids import distinct
from nearwise.data.io import times

MOST_ROWS = 20_000  # up to here, opening a database costs more than reading them


class NotPlainError(ValueError):
    """The frame holds something unusual or wrong, which a `Table` must read or explain."""


class SmallFrame:
    def __init__(self, frame: Any) -> None:
        self._frame, self._rows = frame, 0
        self._is_pandas = not isinstance(frame, dict)
        if self._is_pandas and not (
            type(frame).__module__.startswith("pandas") and hasattr(frame, "columns")
        ):
            raise NotPlainError
        self.columns = tuple(frame.columns.tolist() if self._is_pandas else frame)
        if {*map(type, self.columns)} != {str} or len({*self.columns}) < len(self.columns):
            raise NotPlainError

    def __len__(self) -> int:
        return self._rows

    def ids(self, column: int, blanks: bool = False) -> tuple[np.ndarray, np.ndarray]:
        cells = self._column(column)
        if not (isinstance(cells, np.ndarray) and cells.dtype.kind == "i" and cells.ndim == 1):
            cells = self._cells(column)
            if not {*map(type, cells)} <= {int, np.int64, np.int32}:
                texts, rows = _distinct_texts(cells)
                return np.array(texts, object), rows[None]
        values = np.asarray(cells, np.int64)
        ids = distinct(values)
        return ids, ids.searchsorted(values)[None]

    def distinct_texts(self, column: int) -> tuple[list[str], np.ndarray]:
        return _distinct_texts(self._cells(column))

    def numbers(self, column: int, blank: float = np.nan) -> np.ndarray:
        values = np.asarray(self._column(column))
        if values.ndim != 1 or values.dtype.kind not in "if" or not np.isfinite(values).all():
            raise NotPlainError
        return values.astype(np.float64)

    def times(self, column: int, time_format: None = None) -> np.ndarray:
        cells = self._column(column)
        values = np.asarray(cells)
        if values.ndim == 1 and values.dtype.kind in "if":
            return times.from_numbers(values.astype(np.float64))
        if values.ndim == 1 and values.dtype.kind == "M" and not np.isnat(values).any():
            return values.astype("M8[us]").view(np.int64) / 1e6
        texts = values.tolist()
        if {*map(type, texts)} != {str} or any(map(str.isdigit, texts)):
            raise NotPlainError
        return times.from_texts(texts)

    def row_numbers(self) -> np.ndarray:
        return np.arange(1, self._rows + 1, dtype=np.int32)

    def _cells(self, column: int) -> list[Any]:
        cells = self._column(column)
        return cells.tolist() if isinstance(cells, np.ndarray) else cells

    def _column(self, column: int) -> Any:
        cells: Any = self._frame[self.columns[column]]
        cells = [*cells] if isinstance(cells, tuple | range) else cells
        is_pandas = type(cells).__module__.startswith("pandas")
        if not is_pandas and not issubclass(type(cells), list | np.ndarray):
            raise NotPlainError
        self._rows = self._rows or len(cells)
        if not 0 < len(cells) == self._rows <= MOST_ROWS:
            raise NotPlainError
        if not is_pandas:
            return cells
        is_zoned = getattr(cells.dtype, "tz", None) is not None
        return np.asarray(cells.array.tz_convert(None) if is_zoned else cells.array)


def _distinct_texts(cells: list[Any]) -> tuple[list[str], np.ndarray]:
    if {*map(type, cells)} != {str}:
        raise NotPlainError
    texts = sorted({*cells})
    if not all(map(str.strip, texts)):
        raise NotPlainError
    codes = dict(zip(texts, range(len(texts)), strict=True))
    return texts, np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
