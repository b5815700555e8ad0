"""A model's risk on new labelled rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surefit._evaluation.given_rows import read_to_score
from surefit._evaluation.labelled import outcomes_of
from surefit._evaluation.overlap import qualified
from surefit._parsing.units import conversion
from surefit._record.run import Run
from surefit._utils.errors import SurefitError, warn
from surefit.stats._claims import cautions
from surefit.stats._metrics import Metric, applicable_metrics
from surefit.stats._metrics.regression import MeanPinballLoss
from surefit.stats._outcomes import Outcomes
from surefit.stats._paired import difference_risk
from surefit.stats._risk import Risk, estimate_risk


def metrics_for(outcomes: Outcomes, chosen: Metric | None) -> list[Metric]:
    """The chosen metric first, then every other that applies."""
    others = [m for m in applicable_metrics(outcomes) if chosen is None or m.name != chosen.name]
    return [chosen, *others] if chosen else others


def risks_of(outcomes: Outcomes, metrics: Sequence[Metric], level: float) -> dict[str, Risk]:
    return {metric.name: estimate_risk(metric, outcomes, level) for metric in metrics}


def _metric(run: Run) -> Metric:
    return MeanPinballLoss(run.framing.quantiles) if run.quantiles else run.metric()


def evaluate(
    run: Run, source: Any, reading: Mapping[str, Any], own_metric: Metric | None
) -> dict[str, Risk]:
    batch, labels, caveat = read_to_score(run, source, reading)
    outputs = run.outputs_and_quantiles(batch.rows.take(labels.positions))
    outcomes = outcomes_of(labels, outputs, run.framing)
    outcomes = run.decision.applied(outcomes) if run.decision else outcomes
    for remark in cautions(outcomes, run.target.classes, "labelled"):
        warn(remark)
    chosen = own_metric if run.framing.custom_metric else _metric(run)
    return qualified(risks_of(outcomes, metrics_for(outcomes, chosen), run.framing.level), caveat)


def difference(
    run: Run, other: Run, source: Any, reading: Mapping[str, Any], own_metric: Metric | None
) -> Risk:
    """On the rows that both may be scored on, judged as the first model's own test was."""
    if (run.target.name, run.target.classes) != (other.target.name, other.target.classes):
        raise SurefitError(
            f'The models differ in their target or its classes ("{run.target.name}" and '
            f'"{other.target.name}"), so no one metric serves both. Evaluate each by itself.'
        )
    scales = [(1.0, 0.0), _conversion(other, run)]
    scored = [read_to_score(each, source, reading) for each in (run, other)]
    own = scored[0][1]
    labels = own.take(np.flatnonzero(np.isin(own.positions, scored[1][1].positions)))
    if not len(labels):
        raise SurefitError("Each row was trained on by one of the models. Give rows new to both.")
    # Where the quantiles differ, only the single predictions can be compared.
    pair, is_alike = [], run.framing.quantiles == other.framing.quantiles
    for each, (batch, _, _), (factor, offset) in zip((run, other), scored, scales, strict=True):
        predict = each.outputs_and_quantiles if is_alike else each.outputs
        outputs = factor * predict(batch.rows.take(labels.positions)) + offset
        outcomes = outcomes_of(labels, outputs, run.framing)
        pair.append(each.decision.applied(outcomes) if each.decision else outcomes)
    metric = own_metric or (_metric(run) if is_alike else run.metric())
    risk = difference_risk(metric, pair[0], pair[1], run.framing.level)
    caveats = "; ".join(dict.fromkeys(caveat for _, _, caveat in scored if caveat))
    return qualified({risk.metric: risk}, caveats)[risk.metric]


def _conversion(source: Run, into: Run) -> tuple[float, float]:
    """The factor and offset that put one model's predictions in the unit of another's."""
    has, wanted = source.target.spelling, into.target.spelling
    if source.target.classes or not (has.unit and wanted.unit):
        return 1, 0
    if has.unit == wanted.unit == "%":
        return wanted.percent / has.percent, 0
    if found := conversion(has.unit, wanted.unit, False):
        return found
    raise SurefitError(
        f'One model predicts "{into.target.name}" in {wanted.unit} and the other in {has.unit}, '
        "which cannot be converted. Evaluate each by itself."
    )
