"""A page's Python blocks run in order, and so do the commands of its `console` blocks.

A line under a command must be part of what it prints.
"""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name

import pytest
from servers import Server

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:[^$].*\n)*)", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text(encoding="utf-8")


class Terminal(ExitStack):
    """`nearwise serve` gets a free port, which then stands in for 8000."""

    def __init__(self, cli):
        super().__init__()
        self._cli, self._address = cli, None

    def run(self, line):
        if "localhost:8000" in line:
            line = line.replace("localhost:8000", self._address.removeprefix("http://"))
        match shlex.split(line, comments=True):
            case ["nearwise", "serve", *flags]:
                self._address = self.enter_context(Server(None, "nearwise.db", *flags)).address
                return ""
            case ["nearwise", *arguments]:
                printed = self._cli(*arguments)
                assert printed
                return printed
            case ["python", script, *arguments]:
                command = [sys.executable, ROOT / script, *arguments]
            case ["curl", *arguments] if shutil.which("curl"):
                command = ["curl", "--noproxy", "*", "-sS", "--fail-with-body", *arguments]
            case [program, *_]:
                pytest.skip(f"{program} is not installed")
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", [one for one in PAGES if BLOCK.search(text_of(one))], ids=name_of)
def test_examples_run(page, cli):
    names = {"__name__": "example"}
    with Terminal(cli) as terminal:
        for language, code in BLOCK.findall(text_of(page)):
            if language == "python":
                exec(compile(code, str(page), "exec"), names)
            for command, shown in COMMAND.findall(code):
                printed = terminal.run(command)
                for line in shown.splitlines():
                    assert line in printed, command


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=name_of
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_manual_gives_each_formats_version():
    versions = {
        "Catalogue": "catalog.saved.FORMAT_VERSION",
        "Page state": "pages.saved.FORMAT_VERSION",
        "A `VariantBandit`": "pages.variants.saved.FORMAT_VERSION",
        "A fitted estimator": "semi_supervised.base.saving.FORMAT_VERSION",
        "A person's state": "people.saved.FORMAT_VERSION",
        "An experiment's folder": "experiments.simulation.folder.FORMAT_VERSION",
        "An export": "service.transfer.folder.VERSION",
        "A review's answers": "review.answers.VERSION",
    }
    page = (ROOT / "docs/files.md").read_text()
    for kind, name in versions.items():
        version = resolve_name(f"nearwise.{name}")
        assert re.search(rf"\| {kind}[^|]*\| {version} \|", page), kind
