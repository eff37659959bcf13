"""Docstrings name every argument, and each public class has an example that runs."""

import doctest
import inspect
import re
from types import ModuleType

import pytest

import nearwise


def exported(module):
    for name in module.__all__:
        value = getattr(module, name)
        yield from exported(value) if isinstance(value, ModuleType) else [value]


PUBLIC = list(exported(nearwise))
CLASSES = [one for one in PUBLIC if isinstance(one, type)]


def undocumented(function, text):
    names = set(inspect.signature(function).parameters) - {"self"}
    return sorted(name for name in names if not re.search(rf"`\**{name}\b", text or ""))


@pytest.mark.parametrize("public", PUBLIC, ids=lambda one: one.__name__)
def test_every_argument_is_described(public):
    is_made_by_us = public in (nearwise.Catalog, nearwise.InputError)
    missing = {}
    if not (is_made_by_us or getattr(public, "_is_protocol", False)):
        missing["itself"] = undocumented(public, public.__doc__)
    for name, member in inspect.getmembers(public, callable) if public in CLASSES else ():
        if name[0] != "_" and (getattr(member, "__module__", "") or "").startswith("nearwise"):
            missing[name] = undocumented(member, inspect.getdoc(member))
    assert not {name: names for name, names in missing.items() if names}


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_the_example_runs(kind):
    names = {one.__name__: one for one in PUBLIC}
    example = doctest.DocTestParser().get_doctest(kind.__doc__, names, kind.__name__, None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried > failed == 0
