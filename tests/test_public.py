"""The code has every name, argument, flag and route that the manual shows."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

import nearwise
from nearwise.cli import make_parser
from nearwise.service.app import make_app
from nearwise.service.state import ServiceSettings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", REFERENCE, re.MULTILINE | re.DOTALL))
CALL = re.compile(r"`(\w+)(?:\(([^`]*)\))?`")
OTHER_PROGRAMS = {"--json", "--slates", "--ccb_explore_adf"}  # of curl and Vowpal Wabbit


def faults_in(owner, section):
    """Of the names in the first column of a section's tables."""
    for table in re.findall(r"^\| Name \|.*\n((?:\|.*\n)+)", section, re.MULTILINE):
        for name, listed in CALL.findall(" ".join(re.findall(r"^\|[^|]*", table, re.MULTILINE))):
            found = owner if name == owner.__name__ else getattr(owner, name, None)
            if found is None:
                yield from [name] * (name not in ("len", "in") and not name.endswith("_"))
            elif listed:
                yield from (f"{name}({one})" for one in wrong_arguments(found, listed))


def wrong_arguments(function, listed):
    """Those that it lacks, and those before the star that are not in their place."""
    taken = [name for name in inspect.signature(function).parameters if name != "self"]
    before, star, after = (re.findall(r"\w+|\*", part) for part in listed.partition("*"))
    misplaced = [name for at, name in enumerate(before) if star and taken[at : at + 1] != [name]]
    return misplaced + [name for name in before + after if name not in taken]


@pytest.mark.parametrize("heading", SECTIONS)
def test_the_reference_shows_real_names_and_arguments(heading):
    owner = import_module(heading) if "." in heading else getattr(nearwise, heading)
    assert not [*faults_in(owner, SECTIONS[heading])]


def test_a_removed_name_a_removed_argument_or_a_swap_would_be_noticed():
    rows = "| Name |\n| `gone()` |\n| `update(clicks, page, *, person)` |\n| `save(file)` |\n"
    faults = ["gone", "update(clicks)", "update(page)", "save(file)"]
    assert [*faults_in(nearwise.PageBandit, rows)] == faults


@pytest.mark.parametrize("module", [nearwise, *(name for name in SECTIONS if "." in name)], ids=str)
def test_the_exports_are_the_names_in_the_reference(module):
    module = import_module(module) if isinstance(module, str) else module
    section = SECTIONS.get(module.__name__, REFERENCE)
    assert [name for name in module.__all__ if not re.search(rf"\b{name}\b", section)] == []
    kinds = re.findall(r"`([A-Z]\w+)[`(]", section) if module is not nearwise else []
    assert set(kinds) <= set(module.__all__)


def test_the_manuals_commands_have_its_flags():
    commands = make_parser()._subparsers._group_actions[0].choices
    flags = {name: set(parser._option_string_actions) for name, parser in commands.items()}
    uses = re.findall(r"(?:^|`|\$ )nearwise ([a-z]+)( [^`\n|]*)?", MANUAL, re.MULTILINE)
    shown = [(name, flag) for name, rest in uses for flag in re.findall(r" (--[\w-]+)", rest)]
    assert len(shown) > 50
    assert [(name, flag) for name, flag in shown if flag not in flags[name]] == []
    known = OTHER_PROGRAMS.union(*flags.values(), ["--version"])
    assert set(re.findall(r"`(--[a-z][\w-]*)", MANUAL)) - known == set()


def test_the_service_has_the_manuals_routes():
    """A table may leave out the start that its routes share."""
    paths = make_app(SimpleNamespace(settings=ServiceSettings(Path()))).openapi()["paths"]
    shown = re.findall(r"`(GET|PUT|POST|DELETE) …?(/[^`?\s]*)", MANUAL)
    assert len(shown) > 20
    for method, end in shown:
        assert any(method.lower() in paths[path] for path in paths if path.endswith(end)), end
    patterns = [re.sub(r"\{\w+\}", "[^/]+", path) for path in paths]
    for address in re.findall(r"localhost:8000(/v1/[^?'\s]*)", MANUAL):
        assert any(re.fullmatch(pattern, address) for pattern in patterns), address
