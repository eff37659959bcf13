"""Programs written against a release must keep working.

released/ holds what each release offered, and is never rewritten. public.txt lists what there is
now, so that no name becomes public by accident; after an addition, run this file to rewrite it.
"""

import inspect
import re
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

import nearwise
from nearwise.catalog.catalog import Options
from nearwise.cli import make_parser
from nearwise.service.app import make_app
from nearwise.service.state import ServiceSettings

PINNED = Path(__file__).with_name("public.txt")
RELEASES = sorted(Path(__file__).with_name("released").iterdir())


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return re.sub(r"<[^>]*>", "…", str(inspect.Signature(bare)))


def names(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if isinstance(value, ModuleType):
            yield from names(value)
        elif isinstance(value, type):
            yield from members(value, path)
        else:
            yield path + arguments(value)


def members(kind, path):
    own = [base for base in kind.__mro__ if base.__module__.startswith("nearwise")]
    is_made_by_users = not (kind is nearwise.Catalog or getattr(kind, "_is_protocol", False))
    yield path + (arguments(kind) if is_made_by_users and kind is not nearwise.InputError else "")
    for name in {name for base in own for name in vars(base) if not name.startswith("_")}:
        member = getattr(kind, name)
        if not name.endswith("_request"):  # scikit-learn adds these
            yield f"{path}.{name}{arguments(member) if callable(member) else ''}"


def flags():
    for name, command in make_parser()._subparsers._group_actions[0].choices.items():
        for action in command._actions[1:]:
            yield f"nearwise {name} {' '.join(action.option_strings) or action.dest.upper()}"


def routes():
    document = make_app(SimpleNamespace(settings=ServiceSettings(Path()))).openapi()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            query = [one["name"] for one in route.get("parameters", ()) if one["in"] == "query"]
            yield f"{method.upper()} {path}{'?' * bool(query)}{'&'.join(query)}"
    for name, body in document["components"]["schemas"].items():
        yield f"body {name}: {', '.join(body['properties'])}"


def public():
    options = [f"nearwise.Catalog.from_* {name}=" for name in Options.__annotations__]
    return sorted([*names(nearwise), *options, *flags(), *routes()])


def test_public_names_flags_and_routes_are_as_pinned():
    assert public() == PINNED.read_text(encoding="utf-8").splitlines()


def parts_of(line):
    """The name, and what follows it: arguments, query parameters or a body's fields."""
    name, rest = re.fullmatch(r"([^(?:]*)[(?:]?(.*?)\)?", line).groups()
    return name, [part.strip() for part in re.split(r"[,&](?![^(]*\))", rest) if part]


def keeps(old, new):
    """Whether every call that `old` allows means the same under `new`."""
    positional = old[: old.index("*")] if "*" in old else [at for at in old if at[:2] != "**"]
    return new[: len(positional)] == positional and set(old) <= set(new)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_that_was_released_has_gone(release):
    now = dict(map(parts_of, public()))
    for name, old in map(parts_of, release.read_text(encoding="utf-8").splitlines()):
        assert name in now
        if name.startswith("nearwise."):
            assert keeps(old, now[name]), name
            assert all("=" in new or new[0] == "*" for new in set(now[name]) - set(old)), name
        else:
            assert set(old) <= set(now[name]), name


@pytest.mark.parametrize(
    "new", ["f(a, *, c=(0, 1))", "f(b, a, *, c=(0, 1))", "f(a, b, *, c=(0, 2))"]
)
def test_a_removal_a_swap_or_a_new_default_would_be_noticed(new):
    old = parts_of("f(a, b, *, c=(0, 1))")[1]
    assert keeps(old, parts_of("f(a, b, d=1, *, e=2, c=(0, 1))")[1])
    assert not keeps(old, parts_of(new)[1])


if __name__ == "__main__":
    PINNED.write_text("\n".join(public()) + "\n", encoding="utf-8")
