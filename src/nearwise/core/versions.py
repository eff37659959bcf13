"""The versions that a result depends on."""

import platform
from importlib.metadata import version


def versions() -> dict[str, str]:
    packages = ("nearwise", "numpy", "scipy", "numba")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
