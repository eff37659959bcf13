"""The error that bad input raises."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Something the caller gave is wrong. The message names it, and no state has changed.

    >>> try: Catalog.from_features([[1.0]], rank=0)
    ... except InputError as error: print(error)
    rank must be a whole number from 1 to 1024, not 0
    """


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest valid one, or all of them."""
    from difflib import get_close_matches

    valid = list(valid)
    close = get_close_matches(name, valid, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(valid)}"


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}: install nearwise again with [{extra}] after its folder or "
            f"wheel, as in pip install '.[{extra}]'"
        ) from error
