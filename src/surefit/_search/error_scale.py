"""Learning, out of fold, in which rows a regression's errors are large, and on which side."""

import dataclasses
import itertools

import numpy as np

from surefit._execution.runner import run_trial
from surefit._execution.trial import Candidate, Dataset, Trial
from surefit._models.base import Clock
from surefit._models.predictors import ErrorScale, with_prediction
from surefit._schema.columns import Column, Rows
from surefit._splits import Folds, Structure
from surefit._utils.arrays import Floats, Ints
from surefit.stats._training_loss import TrainingLoss

FEWEST_ROWS = 30
MOST_ROWS = 20_000
# For the model of the error by columns.
FEWEST_MODELLED, MOST_MODELLED = 60, 4_000
MOST_COLUMNS = 20
ERROR_MODEL = Candidate("linear", {"basis": "spline", "select": 80})
# No row's width falls below this share of the mean, by its columns or on either side.
LEAST_WIDTH = 0.15
POWERS = (0.25, 0.5, 0.75, 1.0)
# As shares of the mean prediction.
SHIFTS = (0.01, 0.05, 0.25)
# The gain in log-likelihood that shows errors to grow with the prediction.
LEAST_EVIDENCE = 3.0
# Each side is fitted to leave out this share of rows, in each band of predictions.
TAIL = 0.05
ROWS_IN_A_BAND, MOST_BANDS = 120, 8


def fit_error_scale(
    dataset: Dataset, scored: Ints, outputs: Floats, seed: int, by_columns: bool = True
) -> ErrorScale | None:
    """None where the rows are too few, or none has an error.

    Where the same rows will calibrate the intervals, `by_columns` must be false: a model of
    many columns would fit them too well.
    """
    some = np.random.default_rng([seed, 6]).permutation(len(scored))[:MOST_ROWS]
    truth, outputs = dataset.y[scored[some]], outputs[some].astype(float)
    residuals = truth - outputs[:, 0]
    if len(some) < FEWEST_ROWS or not residuals.any():
        return None
    rows = Rows(dataset.rows.values[scored[some[:MOST_MODELLED]]])
    spread = ErrorScale(None, np.zeros(0, dtype=np.int64), 1.0)
    if truth.min() >= 0:
        spread = _with_growth(spread, outputs[:, 0], np.abs(residuals))
    if by_columns and len(some) >= FEWEST_MODELLED:
        first = slice(len(rows))
        errors = np.abs(residuals[first]) / spread.widths(rows, outputs[first])[:, 0]
        spread = _with_columns(spread, dataset, rows, outputs[first], errors, seed)
    read = Rows(dataset.rows.values[np.ix_(scored[some], spread.columns)])
    on_read = dataclasses.replace(spread, columns=np.arange(len(spread.columns)))
    relative = residuals / on_read.widths(read, outputs)[:, 0]
    return dataclasses.replace(spread, sides=_sides(outputs[:, 0], relative))


def _tamed(errors: Floats) -> Floats:
    tamed: Floats = np.minimum(errors, max(np.quantile(errors, 0.99), errors.mean()))
    return tamed


def _with_growth(spread: ErrorScale, predicted: Floats, errors: Floats) -> ErrorScale:
    """The power of the prediction under which the errors are likeliest, as Laplace's."""
    predicted = np.maximum(predicted, 0)
    if not predicted.any():
        return spread

    def misfit(power: float, shift: float) -> float:
        size = (predicted + shift) ** power
        return float(len(size) * np.log(_tamed(errors / size).mean()) + np.log(size).sum())

    shifts = [float(f"{share * predicted.mean():.2g}") for share in SHIFTS]
    power, shift = min(itertools.product(POWERS, shifts), key=lambda each: misfit(*each))
    if misfit(power, shift) > misfit(0.0, 1.0) - LEAST_EVIDENCE:
        return spread
    return dataclasses.replace(spread, power=power, shift=shift)


def _with_columns(
    spread: ErrorScale, dataset: Dataset, rows: Rows, outputs: Floats, errors: Floats, seed: int
) -> ErrorScale:
    """An additive model of the errors, unless it does no better than a constant."""
    if not errors.any():
        return spread
    errors = _tamed(errors)
    read = _telling_columns(dataset.columns, rows.values, errors)
    columns = (*(dataset.columns[i] for i in read), Column("(prediction)", "number"))
    folds = Folds(errors, Structure(), count=4, used=1, seed=seed)
    shape = dataclasses.replace(dataset.shape, rows=len(rows), loss=TrainingLoss(), texts=0)
    errors_by_row = Dataset(
        columns, with_prediction(rows, read, outputs), errors, None, folds, shape
    )
    result = run_trial(errors_by_row, Trial(ERROR_MODEL, (0,)), Clock())
    if result.failure:
        return spread
    held, fold = errors[folds.valid(0)], result.folds[0]
    losses = np.square(fold.predictions[:, :, 0] - held).mean(axis=1)
    if losses.min() > 0.99 * held.var():
        return spread
    predictor, least = fold.predictors[int(losses.argmin())], LEAST_WIDTH * float(errors.mean())
    return dataclasses.replace(spread, predictor=predictor, columns=read, least=least)


def _sides(predicted: Floats, residuals: Floats) -> Floats:
    """For bands of predictions: the mean prediction, and the reach below and above it."""
    size = max(float(np.quantile(np.abs(residuals), 1 - 2 * TAIL)), np.abs(residuals).mean())
    overall = _reach(residuals / size, np.ones(2))
    count = min(max(len(predicted) // ROWS_IN_A_BAND, 1), MOST_BANDS)
    # Equal predictions stay in one band.
    edges = np.quantile(predicted, np.arange(1, count) / count)
    band = np.searchsorted(edges, predicted)
    bands = [band == k for k in range(count) if np.count_nonzero(band == k) >= FEWEST_ROWS]
    knots = np.maximum.accumulate([predicted[rows].mean() for rows in bands])
    reaches = [_reach(residuals[rows] / size, overall) for rows in bands]
    return np.column_stack([knots, np.round(reaches if len(bands) > 1 else [overall], 2)])


def _reach(residuals: Floats, usual: Floats) -> Floats:
    """The two tails' quantiles, drawn towards the `usual` ones where few rows lie beyond them."""
    seen = np.quantile(residuals, [TAIL, 1 - TAIL]) * [-1, 1]
    trust = len(residuals) / (len(residuals) + 2 / TAIL)
    return np.asarray(np.maximum(seen, LEAST_WIDTH * usual) ** trust * usual ** (1 - trust))


def _telling_columns(columns: tuple[Column, ...], values: Floats, errors: Floats) -> Ints:
    """The positions of the plain columns that go most with the size of the error."""
    plain = np.flatnonzero([column.kind in ("number", "date", "category") for column in columns])
    if len(plain) <= MOST_COLUMNS:
        return plain
    known = np.ma.masked_invalid(values[:, plain])
    standard = ((known - known.mean(axis=0)) / known.std(axis=0)).filled(0.0)
    strength = np.abs((errors - errors.mean()) @ standard)
    return np.sort(plain[np.argsort(-strength, kind="stable")[:MOST_COLUMNS]])
