"""Histories that hold several items in a row, as lists or as baskets."""

import re
from collections.abc import Collection, Sequence

from nearwise.core.errors import InputError
from nearwise.data.io.database import literal
from nearwise.data.io.formats.text import BASKETS
from nearwise.data.io.literals import QUOTED, is_number
from nearwise.data.io.roles import columns_for
from nearwise.data.io.source import option
from nearwise.data.io.table import Table

MANY_VALUES = 10  # more than a scale of stars has
_TEXT = "VARCHAR", "ENUM"
ENTRY = rf"{QUOTED}|[^\s,{{}}]+"
# As JSON, Python, NumPy and PostgreSQL write a list in a cell. In braces, one entry may be a GUID.
_WRITTEN_LIST = r"""(?s)\[\s*(["'].*["']|[\d,\s]*)\s*\]|\{[^:{}]*,[^:{}]*\}"""
_OBJECTS = re.compile(r"""\[\s*\{\s*["'].*\}\s*\]""", re.DOTALL)
_FIELD = r"""["']{}["']\s*:\s*"""


def open_objects(table: Table, named: Collection[str | None]) -> None:
    """A flattened export has lists of items as text. Their fields with a role become lists."""
    for at in range(len(table.columns) if table.has_names else 0):
        sample = table.sample(at) if table.types[at].startswith(_TEXT) else []
        cells = " ".join(filter(_OBJECTS.fullmatch, sample))
        fields = [*dict.fromkeys(re.findall(_FIELD.format(r"(\w+)"), cells))]
        names = [f"{table.columns[at]}.{field}" for field in fields]
        wanted = {*columns_for("item", names, loosely=True)}
        if wanted := wanted | {place for place, name in enumerate(names) if name in named}:
            wanted.update(*(columns_for(role, names, True) for role in ("quantity", "rating")))
            for place in sorted(wanted):
                table.add_column(names[place], _field_of(f"c{at}::VARCHAR", fields[place]))
            table.columns[at] = ""


def _field_of(cell: str, field: str) -> str:
    """SQL for one field of each object in a list, which is JSON or as Python prints it."""
    key = literal(f'$."{field}"')
    in_json = (
        f"list_transform(json_extract({cell}, '$[*]'), lambda x: json_extract_string(x, {key}))"
    )
    flat = rf"""{QUOTED}|[^{{}}'"]"""
    objects = literal(rf"\{{(?:{flat}|\{{(?:{flat})*\}})*\}}")
    value = f"regexp_extract(x, {literal(f'{_FIELD.format(field)}({ENTRY})')}, 1)"
    value = f"""if({value}[1] IN ('"', ''''), {value}[2:-2], nullif(nullif({value}, ''), 'None'))"""
    printed = f"list_transform(regexp_extract_all({cell}, {objects}), lambda x: {value})"
    return f"CASE WHEN json_valid({cell}) THEN {in_json} ELSE {printed} END"


def unnest_items(table: Table, item: int, others: Sequence[int]) -> None:
    """Give each item in a list a row. The `others` are columns that may have a value for each.

    Rows without any item, such as a tracker's page views, are left out.
    """
    twins = {at: twin for at in (item, *others) if (twin := _twin(table, at)) is not None}
    listed = next(
        (at for at in (item, twins.get(item)) if at is not None and table.is_list(at)), item
    )
    if (items := _as_list(table, listed)) is None:
        _refuse_uncut(table, item)
    else:
        _unnest(table, listed, items, others)
    for at, twin in twins.items():
        if not (table.is_list(at) or table.is_list(twin)):
            inner, outer = sorted([at, twin], key=lambda one: -len(table.columns[one]))
            kind = "" if table.types[at] == table.types[twin] else "::VARCHAR"
            table.rewrite(dict.fromkeys([at, twin], f"coalesce(c{inner}{kind}, c{outer}{kind})"))
    if items is not None or ("." in table.columns[item] and not table.source.separator):
        table.leave_out_blanks(item)


def refuse_baskets(table: Table) -> None:
    """In baskets, the third column holds the same things as the first two."""
    if table.has_names or len(table.columns) < 3:
        return
    rows = [cells for _, cells in table.head([0, 1, 2, len(table.columns) - 1])]
    first, second, third = ({row[at] for row in rows} - {""} for at in range(3))
    is_shared = min(len(third & (first | second)) / max(len(third), 1), len(first & second)) > 0.5
    is_ragged = not all(row[-1] for row in rows) and len(third) > MANY_VALUES
    if is_shared and (is_ragged or not all(map(is_number, third))):
        raise InputError(
            f"{table.name} has the same values in all its columns. {BASKETS}; "
            "otherwise name the user's and the item's columns"
        )


def _unnest(table: Table, listed: int, items: str, others: Sequence[int]) -> None:
    parent = table.columns[listed].rpartition(".")[0]
    siblings = [at for at, name in enumerate(table.columns) if name.rpartition(".")[0] == parent]
    lists = {listed: items}
    for at in [*others, *(filter(table.is_list, siblings) if parent else ())]:
        if at != listed and (own := _as_list(table, at)) is not None:
            if table.aggregate(f"bool_and(len({own}) = len({items}))"):
                lists[at] = own
            elif at in others and table.is_list(at):
                table.refuse_any(at, f"len({own}) != len({items})", "is not as long as its items")
    sizes = table.computed(f"greatest(len({items}), 1)").astype(int)
    cells = {at: f"unnest(if(len({items}) > 0, {own}, [NULL]))" for at, own in lists.items()}
    table.notes.append(f"a row for each entry in the {len(table):,} lists")
    table.rewrite(cells, sizes)


def _as_list(table: Table, at: int) -> str | None:
    """SQL for the column as lists, if it holds any."""
    cell, mark = f"(c{at}::VARCHAR)", table.source.list_separator
    if table.is_list(at):
        return f"c{at}"
    if not table.types[at].startswith(_TEXT):
        return None
    if any(re.fullmatch(_WRITTEN_LIST, text) for text in table.sample(at)):
        pattern = literal(_WRITTEN_LIST + r"|\{[^:{}]*\}")
        entries = f"regexp_extract_all({cell}[2:-2], {literal(ENTRY)})"
        cast = f"try_cast('[' || array_to_string({entries}, ',') || ']' AS VARCHAR[])"
        return f"coalesce(if(regexp_full_match({cell}, {pattern}), {cast}, NULL), [{cell}])"
    if mark and table.any(f"contains({cell}, {literal(mark)})"):
        table.cuts_lists = True
        pieces = f"list_transform(split({cell}, {literal(mark)}), lambda x: trim(x))"
        return f"list_filter({pieces}, lambda x: x != '')"
    return None


def _twin(table: Table, at: int) -> int | None:
    """A tracker has `properties.sku` for a view, and `properties.products.sku` for an order."""
    path = table.columns[at].split(".")
    for other, name in enumerate(table.columns):
        short, long = sorted([path, name.split(".")], key=len)
        is_twin = [*long[:-2], long[-1]] == short != long and short != ["id"]
        if is_twin and table.is_list(at) != table.is_list(other):
            return other
    return None


def _refuse_uncut(table: Table, item: int) -> None:
    """An id may have parts too, but each kind of part keeps its place."""
    is_open = table.types[item].startswith(_TEXT) and not table.source.list_separator
    cells = {*table.sample(item)} if is_open else set()
    for mark in "|;, ":
        cut = {cell: [piece.strip() for piece in cell.split(mark)] for cell in cells}
        places: dict[str, set[int]] = {}
        for pieces in cut.values():
            for at, piece in enumerate(pieces):
                places.setdefault(piece, set()).add(at)
        several = [cell for cell, pieces in cut.items() if len(pieces) > 1]
        loose = {piece for piece, found in places.items() if len(found) > 1}
        moving = [cell for cell in several if not loose.isdisjoint(cut[cell])]
        is_varied = len(loose) > max(2, len(moving) / 10)  # unlike the article of `Matrix, The`
        are_codes = mark != " " or all(re.search(r"\d", piece) for piece in places)
        if are_codes and is_varied and len(moving) > max(len(several) / 2, len(cells) / 5, 2):
            hint = option(f"--list-separator {mark!r}", f"list_separator={mark!r}")
            raise InputError(
                f"{table.name}, column {table.columns[item]!r} holds lists of items, such as "
                f"{min(moving)[:80]!r}; give {hint}. If each cell is one id, give another separator"
            )
