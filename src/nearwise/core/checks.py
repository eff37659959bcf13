"""Checks of arguments, made once at the public surface so that kernels can trust them."""

import math
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from nearwise.core.errors import InputError, did_you_mean


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not isinstance(value, int | Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    try:
        finite = math.isfinite(value)
    except (TypeError, OverflowError):
        finite = False
    if not finite:
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if not least <= value <= most:
        span = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be {span}, not {float(value):g}")
    return float(value)


def positive(name: str, value: Any, most: float = math.inf) -> float:
    if number(name, value, 0, most) == 0:
        raise InputError(f"{name} must be above 0")
    return float(value)


def one_of(name: str, value: Any, valid: Collection[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise InputError(f"unknown {name} {value!r}; {did_you_mean(str(value), valid)}")
    return value


def finite_matrix(name: str, values: Any, dtype: Any = np.float32) -> np.ndarray:
    """A C-ordered matrix of finite numbers, with at least one row and one column."""
    try:
        with np.errstate(over="ignore"):
            matrix = np.ascontiguousarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a matrix of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"{name} must have rows and columns, not shape {matrix.shape}")
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"{name}: row {row}, column {column} is {matrix[row, column]}")
    return matrix


def binary(name: str, value: Any) -> int:
    if np.ndim(value) or value not in (0, 1):
        raise InputError(f"{name} must be 0 or 1, not {value!r}")
    return int(value)


def indices(name: str, value: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A position in an array of this shape."""
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(shape):
        raise InputError(f"{name} must be {len(shape)} whole numbers, not {value!r}")
    return tuple(whole(name, at, 0, size - 1) for at, size in zip(value, shape, strict=True))
