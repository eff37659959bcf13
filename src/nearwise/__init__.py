"""Learn what to show, and where, from a handful of reactions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearwise.core.errors import InputError
from nearwise.storage import moved_names

if TYPE_CHECKING:
    from nearwise import experiments, graph, inference, policies, semi_supervised
    from nearwise.catalog.catalog import Catalog
    from nearwise.data.io.source import Source
    from nearwise.pages.bandit import PageBandit
    from nearwise.pages.variants.bandit import VariantBandit
    from nearwise.people.recommender import Recommender

__version__ = "0.2.0"
__all__ = [
    "Catalog",
    "InputError",
    "PageBandit",
    "Recommender",
    "Source",
    "VariantBandit",
    "experiments",
    "graph",
    "inference",
    "policies",
    "semi_supervised",
]

# Everything loads on first use, so that `nearwise --help` does not wait for NumPy.
_CLASS_MODULES = {
    "Catalog": "catalog.catalog",
    "PageBandit": "pages.bandit",
    "Recommender": "people.recommender",
    "Source": "data.io.source",
    "VariantBandit": "pages.variants.bandit",
}

moved_names.install()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'nearwise' has no attribute {name!r}")
    if name in _CLASS_MODULES:
        globals()[name] = getattr(import_module(f"nearwise.{_CLASS_MODULES[name]}"), name)
        return globals()[name]
    return import_module(f"nearwise.{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
