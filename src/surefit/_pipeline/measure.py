"""Measuring the selected model: on the test rows, or by bias-corrected cross-validation."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from surefit._checks.problems import repeats_earlier
from surefit._evaluation.labelled import LabelledRows
from surefit._evaluation.risks import metrics_for, risks_of
from surefit._execution.trial import Dataset
from surefit._features.transform import Transform
from surefit._finding import Finding
from surefit._models.baseline import best_constant
from surefit._models.predictors import Pipeline
from surefit._models.quantiles import with_quantiles
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel
from surefit._record.run import TrainingBound
from surefit._search.selection import class_rank, learnt_features
from surefit._utils.arrays import Floats
from surefit._utils.errors import warn
from surefit._utils.formatting import format_figure
from surefit.stats._bbc import bbc_risks
from surefit.stats._bounds.uniform import vc_bound
from surefit.stats._claims import cautions
from surefit.stats._decisions import plug_in_decision
from surefit.stats._metrics import Metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._paired import gain_over_baseline
from surefit.stats._risk import Risk, estimate_risk, with_caveats
from surefit.stats._training_loss import TrainingLoss

MOST_BBC_CELLS = 20_000_000
# Repeated rows get a figure of their own from this share of the test rows, if enough others remain.
NOTABLE_REPEATS = 0.05
FEWEST_NOVEL_ROWS = 20
UNTESTED_BASELINE = "Approximate interval for a constant, on the rows from which it was learnt."


@dataclass(frozen=True, eq=False)
class Measurement:
    # The rows measured on: the test rows, or under "bbc" those that cross-validation predicted.
    on: LabelledRows
    outcomes: Outcomes
    risks: dict[str, Risk]
    baseline_outputs: Floats
    baseline_risks: dict[str, Risk]
    # Of the chosen metric over the baseline's, paired.
    gain: Risk
    novel_risk: Risk | None = None
    findings: tuple[Finding, ...] = ()


def measure(
    problem: Problem, train: LabelledRows, selected: SelectedModel, test: LabelledRows | None
) -> Measurement:
    if test is None:
        return _measure_by_bbc(problem, train, selected)
    outputs = with_quantiles(selected.predictor, selected.quantiles, test.rows)
    measured = measure_outputs(problem, train, selected, test, outputs, "test")
    novel_risk, repeats = _novel(problem, train, measured)
    findings = (*repeats, *measured.findings)
    return dataclasses.replace(measured, novel_risk=novel_risk, findings=findings)


def measure_outputs(
    problem: Problem,
    train: LabelledRows,
    selected: SelectedModel,
    on: LabelledRows,
    outputs: Floats,
    rows_are: str,
) -> Measurement:
    """`rows_are` is the word for these rows in a caution, such as "test"."""
    level, outcomes = problem.framing.level, problem.outcomes(on.labels, outputs)
    outcomes = selected.decision.applied(outcomes) if selected.decision else outcomes
    metrics = metrics_for(outcomes, problem.metric)
    baseline_outputs, baseline = (
        _class_baseline(problem, train, on)
        if problem.target.classes
        else _number_baseline(problem, train, on)
    )
    defined = [metric for metric in metrics if _is_defined(metric, baseline)]
    remarks = cautions(outcomes, problem.target.classes, rows_are)
    return Measurement(
        on=on,
        outcomes=outcomes,
        risks=risks_of(outcomes, metrics, level),
        baseline_outputs=baseline_outputs,
        baseline_risks=risks_of(baseline, defined, level),
        gain=gain_over_baseline(problem.metric, outcomes, baseline, level),
        findings=tuple(Finding("few_test_rows", None, remark) for remark in remarks),
    )


def _measure_by_bbc(problem: Problem, train: LabelledRows, selected: SelectedModel) -> Measurement:
    on = LabelledRows(train.rows.take(selected.scored), train.labels.take(selected.scored))
    outputs = selected.outputs.astype(float)
    naive = measure_outputs(problem, train, selected, on, outputs, "validation")
    risks = _by_bbc(problem, selected, metrics_for(naive.outcomes, problem.metric))
    baseline_risks = {
        name: dataclasses.replace(risk, exact=False, bound=None, claim=UNTESTED_BASELINE)
        for name, risk in naive.baseline_risks.items()
    }
    # The winner's own gain flatters, by as much as the correction takes from its score.
    name, gain = problem.metric.name, naive.gain
    flattery = abs(risks[name].estimate - naive.risks[name].estimate)
    if np.isfinite(flattery):
        gain = dataclasses.replace(gain, estimate=gain.estimate - flattery, low=gain.low - flattery)
    gain = dataclasses.replace(gain, exact=False, bound=None)
    return dataclasses.replace(naive, risks=risks, baseline_risks=baseline_risks, gain=gain)


def _is_defined(metric: Metric, outcomes: Outcomes) -> bool:
    return bool(np.isfinite(metric.value(outcomes)))


def _class_baseline(
    problem: Problem, train: LabelledRows, on: LabelledRows
) -> tuple[Floats, Outcomes]:
    """The class shares of the training rows, and how they fare on others."""
    outputs, labels = problem.framing.priors, train.labels
    if outputs is None:
        classes = len(problem.target.classes)
        outputs = best_constant(labels.y, labels.weight, classes, problem.metric.training_loss)
    outputs = np.maximum(outputs, 0.5 / len(labels)) if outputs.min() == 0 else outputs
    outputs = outputs / outputs.sum()
    learnt, tested = (
        problem.outcomes(each, np.tile(outputs, (len(each), 1))) for each in (labels, on.labels)
    )
    return outputs, plug_in_decision(learnt, problem.metric).applied(tested)


def _number_baseline(
    problem: Problem, train: LabelledRows, on: LabelledRows
) -> tuple[Floats, Outcomes]:
    """The best constant for the training rows, or with an exposure the best rate."""
    y, weight, metric = train.labels.y, train.labels.weight, problem.metric
    exposure: Floats = np.ones((len(on.labels), 1))
    if problem.framing.exposure:
        y, weight = metric.training_loss.rates(y, weight, train.rows.values[:, -1])
        exposure = on.rows.values[:, -1:]
    quantiles = (TrainingLoss("quantile", level) for level in problem.framing.quantiles)
    losses = (metric.training_loss, *quantiles)
    outputs = np.concatenate([best_constant(y, weight, 0, loss) for loss in losses])
    if (own := metric.best_constant(y, weight)) is not None:
        outputs[0] = own
    return outputs[:1], problem.outcomes(on.labels, exposure * outputs)


def _by_bbc(problem: Problem, selected: SelectedModel, metrics: list[Metric]) -> dict[str, Risk]:
    """Every path point that could have been picked is a column; long paths are thinned to fit."""
    paths = [(a.path, a.scored.point) for a in selected.board.usable() if a.path is not None]
    stride = (
        1 + sum(len(path.points) for path, _ in paths) * selected.outputs.size // MOST_BBC_CELLS
    )
    columns = [
        path.rounds(point)[0].astype(float)
        for path, best in paths
        for point in sorted({best, *range(0, len(path.points), stride)})
    ]
    if clip := selected.selection.clip:
        columns = [clip.predict(column) for column in columns]
    validation, threshold = problem.config.validation, problem.config.problem.threshold
    outcomes = selected.board.objective.outcomes
    return bbc_risks(
        columns, outcomes, problem.metric, metrics, validation.level, validation.seed, threshold
    )


def _novel(
    problem: Problem, train: LabelledRows, tested: Measurement
) -> tuple[Risk | None, tuple[Finding, ...]]:
    repeats, outcomes = repeats_earlier(tested.on.rows, train.rows), tested.outcomes
    if repeats.mean() < NOTABLE_REPEATS:
        return None, ()
    message = f"{repeats.mean():.0%} of the test rows repeat a training row."
    if (~repeats).sum() < FEWEST_NOVEL_ROWS:
        if repeats.mean() < 0.5:
            return None, ()
        message += " The risk holds only if new rows will repeat old ones as often."
        if not isinstance(problem.config.validation.test, float | None):
            warn(f"{message} Check that the test table is not part of the training table.")
        return None, (Finding("repeated_test_rows", None, message),)
    risk = estimate_risk(problem.metric, outcomes.take(~repeats), problem.framing.level)
    risk = with_caveats(risk, "for rows that repeat no training row")
    estimate, low, high = (
        format_figure(value, problem.metric.is_share, risk.high - risk.low)
        for value in (risk.estimate, risk.low, risk.high)
    )
    message += (
        f" On the other {(~repeats).sum():,}, the {problem.metric.name.replace('_', ' ')} is "
        f"{estimate} ({low} to {high}): expect that if new rows will not repeat old ones."
    )
    stated = tested.risks[risk.metric]
    if risk.estimate < stated.low if risk.higher_is_better else risk.estimate > stated.high:
        warn(message)
    return risk, (Finding("repeated_test_rows", None, message),)


def has_plain_rows(dataset: Dataset) -> bool:
    """Two classes, in independent rows that all count alike: what the bounds assume."""
    alike = dataset.weight is None and dataset.priors is None
    return dataset.shape.task == "binary" and dataset.folds.structure.independent and alike


def codes_by_target(dataset: Dataset, transform: Transform) -> bool:
    return any(
        feature.kind == "number" and dataset.columns[source].kind in ("category", "text")
        for feature in transform.features
        for source in feature.sources
    )


def training_bound(dataset: Dataset, selected: SelectedModel, level: float) -> TrainingBound | None:
    """For one linear model or small tree, on two classes of independent, unweighted rows."""
    attempt, *others = selected.selection.weights
    predictor, fit = selected.predictor, attempt.fitted
    if others or not has_plain_rows(dataset) or selected.decision is None:
        return None
    if not isinstance(predictor, Pipeline) or fit is None or fit.vc_dimensions is None:
        return None
    if codes_by_target(dataset, predictor.transform) or learnt_features(attempt):
        return None
    dimension = fit.vc_dimensions[min(attempt.scored.point, len(fit.points) - 1)]
    if not np.isfinite(dimension):
        return None
    error = float(np.mean(selected.decision.decide(predictor.predict(dataset.rows)) != dataset.y))
    # These rows picked the class, so it takes only its prior share of the risk.
    rank = class_rank(attempt, dimension)
    delta = (1 - level) / ((rank + 1) * (rank + 2))
    rows = len(dataset.y)
    return TrainingBound(error, dimension, rows, vc_bound(error, dimension, rows, delta))
