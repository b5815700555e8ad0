"""Inputs and their targets, given apart as in scikit-learn, as one table."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from surefit._io.column_names import fold_name, match_names, unique_names
from surefit._io.frames import columns_of, is_pandas
from surefit._io.read_log import ReadLog
from surefit._io.sources import is_file
from surefit._utils.errors import SurefitError

# A list of this many different texts may be a value for each row: no fit takes fewer rows.
_LONG_LIST = 10
Columns = dict[str, Any]


def resolve_target(data: Any, target: Any) -> tuple[Any, Any]:
    """The table, and the name of its target or a list of names, from either form of `fit`."""
    is_single = isinstance(target, str | bytes) or getattr(target, "ndim", None) == 0
    # The columns of a pandas MultiIndex are named by tuples.
    is_label = isinstance(target, tuple) and is_pandas(data, "DataFrame") and target in data.columns
    if is_single or is_label or not hasattr(target, "__len__"):
        return data, target
    if _may_be_names(target):
        if len(target) < _LONG_LIST or is_file(data):
            return data, list(target)
        data = named_columns(data)
        if len(target) != _height(data) or len(match_names(target, list(data))) == len(target):
            return data, list(target)
    if is_file(data):
        raise SurefitError(
            "With a file, target is the name of a column, or a list of different names. To give "
            "its values apart, read the file first with surefit.read."
        )
    if is_pandas(data, "DataFrame") and hasattr(target, "iloc"):
        _check_same_order(data.index, target.index)
    table, targets = named_columns(data), _target_columns(target)
    _check_apart(table, [name for name in targets if name])
    names = [add_column(table, name or "target", values) for name, values in targets.items()]
    return table, names if len(names) > 1 else names[0]


def named_columns(table: Any) -> Columns:
    given, columns, _ = columns_of(table, "X")
    read_log = ReadLog("X")
    names = unique_names(given, read_log)
    read_log.report()
    return dict(zip(names, columns, strict=True))


def name_of_vector(vector: Any) -> str | None:
    """That of a series, or of a frame's one column."""
    name = next(iter(vector.columns)) if hasattr(vector, "columns") else getattr(vector, "name", "")
    return unique_names([name])[0] if isinstance(name, str) and name.strip() else None


def add_column(table: Columns, name: str, values: Any) -> str:
    """Gives the name that it got, which is unlike every other."""
    if table and len(values) != _height(table):
        raise SurefitError(
            f"X and y have inconsistent numbers of samples: {_height(table):,} rows, and "
            f"{len(values):,} values. Give one value for each row, or the name of a column."
        )
    taken = set(map(fold_name, table))
    while fold_name(name) in taken:
        name += "_"
    table[name] = values
    return name


def _may_be_names(target: Any) -> bool:
    if isinstance(target, Mapping) or getattr(target, "ndim", 1) != 1 or hasattr(target, "columns"):
        return False
    return all(isinstance(name, str) for name in target) and len(set(target)) == len(target)


def _height(table: Columns) -> int:
    return len(next(iter(table.values()), ()))


def _target_columns(y: Any) -> Columns:
    """A lone vector that has no name has the key ""."""
    if is_pandas(y, "DataFrame"):
        y = y.reset_index(drop=True)
    if hasattr(y, "columns") or isinstance(y, Mapping):
        return named_columns(y)
    if hasattr(y, "tocsr"):
        y = y.toarray()
    elif isinstance(y, list | tuple) and np.ndim(y[0]):
        y = np.array(y, dtype=object)
    if getattr(y, "ndim", 1) == 1:
        return {name_of_vector(y) or "": y}
    if y.ndim != 2:
        raise SurefitError(f"y has the shape {y.shape}. Give a vector, or a column per target.")
    return {f"target_{j + 1}" if y.shape[1] > 1 else "": each for j, each in enumerate(y.T)}


def _check_apart(table: Columns, targets: Collection[str]) -> None:
    for name in (name for name in targets if name in table):
        raise SurefitError(
            f'X has a column "{name}", and so is y called, so the model might read the answer. '
            f'Give target="{name}" in place of y, or rename one of them.'
        )


def _check_same_order(rows: Any, values: Any) -> None:
    if not rows.equals(values) and len(rows) == len(values) and set(rows) == set(values):
        raise SurefitError(
            "X and y have the same index in different orders, and they are paired by position. "
            "Give y.loc[X.index], or y.to_numpy() if the order is right."
        )
