"""Importance, measured at the end of a fit, while rows that the model never saw are at hand."""

import dataclasses
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefit._checks.statistics import draw
from surefit._evaluation.labelled import LabelledRows
from surefit._explain.importance import FEWEST_HELD_OUT, FEWEST_ROWS, Evidence, measure_importance
from surefit._explain.probing import Probe
from surefit._models.predictors import Predictor, RowPredictor
from surefit._pipeline.select import SelectedModel
from surefit._pipeline.split import TrainingData
from surefit._record.run import Importance, RowSample, Run
from surefit._schema.columns import Rows
from surefit._search.budget import SearchPlan
from surefit._utils.arrays import Floats

# Of the budget: what it may take, and how far past the end it may run.
SHARE, OVERRUN = 0.03, 0.02
MOST_SECONDS, SECONDS_UNDER_TRIALS = 5.0, 1.0
MOST_ROWS, FEWEST_TEST_ROWS = 1_000, 10
# Shuffles stop at this many predictions for a column: more would hardly narrow its interval.
MOST_PREDICTIONS = 2_000
# The block that carries each row's fold through the shuffles.
_FOLD = "fold"


def held_out_importance(
    run: Run, training_data: TrainingData, selected: SelectedModel, test: LabelledRows | None
) -> Importance | None:
    """On the test rows or, where they are few, out of fold. None if time does not allow it."""
    plan, folds = selected.plan, training_data.dataset.folds
    seconds = _seconds(plan)
    if seconds <= 0 or not run.columns:
        return None
    deadline = math.inf if plan.trials else time.monotonic() + seconds
    tested = len(test.labels) if test else 0
    # Under leave-one-out no fold's model is kept.
    if tested < min(FEWEST_HELD_OUT, len(selected.scored)) and not folds.leave_one_out:
        by_fold = _ByFold(tuple(_fold_predictors(selected, folds.used)))
        probe, evidence = Probe(run, by_fold), _out_of_fold(training_data, selected)
        models = dict.fromkeys(selected.selection.weights, 1)
    elif test and tested >= FEWEST_TEST_ROWS:
        is_twin = run.split.protocol == "refit"
        remark = "It is that of the model trained without them." if is_twin else ""
        probe, evidence = Probe.of(run), _evidence(test, "test row", remark)
        models = {attempt: len(each) for attempt, each in selected.selection.models.items()}
    else:
        return None
    if not plan.trials:
        timed = sum(count * attempt.batch_seconds for attempt, count in models.items())
        probe = dataclasses.replace(probe, least_row_seconds=timed)
        if probe.affordable_rows(seconds) < FEWEST_ROWS * (1 + min(len(run.columns), 5)):
            return None
    # A quarter of the time is for scoring the predictions.
    found = measure_importance(probe, evidence, 0.75 * seconds, deadline, MOST_PREDICTIONS)
    return found if found.table else None


def _seconds(plan: SearchPlan) -> float:
    if plan.trials:
        return SECONDS_UNDER_TRIALS
    spare = plan.left() + OVERRUN * plan.budget + 0.3
    return min(SHARE * plan.budget + 0.2, MOST_SECONDS, spare)


def _evidence(labelled: LabelledRows, noun: str, remark: str) -> Evidence:
    some = draw(len(labelled.labels), MOST_ROWS)
    labels = labelled.labels.take(some)
    sample = RowSample(labelled.rows.take(some), labels.y, labels.weight)
    return Evidence(sample, noun, labels.structure.group, remark, is_prepared=True)


def _out_of_fold(training_data: TrainingData, selected: SelectedModel) -> Evidence:
    train, some = training_data.train, selected.scored[draw(len(selected.scored), MOST_ROWS)]
    rows = train.rows.take(some)
    blocks = {**rows.blocks, _FOLD: training_data.dataset.folds.assignment(0)[some]}
    labelled = LabelledRows(Rows(rows.values, rows.texts, blocks), train.labels.take(some))
    remark = "Each was predicted by the models of cross-validation that had not trained on it."
    return _evidence(labelled, "out-of-fold row", remark)


def _fold_predictors(selected: SelectedModel, folds: int) -> Iterator[RowPredictor]:
    for fold in range(folds):
        selection = dataclasses.replace(selected.selection)
        selection.models = {each: [each.scored.predictors[fold]] for each in selection.weights}
        yield selected.constrained(selection.predictor())


@dataclass(frozen=True)
class _ByFold(RowPredictor):
    """Gives each row to the predictor of its own fold."""

    predictors: tuple[RowPredictor, ...]

    def predict(self, rows: Rows) -> Floats:
        folds = rows.blocks[_FOLD]
        places = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        parts = [self.predictors[folds[own[0]]].predict(rows.take(own)) for own in places]
        return np.concatenate(parts)[np.argsort(np.concatenate(places))]

    def cores(self) -> Iterator[Predictor]:
        return self.predictors[0].cores()

    def compact(self) -> RowPredictor:
        return self
