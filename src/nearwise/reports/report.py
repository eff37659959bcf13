"""One self-contained HTML page. Whatever is passed in stays text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from nearwise.core.versions import versions
from nearwise.storage.atomic import PathLike, write_text

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2430; max-width: 54rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word; }
h2 { margin: 2.5rem 0 0; border-top: 1px solid #d5dae2; padding-top: 1rem; }
img { max-width: 100%; }
div { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.7rem; text-align: right; border-bottom: 1px solid #e6e9ef; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
footer { margin-top: 3rem; color: #5a6474; font-size: 0.85rem; }
</style>"""


class Report:
    def __init__(self, title: str, description: str = "") -> None:
        self._parts = [_HEAD, _tag("title", title), _tag("h1", title)]
        self.text(description)

    def heading(self, text: str) -> None:
        self._parts.append(_tag("h2", text))

    def text(self, *paragraphs: str) -> None:
        self._parts += [_tag("p", text) for text in paragraphs if text]

    def figure(self, svg: bytes, description: str) -> None:
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
        self._parts.append(f'<img alt="{escape(description)}" src="{source}">')

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        lines = ["".join(_tag("th", heading) for heading in headings)]
        lines += ["".join(_tag("td", _shown(cell)) for cell in row) for row in rows]
        self._parts += ["<div><table>", *(f"<tr>{line}</tr>" for line in lines), "</table></div>"]

    def save(self, path: PathLike) -> None:
        made_with = ", ".join(f"{name} {number}" for name, number in versions().items())
        write_text(path, "\n".join([*self._parts, _tag("footer", made_with), "</html>\n"]))


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _shown(cell: Any) -> str:
    if isinstance(cell, list):
        return " to ".join(map(_shown, cell))
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return "" if cell is None else str(cell)
