"""SQL that reads numbers as people write them. A file has one decimal mark."""

SPACES = " \u00a0\u202f"  # between thousands
_GROUPED = r"[-+]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d+)?"
_PLAIN = r"[-+]?\d*{1}\d+([eE][-+]?\d+)?"


def as_double(cell: str) -> str:
    """DuckDB alone would read the text 18_24 as a number."""
    return f"if(contains({cell}::VARCHAR, '_'), NULL, try_cast({cell} AS DOUBLE))"


def without_spaces(cell: str) -> str:
    return f"regexp_replace({cell}, '[{SPACES}](\\d{{3}})', '\\1', 'g')"


def fits(cell: str, mark: str) -> str:
    """Whether the cell holds a point or a comma, and is a number under this decimal mark."""
    marks = (",", r"\.") if mark == "." else (r"\.", ",")
    return f"regexp_full_match({cell}, '{_GROUPED.format(*marks)}|{_PLAIN.format(*marks)}')"


def proves(cell: str, mark: str) -> str:
    return f"({fits(cell, mark)} AND NOT {fits(cell, ',' if mark == '.' else '.')})"


def is_ambiguous(cell: str) -> str:
    return f"({fits(cell, '.')} AND {fits(cell, ',')})"


def with_point(cell: str, mark: str) -> str:
    """With a decimal point, and without thousands marks."""
    plain = (
        f"replace({cell}, ',', '')"
        if mark == "."
        else f"replace(replace({cell}, '.', ''), ',', '.')"
    )
    return f"if({fits(cell, mark)}, {plain}, {cell})"
