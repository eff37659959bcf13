"""Programs written against a release must keep working, so public.txt pins what they can call.

A line may be added, or gain an optional argument. None may go. After an addition, run this file as
a script to rewrite the list.
"""

import inspect
import re
from pathlib import Path
from types import ModuleType, SimpleNamespace

import nearwise
from nearwise.catalog.catalog import Options
from nearwise.cli import make_parser
from nearwise.service.app import make_app
from nearwise.service.state import Settings

PINNED = Path(__file__).with_name("public.txt")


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
    document = make_app(SimpleNamespace(settings=Settings(Path()))).openapi()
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


if __name__ == "__main__":
    PINNED.write_text("\n".join(public()) + "\n", encoding="utf-8")
