"""Checks on the arguments of the public statistical functions."""

import math
import numbers
from typing import Any

import numpy as np

from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError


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


def scaled_to_bounds(name: str, values: Any, bounds: Any) -> Floats:
    """On a scale of 0 to 1."""
    ends = finite_array("bounds", bounds)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise SurefitError(f"bounds cannot be {bounds!r}. Give the least value and the most.")
    array = finite_array(name, values)
    if len(outside := array[(array < ends[0]) | (array > ends[1])]):
        raise SurefitError(
            f"{name} holds {outside[0]:g}, which is not from {ends[0]:g} to {ends[1]:g}. Give "
            "bounds that no value can pass, or cap the values."
        )
    return np.asarray((array - ends[0]) / (ends[1] - ends[0]))


def check_length(name: str, values: Any, rows: int) -> None:
    if len(values) != rows:
        raise SurefitError(f"{name} has {len(values):,} values for {rows:,} rows. Give one a row.")


def row_weights(weight: Any, rows: int) -> Floats | None:
    if weight is None:
        return None
    weights = finite_array("weight", weight)
    check_length("weight", weights, rows)
    if weights.min() < 0 or not weights.any():
        raise SurefitError("weight must be zero or more in every row, and above zero in some.")
    scaled: Floats = weights / weights.max()
    return scaled


def group_codes(group: Any, rows: int) -> Ints | None:
    if group is None:
        return None
    values = np.asarray(group)
    if values.ndim != 1:
        raise SurefitError(f"group has shape {values.shape}. Give one value for each row.")
    check_length("group", values, rows)
    names = values.astype(str)
    if values.dtype.kind in "OfM" and np.isin(names, ["None", "nan", "NaT", "<NA>"]).any():
        raise SurefitError("group is missing in some rows. Give each of them a group of its own.")
    return np.unique(names, return_inverse=True)[1]
