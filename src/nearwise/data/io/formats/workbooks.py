"""One sheet of an Excel or OpenDocument workbook."""

import os
from collections.abc import Iterator
from typing import Any

from nearwise.core.errors import InputError
from nearwise.data.io.source import Source, option

DIGITS = 15  # that a spreadsheet keeps of a number


def rows(source: Source) -> Iterator[list[Any]]:
    """Of the sheet that is named, or else of the only visible one that holds data."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_path(os.fspath(source))
        named = [name for name in book.sheet_names if name.lower() == (source.sheet or "").lower()]
        shown = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in named or shown}
    except CalamineError as error:
        raise InputError(f"cannot read this workbook: {error}") from error
    filled = {name: cells for name, cells in sheets.items() if cells}
    listed = ", ".join(map(repr, filled))
    if source.sheet and not named and len(book.sheet_names) > 1:
        raise InputError(f"it has no sheet {source.sheet!r}; those with data are {listed}")
    if len(filled) > 1:
        hint = option("--sheet", "sheet=...")
        raise InputError(f"several sheets hold data ({listed}); pick one with {hint}")
    return ([*map(_as_shown, row)] for cells in filled.values() for row in cells)


def _as_shown(cell: Any) -> Any:
    """A longer number keeps its exponent, which shows that its last digits are lost."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell) if abs(cell) < 10**DIGITS else f"{cell:.{DIGITS}e}"
    return cell
