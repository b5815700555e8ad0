"""Moving a regression's predictions, row by row, to where a lopsided loss is least.

How far a prediction should move depends on how uncertain it is, which out-of-fold errors tell.
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from surefit._execution.trial import Candidate, Dataset, FoldResult, Trial
from surefit._models.predictors import Clip, RowPredictor, StackingHead, average
from surefit._search.scoring import Objective
from surefit._splits import Folds, Structure
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit._utils.privacy import pooled_values
from surefit.stats._training_loss import TrainingLoss

FEWEST_ROWS, MOST_ROWS = 60, 10_000
FOLDS = 4
# Large leaves, since the size of one error says little.
SIZE_MODEL = Candidate("extra_trees", {"trees": 30, "min_leaf": 12})
# Multiples that are tried in each pass, before the search narrows.
GRID = 40
# A move must gain so many standard errors.
CLEARLY = 1.5


@dataclass(frozen=True, eq=False)
class ErrorSize:
    """A model of the absolute error, and its out-of-fold outputs for the rows it learnt from."""

    predictor: RowPredictor
    outputs: Floats


def fit_error_size(
    dataset: Dataset,
    scored: Ints,
    outputs: Floats,
    run: Callable[[Dataset, Collection[Trial]], Mapping[str, FoldResult]],
) -> ErrorSize | None:
    """From the out-of-fold `outputs` of the `scored` rows. None if `run` does not finish."""
    errors, group = np.abs(dataset.y[scored] - outputs[:, 0]), dataset.folds.structure.group
    structure = Structure(None if group is None else group[scored])
    too_few_groups = group is not None and len(np.unique(group[scored])) < FOLDS
    if len(scored) < FEWEST_ROWS or too_few_groups or not dataset.columns:
        return None
    errors = np.minimum(errors, np.quantile(errors, 0.99))
    folds = Folds(errors, structure, FOLDS, FOLDS, dataset.folds.seed)
    of_errors = dataclasses.replace(
        dataset,
        rows=dataset.rows.take(scored),
        y=errors,
        weight=None if dataset.weight is None else dataset.weight[scored],
        folds=folds,
        shape=dataclasses.replace(dataset.shape, rows=len(scored), loss=TrainingLoss()),
    )
    share = min(1.0, MOST_ROWS / len(scored))
    trials = [Trial(SIZE_MODEL, (number,), share, seed=folds.seed) for number in range(FOLDS)]
    fits = run(of_errors, trials)
    if len(fits) < FOLDS:
        return None
    sizes = np.empty(len(scored))
    for number, trial in enumerate(trials):
        sizes[folds.valid(number)] = fits[trial.key].predictions[-1, :, 0]
    return ErrorSize(average([fits[trial.key].predictors[-1] for trial in trials]), sizes)


def best_multiple(
    objective: Objective, start: Floats, direction: Floats, clip: Clip | None = None
) -> float:
    """The multiple of `direction` that, added to `start`, gives the least loss."""
    moves = direction != 0
    if not moves.any():
        return 0.0

    def loss(multiple: float) -> float:
        moved = (start + multiple * direction)[:, np.newaxis]
        try:
            with np.errstate(all="ignore"):
                return objective.loss(clip.predict(moved) if clip else moved)
        except SurefitError:
            # A function of the user's need not be defined for every prediction.
            return np.inf

    # Each makes a few rows' predictions exact. One row's own would tell its target.
    multiples = pooled_values((objective.outcomes.truth - start)[moves] / direction[moves])
    while True:
        step = 1 + len(multiples) // GRID
        best = step * int(np.argmin([loss(each) for each in multiples[::step]]))
        if step == 1:
            return min(0.0, float(multiples[best]), key=loss)
        multiples = multiples[max(0, best - step) : best + step + 1]


@dataclass(frozen=True, eq=False)
class Move:
    """A weighted sum of a prediction and, where it helps, of the expected size of its error."""

    size: RowPredictor | None
    head: StackingHead
    # Out of fold.
    outputs: Floats


def fit_row_move(
    objective: Objective, outputs: Floats, size: ErrorSize | None, clip: Clip | None
) -> Move | None:
    """Takes each step that clearly lowers the loss. None if no step does."""
    moved = outputs[:, 0].astype(float)
    terms = np.column_stack([np.ones_like(moved), moved, *([size.outputs] if size else [])])
    # The steps: an offset, then each other term about its mean, the size first; then again.
    steps = np.eye(terms.shape[1])
    steps[1:, 0] = -terms[:, 1:].mean(axis=0)
    weights = unmoved = np.eye(terms.shape[1])[1]
    for step in [steps[0], *steps[:0:-1]] * 2:
        trial = weights + best_multiple(objective, terms @ weights, terms @ step, clip) * step
        # Predictions keep their order, which a monotone constraint rests on.
        if trial[1] > 0 and _clearly_gains(objective, terms @ weights, terms @ trial, clip):
            weights = trial
    if weights is unmoved:
        return None
    used = size.predictor if size and weights[2] else None
    head = StackingHead(weights[1 : 3 if used else 2], weights[:1])
    return Move(used, head, (terms @ weights)[:, np.newaxis])


def _clearly_gains(objective: Objective, before: Floats, after: Floats, clip: Clip | None) -> bool:
    columns = (each[:, np.newaxis] for each in (before, after))
    old, new = (objective.row_losses(clip.predict(each) if clip else each) for each in columns)
    gains = (old - new) * objective.outcomes.row_shares()
    return bool(gains.sum() > CLEARLY * gains.std() * np.sqrt(len(gains)))
