"""Tables that parse, but are not one row for each thing that happened."""

import re
import warnings
from collections.abc import Sequence
from itertools import pairwise
from shlex import quote

import numpy as np

from nearwise.core.errors import InputError
from nearwise.data.io.literals import MISSING, MISSING_WORDS, is_among, is_number
from nearwise.data.io.roles import ID_NAMES, columns_for, naming, role_of
from nearwise.data.io.source import option
from nearwise.data.io.sql_table import SAMPLE
from nearwise.data.io.table import Table

FEW = 5
_TOTAL = re.compile(
    r"\W*((grand |sub-?|overall )?totals?|totale|sum|summe|gesamt(summe|ergebnis)?)\W*(:.*)?", re.I
)
_SECOND_TABLE = "looks like the header of a second table; give each its own file, without totals"
_SUMS = "marks a row of totals, which would count everything twice; remove such rows"


def refuse_matrix(table: Table, item: str | None) -> None:
    """In a matrix, the column that would be taken for items holds what all later ones hold."""
    later = table.columns[1:]
    if item is not None or len(later) < 3 or role_of(later[0]):
        return
    if columns_for("item", later, loosely=True) and columns_for("user", table.columns, True):
        return
    rows = [cells for _, cells in table.head(range(min(len(table.columns), SAMPLE)))]
    written = {cell for row in rows for cell in row[1:] if cell.lower() not in MISSING}
    if not written or not all(map(is_number, written)):
        return
    if len(later) < FEW and len({row[0] for row in rows}) < len(rows):
        return  # a narrow table whose users come again
    value = {cell: float(re.sub(r"[.,](?=.*[.,])", "", cell).replace(",", ".")) for cell in written}
    values = np.array([[value.get(cell, np.nan) for cell in row[1:]] for row in rows])
    lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
    alike = []
    for at, column in enumerate(values.T):
        low, high = np.fmin.reduce(np.delete(lows, at)), np.fmax.reduce(np.delete(highs, at))
        slack = (high - low) / 2
        alike.append(not np.any((column < low - slack) | (column > high + slack)))
    if alike[0] and np.mean(alike) > 0.8:
        raise InputError(
            f"{table.name} looks like a users × items matrix, with a column for each item. "
            "Reshape it to one row for each user and item, as pandas.melt does. "
            f"Or is one column the item? {naming('item')}"
        )


def check_rows(table: Table, ids: Sequence[int], numbers: Sequence[int] = ()) -> None:
    """Notice totals and further tables, given the columns that hold ids and numbers."""
    columns = [*ids, *numbers]
    for column in (at for at in ids if table.types[at].startswith("MAP") or table.is_list(at)):
        table.refuse_any(column, f"c{column} IS NOT NULL", "is a list or an object, not an id")
    if len(table) < 3 or not any(table.types[at] == "VARCHAR" for at in columns):
        return
    head = table.head(columns)
    _refuse_labelled_total(table, ids, head[0][0])
    _refuse_repeated_header(table, columns)
    _refuse_table_below(table, columns)
    _refuse_blank_total(table, ids)
    _refuse_comment(table, ids[0], [(rowid, cells[0]) for rowid, cells in head])
    _settle_null_ids(table, ids)
    numeric = [
        column
        for at, column in enumerate(columns)
        if table.types[column] == "VARCHAR" and all(is_number(cells[at]) for _, cells in head[:2])
    ]
    if numeric:
        _check_words(table, numeric, ids)
    elif len(ids) > 1 and table.types[min(ids)] == "VARCHAR":
        _refuse_names(table, ids)


def refuse_total(table: Table, key: int) -> None:
    """For a table with one row for each id."""
    if len(table) >= 3 and table.types[key] == "VARCHAR":
        _refuse_labelled_total(table, [key], table.head([key], most=1)[0][0])
        _refuse_table_below(table, [key])


def refuse_summed_row(table: Table, ids: Sequence[int], *counts: np.ndarray) -> None:
    """A row that is the sum of all others, and whose ids no other row has."""
    row = int(counts[0].argmax())
    if len(table) < 3 or not counts[0][row] or not all(_is_half(one[row], one) for one in counts):
        return
    (cells,) = table.cells([row], [*ids])
    is_alone = all(_count(table, at, cell) <= 1 for at, cell in zip(ids, cells, strict=True))
    # Among a handful of round numbers, the sums may agree by chance.
    is_odd = any(_is_total(cell) or not re.search(r"\w", cell) for cell in cells)
    if is_alone and (is_odd or len(table) > FEW):
        raise InputError(
            f"{table.name}, row {table.row_number(row)} is the sum of the others; "
            "remove such totals"
        )


def refuse_subtotals(
    table: Table, column: int, ids: np.ndarray, codes: np.ndarray, *counts: np.ndarray
) -> None:
    """An id such as "Total" whose rows add up to all the others."""
    for code, name in enumerate(ids.tolist() if ids.dtype == object else ()):
        if _is_total(name):
            is_its = codes == code
            if all(_is_half(one[is_its].sum(), one) for one in counts):
                table.check(~is_its, column, _SUMS)


def slot_ids(table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
    """As `Table.ids`, but a position such as 2.4 is an average over several slots."""
    if table.types[column].startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        _refuse_fractions(table, column)
    ids, codes = table.ids(column)
    if table.from_file and ids.dtype == object and all(map(is_number, ids)):
        _refuse_fractions(table, column)
    return ids, codes


def _refuse_fractions(table: Table, column: int) -> None:
    places = table.computed(f"replace(c{column}::VARCHAR, ',', '.')")
    known = places[np.isfinite(places)]
    if np.any(known % 1):
        problem = (
            f"is no slot. This column seems to hold average positions ({known.min():g} to "
            f"{known.max():g}); round them to whole slots"
        )
        table.check(~(np.isfinite(places) & (places != np.floor(places))), column, problem)


def _refuse_labelled_total(table: Table, ids: Sequence[int], first: int) -> None:
    """Reports put it first or last. After another id, "Total" may well be a product."""
    last = table.aggregate("max(rowid)")
    in_order = sorted(ids)
    for rowid in first, last:
        ((_, cells),) = table.head(in_order, f"rowid = {rowid}")
        filled = [pair for pair in zip(in_order, cells, strict=True) if re.search(r"\w", pair[1])]
        for column, cell in filled[:1]:
            if _TOTAL.fullmatch(cell) and _count(table, column, cell) == 1:
                table.refuse(_place(table, rowid), column, _SUMS)


def _refuse_blank_total(table: Table, ids: Sequence[int]) -> None:
    """The only row without ids, if it is the last and has numbers."""
    if len(ids) > 1 and not table.source.missing:
        without_ids = " AND ".join(f"c{at} IS NULL" for at in ids)
        found = table.head(range(len(table.columns))[:SAMPLE], without_ids, most=2)
        if len(found) == 1 and found[0][0] == table.aggregate("max(rowid)"):
            for column in (at for at, cell in enumerate(found[0][1]) if is_number(cell)):
                table.refuse(len(table) - 1, column, f"without ids {_SUMS}")


def _refuse_table_below(table: Table, columns: Sequence[int]) -> None:
    """Analytics tools end a table with unlabelled totals, and may go on with another.

    Its header is words that stand nowhere else, with numbers below them, at or just after a blank.
    """
    blank, every = (
        " OR ".join(f"c{at} IS NULL" for at in columns),
        range(len(table.columns))[:SAMPLE],
    )
    if not table.source.separator or not table.any(blank):
        return
    gaps = table.query(f"SELECT rowid FROM t WHERE {blank} LIMIT {FEW}")
    for (gap,) in gaps + table.query(f"SELECT max(rowid) - {FEW} FROM t WHERE {blank}"):
        for (rowid, cells), (_, below) in pairwise(table.head(every, f"rowid >= {gap}", most=8)):
            words = {at: cell for at, cell in enumerate(cells) if cell.lower() not in MISSING}
            filled = {at: cell for at, cell in enumerate(below) if cell}
            if (
                len(words) > 1
                and not re.search(r"\d", "".join(words.values()))
                and filled.keys() <= words.keys()
                and any(map(is_number, filled.values()))
                and all(_count(table, at, word) == 1 for at, word in words.items())
            ):
                table.refuse(_place(table, rowid), min(words), _SECOND_TABLE)


def _refuse_repeated_header(table: Table, columns: Sequence[int]) -> None:
    names = [table.columns[at] for at in columns]
    if all(table.types[at] == "VARCHAR" for at in columns) and not all(map(str.isdigit, names)):
        same = " AND ".join(f"c{at} = ?" for at in columns)
        for rowid, _ in table.head(columns, same, *names, most=1):
            problem = "repeats the header, as when files are joined; remove such rows"
            table.refuse(_place(table, rowid), columns[0], problem)


def _settle_null_ids(table: Table, ids: Sequence[int]) -> None:
    """R and databases write a word for a blank, which would make all guests one person."""
    for column in (at for at in ids if table.types[at] == "VARCHAR"):
        is_null = is_among(f"c{column}", MISSING_WORDS)
        for _, (cell,) in table.head([column], is_null, most=1):
            # In a text file whose real ids all have a digit, no word can be one of them.
            are_codes = f"bool_and(regexp_matches(c{column}, '[0-9]')) FILTER (NOT {is_null})"
            is_user = table.columns[column] == table.used.get("user")
            if is_user and table.source.separator and table.aggregate(are_codes):
                table.query(f"UPDATE t SET c{column} = NULL WHERE {is_null}")
                continue
            warnings.warn(
                f"{table.name}, column {table.columns[column]!r}: {cell!r} counts as an id. If it "
                f"means no value, give {option(f'--missing {quote(cell)}', f'missing={cell!r}')}",
                stacklevel=2,
            )


def _check_words(table: Table, numeric: Sequence[int], ids: Sequence[int]) -> None:
    """Words in columns that start with numbers. Letters sort after digits, so this is quick."""
    found = table.head(numeric, " OR ".join(f"c{at} >= 'A'" for at in numeric), most=FEW + 1)
    for rowid, cells in found:
        words = {at: cell for at, cell in zip(numeric, cells, strict=True) if cell >= "A"}
        for column, word in words.items():
            if _TOTAL.fullmatch(word) and column in ids:
                table.refuse(_place(table, rowid), column, _SUMS)
            if role_of(word) and len(words) >= min(2, len(numeric)) and _is_all_words(table, rowid):
                table.refuse(_place(table, rowid), column, _SECOND_TABLE)
    for rowid, cells in found[:1]:
        row, is_rare = _place(table, rowid), len(found) <= FEW
        for column, cell in zip(numeric, cells, strict=True):
            is_word = column in ids and cell >= "A" and not re.search(r"\d", cell)
            if (
                is_word
                and cell not in MISSING_WORDS
                and row >= FEW
                and (is_rare or _is_all_words(table, rowid))
            ):
                warnings.warn(
                    f"{table.name}, row {row + 1}, column {table.columns[column]!r}: "
                    f"{cell[:80]!r} stands among ids that are numbers. If it starts a note, "
                    "totals or a second table, remove those rows",
                    stacklevel=2,
                )
                return


def _refuse_comment(table: Table, column: int, head: Sequence[tuple[int, str]]) -> None:
    """`#tea` may be a tag, but not above ids that are all numbers."""
    marked = [rowid for rowid, cell in head if re.match(r"[#%][^\W\d]", cell)]
    if marked and 0 < sum(is_number(cell) for _, cell in head) == len(head) - len(marked):
        problem = "looks like a comment; put a blank after its mark, or remove the line"
        table.refuse(_place(table, marked[0]), column, problem)


def _refuse_names(table: Table, ids: Sequence[int]) -> None:
    """Among ids that are words, only a row of columns' names gives a second table away."""
    for rowid, cells in table.head(ids, f"lower(c{min(ids)}) IN {ID_NAMES}", most=FEW):
        if all(map(role_of, cells)) and _count(table, ids[0], cells[0]) == 1:
            table.refuse(_place(table, rowid), ids[0], _SECOND_TABLE)


def _is_all_words(table: Table, rowid: int) -> bool:
    ((_, cells),) = table.head(range(min(len(table.columns), SAMPLE)), f"rowid = {rowid}")
    return all(cell >= "A" for cell in cells if cell)


def _is_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(cell)) or cell.strip("()").lower() in ("all", "overall")


def _is_half(part: float, whole: np.ndarray) -> bool:
    return bool(np.isclose(2 * part, whole.sum(), rtol=1e-12))


def _count(table: Table, column: int, cell: str) -> int:
    return table.aggregate(f"count(*) FILTER (c{column}::VARCHAR = ?)", cell)


def _place(table: Table, rowid: int) -> int:
    """Deleted rows, such as the header, leave gaps among the rowids."""
    return table.aggregate(f"count(*) FILTER (rowid < {rowid})")
