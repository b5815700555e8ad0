"""The refit on all rows, which follows the test under `protocol="refit"`."""

import dataclasses

import numpy as np

from surefit._evaluation.labelled import LabelledRows
from surefit._models.predictors import RowPredictor
from surefit._pipeline.select import SelectedModel
from surefit._pipeline.session import Session
from surefit._pipeline.split import TrainingData
from surefit._schema.columns import Rows
from surefit._search.budget import FINAL_SEEDS
from surefit._search.refit import refit
from surefit._splits import Folds, Structure
from surefit._utils.errors import warn


def refit_on_all_rows(
    training_data: TrainingData, selected: SelectedModel, test: LabelledRows, session: Session
) -> RowPredictor | None:
    """The same members, weights and settings, trained with the test rows. None if time ran out."""
    train, plan = training_data.train, selected.plan
    y = np.concatenate([train.labels.y, test.labels.y])
    structure = _joined_structure(train.labels.structure, test.labels.structure)
    dataset = dataclasses.replace(
        training_data.dataset,
        rows=_joined_rows(train.rows, test.rows),
        y=y,
        weight=_joined(train.labels.weight, test.labels.weight),
        folds=Folds(y, structure, 1, 1, plan.seed),
    )
    seeds = FINAL_SEEDS if plan.blends and not plan.latency else 1
    counts = dict.fromkeys(selected.selection.weights, seeds)
    seconds = max(plan.left(), 0.0) + 0.03 * plan.budget + 0.2
    with session.executor(dataset, journalled=False) as executor:
        fits = refit(counts, executor, plan.seed, seconds, session.is_interrupted)
    if not fits:
        warn(
            "The refit on all rows did not finish, so the tested predictor is delivered in its "
            "place. A larger budget leaves it more time."
        )
        return None
    for attempt, each in fits.items():
        selected.selection.models[attempt] = [fit.predictors[-1] for fit in each]
    return selected.constrained(selected.selection.predictor())


def _joined(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return None if first is None or second is None else np.concatenate([first, second])


def _joined_structure(first: Structure, second: Structure) -> Structure:
    return Structure(
        _joined(first.group, second.group), _joined(first.time, second.time), first.gap
    )


def _joined_rows(first: Rows, second: Rows) -> Rows:
    return Rows(
        np.vstack([first.values, second.values]),
        {name: np.concatenate([each, second.texts[name]]) for name, each in first.texts.items()},
        {name: np.concatenate([each, second.blocks[name]]) for name, each in first.blocks.items()},
    )
