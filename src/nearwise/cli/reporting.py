"""Hand over a report: as a file, and on the terminal or as JSON."""

import shutil
import sys
import textwrap
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from nearwise.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from nearwise.reports.report import Part, Report

WIDEST_TEXT = 100


def save_report(report: "Report", options: Namespace) -> None:
    from nearwise.reports.html_page import save_html

    if options.report:
        save_html(report, options.report)


def show(report: "Report", result: dict[str, Any], options: Namespace) -> None:
    if options.json:
        print_json(result)
    else:
        print_report(report, options.report)


def print_report(report: "Report", saved_as: Any = None) -> None:
    """Without its charts, whose numbers are in its tables and sentences."""
    _say(report.answer)
    for line in report.sureness:
        _say(line)
    for section in report.sections:
        _print_part(section)
    if report.terms:
        _print_heading("What the words mean")
        for term, meaning in report.terms.items():
            _say(f"{term}: {meaning}", indent="  ")
    if report.read:
        _print_heading("How the files were read")
        print(*map(printable, report.read), sep="\n")
    if saved_as:
        print(f"\nThe report is {printable(saved_as)}")


def _print_part(part: "Part") -> None:
    from nearwise.reports.report import ReportTable, Section

    if isinstance(part, str):
        _say(part)
    elif isinstance(part, ReportTable):
        print()
        print_table(part.headings, part.rows[: part.shown])
        if len(part.rows) > part.shown:
            print(f"… and {len(part.rows) - part.shown:,} more, which --json lists.")
    elif isinstance(part, Section) and _has_text(part):
        _print_heading(part.heading)
        for inner in part.parts:
            _print_part(inner)


def _has_text(part: "Part") -> bool:
    from nearwise.reports.report import ReportTable, Section

    if isinstance(part, Section):
        return not part.is_folded and any(map(_has_text, part.parts))
    return isinstance(part, str | ReportTable)


def _print_heading(heading: str) -> None:
    print(f"\n== {printable(heading)}")


def _say(text: str, indent: str = "") -> None:
    text = printable(text)
    if sys.stdout.isatty():  # a pipe never wraps
        width = min(shutil.get_terminal_size().columns, WIDEST_TEXT)
        text = textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)
    print(text)
