"""The user's own folds, cut down to the training rows."""

from typing import Any

import numpy as np

from surefit._evaluation.labelled import Labels
from surefit._options.converters import OwnFolds
from surefit._pipeline.read import Problem
from surefit._schema.table import find_column
from surefit._splits import Fold, Folds
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError

MOST_FOLDS = 200
# As in scikit-learn's PredefinedSplit: a row that is only trained on.
NO_FOLD = -1


def own_folds(problem: Problem, train: Labels, given: OwnFolds) -> Folds:
    """A fold that is left with no rows to predict is dropped."""
    if given.column:
        folds = _by_column(problem, train, given.column)
    elif hasattr(given.source, "test_fold"):
        folds = _among_training_rows(problem, train, list(given.source.split()))
    elif hasattr(given.source, "split"):
        folds = _by_splitter(problem, train, given.source)
    else:
        folds = _among_training_rows(problem, train, given.source)
    folds = [(fit, valid) for fit, valid in folds if len(valid)]
    _check(folds)
    return Folds.of(train.y, train.structure, folds, problem.config.validation.seed)


def _by_column(problem: Problem, train: Labels, name: str) -> list[Fold]:
    frame = problem.table.frame
    series = frame[find_column(name, frame.columns, "folds")].gather(train.positions)
    if series.dtype.is_numeric():
        series = series.cast(float).fill_nan(None).replace(NO_FOLD, None)
    numbers = series.rank("dense").fill_null(0).to_numpy()
    _check_count(numbers.max())
    folds = range(1, numbers.max() + 1)
    return [(np.flatnonzero(numbers != k), np.flatnonzero(numbers == k)) for k in folds]


def _by_splitter(problem: Problem, train: Labels, splitter: Any) -> list[Fold]:
    """It sees the training rows alone, so that no test row can shape a fold."""
    x, groups = problem.table.frame.select(problem.inputs)[train.positions], train.structure.group
    try:
        _check_count(splitter.get_n_splits(x, train.y, groups))
        pairs = splitter.split(x, train.y, groups)
        return [(np.sort(fit), np.sort(valid)) for fit, valid in pairs]
    except SurefitError:
        raise
    except (TypeError, ValueError) as error:
        remedy = "Name its groups with the group option." if "groups" in str(error) else ""
        raise SurefitError(f"The splitter given as folds failed: {error} {remedy}") from error


def _among_training_rows(
    problem: Problem, train: Labels, pairs: list[tuple[Any, Any]]
) -> list[Fold]:
    _check_count(len(pairs))
    table = problem.table
    in_input = train.positions if table.positions is None else table.positions[train.positions]

    def places(given: Any) -> Ints:
        positions = np.asarray(given)
        most = table.frame.height if table.positions is None else np.inf
        is_whole = positions.ndim == 1 and (positions.dtype.kind in "iu" or not positions.size)
        if not is_whole or ((positions < 0) | (positions >= most)).any():
            raise SurefitError(
                f"Each side of a pair in folds must list positions of rows in {table.name}, as "
                f"whole numbers from 0 to {table.frame.height - 1:,}."
            )
        return np.flatnonzero(np.isin(in_input, positions))

    return [(places(fit), places(valid)) for fit, valid in pairs]


def _check_count(count: int) -> None:
    if count > MOST_FOLDS:
        raise SurefitError(
            f"folds makes {count:,} folds, and at most {MOST_FOLDS} can be run. To keep the rows "
            'of each subject together, use group; to leave out one row at a time, folds="loo".'
        )


def _check(folds: list[Fold]) -> None:
    if not folds or min(len(fit) for fit, _ in folds) < 2:
        raise SurefitError(
            "Once the test rows are set aside, folds leaves a fold with no rows to train on, or "
            "none to predict. Give each fold some of both."
        )
    if any(np.isin(valid, fit).any() for fit, valid in folds):
        raise SurefitError("A fold in folds predicts rows that it trains on. Keep them apart.")
    if np.bincount(np.concatenate([valid for _, valid in folds])).max() > 1:
        raise SurefitError(
            "A row is predicted by more than one of folds. Give folds whose validation rows do "
            "not overlap; for repeated cross-validation, give a number of folds and repeats."
        )
