"""Converters for the options whose values have a structure of their own."""

import datetime
import math
import numbers
import os
import pickle
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from surefit._options.fields import fraction, mapping, names, number, one_of, switch, whole

SECONDS_IN = {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
RATES = ("sensitivity", "specificity", "precision", "npv")
MOST_QUANTILES = 99
# For each criterion, the rows among which every group must be selected at the same rate.
FAIRNESS_CRITERIA = {
    "demographic_parity": ("all",),
    "equal_opportunity": ("positive",),
    "equalized_odds": ("positive", "negative"),
}


@dataclass(frozen=True)
class Fairness:
    """The most by which the rates of any two groups of a column may differ."""

    column: str
    criterion: str
    gap: float
    use_column: bool = False


@dataclass(frozen=True)
class UserLoss:
    """A function of the user's that gives a loss per row, and the range of its values."""

    function: Callable[..., Any]
    loss_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class TimeSpan:
    """A length of time with a unit, as opposed to a bare number."""

    days: float


class UserEstimator:
    """A scikit-learn estimator. It pickles even if its class or functions live in `__main__`."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpickled_estimator, (cloudpickle.dumps(self.estimator),)


def _unpickled_estimator(pickled: bytes) -> UserEstimator:
    return UserEstimator(pickle.loads(pickled))


class OwnFolds:
    """A column's name, a splitter, or pairs of positions to train on and to predict."""

    def __init__(self, source: Any) -> None:
        self.source = source

    @property
    def column(self) -> str | None:
        return self.source if isinstance(self.source, str) else None


def as_given(value: Any) -> Any:
    return value


def own_loss(value: Any) -> UserLoss | None:
    """From a function, or a pair (function, (lowest, highest))."""
    if isinstance(value, UserLoss):
        return value
    if callable(value):
        return UserLoss(value)
    if not (isinstance(value, tuple | list) and value and callable(value[0])):
        return None
    ends = value[1] if len(value) == 2 else ()
    if not isinstance(ends, tuple | list) or len(ends) != 2 or number(ends[0]) >= number(ends[1]):
        raise ValueError("Give a function, or (function, (lowest loss, highest loss)).")
    return UserLoss(value[0], (number(ends[0]), number(ends[1])))


def metric(value: Any) -> str | UserLoss:
    """A name is looked up later: the registry needs NumPy, and `--help` must not wait for that."""
    chosen = value if isinstance(value, str) else own_loss(value)
    if chosen is None:
        raise ValueError("Give a metric's name, or a function that gives a loss per row.")
    return chosen


def beta(value: Any) -> float:
    if not 1e-3 <= number(value) <= 1e3:
        raise ValueError("Give a number from 0.001 to 1000, such as 2.")
    return number(value)


def power(value: Any) -> float:
    if not 1 <= number(value) <= 2:
        raise ValueError("Give a number from 1 to 2, such as 1.5.")
    return number(value)


def quantiles(value: Any) -> tuple[float, ...]:
    parts = value.strip("[]() ").split(",") if isinstance(value, str) else value
    try:
        levels = tuple(map(fraction, parts if isinstance(parts, Iterable) else [parts]))
    except ValueError:
        levels = ()
    if not 0 < len(levels) <= MOST_QUANTILES or list(levels) != sorted(set(levels)):
        raise ValueError(
            f"Give up to {MOST_QUANTILES} rising fractions between 0 and 1, such as 0.1,0.5,0.9."
        )
    return levels


def _seconds_with_unit(value: Any) -> float | None:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*([a-z]+)\s*", value) if isinstance(value, str) else None
    if match is None:
        return None
    if match[2] not in SECONDS_IN:
        raise ValueError(f"Use one of the units {', '.join(SECONDS_IN)}.")
    return float(match[1]) * SECONDS_IN[match[2]]


def duration(value: Any) -> float:
    try:
        seconds = _seconds_with_unit(value) or number(value)
    except ValueError:
        seconds = 0
    if seconds <= 0:
        raise ValueError("Give a positive number of seconds, or a time such as 90s, 5m or 2h.")
    return seconds


def gap(value: Any) -> float | TimeSpan:
    seconds = _seconds_with_unit(value)
    if (number(value) if seconds is None else seconds) < 0:
        raise ValueError("Give a length of time that is not negative, such as 7d.")
    return number(value) if seconds is None else TimeSpan(seconds / SECONDS_IN["d"])


def folds(value: Any) -> int | str | OwnFolds:
    if isinstance(value, str) and not re.fullmatch(r"[-\d.\s]*", value):
        return "loo" if value == "loo" else OwnFolds(value)
    if not isinstance(value, str) and hasattr(value, "get_n_splits"):
        return OwnFolds(value)
    try:
        if isinstance(value, Iterable) and not isinstance(value, str):
            return OwnFolds([(train, valid) for train, valid in value])
        return int(whole(2)(value))
    except (TypeError, ValueError):
        raise ValueError(
            'Give a whole number from 2, "loo", the name of a column, a scikit-learn splitter, or '
            "a list of (training positions, validation positions)."
        ) from None


def jobs(value: Any) -> int | None:
    # -1 is scikit-learn's spelling of "all".
    return None if value in (-1, "-1") else whole(1)(value)


def test(value: Any) -> Any:
    """A fraction; anything else is taken for a table."""
    is_numeral = isinstance(value, str) and re.fullmatch(r"-?\d*\.?\d+", value)
    return fraction(value) if is_numeral or isinstance(value, numbers.Real) else value


def column_or_false(value: Any) -> str | bool:
    if value is True:
        raise ValueError("Give the name of a column, or False.")
    return False if value is False else str(value)


def columns(value: Any) -> tuple[str, ...]:
    """Column names. Text stays whole here, since a comma may be part of a name."""
    return (value,) if isinstance(value, str) else names(value)


def threshold(value: Any) -> str | float | dict[str, float]:
    if value == "auto":
        return "auto"
    if not isinstance(value, Mapping) and not str(value).lstrip().startswith("{"):
        try:
            return fraction(value)
        except ValueError:
            raise ValueError('Give "auto", a probability, or {"sensitivity": 0.9}.') from None
    wanted = mapping(value)
    if len(wanted) != 1 or not all(0 < number(rate) <= 1 for rate in wanted.values()):
        raise ValueError('Give one rate between 0 and 1, such as {"sensitivity": 0.9}.')
    return {one_of(*RATES)(name): number(rate) for name, rate in wanted.items()}


def costs(value: Any) -> dict[Any, Any]:
    def cost(cell: Any) -> Any:
        if isinstance(cell, Mapping):
            return {label: number(amount) for label, amount in cell.items()}
        return number(cell)

    return {label: cost(cell) for label, cell in mapping(value).items()}


def priors(value: Any) -> dict[Any, float]:
    shares = {label: number(share) for label, share in mapping(value).items()}
    if not shares or min(shares.values()) <= 0:
        raise ValueError("Give each class a positive share.")
    return shares


def fairness(value: Any) -> Fairness:
    given = {"use_column": False} | mapping(value)
    if given.keys() != {"column", "criterion", "gap", "use_column"}:
        raise ValueError(
            'Give {"column": "sex", "criterion": "demographic_parity", "gap": 0.03}, and '
            '"use_column" if it may be an input.'
        )
    if not 0 < number(given["gap"]) < 1:
        raise ValueError("Give a gap between 0 and 1, such as 0.03 for three points.")
    criterion = one_of(*FAIRNESS_CRITERIA)(given["criterion"])
    return Fairness(
        str(given["column"]), criterion, number(given["gap"]), switch(given["use_column"])
    )


def bounds(value: Any) -> tuple[float, float]:
    """An end that is None or empty is open."""
    try:
        ends = value.split(",") if isinstance(value, str) else value
        low, high = (
            limit if end is None or not str(end).strip() else float(end)
            for end, limit in zip(ends, (-math.inf, math.inf), strict=True)
        )
    except (TypeError, ValueError):
        low = high = 0.0
    if not low < high:
        raise ValueError("Give a low end and a higher one, such as (0, 100) or (0, None).")
    return low, high


def types(value: Any) -> dict[str, str]:
    kind = one_of("number", "category", "date", "text", "image", "tags", "vector")
    return {str(column): kind(wanted) for column, wanted in mapping(value).items()}


def directions(value: Any) -> dict[str, int]:
    wanted = mapping(value)
    if not all(direction in (1, -1) for direction in wanted.values()):
        raise ValueError("Give 1 (only rises) or -1 (only falls) for each column.")
    return {str(column): int(direction) for column, direction in wanted.items()}


def methods(value: Any) -> dict[str, dict[str, Any]]:
    is_json = isinstance(value, str) and (value.lstrip()[:1] == "{" or value.endswith(".json"))
    if is_json or isinstance(value, Mapping | os.PathLike):
        wanted = {str(name): _settings(given) for name, given in mapping(value).items()}
    else:
        listed = value if isinstance(value, list | tuple) else [value]
        if any(hasattr(each, "fit") for each in listed):
            raise ValueError('Give an estimator a name, as in {"mine": estimator}.')
        wanted = {name: {} for name in names(value)}
    if not wanted or not all(isinstance(settings, Mapping) for settings in wanted.values()):
        raise ValueError(
            "Give method names, {name: {setting: value or list}} or {name: estimator}."
        )
    return {
        name: {setting: _listed(listed) for setting, listed in settings.items()}
        for name, settings in wanted.items()
    }


def _settings(given: Any) -> Any:
    if not hasattr(given, "fit"):
        return given or {}
    if isinstance(given, type) or not hasattr(given, "predict"):
        raise ValueError("Give an estimator that has fit and predict, such as Ridge().")
    try:
        pickle.dumps(own := UserEstimator(given))
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(f"Give an estimator that can be sent to a worker ({error}).") from None
    return {"estimator": own}


def _listed(value: Any) -> tuple[Any, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    listed = tuple(value) if several else (value,)
    if not listed:
        raise ValueError("Give each setting at least one value.")
    return listed
