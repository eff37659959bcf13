"""JSON Lines, or a JSON list of objects."""

import json
import shutil
from pathlib import Path
from typing import Any, TextIO

from nearwise.core.errors import InputError
from nearwise.data.io.database import Database, load_query, quoted

MOST_FIELDS = 200  # an inner object with more is a dictionary, and stays text
_SHAPES = """SELECT shape FROM (SELECT json_structure(json) AS shape, row_number() OVER () AS n
    FROM read_json_objects(?, format = 'auto')) GROUP BY shape ORDER BY min(n)"""


def load(database: Database, head: str, rest: TextIO, copy: Path) -> list[str]:
    """Text stays as it was typed. Left to itself, DuckDB would find dates, UUIDs and maps."""
    with copy.open("w", encoding="utf-8", newline="") as out:
        out.write(head)
        shutil.copyfileobj(rest, out)
    shapes = [json.loads(shape) for (shape,) in database.execute(_SHAPES, [str(copy)]).fetchall()]
    if not all(isinstance(shape, dict) for shape in shapes):
        raise InputError("every JSON record must be an object")
    if not (columns := _field_types(shapes)):
        raise InputError("the table is empty")
    query = "read_json(?, columns = ?, format = 'auto', records = true)"
    return load_query(database, query, str(copy), columns)


def _field_types(objects: list[dict[str, Any]]) -> dict[str, str]:
    shapes: dict[str, list[Any]] = {}
    for fields in objects:
        for key, shape in fields.items():
            shapes.setdefault(key, []).append(shape)
    return {key: _type(found) for key, found in shapes.items()}


def _type(shapes: list[Any]) -> str:
    """One that holds a value of any of these shapes without loss."""
    shapes = [shape for shape in shapes if shape != "NULL"]
    forms = {*map(type, shapes)}
    if forms == {list}:
        entries = _type([entry for shape in shapes for entry in shape])
        return f"{entries}[]" if entries.startswith("STRUCT") else "VARCHAR[]"
    if forms == {dict}:
        fields = _field_types(shapes)
        names = {key.lower() for key in fields if key}  # DuckDB's names ignore case
        if 0 < len(names) == len(fields) <= MOST_FIELDS:
            return f"STRUCT({', '.join(f'{quoted(key)} {kind}' for key, kind in fields.items())})"
    kinds = {*shapes} if forms == {str} else set()
    if "DOUBLE" in kinds and kinds <= {"DOUBLE", "BIGINT", "UBIGINT"}:
        return "DOUBLE"
    return "BOOLEAN" if kinds == {"BOOLEAN"} else "VARCHAR"
