"""Reading the truth and the predictions that another tool has left, in whatever form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError, did_you_mean, quoted, warn
from surefit.stats._metrics import Metric

# As `surefit predict --proba` names its columns.
PROBABILITY_PREFIX = "proba_"
_MISSING = ("None", "nan", "NaN", "NaT", "<NA>")
# Probabilities that were rounded to two places may miss a sum of 1 by this much each.
_ROUNDING = 0.005


@dataclass(frozen=True)
class GivenArray:
    """An argument as an array: a vector, or a matrix of two columns or more."""

    name: str
    values: Values
    columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, source: Any, rows: int | None = None) -> "GivenArray":
        if isinstance(source, Mapping):
            columns, source = list(source), list(zip(*source.values(), strict=False))
        else:
            columns = list(getattr(source, "columns", [getattr(source, "name", None) or ""]))
        try:
            # Without a type of its own, a list that holds text would turn NaN into "nan".
            values = np.asarray(source, dtype=None if hasattr(source, "__array__") else object)
        except (TypeError, ValueError):
            values = np.array(None)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim not in (1, 2) or not values.size or np.ndim(values.flat[0]):
            raise SurefitError(f"{name} must be a list or array with a value for each row.")
        if rows is not None and len(values) != rows:
            raise SurefitError(f"{name} has {len(values):,} rows but y_true has {rows:,}.")
        given = cls(name, values, tuple(map(str, columns)))
        given._refuse_gaps()
        return given

    def _refuse_gaps(self) -> None:
        values = self.values
        if values.dtype.kind == "O":
            absent = [not isinstance(v, str) and str(v) in _MISSING for v in values.flat]
            gaps = np.reshape(absent, values.shape)
        else:
            gaps = values != values
        rows = np.flatnonzero(gaps.reshape(len(values), -1).any(axis=1))
        if len(rows):
            raise SurefitError(
                f"{self} is missing in {len(rows):,} of {len(values):,} rows, first in row "
                f"{rows[0] + 1:,} (counting from 1). Fill them in, or remove those rows."
            )

    def __str__(self) -> str:
        return f"{self.name} (column {quoted(self.columns)})" if any(self.columns) else self.name

    def vector(self) -> Values:
        if self.values.ndim != 1:
            raise SurefitError(f"{self} has {self.values.shape[1]} columns. Give it one.")
        return self.values

    def labels(self) -> list[Any]:
        vector = self.vector()
        labels = (vector.astype(str) if vector.dtype.kind in "MS" else vector).tolist()
        return [label.item() if isinstance(label, np.generic) else label for label in labels]

    def numbers(self, purpose: str) -> Floats:
        try:
            numbers = self.values.astype(float)
        except (TypeError, ValueError):
            text = next((v for v in self.values.flat if not _is_numeral(v)), self.values.flat[0])
            raise SurefitError(f'{self} must hold {purpose}, but it holds "{text}".') from None
        if np.isinf(numbers).any():
            raise SurefitError(f"{self} must hold {purpose}, but it holds an infinity.")
        return numbers

    @property
    def is_fractional(self) -> bool:
        """Whether it is a vector of floats, as probabilities are."""
        if self.values.dtype.kind == "O":
            return any(isinstance(value, float | np.floating) for value in self.values.flat)
        return self.values.dtype.kind == "f"


def _is_numeral(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _key(label: Any) -> Any:
    """What labels that mean the same share: 1, 1.0, True, "1" and "true", but not "01"."""
    if not isinstance(label, str):
        return label
    if label.casefold() in ("true", "false"):
        return label.casefold() == "true"
    if label.removeprefix("-").isdecimal() and label == str(int(label)):
        return int(label)
    return float(label) if _is_numeral(label) and label == str(float(label)) != "nan" else label


def _distinct(labels: Sequence[Any]) -> list[Any]:
    """The first spelling of each, sorted as `fit` sorts classes."""
    firsts = list({_key(label): label for label in reversed(dict.fromkeys(labels))}.values())
    try:
        return sorted(firsts)
    except TypeError:
        return sorted(firsts, key=str)


def codes_of(given: GivenArray, classes: Sequence[Any]) -> Ints:
    labels, known = given.labels(), {_key(label): code for code, label in enumerate(classes)}
    codes = {label: known.get(_key(label)) for label in dict.fromkeys(labels)}
    for label in (label for label, code in codes.items() if code is None):
        raise SurefitError(
            f'{given} holds "{label}", which is not a class. {did_you_mean(label, classes)}'
        )
    return np.array([codes[label] for label in labels], dtype=np.intp)


def _named_classes(predicted: GivenArray, seen: Sequence[Any]) -> list[Any] | None:
    """The classes that the columns are named after, if they are."""
    names = [name.removeprefix(PROBABILITY_PREFIX) for name in predicted.columns]
    prefixed = all(name.startswith(PROBABILITY_PREFIX) for name in predicted.columns)
    # A frame made from a bare array has these names, and they say nothing.
    unnamed = list(predicted.columns) == list(map(str, range(len(names))))
    spelling = {_key(label): label for label in seen}
    if unnamed or not (prefixed or spelling.keys() <= set(map(_key, names))):
        return None
    return [spelling.get(_key(name), name) for name in names]


def _holds_labels(predicted: GivenArray, seen: Sequence[Any]) -> bool:
    if predicted.values.ndim == 2 or predicted.columns[0].startswith(PROBABILITY_PREFIX):
        return False
    if not predicted.is_fractional:
        return True
    labels = predicted.labels()
    numeric_truth = not any(isinstance(_key(label), str) for label in seen)
    whole = all(isinstance(label, int | float) and label % 1 == 0 for label in labels)
    return set(labels) <= set(map(_key, seen)) or (numeric_truth and whole and len(seen) > 2)


def find_classes(truth: GivenArray, predictions: Sequence[GivenArray], classes: Any) -> list[Any]:
    """As given; or as the probability columns are named; or all that occur, sorted."""
    if classes is not None:
        listed = GivenArray.of("classes", classes).labels()
        if len(_distinct(listed)) != len(listed) or len(listed) < 2:
            raise SurefitError("classes must list two or more classes, each once.")
        return listed
    found = seen = _distinct(truth.labels())
    if sum(isinstance(label, float) and label % 1 != 0 for label in seen) > max(2, len(seen) / 2):
        raise SurefitError(
            f"{truth} holds numbers such as {seen[-1]:g}, not classes. Use the metric rmse, mae or "
            "r2; or list the classes with classes."
        )
    for predicted in predictions:
        if _holds_labels(predicted, seen):
            found = _distinct(found + _new_labels(predicted, seen))
        elif predicted.values.ndim == 2:
            found = _distinct(found + (_named_classes(predicted, seen) or []))
    if len(found) == 1 and _key(found[0]) in (0, 1):
        return [False, True] if isinstance(found[0], bool) else [0, 1]
    if len(found) == 1:
        raise SurefitError(f'{truth} holds only "{found[0]}". List all the classes with classes.')
    return found


def _new_labels(predicted: GivenArray, seen: Sequence[Any]) -> list[Any]:
    keys, labels = set(map(_key, seen)), _distinct(predicted.labels())
    new = [label for label in labels if _key(label) not in keys]
    folded = {str(label).strip().casefold() for label in seen}
    respelt = any(str(label).strip().casefold() in folded for label in new)
    if new and (respelt or (len(new) == len(labels) and len(seen) > 1)):
        raise SurefitError(
            f"{predicted} holds {quoted(new)}, but y_true holds {quoted(seen)}. Spell the classes "
            "alike in both; or, if these are classes too, list them all with classes."
        )
    if new and len(seen) > 1:
        warn(f"{predicted} holds {quoted(new)}, which y_true does not: those rows count as wrong.")
    return new


def class_outputs(
    predicted: GivenArray, classes: Sequence[Any], positive: int, metric: Metric
) -> tuple[Floats, Ints | None]:
    """A column for each class, and the decisions if it was labels that were given."""
    if _holds_labels(predicted, classes):
        codes = codes_of(predicted, classes)
        may_be_certain = predicted.is_fractional and [_key(label) for label in classes] == [0, 1]
        if not metric.uses_decisions and not may_be_certain:
            raise SurefitError(
                f'The metric "{metric.name}" needs probabilities, but {predicted} holds labels. '
                'Give the probabilities, or a metric of decisions such as "error".'
            )
        return np.eye(len(classes))[codes], codes
    outputs = predicted.numbers("probabilities")
    named = _named_classes(predicted, classes)
    order = (
        None
        if named is None
        else codes_of(GivenArray(predicted.name, np.array(named, object)), classes)
    )
    if outputs.ndim == 1 and len(classes) == 2:
        of_second = (positive if order is None else order[0]) == 1
        # Any score will do to rank by, and its negative keeps small ones apart.
        other = -outputs if metric.uses_ranks else 1 - outputs
        outputs = np.column_stack([other, outputs] if of_second else [outputs, other])
    elif outputs.ndim == 1 or outputs.shape[1] != len(classes):
        raise SurefitError(
            f"{predicted} has {outputs[0].size} column(s) of probabilities for {len(classes)} "
            f"classes ({quoted(classes)}). Give one for each, and name their order with classes."
        )
    elif order is not None:
        outputs = outputs[:, np.argsort(order)]
    if not metric.uses_ranks:
        _check_probabilities(predicted, outputs)
    return outputs, None


def _check_probabilities(predicted: GivenArray, outputs: Floats) -> None:
    outside = (outputs < -1e-6).any(axis=1) | (outputs > 1 + 1e-6).any(axis=1)
    astray = np.abs(outputs.sum(axis=1) - 1) > _ROUNDING * outputs.shape[1] + 1e-9
    for faulty, rule in ((outside, "lie between 0 and 1"), (astray, "sum to 1 in each row")):
        if faulty.any():
            row = int(np.argmax(faulty))
            raise SurefitError(
                f"{predicted} must hold labels, or probabilities that {rule}, but row {row + 1:,} "
                f"(counting from 1) has {predicted.values[row]}."
            )
