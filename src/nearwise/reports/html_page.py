"""A report as one HTML file that loads nothing. Whatever is passed in stays text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from nearwise.core.versions import versions
from nearwise.reports.report import Part, Picture, Report, ReportTable, Section, Spans
from nearwise.storage.atomic import PathLike, write_text

MOST_FOLDED_ROWS = 200
LONG_CELL = 24  # letters; a table with longer names gives them a line of their own on a phone
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">"""


def save_html(report: Report, path: PathLike) -> None:
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    answer = [_text("p", report.answer), *(_text("p", line) for line in report.sureness)]
    body = [_text("h1", report.title), _tag("div", answer, f'class="answer {report.tone}"')]
    body += [_section(section, 2) for section in report.sections]
    if report.terms:
        terms = (_text("dt", term) + _text("dd", said) for term, said in report.terms.items())
        body.append(_tag("section", [_text("h2", "What the words mean"), _tag("dl", terms)]))
    made_with = ", ".join(f"{name} {number}" for name, number in versions().items())
    footer = [_text("p", line) for line in (*report.read, f"Made with {made_with}.")]
    page = [_HEAD, _text("title", report.title), _tag("style", [style])]
    write_text(path, "\n".join([*page, _tag("main", body), _tag("footer", footer), "</html>\n"]))


def _section(section: Section, level: int) -> str:
    parts = [_part(part, level + 1) for part in section.parts]
    if section.is_folded:
        return _tag("details", [_text("summary", section.heading), *parts])
    return _tag("section", [_text(f"h{level}", section.heading), *parts])


def _part(part: Part, level: int) -> str:
    if isinstance(part, Section):
        return _section(part, level)
    if isinstance(part, ReportTable):
        return _table(part)
    if isinstance(part, str):
        return _text("p", part)
    drawing = _spans(part) if isinstance(part, Spans) else _picture(part)
    return _tag("figure", [_tag("figcaption", [_text(f"h{level}", part.heading)]), drawing])


def _table(table: ReportTable) -> str:
    shown = 0 if table.fold else table.shown
    first, rest = _rows(table, table.rows[:shown]) if shown else "", table.rows[shown:]
    if not rest:
        return first
    folded = [_text("summary", table.fold or f"{len(rest):,} more")]
    folded.append(_rows(table, rest[:MOST_FOLDED_ROWS]))
    if len(rest) > MOST_FOLDED_ROWS:
        folded.append(_text("p", f"The last {len(rest) - MOST_FOLDED_ROWS:,} are in --json."))
    return first + _tag("details", folded)


def _rows(table: ReportTable, rows: Sequence[Sequence[str]]) -> str:
    kinds = ["name" if at < table.names else "number" for at in range(len(table.headings))]
    columns = [*zip(table.headings, kinds, strict=True)]
    head = _tag("tr", (_text("th", heading, f'class="{kind}"') for heading, kind in columns))
    lines = (
        _tag(
            "tr",
            (
                _text("td", cell, f'class="{kind}" data-heading="{escape(heading)}"')
                for cell, (heading, kind) in zip(row, columns, strict=True)
            ),
        )
        for row in rows
    )
    is_wide = len(columns) > 3 or any(len(cell) > LONG_CELL for row in rows for cell in row)
    parts = [_tag("thead", [head]), _tag("tbody", lines)]
    return _tag("table", parts, 'class="wide"' if is_wide else "")


def _spans(chart: Spans) -> str:
    """In HTML rather than as a picture, so that labels wrap and keep their size on a phone."""
    least = min(0, *(min(row.low, row.estimate) for row in chart.rows))
    most = max(0, *(max(row.high, row.estimate) for row in chart.rows))
    if chart.sides:  # leave room to name both
        least, most = min(least, -most * 0.6), max(most, -least * 0.6)
    if least == most:
        least, most = -1 if chart.sides else 0, 1

    def place(value: float) -> str:
        return f"{(value - least) / (most - least):.2%}"

    lines = []
    for row in chart.rows:
        ends = f"--low:{place(row.low)};--high:{place(row.high)};--at:{place(row.estimate)}"
        track = _tag("span", ["<i></i>"], f'class="track" style="{ends}"')
        cells = [_text("span", row.label), _text("span", row.figure, 'class="figure"'), track]
        lines.append(_tag("div", cells, f'class="span {row.tone}"'))
    below, above = (f"← {chart.sides[0]}", f"{chart.sides[1]} →") if chart.sides else ("", "")
    axis = [_text("span", below), _text("span", "0", 'class="zero"'), _text("span", above)]
    lines.append(_tag("div", [_tag("div", axis)], 'class="axis"'))
    kind = "spans leads" if chart.sides else "spans"
    return _tag("div", lines, f'class="{kind}" style="--zero:{place(0)}"')


def _picture(picture: Picture) -> str:
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.svg).decode()}"
    image = f'<img alt="{escape(picture.heading)}" src="{source}">'
    keys = [
        f'<li><i style="border-top:3px {key.stroke} {key.color}"></i>{escape(key.label)}</li>'
        for key in picture.legend
    ]
    return _tag("div", [image, _tag("ul", keys) if keys else ""], 'class="picture"')


def _tag(name: str, children: Iterable[str], attributes: str = "") -> str:
    """`children` are HTML."""
    opening = f"{name} {attributes}".strip()
    return f"<{opening}>{''.join(children)}</{name}>\n"


def _text(name: str, text: str, attributes: str = "") -> str:
    return _tag(name, [escape(text)], attributes)
