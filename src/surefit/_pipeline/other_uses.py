"""The risk of the chosen recipe on new subjects, and in a later period.

The delivered model has learnt from every subject and period, so none is left to test it on. Its
members are trained again without some, with the same settings and weights, and scored on those.
"""

import dataclasses
import math
from operator import itemgetter

import numpy as np

from surefit._evaluation.labelled import LabelledRows
from surefit._execution.trial import Trial
from surefit._models.predictors import RowPredictor
from surefit._models.quantiles import Quantiles, with_quantiles
from surefit._pipeline.dependence import Use
from surefit._pipeline.measure import Measurement, measure_outputs
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel
from surefit._pipeline.session import Session
from surefit._pipeline.split import TrainingData
from surefit._search.attempt import Attempt
from surefit._search.refit import run_trials
from surefit._search.selection import Selection
from surefit._splits import Fold, Folds, Structure
from surefit._utils.arrays import Ints
from surefit.stats._claims import held_out_claim
from surefit.stats._metrics import describe_metric
from surefit.stats._outcomes import LATER, Outcomes
from surefit.stats._risk import Risk

Sibling = tuple[RowPredictor, Quantiles | None]


SIBLING_STRETCH = 1.5


def measure_uses(
    problem: Problem,
    training_data: TrainingData,
    selected: SelectedModel,
    folds: dict[Use, list[Fold]],
    tested: Measurement,
    session: Session,
) -> dict[str, Measurement]:
    """A use is left out if time ran out before any of its siblings was trained."""
    # Every use gets one sibling before any gets a second, in case time runs out.
    turns = sorted(((i, use) for use in folds for i in range(len(folds[use]))), key=itemgetter(0))
    trains = [folds[use][i][0] for i, use in turns]
    siblings = dict(
        zip(turns, _whole_siblings(training_data, selected, trains, session), strict=True)
    )
    measured = {}
    for use, own in folds.items():
        trained = [
            (model, valid) for i, (_, valid) in enumerate(own) if (model := siblings[i, use])
        ]
        if trained:
            measured[use.name] = _measure(problem, training_data, selected, use, trained)
    measured = {name: _allowing_for_siblings(each) for name, each in measured.items()}
    if LATER in measured:
        measured[LATER] = _allowing_for_drift(measured[LATER], tested)
    return measured


def _whole_siblings(
    training_data: TrainingData, selected: SelectedModel, trains: list[Ints], session: Session
) -> list[Sibling | None]:
    parts = [(training_data, selected), *selected.parts]
    siblings: list[Sibling | None] = []
    for first, *rest in zip(*(_siblings(*part, trains, session) for part in parts), strict=True):
        trained = [model for model in rest if model]
        is_whole = len(trained) == len(rest)
        quantiles = selected.quantiles and selected.quantiles.retrained(trained)
        siblings.append((first, quantiles) if first and is_whole else None)
    return siblings


def _siblings(
    training_data: TrainingData, selected: SelectedModel, trains: list[Ints], session: Session
) -> list[RowPredictor | None]:
    if not trains:
        return []
    dataset, plan, selection = training_data.dataset, selected.plan, selected.selection
    splits = [(train, train[:0]) for train in trains]
    folds = Folds.of(dataset.y, dataset.folds.structure, splits, plan.seed)
    heaviest_first = sorted(selection.weights, key=lambda member: -selection.weights[member])
    trials = {
        (member, fold): Trial(
            member.candidate, (fold,), member.share, member.scored.point, plan.seed
        )
        for fold in range(len(splits))
        for member in heaviest_first
    }
    seconds = max(plan.left(), 0.0) / (2 if plan.protocol == "refit" else 1)
    dataset = dataclasses.replace(dataset, folds=folds, may_stop_early=False)
    with session.executor(dataset, journalled=False) as executor:
        # Ctrl-C ends the search, but a model is not delivered without its risk.
        fits = run_trials(trials.values(), executor, seconds + 0.03 * plan.budget + 0.4)
    models: list[dict[Attempt, list[RowPredictor]]] = [{} for _ in splits]
    for (member, fold), trial in trials.items():
        if trial.key in fits:
            models[fold][member] = [fits[trial.key].predictors[-1]]
    return [selected.constrained(_assembled(selection, each)) if each else None for each in models]


def _assembled(selection: Selection, models: dict[Attempt, list[RowPredictor]]) -> RowPredictor:
    """Members that ran out of time leave their weight to the others."""
    if len(models) == len(selection.weights):
        sibling = dataclasses.replace(selection)
    else:
        total = sum(selection.weights[member] for member in models)
        weights = {member: selection.weights[member] / total for member in models}
        sibling = dataclasses.replace(selection, weights=weights, pool=None)
    sibling.models = models
    return sibling.predictor()


def _measure(
    problem: Problem,
    training_data: TrainingData,
    selected: SelectedModel,
    use: Use,
    siblings: list[tuple[Sibling, Ints]],
) -> Measurement:
    train, scored = training_data.train, np.concatenate([valid for _, valid in siblings])
    outputs = np.vstack(
        [with_quantiles(*model, train.rows.take(valid)) for model, valid in siblings]
    )
    keys = use.key.values[scored]
    structure = Structure(time=keys) if use.name == LATER else Structure(keys.astype(np.intp))
    labels = dataclasses.replace(train.labels.take(scored), structure=structure)
    on = LabelledRows(train.rows.take(scored), labels)
    measured = measure_outputs(problem, train, selected, on, outputs, "held-out")
    risks = {name: _claimed(risk, use, measured.outcomes) for name, risk in measured.risks.items()}
    return dataclasses.replace(measured, risks=risks)


def _claimed(risk: Risk, use: Use, outcomes: Outcomes) -> Risk:
    caveat = risk.claim.removeprefix(held_out_claim(outcomes, risk.exact)[:-1])
    column = use.key.column
    whose = (
        f'in the next period of "{column}", from a sibling trained without the last fifth, and '
        "widened for a drift that goes on steadily"
        if use.name == LATER
        else f'on new groups of "{column}", from siblings trained without the groups that they '
        "were scored on"
    )
    claim = f"Approximate interval for this recipe's risk {whose}"
    return dataclasses.replace(risk, claim=claim + (caveat if caveat[0] in ".;" else "."))


def _allowing_for_siblings(measured: Measurement) -> Measurement:
    """Two models of one recipe differ by about as much as the error of measuring either."""
    more = SIBLING_STRETCH - 1
    risks = {
        name: _widened(r, more * (r.estimate - r.low), more * (r.high - r.estimate), measured)
        for name, r in measured.risks.items()
    }
    return dataclasses.replace(measured, risks=risks)


def _allowing_for_drift(later: Measurement, ordinary: Measurement) -> Measurement:
    """The next period lies a quarter further from the rows that were learnt than the last did.

    Under a steady drift, a smooth loss then exceeds that on random rows by up to twice as much. A
    model that keeps up with the drift may instead lose less than its sibling did.
    """

    def widened(name: str, risk: Risk) -> Risk:
        if name not in ordinary.risks:
            return risk
        sign = -1 if risk.higher_is_better else 1
        excess = sign * (risk.estimate - ordinary.risks[name].estimate)
        if not excess > 0:
            return risk
        below, above = (excess / 2, excess)[::sign]
        return _widened(risk, below, above, later)

    risks = {name: widened(name, risk) for name, risk in later.risks.items()}
    return dataclasses.replace(later, risks=risks)


def _widened(risk: Risk, below: float, above: float, measured: Measurement) -> Risk:
    least, most = describe_metric(risk.metric).limits(measured.outcomes)
    if math.isfinite(least) and risk.estimate > least:
        # As a ratio, so that a wide interval for a loss does not come to start at zero.
        below *= (risk.low - least) / (risk.estimate - least + below)
    low = float(np.fmin(np.maximum(risk.low - below, least), risk.low))
    high = float(np.fmax(np.minimum(risk.high + above, most), risk.high))
    return dataclasses.replace(risk, low=low, high=high)
