"""The apostrophes that keep a CSV cell as it was: put on in writing, and taken off in reading.

Text with a space at either end is enclosed in them, or it would be trimmed. Then text that a
spreadsheet would run as a formula gets one in front. Text that looks guarded already is guarded
again, so each step can be undone. The patterns mean the same to Python and to DuckDB.
"""

import re

_SPACE = "[ \xa0\u1680\u2000-\u200a\u202f\u205f\u3000]"  # what DuckDB trims
_PADDED = f"(?s){_SPACE}.*|.*{_SPACE}|'+{_SPACE}.*'|'.*{_SPACE}'+"
_FORMULA = f"(?s)'*({_SPACE}|[\n\v\f\x1c-\x1f\x85\u2028\u2029])*[-+=@\t\r].*"
_NUMBER = r"[-+][0-9]+(\.[0-9]+)?"
_is_padded, _is_formula, _is_number = (
    re.compile(pattern).fullmatch for pattern in (_PADDED, _FORMULA, _NUMBER)
)


def guarded(text: str) -> str:
    text = f"'{text}'" if _is_padded(text) else text
    return f"'{text}" if _is_formula(text) and not _is_number(text) else text


def guarded_sql(cell: str) -> str:
    cell = f"if({_matches(cell, _PADDED)}, '''' || {cell} || '''', {cell})"
    return f"if({_runs(cell)}, '''' || {cell}, {cell})"


def unguarding_sql(cell: str) -> list[str]:
    """Statements that restore a column of the table `t`."""
    rest, inside = f"{cell}[2:]", f"{cell}[2:-2]"
    is_enclosed = f"ends_with({cell}, '''') AND {_matches(inside, _PADDED)}"
    return [
        f"UPDATE t SET {cell} = {bare} WHERE starts_with({cell}, '''') AND {was_guarded}"
        for bare, was_guarded in ((rest, _runs(rest)), (inside, is_enclosed))
    ]


def _runs(cell: str) -> str:
    return f"{_matches(cell, _FORMULA)} AND NOT {_matches(cell, _NUMBER)}"


def _matches(cell: str, pattern: str) -> str:
    literal = pattern.replace("'", "''")
    return f"regexp_full_match({cell}, '{literal}')"
