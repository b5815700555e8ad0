"""Whatever a caller hands to a picture, as checked arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefit._checks.statistics import draw
from surefit._utils.arrays import Bools, Floats, Ints, Values
from surefit._utils.errors import SurefitError, did_you_mean
from surefit.plot._style import MOST_POINTS


def numbers(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise SurefitError(f"{name} must be numbers.") from None
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else np.atleast_1d(array)


def same_length(**arrays: Any) -> None:
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        listed = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise SurefitError(f"Give one or more values, and equally many of each: {listed}.")


def weights(weight: ArrayLike | None, truth: Any) -> Floats:
    array = np.ones(len(truth)) if weight is None else numbers(weight, "weight")
    same_length(truth=truth, weight=array)
    return array


def some(count: int) -> Ints:
    """The positions of as many points as a picture can show."""
    return np.sort(draw(count, MOST_POINTS))


def classes_of(*labels: ArrayLike) -> list[Any]:
    present = {label for each in labels for label in np.asarray(each).ravel().tolist()}
    try:
        return sorted(present)
    except TypeError:
        raise SurefitError("The labels are of mixed types, or some are missing.") from None


def codes(labels: ArrayLike, classes: Sequence[Any]) -> Ints:
    places = {label: code for code, label in enumerate(classes)}
    try:
        return np.array([places[label] for label in np.asarray(labels).ravel().tolist()], np.intp)
    except KeyError as error:
        label = error.args[0]
        raise SurefitError(f'"{label}" is not a class. {did_you_mean(label, classes)}') from None


def one_against_rest(
    truth: ArrayLike, score: ArrayLike, classes: Sequence[Any] | None, positive: Any
) -> list[tuple[Any, Bools, Floats]]:
    """(class, which rows are of it, its scores): for the positive class, or for each of many."""
    labels: Values = np.asarray(truth)
    scores = numbers(score, "The scores")
    same_length(truth=labels, score=scores)
    if not np.isfinite(scores).all():
        raise SurefitError("Some scores are missing or infinite. Leave those rows out.")
    known = list(classes_of(labels) if classes is None else classes)
    actual = codes(labels, known)
    if len(known) != (2 if scores.ndim == 1 else scores.shape[1]) and (
        scores.ndim > 1 or positive is None
    ):
        raise SurefitError(
            f"The scores do not fit {len(known)} classes. Give a column for each class, and name "
            "them in classes; or give one column, and name its class in positive."
        )
    if positive is not None:
        shown = codes([positive], known).tolist()
    else:
        shown = [1] if len(known) == 2 else list(range(len(known)))
    return [(known[k], actual == k, scores if scores.ndim == 1 else scores[:, k]) for k in shown]


def counts_above(
    is_positive: Bools, score: Floats, weight: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, highest first, with the positives and the negatives at or above it."""
    order = np.argsort(-score, kind="stable")
    ends = np.flatnonzero(np.diff(score[order], append=-np.inf))
    hits = np.cumsum((weight * is_positive)[order])[ends]
    false_alarms = np.cumsum((weight * ~is_positive)[order])[ends]
    return score[order][ends], hits, false_alarms
