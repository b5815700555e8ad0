"""Small models on a sample of the training rows, for the checks that come before the search."""

from collections.abc import Mapping, Sequence

import numpy as np

from surefit._execution.trial import Candidate, Dataset, Trial
from surefit._features.survey import survey
from surefit._models.base import ProblemShape, Task
from surefit._pipeline.session import Session
from surefit._schema.columns import Column, Rows
from surefit._search.refit import run_trials
from surefit._splits import Fold, Folds, Structure
from surefit._utils.arrays import Floats, Values
from surefit.stats._metrics import default_metric


def quick_outputs(
    candidates: Sequence[Candidate],
    columns: tuple[Column, ...],
    rows: Rows,
    y: Values,
    classes: int,
    splits: Sequence[Fold],
    session: Session,
    seconds: float,
) -> Mapping[tuple[int, int], Floats]:
    """By candidate and split, the validation outputs along the path of each fit that finished."""
    task: Task = "regression" if not classes else "binary" if classes == 2 else "multiclass"
    shape = ProblemShape(
        task=task,
        rows=len(splits[0][0]),
        classes=classes,
        loss=default_metric(bool(classes)).training_loss,
        **survey(columns, rows),
    )
    seed = session.config.validation.seed
    folds = Folds.of(y, Structure(), splits, seed)
    dataset = Dataset(columns, rows, y, None, folds, shape, may_stop_early=False)
    trials = {
        (index, number): Trial(candidate, (number,), seed=seed)
        for index, candidate in enumerate(candidates)
        for number in range(len(splits))
    }
    with session.executor(dataset, journalled=False) as executor:
        fits = run_trials(trials.values(), executor, seconds, session.is_interrupted)
    return {
        place: np.asarray(fits[trial.key].predictions, dtype=float)
        for place, trial in trials.items()
        if trial.key in fits
    }
