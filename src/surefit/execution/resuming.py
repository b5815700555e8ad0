"""Whether the trials in a checkpoint were fitted to the rows of this run, as they are encoded."""

import hashlib
import json

import numpy as np

from surefit.errors import SurefitError
from surefit.execution.dataset import Dataset
from surefit.execution.trial import TrialResult

_CHECKED_ROWS = 200
_SLICE_ROWS = 2**12


def rows_digest(dataset: Dataset) -> str:
    """Of the columns, values, target, weights and folds that a trial sees."""
    rows, folds = dataset.rows, dataset.folds
    columns = [(column.name, column.kind, column.levels) for column in dataset.columns]
    texts = [rows.texts[name].tolist() for name, kind, _ in columns if kind == "text"]
    digest = hashlib.sha256(json.dumps([columns, texts, dataset.fewest_sharing]).encode())
    for array in (rows.values, dataset.y, dataset.weight, folds.assignment(0), folds.train(0)):
        for start in range(0, 0 if array is None else len(array), _SLICE_ROWS):
            part = np.asarray(array[start : start + _SLICE_ROWS], dtype="<f8")  # type: ignore[index]
            # NaN has many bit patterns, and zero has two.
            digest.update(np.where(np.isnan(part), np.nan, part + 0.0).tobytes())
    return digest.hexdigest()[:32]


def is_reproduced(result: TrialResult, dataset: Dataset) -> bool:
    """Whether a recorded trial's predictors give, on this run's folds, what they gave then."""
    for fold in result.folds:
        valid, recorded = dataset.folds.valid(fold.fold), fold.predictions[-1]
        if len(valid) != len(recorded):
            return False
        if fold.fold < 0:
            continue
        try:
            outputs = fold.predictors[-1].predict(dataset.rows.take(valid[:_CHECKED_ROWS]))
        except (LookupError, ValueError, ImportError, SurefitError):
            return False
        tolerance = 1e-3 * np.ptp(recorded) + 1e-6 * np.abs(recorded).max()
        if not np.allclose(outputs, recorded[:_CHECKED_ROWS], rtol=0, atol=tolerance):
            return False
    return True
