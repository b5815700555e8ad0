"""Checks on the arguments of the public statistical functions."""

import math
import numbers
from typing import Any

import numpy as np

from surefit.arrays import Floats
from surefit.errors import SurefitError


def check_between(name: str, value: Any, least: float, most: float = math.inf) -> None:
    """A finite number from `least` to `most`, both allowed."""
    if not _is_number(value) or not least <= value <= most:
        wanted = f"from {least:g} to {most:g}" if most < math.inf else f"of {least:g} or more"
        raise SurefitError(f"{name} cannot be {value!r}. Give a number {wanted}.")


def check_fraction(name: str, value: Any) -> None:
    if not _is_number(value) or not 0 < value < 1:
        raise SurefitError(f"{name} cannot be {value!r}. Give a fraction between 0 and 1.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not _is_number(value) or value < least or value != int(value):
        raise SurefitError(f"{name} cannot be {value!r}. Give a whole number, {least} or more.")


def _is_number(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return False
    # Whole numbers may be too large for a float, as the size of a class often is.
    return isinstance(value, int) or math.isfinite(value)


def finite_array(name: str, values: Any, dimensions: tuple[int, ...] = (1,)) -> Floats:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise SurefitError(f"{name} must hold only numbers.") from None
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(map(str, dimensions))
        raise SurefitError(
            f"{name} has shape {array.shape}. Give an array of {wanted} dimensions, not empty."
        )
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0][0]
        raise SurefitError(f"{name} is missing or infinite at position {position}. Give a number.")
    return array
