"""Learning, out of fold, in which rows a regression's errors are large."""

import dataclasses

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.execution.dataset import Dataset
from surefit.execution.runner import run_trial
from surefit.execution.trial import Candidate, Trial
from surefit.methods.training import Clock
from surefit.predictors.spread import Spread, with_prediction
from surefit.tables.columns import Column
from surefit.tables.rows import Rows
from surefit.validation.folds import Folds
from surefit.validation.structure import Structure

FEWEST_ROWS = 60
MOST_ROWS = 4_000
MOST_COLUMNS = 20
# No row's width falls below this share of the mean.
LEAST_WIDTH = 0.15
ERROR_MODEL = Candidate("linear", {"basis": "spline", "select": 80})


def learn_spread(dataset: Dataset, scored: Ints, outputs: Floats, seed: int) -> Spread | None:
    """An additive model of the absolute error. None where it does no better than a constant."""
    some = np.sort(np.random.default_rng([seed, 6]).permutation(len(scored))[:MOST_ROWS])
    errors = np.abs(dataset.y[scored[some]] - outputs[some, 0])
    if len(some) < FEWEST_ROWS or not errors.any():
        return None
    errors = np.minimum(errors, max(np.quantile(errors, 0.99), errors.mean()))
    values = dataset.rows.values[scored[some]]
    read = _telling_columns(dataset.columns, values, errors)
    columns = (*(dataset.columns[i] for i in read), Column("(prediction)", "number"))
    folds = Folds(errors, Structure(), count=4, used=1, seed=seed)
    shape = dataclasses.replace(dataset.shape, rows=len(some), metric="rmse", texts=0)
    rows = with_prediction(Rows(values), read, outputs[some])
    result = run_trial(
        Dataset(columns, rows, errors, None, folds, shape), Trial(ERROR_MODEL, (0,)), Clock()
    )
    if result.failure:
        return None
    held, fold = errors[folds.valid(0)], result.folds[0]
    losses = np.square(fold.predictions[:, :, 0] - held).mean(axis=1)
    if losses.min() > 0.99 * held.var():
        return None
    return Spread(fold.predictors[int(losses.argmin())], read, LEAST_WIDTH * float(errors.mean()))


def _telling_columns(columns: tuple[Column, ...], values: Floats, errors: Floats) -> Ints:
    """The positions of the plain columns that go most with the size of the error."""
    plain = np.flatnonzero([column.kind in ("number", "date", "category") for column in columns])
    if len(plain) <= MOST_COLUMNS:
        return plain
    known = np.ma.masked_invalid(values[:, plain])
    standard = ((known - known.mean(axis=0)) / known.std(axis=0)).filled(0.0)
    strength = np.abs((errors - errors.mean()) @ standard)
    return np.sort(plain[np.argsort(-strength, kind="stable")[:MOST_COLUMNS]])
