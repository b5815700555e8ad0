"""Row weights for a shifted population, from tables."""

from typing import Any

import numpy as np

from surefit._options import converters
from surefit._options.fields import build_groups
from surefit._options.groups import ReadOptions
from surefit._schema.columns import Column
from surefit._schema.encoding import to_rows
from surefit._schema.kinds import infer_columns
from surefit._schema.new_rows import read_rows
from surefit._schema.table import find_column, load_table
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError
from surefit.stats import _shift

MOST_LEVELS = 30


def shift_weights(
    data: Any, shifted: Any, target: str, *, ignore: Any = (), seed: int = 0, **reading: Any
) -> Floats:
    """Weights that make the rows of `data` stand for the population that `shifted` comes from.

    Add them to `data` as a column and name it as ``weight`` in `fit`. They assume that only the
    inputs have shifted, not how the target depends on them, and that every kind of shifted row also
    occurs in `data`. Intervals then take the weights as known, and leave out their own error.

    Parameters
    ----------
    data : path or table
        The labelled rows.
    shifted : path or table
        Unlabelled rows from where the model will be used, with the same inputs.
    target : str
        The column of `data` that `shifted` need not have.
    ignore : list of str
        More columns to leave out. Text, images and dates always are.
    seed : int
    **reading
        As in `read`.

    Returns
    -------
    A positive weight for each row of `data`, with mean 1. All are 1 where no shift is found.

    Examples
    --------
    >>> import surefit
    >>> past = {"town": ["York"] * 80 + ["Bath"] * 20, "sold": [0, 1] * 50}
    >>> weights = surefit.shift_weights(past, {"town": ["York", "Bath"] * 50}, "sold")
    >>> round(float(weights[80:].sum() / weights.sum()), 1)
    0.5
    """
    (how,) = build_groups([ReadOptions], reading)
    table = load_table(data, how)
    available, everyone = table.frame.columns, np.arange(table.frame.height)
    unused = {find_column(name, available, "ignore") for name in converters.columns(ignore)}
    unused.add(find_column(target, available, "the target"))
    found, _ = infer_columns(table, [name for name in available if name not in unused], everyone)
    # Later dates would tell the tables apart completely, and leave nothing to weigh.
    columns = tuple(column for column in found if column.kind in ("number", "category"))
    if not columns:
        raise SurefitError("There is no number or category column in which to look for a shift.")
    own, other = to_rows(table, columns).values, read_rows(shifted, columns, how).rows.values
    both = _numeric(np.vstack([own, other]), columns)
    return _shift.shift_weights(both[: len(own)], both[len(own) :], seed=seed)


def _numeric(cells: Floats, columns: tuple[Column, ...]) -> Floats:
    """Numbers as they are, and an indicator for each of a category's commonest values."""
    parts = []
    for column, cell in zip(columns, cells.T, strict=True):
        if column.kind == "number":
            parts.append(cell)
        else:
            _, codes, counts = np.unique(cell, return_inverse=True, return_counts=True)
            parts += [codes == code for code in np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
    return np.column_stack(parts).astype(float)
